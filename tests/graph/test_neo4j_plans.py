"""Neo4j finds each element by an index or from its ends, however large the graph."""

import pytest
from neo4j import GraphDatabase

from graph import cypher
from graph.records import Batch, Kind
from tests.graph.bolt import A_TO_B, B_TO_A, A, B, edge_counts, names, open_neo4j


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
    seeks += [cypher.count("A", False), cypher.count("R", True)]
    scans = [cypher.scan("A", False, []), cypher.scan("R", True, []), cypher.delete_edge_by_id("e")]
    scans += [cypher.delete_strays(Batch(Kind("R", "", ""), ["e"], [""], [""]))]
    for statements, banned in (seeks, "Scan"), (scans, "AllNodesScan"):
        for statement in statements:
            operators = [step["operatorType"] for step in plan_steps(neo4j, "EXPLAIN", statement)]
            assert not [name for name in operators if banned in name], statement.text


@pytest.mark.parametrize("kind", [A_TO_B, B_TO_A], ids=["from the hub", "to the hub"])
def test_finding_an_edge_does_not_walk_a_hub(neo4j, target, kind):
    spokes = names("b", 3000)
    ends = [["hub"] * len(spokes), spokes]
    edges = Batch(kind, names("e", len(spokes)), *(ends if kind is A_TO_B else reversed(ends)), new=True)
    for batch in Batch(A, ["hub"]), Batch(B, spokes), edges:
        target.write_batch(batch)
    neo4j.query("CALL db.prepareForReplanning()")
    few = next(edges.split(3))
    for build in cypher.select, cypher.merge, cypher.delete, cypher.merge:
        assert sum(step["dbHits"] for step in plan_steps(neo4j, "PROFILE", build(few))) < 300, build.__name__
    assert edge_counts(neo4j) == (3000, 3000)
