"""Cosmos DB with large values, and an account that has gone silent."""

import pytest

from graph.errors import GraphRefused, GraphUnavailable
from tests.integration.graph.cosmos.conftest import open_graph
from tests.integration.graph.large import check_large_values


def test_a_batch_of_large_values_is_split(target):
    check_large_values(target, 16)
    with pytest.raises(GraphRefused, match="2 MB"):
        target.upsert_node("a", "A", {"body": "x" * 3 * 10**6})


def test_an_answer_that_grows_too_large_is_asked_for_in_parts(cosmos, target, monkeypatch):
    monkeypatch.setattr("graph.cosmos.client._ANSWER_BYTES", 50_000)
    check_large_values(target, 30, size=10_000)
    assert cosmos.logins > 1


def test_a_silent_account_is_not_retried_beyond_the_limit(cosmos, monkeypatch):
    monkeypatch.setattr("graph.cosmos.client.MIN_ANSWER_SECONDS", 2)
    with open_graph(cosmos, options={"stall_limit": 1}) as target:
        cosmos.is_silent = True
        with pytest.raises(GraphUnavailable, match="EKG_STALL_LIMIT"):
            target.is_empty("A", False)
