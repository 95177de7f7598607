"""Case 42, for the graph: a server that stops answering ends the run, and a slow one does not."""

import os
import signal
import threading
from contextlib import closing, contextmanager

import pytest
from neo4j import GraphDatabase

from graph import GraphTargetConfig, create_graph_target
from graph.errors import GraphUnavailable
from graph.records import Batch
from tests.integration.graph.bolt import A, names, open_neo4j
from tests.kit import Site
from tests.program import ekg
from tests.servers.memgraph import MemgraphStandIn
from tests.servers.relay import relay

LIMIT = {"stall_limit": 1}


@contextmanager
def freezer(server):
    """A function that stops the server's process, until the block ends."""
    try:
        yield lambda: os.kill(server.pid, signal.SIGSTOP)
    finally:
        os.kill(server.pid, signal.SIGCONT)


def test_a_frozen_neo4j_ends_the_run_and_the_next_one_loads(neo4j, tmp_path):
    site = Site(tmp_path, neo4j=neo4j, ekg_graph_name="shop")
    site.sql("CREATE TABLE person (id); INSERT INTO person VALUES ('ann'), ('bo');")
    site.node("Person", "person", "id")
    with freezer(neo4j) as freeze, relay(neo4j, b"CREATE (e:`Person`", freeze) as (uri, losses):
        losses.append(True)
        done = ekg(site, "--mode", "incremental", EKG_TARGET_ENDPOINT=uri, EKG_TARGET_STALL_LIMIT=1)
    assert done.returncode == 1
    assert "gave no answer for 1 s (EKG_STALL_LIMIT)" in done.stderr
    site.run()
    assert set(site.graph()[0]) == {"ann", "bo"}


def test_a_scan_that_freezes_half_way_ends(neo4j):
    with MemgraphStandIn(neo4j) as server, freezer(neo4j) as freeze:
        config = GraphTargetConfig(server.uri, options=LIMIT)
        with closing(create_graph_target("memgraph", config)) as target:
            target.write_batch(Batch(A, names("a", 5)))
            target.batch_size = 2
            batches = target.scan("A", False)
            next(batches)
            freeze()
            for act in lambda: list(batches), lambda: target.is_empty("A", False):
                with pytest.raises(GraphUnavailable, match="EKG_STALL_LIMIT"):
                    act()


def test_a_write_may_wait_longer_than_the_limit_on_a_healthy_server(neo4j):
    with open_neo4j(neo4j, options=LIMIT) as target:
        target.upsert_node("a", "A", {})
        with GraphDatabase.driver(neo4j.uri, auth=(neo4j.user, neo4j.password)) as driver, driver.session() as session:
            other = session.begin_transaction()
            other.run("MATCH (n:A) SET n.theirs = 1").consume()
            (release := threading.Timer(3, other.commit)).start()
            target.upsert_node("a", "A", {"ours": 2})
            release.join()
    assert neo4j.query("MATCH (n:A) RETURN n.theirs, n.ours") == [(1, 2)]
