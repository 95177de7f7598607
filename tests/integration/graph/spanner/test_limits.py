"""Spanner with large values, another program's changes, and a database that is slow or silent."""

import time
from contextlib import closing

import pytest

from graph.errors import GraphRefused, GraphUnavailable
from graph.spanner import SpannerTarget
from tests.integration.graph.large import check_large_values
from tests.integration.graph.spanner.conftest import count, held, numbered, people


def test_a_batch_of_large_values_fits(target):
    check_large_values(target, 16)
    with pytest.raises(GraphRefused, match="10 MiB"):
        target.upsert_node("a", "A", {"body": "x" * 11 * 2**20})


def test_a_small_write_to_large_rows_is_halved(spanner, target, monkeypatch):
    monkeypatch.setattr("graph.spanner.target._BYTES_PER_COMMIT", 50_000)
    check_large_values(target, 30, size=10_000)
    assert spanner.front.calls["Commit"] > 12


def test_a_large_answer_comes_in_pages(target, monkeypatch):
    monkeypatch.setattr("graph.spanner.client.PAGE_BYTES", 2000)
    target.write_batch(people(numbered(5), body=["x" * 1000] * 5))
    pages = target.query_pages("SELECT properties FROM EKGNode")
    assert [(names, len(rows)) for names, rows in pages] == [(["properties"], size) for size in (2, 2, 1)]


def test_a_row_that_another_program_relabelled_keeps_its_properties(spanner, target):
    target.upsert_node("a", "Person", {"name": "Ann", "score": 9})
    spanner.execute("UPDATE EKGNode SET label = 'vip' WHERE TRUE")
    target.upsert_node("a", "Person", {"name": "Anna"})
    assert held(target, ["a"]) == {"a": {"name": "Anna", "score": 9}}


def test_a_slow_commit_is_awaited_and_a_silent_database_is_not(spanner):
    front = spanner.front
    with closing(SpannerTarget(spanner.config(stall_limit=1))) as target:
        front.before = lambda method: time.sleep(2 * (method == "Commit"))
        target.upsert_node("a", "Person", {})
        assert count(spanner, "EKGNode") == 1
        front.before = lambda method: method == "Commit" and front.awake.clear()
        try:
            with pytest.raises(GraphUnavailable, match="EKG_STALL_LIMIT"):
                target.upsert_node("b", "Person", {})
        finally:
            front.reset()
