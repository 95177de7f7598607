"""Neo4j finds each element by an index or from its ends, however large the graph."""

import re
from dataclasses import replace

import pytest
from neo4j import GraphDatabase

from graph.bolt import adoption, cypher
from graph.records import Batch, Kind
from tests.integration.graph.bolt import A_TO_B, A, B, edge_counts, names, open_neo4j
from tests.servers.neo4j import Neo4jServer


def plan_steps(server, mode, statement):
    with GraphDatabase.driver(server.uri, auth=(server.user, server.password)) as driver:
        summary = driver.execute_query(f"{mode} {statement.text}", statement.parameters).summary
    steps = [summary.profile or summary.plan]
    for step in steps:
        steps.extend(step.get("children", []))
    return steps


@pytest.fixture
def target(neo4j):
    with open_neo4j(neo4j) as target:
        yield target


@pytest.mark.parametrize("size", [0, 500])
def test_no_plan_scans_the_nodes(neo4j, target, size):
    for kind in A, B:
        target.prepare(kind, {})
        target.write_batch(Batch(kind, names(kind.label, size)))
    target.write_batch(Batch(A_TO_B, names("e", size), names("A", size), names("B", size)))
    neo4j.query("CALL db.prepareForReplanning()")
    nodes, edges = Batch(A, ["a"], columns={"v": [1]}), Batch(A_TO_B, ["e"], ["a"], ["b"], {"v": [1]})
    builders = cypher.create, cypher.merge, cypher.select, cypher.delete
    seeks = [build(batch) for build in builders for batch in (nodes, edges)]
    seeks += [cypher.detach(nodes, 10), cypher.labels_of(["a"], ["A", "B"])]
    seeks += [adoption.adopt_and_merge(replace(batch, handles=["4:x:0"]), cypher.NEO4J) for batch in (nodes, edges)]
    seeks += [adoption.delete(*label, ["4:x:0"], cypher.NEO4J) for label in (("A", False), ("R", True))]
    seeks += [cypher.count("A", False), cypher.count("R", True)]
    scans = [cypher.scan("A", False, []), cypher.scan("R", True, []), cypher.delete_edge_by_id("e")]
    scans += [cypher.delete_strays(Batch(Kind("R", "", ""), ["e"], [""], [""]))]
    for statements, banned in (seeks, "Scan"), (scans, "AllNodesScan"):
        for statement in statements:
            operators = [step["operatorType"] for step in plan_steps(neo4j, "EXPLAIN", statement)]
            assert not [name for name in operators if banned in name], statement.text


@pytest.mark.parametrize("from_hub", [True, False], ids=["from the hub", "to the hub"])
@pytest.mark.parametrize("spoke", [A, B], ids=["one label", "two labels"])
def test_finding_an_edge_does_not_walk_a_hub(neo4j, target, spoke, from_hub):
    """Among nodes that mostly have no edge, so that by the server's statistics any walk looks cheap."""
    spokes, way = names("b", 3000), 1 if from_hub else -1
    ends = [["hub"] * len(spokes), spokes][::way]
    edges = Batch(Kind("R", *["A", spoke.label][::way]), names("e", len(spokes)), *ends, new=True)
    for batch in Batch(A, ["hub", *names("lone", 9000)], new=True), Batch(spoke, spokes), edges:
        target.write_batch(batch)
    neo4j.query("CALL db.prepareForReplanning()")
    few = next(edges.split(3))
    for build in cypher.select, cypher.merge, cypher.delete, cypher.merge:
        assert sum(step["dbHits"] for step in plan_steps(neo4j, "PROFILE", build(few))) < 300, build.__name__
    lone = Batch(A, names("lone", 3))
    for statement in cypher.select(lone), cypher.detach(lone, 10), cypher.delete(lone):
        assert sum(step["dbHits"] for step in plan_steps(neo4j, "PROFILE", statement)) < 300, statement.text
    assert edge_counts(neo4j) == (3000, 3000)


def test_batches_of_any_size_share_their_plans():
    """On a server of its own, since the shared one is told to ignore the sizes of parameters."""

    def plans_after(*sizes):
        for size in sizes:
            target.write_batch(nodes := Batch(A, names("a", size), columns={"v": list(range(size))}))
            target.delete_batch(nodes)
        [(message,)] = server.query("CALL db.clearQueryCaches()")
        return int(re.search(r"\d+", message)[0])

    with Neo4jServer(settings={"internal.cypher.use_parameter_size": "true"}) as server, open_neo4j(server) as target:
        plans_after(1)
        assert plans_after(1, 5, 50, 500) == plans_after(1) > 0
