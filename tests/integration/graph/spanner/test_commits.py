"""Spanner's limits on a commit, its failures, and writers side by side."""

import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from grpc import StatusCode

from graph.conformance import KNOWS
from graph.errors import GraphError, GraphUnavailable
from graph.records import Batch
from graph.spanner import SpannerTarget
from tests.integration.graph.spanner.conftest import count, held, numbered, people


def test_a_hub_with_more_edges_than_a_commit_holds(spanner, target, monkeypatch):
    monkeypatch.setattr("graph.spanner.target._EDGES_PER_DELETE", 20)
    monkeypatch.setattr("graph.spanner.target._ROWS_PER_PAGE", 50)
    ids = numbered(100)
    target.write_batch(people(["hub", *ids]))
    target.write_batch(Batch(KNOWS, numbered(200), ["hub"] * 100 + ids, ids + ["hub"] * 100))
    assert sorted(key for batch in target.scan("KNOWS", True) for key in batch.ids) == sorted(numbered(200))
    spanner.front.max_mutations = 200
    target.delete_vertex("hub")
    assert (count(spanner, "EKGNode"), count(spanner, "EKGEdge")) == (100, 0)


def test_a_batch_of_more_than_80000_mutations_is_split_before_it_is_sent(spanner, target):
    ids = numbered(10_001)
    target.write_batch(people(ids, new=True))
    target.write_batch(Batch(KNOWS, ids, ids, ids[::-1], new=True))
    assert (count(spanner, "EKGEdge"), spanner.front.oversized) == (10_001, 0)


@pytest.mark.parametrize("limit", ["max_mutations", "max_bytes"])
def test_a_commit_that_spanner_finds_too_large_is_halved(spanner, target, limit):
    setattr(spanner.front, limit, 1000)
    target.write_batch(people(numbered(300)))
    assert count(spanner, "EKGNode") == 300
    assert spanner.front.oversized


def test_the_size_of_a_commit_counts_the_properties_that_are_merged_in(spanner, target, monkeypatch):
    monkeypatch.setattr("graph.spanner.target._BYTES_PER_COMMIT", 3000)
    spanner.front.max_bytes = 4000
    ids = numbered(10)
    target.write_batch(people(ids, big=["x" * 1000] * 10))
    target.write_batch(people(ids, small=[1] * 10))
    assert held(target, ids) == {key: {"big": "x" * 1000, "small": 1} for key in ids}
    assert not spanner.front.oversized


@pytest.mark.parametrize("new", [True, False])
@pytest.mark.parametrize(
    ("method", "code", "applied"),
    [
        ("Commit", StatusCode.ABORTED, False),
        ("Commit", StatusCode.UNAVAILABLE, False),
        ("Commit", StatusCode.UNAVAILABLE, True),
        ("StreamingRead", StatusCode.ABORTED, False),
        ("StreamingRead", StatusCode.UNAVAILABLE, False),
        ("StreamingRead", StatusCode.RESOURCE_EXHAUSTED, False),
    ],
)
def test_a_passing_failure_is_retried(spanner, target, method, code, applied, new):
    target.write_batch(people("a"))
    spanner.front.fail(method, code, applied=applied)
    target.write_batch(Batch(KNOWS, numbered(5), ["a"] * 5, ["a"] * 5, new=new))
    assert not spanner.front.faults[method]
    assert count(spanner, "EKGEdge") == 5


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        (StatusCode.UNAVAILABLE, GraphUnavailable, "does not answer"),
        (StatusCode.PERMISSION_DENIED, GraphUnavailable, "databaseUser"),
        (StatusCode.UNAUTHENTICATED, GraphUnavailable, "credentials"),
        (StatusCode.ABORTED, GraphError, "kept aborting"),
        (StatusCode.INVALID_ARGUMENT, GraphError, "InvalidArgument"),
    ],
)
def test_a_lasting_failure_is_explained_without_the_servers_words(spanner, code, error, message):
    spanner.front.fail("StreamingRead", code, times=100)
    with closing(SpannerTarget(spanner.config(retry_seconds="0"))) as target, pytest.raises(GraphError) as caught:
        target.upsert_node("a", "Person", {})
    assert type(caught.value) is error
    assert message in str(caught.value)
    assert "injected" not in "".join(traceback.format_exception(caught.value))


def test_writers_that_share_nodes_lose_no_property(target, monkeypatch):
    # The emulator allows a session one transaction, so each thread needs its own.
    for suffix in "", "_FOR_RW":
        monkeypatch.setenv(f"GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS{suffix}", "false")
    ids = numbered(20)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: target.write_batch(people(ids, new=True, **{name: [1] * 20})), "wxyz"))
    assert held(target, ids) == {key: dict.fromkeys("wxyz", 1) for key in ids}
