"""What the tests of the Neo4j and Memgraph targets share."""

import traceback
from contextlib import closing
from dataclasses import replace

from graph import GraphTargetConfig, create_graph_target
from graph.records import Kind

A, B = Kind("A"), Kind("B")
A_TO_B, B_TO_A = Kind("R", "A", "B"), Kind("R", "B", "A")
SECRET = "s3cr3t"
STRAY_EDGES = "MATCH (a {_ekg_id: 'a'}) CREATE (a)-[:KNOWS {_ekg_id: 'e'}]->(:Person)-[:KNOWS {_ekg_id: 'back'}]->(a)"


def open_neo4j(server, **changes):
    config = GraphTargetConfig(endpoint=server.uri, username=server.user, password=server.password)
    return closing(create_graph_target("neo4j", replace(config, **changes)))


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def edge_counts(server):
    """How many edges there are, and how many ids they have."""
    return server.query("MATCH ()-[e]->() RETURN count(e), count(DISTINCT e._ekg_id)")[0]


def told(caught):
    return "".join(traceback.format_exception(caught.value))
