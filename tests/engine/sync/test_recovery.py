"""Recovery where two troubles meet: a lost ledger, an older copy of the graph, a refusal, a neighbour, a typo."""

import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from ekg.errors import MassDeleteError
from ekg.pipeline import EKGETLPipeline
from graph.errors import GraphError, GraphRefused
from graph.ladybug import LadybugTarget
from tests.kit import Site


@pytest.fixture
def shop(tmp_path):
    site = Site(tmp_path)
    site.sql("""
        CREATE TABLE t AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 200)
        SELECT id, '1' AS v FROM n
    """)
    site.customers = site.node("C", "t", "'C' + str(id)", {"v": "Int"})
    site.products = site.node("P", "t", "'P' + str(id)")
    site.sales = site.edge("E", "t", "'E' + str(id)", "'C' + str(id)", "'P' + str(id)", ends=("C", "P"))
    site.run()
    return site


@contextmanager
def restored_afterwards(site):
    graph = site.folder / "graph.lbug"
    shutil.copy(graph, site.folder / "copy")
    yield
    shutil.copy(site.folder / "copy", graph)


def refusing(element_id):
    write = LadybugTarget.write_batch

    def picky(target, batch):
        if element_id in batch.ids:
            raise GraphRefused("The graph will not take it.")
        write(target, batch)

    return patch.object(LadybugTarget, "write_batch", picky)


@pytest.mark.parametrize("unread", ["unselected", "paused", "failed", "rejected"])
def test_a_repair_without_a_ledger_spares_what_it_could_not_read(shop, unread):
    before = shop.graph()
    (shop.folder / "run_store.duckdb").unlink()
    if unread == "paused":
        shop.edit(shop.products, is_active=False)
    elif unread == "failed":
        shop.edit(shop.products, row_filter="no_such_column = 1")
    elif unread == "rejected":
        shop.sql("UPDATE t SET v = 'bad' WHERE id = 7")
        del before[1]["E7"]
    shop.pipeline().verify(repair=True, only=["C", "E"] if unread == "unselected" else [], allow_mass_delete=True)
    assert shop.graph() == before


@pytest.mark.parametrize(
    "typo",
    [
        "UPDATE meta.entity_mapping SET from_id_column_expr = '''X'' + str(id)' WHERE from_id_column_expr IS NOT NULL",
        "UPDATE meta.graph_entity SET from_node_label = 'X' WHERE entity_name = 'E'",
        "UPDATE meta.graph_entity SET entity_name = 'X' WHERE entity_name = 'C'",
    ],
)
def test_a_typo_that_would_make_every_edge_wait_stops_the_run(shop, typo):
    shop.store("meta", typo)
    with pytest.raises(MassDeleteError, match="mapping E: the run would delete 200 of its 200"):
        shop.run()
    assert len(shop.graph()[1]) == 200


def test_a_full_run_does_not_hide_an_older_copy_from_the_probe(shop):
    with restored_afterwards(shop):
        shop.sql("UPDATE t SET v = '2' WHERE id = 37")
        shop.run()
        shop.run("full")
    assert shop.run().reloaded
    assert shop.graph()[0]["C37"] == ("C", {"v": 2})


def test_a_copy_from_before_a_new_prefix_leaves_no_ghosts(shop):
    shop.fields["ekg_id_prefix"] = "a_"
    shop.run(allow_mass_delete=True)
    with restored_afterwards(shop):
        shop.fields["ekg_id_prefix"] = "b_"
        shop.run(allow_mass_delete=True)
    assert shop.run(allow_mass_delete=True).reloaded
    assert {node[:2] for node in shop.graph()[0]} == {"b_"}


def test_a_row_that_was_refused_when_a_tag_came_gets_it_later(shop):
    tag = shop.tag("People", shop.customers)
    with refusing("C2"):
        assert shop.run().totals["rejected"] == 1
    shop.run()
    assert f"C2|TAGGED_AS|{tag}" in shop.graph()[1]
    assert not shop.verify().has_drift


def test_a_new_row_that_is_refused_is_not_counted_as_deleted(shop):
    shop.sql("INSERT INTO t VALUES (201, '1')")
    with refusing("C201"):
        totals = shop.run().totals
    assert [totals[count] for count in ("written", "deleted", "rejected", "waiting")] == [1, 0, 1, 1]


def test_a_repair_spares_a_tenant_that_began_while_it_was_reading(tmp_path, postgres, neo4j):
    site = Site(tmp_path, postgres, neo4j)
    site.sql("CREATE TABLE t AS SELECT 1 AS id")
    site.node("C", "t", "id")
    site.run()
    other = site.neighbour(ekg_id_prefix="b_")
    other.node("C", "t", "id")
    pending = [other.run]
    EKGETLPipeline(site.settings(), lambda *_: pending and pending.pop()()).verify(repair=True)
    assert not pending
    assert site.graph()[0].keys() == {"1", "b_1"}


def test_a_mapping_that_fails_once_and_loads_in_the_next_plan_has_not_failed(tmp_path, monkeypatch):
    site = Site(tmp_path)
    site.sql("CREATE TABLE t AS SELECT 1 AS id")
    site.node("First", "t", "'F' + str(id)", load_order=1)
    site.node("Second", "t", "'S' + str(id)", load_order=2)
    errors, write = {"First": GraphError("Busy."), "Second": GraphRefused("Too large.")}, LadybugTarget.write_batch

    def fail_once(target, batch):
        if error := errors.pop(batch.kind.label, None):
            raise error
        write(target, batch)

    monkeypatch.setattr(LadybugTarget, "write_batch", fail_once)
    assert [(m.status, m.written, m.rejected) for m in site.run().mappings] == [("done", 1, 0), ("done", 0, 1)]
