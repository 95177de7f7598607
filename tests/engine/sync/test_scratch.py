"""The plan asks for more memory when it cannot spill any further, and says so when it may have no more."""

import logging

import pytest

from ekg.errors import EkgError
from tests.kit import Site


@pytest.fixture
def cramped(tmp_path, monkeypatch):
    monkeypatch.setattr("ekg.sync.plan.scratch.MEMORY_MB", 4)
    site = Site(tmp_path)
    site.sql("""
        CREATE TABLE t AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 30000)
        SELECT * FROM n
    """)
    site.node("N", "t", "'a long prefix ' + str(id)", {"id": "Int"})
    site.edge("E", "t", "'E' + str(id)", "'a long prefix ' + str(id)", "'a long prefix ' + str(id + 1)")
    return site


def test_a_plan_with_too_little_memory_still_ends_right(cramped, caplog):
    with caplog.at_level(logging.DEBUG, "ekg.sync.plan.scratch"):
        totals = cramped.run().totals
    assert "MB of memory" in caplog.text
    assert (totals["written"], totals["waiting"]) == (59_999, 1)
    assert not cramped.verify().has_drift


def test_past_the_limit_the_run_stops_with_the_remedy(cramped, monkeypatch):
    monkeypatch.setattr("ekg.sync.plan.scratch.MOST_MEMORY_MB", 4)
    with pytest.raises(EkgError, match="out of working space"):
        cramped.run()
