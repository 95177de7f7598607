"""No write to Neo4j is lost or doubled by other writers, lost answers or restarts."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from graph.errors import GraphUnavailable
from graph.records import Batch
from tests.integration.graph.bolt import A_TO_B, B_TO_A, A, B, edge_counts, names, open_neo4j
from tests.servers.relay import relay


@pytest.fixture
def target(neo4j):
    with open_neo4j(neo4j) as target:
        yield target


@pytest.mark.parametrize("new", [True, False])
@pytest.mark.soak
def test_four_writers_on_three_hubs_lose_no_edge(neo4j, target, new):
    count = 10_000
    target.write_batch(Batch(A, names("hub", 3)))
    target.write_batch(Batch(B, names("b", count), new=True))
    hubs = [f"hub{number % 3}" for number in range(count)]
    edges = Batch(B_TO_A, names("e", count), names("b", count), hubs, new=new)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(target.write_batch, edges.split(250)))
    assert edge_counts(neo4j) == (count, count)


def test_several_targets_prepare_one_label_at_once(neo4j):
    neo4j.clear()

    def write(node_id):
        with open_neo4j(neo4j) as target:
            for label in names("L", 4):
                target.upsert_node(node_id, label, {})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, names("n", 4)))
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(16,)]


def test_a_commit_whose_answer_is_lost_makes_no_second_edge(neo4j):
    with relay(neo4j) as (uri, losses), open_neo4j(neo4j, endpoint=uri) as target:
        target.write_batch(Batch(A, ["a"]))
        target.write_batch(Batch(B, ["b"]))
        losses += [True, True]
        target.write_batch(Batch(A_TO_B, ["e"], ["a"], ["b"], new=True))
        assert losses == []
    assert edge_counts(neo4j) == (1, 1)


def test_a_scan_outlasts_a_fault_before_its_first_row(neo4j):
    with relay(neo4j, request=b"MATCH (e:`A`)") as (uri, losses), open_neo4j(neo4j, endpoint=uri) as target:
        target.write_batch(Batch(A, ["a"]))
        losses += [True, True]
        assert list(target.scan("A", False)) == [Batch(A, ["a"])]
        assert losses == []


def test_a_server_that_stays_away_ends_the_run(neo4j):
    with relay(neo4j) as (uri, losses), open_neo4j(neo4j, endpoint=uri, options={"retry_seconds": "0"}) as target:
        losses += [True] * 10
        with pytest.raises(GraphUnavailable, match="Cannot reach"):
            target.upsert_node("a", "A", {})


@pytest.mark.parametrize("kill", [True, False])
@pytest.mark.soak
def test_writes_outlast_a_restart(neo4j, target, kill):
    target.write_batch(Batch(A, ["a"]))
    target.write_batch(Batch(B, ["b"]))
    written = 0
    with ThreadPoolExecutor(1) as pool:
        restart = pool.submit(neo4j.restart, kill)
        while not restart.done():
            target.write_batch(Batch(A_TO_B, [f"e{written}"], ["a"], ["b"], new=True))
            written += 1
        restart.result()
    assert edge_counts(neo4j) == (written, written)
    assert written
