"""What left the source leaves the graph, and nothing else does."""

import pytest

from ekg.errors import MassDeleteError
from tests.customers import (
    LATER,
    LATEST,
    create_tables,
    delete_row,
    faults,
    held,
    map_customers,
    map_sales,
    named,
)

pytestmark = pytest.mark.servers_in_soak


def test_without_detect_deletes_verify_reports_a_hard_delete_until_a_sweep_removes_it(site):
    create_tables(site)
    map_customers(site, "timestamp", detect_deletes=False)
    site.run()
    site.sql("DELETE FROM customer WHERE id = 2")
    assert site.run().totals["deleted"] == 0
    drift = site.verify()
    assert (faults(drift), drift.totals["until_sweep"], drift.exit_code) == ({("Customer", "extra", "C2")}, 1, 3)

    totals = site.run(sweep=True).totals
    assert (totals["deleted"], totals["written"]) == (1, 0)
    assert set(held(site)) == {"C1"}
    assert not site.verify().has_drift


def test_a_scan_that_fails_part_way_deletes_nothing(site):
    create_tables(site, customers=100)
    # The absolute value of the least integer overflows in both databases.
    query = "SELECT id, email FROM customer WHERE abs(CAST(gone AS BIGINT) * 9223372036854775807 + gone) >= 0"
    map_customers(site, table={"override_query": query, "partition_column": "id", "partition_size": 10})
    site.run()
    site.sql("UPDATE customer SET gone = -1 WHERE id = 40; DELETE FROM customer WHERE id = 5")

    result = site.pipeline().run()
    assert (result.exit_code, result.mappings[0].status, result.totals["deleted"]) == (1, "failed", 0)
    assert len(held(site)) == 100

    site.sql("UPDATE customer SET gone = 0")
    assert site.run().totals["deleted"] == 1


@pytest.mark.parametrize("mode", ["incremental", "full"])
def test_a_source_that_comes_back_empty_stops_the_run(site, mode):
    create_tables(site, customers=100)
    map_customers(site)
    site.run()
    site.sql("DELETE FROM customer")
    with pytest.raises(MassDeleteError, match=r"Customer.*100 of its 100.*--allow-mass-delete"):
        site.run(mode)
    assert len(held(site)) == 100
    assert site.run(mode, allow_mass_delete=True).totals["deleted"] == 100
    assert held(site) == {}


def test_the_stop_needs_more_than_the_share_and_at_least_a_hundred(site):
    create_tables(site, customers=398)
    map_customers(site)
    site.run()
    site.sql("DELETE FROM customer WHERE id > 199")
    with pytest.raises(MassDeleteError, match="25%"):
        site.pipeline(ekg_max_delete_share=0.25).run()
    assert site.run().totals["deleted"] == 199

    site.sql("DELETE FROM customer WHERE id > 99")
    with pytest.raises(MassDeleteError, match="50%"):
        site.run()
    assert site.pipeline(ekg_max_delete_share=0.6).run().totals["deleted"] == 100

    site.sql("DELETE FROM customer")
    assert site.run().totals["deleted"] == 99


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_a_row_that_returns_brings_back_its_tags_and_its_edges(site, mode):
    create_tables(site, customers=2, sales=2)
    site.sql(f"UPDATE sale SET at = {LATEST} WHERE id = 2")  # Sale 1 falls behind the watermark.
    site.tag("People", map_customers(site, mode))
    map_sales(site, mode)
    site.run()
    before = site.graph()
    assert before[1]["M1"] == ("MADE", "C1", "S1", {"n": 1})

    delete_row(site, mode, "customer", 1)
    assert named(site.run(), "MADE").waiting == 1
    nodes, edges = site.graph()
    assert "C1" not in nodes and {edge[1] for edge in edges.values()} == {"C2"}

    site.sql(f"DELETE FROM customer WHERE id = 1; INSERT INTO customer (id, email, at) VALUES (1, '1@x', {LATEST})")
    assert named(site.run(), "MADE").waiting == 0
    assert site.graph() == before


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_an_emptied_graph_is_noticed_and_reloaded(site, mode, caplog):
    create_tables(site, customers=3, sales=2)
    site.sql(f"UPDATE customer SET at = {LATER} WHERE id = 3")
    site.tag("People", map_customers(site, mode))
    map_sales(site, mode)
    site.run()
    before = site.graph()
    if site.neo4j:
        site.neo4j.empty()
    else:
        (site.folder / "graph.lbug").unlink()

    assert site.run().reloaded
    assert "emptied" in caplog.text
    assert site.graph() == before
    after = site.run()
    assert (after.reloaded, after.totals["written"]) == (False, 0)
