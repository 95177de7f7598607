"""verify names what differs from the sources, repair mends just that, and other programs' work stays."""

import shutil

import pytest

from ekg.cli.summary import print_drift
from ekg.root import root_file
from ekg.workspace import Workspace
from graph.records import Batch, Kind
from tests.customers import LATER, create_tables, faults, held, map_customers, map_sales, named
from tests.kit import Site

ENDS = "MATCH (c1:Customer {_ekg_id: 'C1'}), (s1:Sale {_ekg_id: 'S1'}), (s2:Sale {_ekg_id: 'S2'})"


@pytest.fixture
def loaded(tmp_path, neo4j):
    site = Site(tmp_path, neo4j=neo4j)
    create_tables(site, customers=200, sales=2)
    map_customers(site)
    map_sales(site)
    site.run()
    return site


def everything(neo4j):
    """All that the server holds, ours or not, but for the stamp."""
    nodes = neo4j.query("MATCH (n:!__EkgSync) RETURN labels(n), properties(n)")
    edges = neo4j.query("MATCH (a)-[e]->(b) RETURN a._ekg_id, type(e), properties(e), b._ekg_id")
    return sorted(
        repr([sorted(part.items()) if isinstance(part, dict) else part for part in row]) for row in nodes + edges
    )


def test_edits_by_hand_are_named_and_only_ours_are_mended(loaded, neo4j):
    neo4j.query(f"{ENDS} SET c1.score = 7 CREATE (c1)-[:LIKES]->(s1), (c1)-[:MADE {{n: 0}}]->(s2), (:Customer)")
    wanted = everything(neo4j)
    assert loaded.verify().exit_code == 0
    neo4j.query("MATCH (n {_ekg_id: 'C77'}) DELETE n")
    neo4j.query("MATCH (n {_ekg_id: 'C1'}) SET n.email = 'edited'")
    damaged = everything(neo4j)

    drift = loaded.verify()
    assert faults(drift) == {("Customer", "missing", "C77"), ("Customer", "differing", "C1")}
    assert (drift.exit_code, drift.totals["checked"]) == (3, 204)
    assert everything(neo4j) == damaged

    mended = loaded.verify(repair=True)
    assert (mended.exit_code, mended.repair.totals["written"], mended.repair.totals["deleted"]) == (0, 2, 0)
    assert everything(neo4j) == wanted
    assert not loaded.verify().has_drift


FOREIGN_EDGES = {
    "other ends": "(c1)-[:MADE {_ekg_id: 'M1'}]->(s2)",
    "other type": "(c1)-[:LIKES {_ekg_id: 'M1'}]->(s1)",
    "duplicate": "(c1)-[:MADE {_ekg_id: 'M1', n: 1}]->(s1)",
    "to their node": "(c1)-[:MADE {_ekg_id: 'M1'}]->(theirs)",
    "from a bare node": "(bare)-[:MADE {_ekg_id: 'M1'}]->(s1)",
    "between theirs": "(bare)-[:MADE {_ekg_id: 'M9'}]->(theirs)",
}


def test_a_foreign_edge_that_carries_our_id_is_removed(loaded, neo4j):
    """Each case ends by showing that the graph is as it was, so the next starts from the same one."""
    neo4j.query("CREATE (:Sale {theirs: true})<-[:MADE]-({bare: true})")
    wanted = everything(neo4j)
    for case, edge in FOREIGN_EDGES.items():
        neo4j.query(f"{ENDS}, (theirs {{theirs: true}}), (bare {{bare: true}}) CREATE {edge}")
        drift = loaded.verify(repair=True)
        assert everything(neo4j) == wanted, case
        assert not loaded.verify().has_drift, case
        assert faults(drift) == {("MADE", "extra", "M9" if "M9" in edge else "M1")}, case
        assert drift.repair.totals["deleted"] == 1, case


def test_repair_restores_a_node_with_its_edges_and_tags(site):
    create_tables(site, sales=2)
    tag = site.tag("People", map_customers(site, "timestamp"))
    map_sales(site, "timestamp")
    site.run()
    wanted = site.graph()
    with site.target() as target:
        target.delete_vertex("C1")
        target.upsert_edge("M2", "MADE", "C2", "S2", {"n": 99})
        target.upsert_node(tag, "ConceptTag", {"name": "edited"})

    assert faults(site.verify(repair=True)) >= {
        ("Customer", "missing", "C1"),
        ("MADE", "missing", "M1"),
        ("MADE", "differing", "M2"),
        ("ConceptTag", "differing", tag),
    }
    assert site.graph() == wanted
    assert not site.verify().has_drift


def test_the_stated_exceptions_are_reported_apart(site):
    create_tables(site, customers=3, sales=2)
    required = {"email": {"nullable": False}, "town": "String"}
    map_customers(site, properties=required, hash_columns=["email"])
    paused = site.node("Sale", "sale", "'S' + str(id)", {"n": "Int"})
    site.node("Receipt", "sale", "'R' + str(id)", change_mode="timestamp", watermark_column="at", detect_deletes=False)
    site.run()
    site.edit(paused, is_active=False)
    site.sql("""
        UPDATE customer SET email = NULL WHERE id = 1;
        UPDATE customer SET town = 'Oslo' WHERE id = 2;
        UPDATE sale SET n = 9
    """)
    assert site.run().totals["written"] == 0

    drift = site.verify()
    customer = named(drift, "Customer")
    assert (customer.rejected, customer.outside_hash_columns, named(drift, "Sale").paused) == (1, 1, 2)
    assert (drift.has_drift, drift.exit_code) == (False, 0)

    site.sql("DELETE FROM sale WHERE id = 1")
    drift = site.verify()
    assert (faults(drift), named(drift, "Receipt").until_sweep) == ({("Receipt", "extra", "R1")}, 1)


def test_after_the_run_database_is_lost_verify_finds_the_orphans(site, capsys):
    create_tables(site, customers=2, sales=2)
    site.tag("People", map_customers(site))
    map_sales(site)
    site.run()
    if site.postgres:
        site.store("run", "DROP SCHEMA run CASCADE;" + root_file("run_schema.sql").read_text())
    else:
        site.fields["run_db_path"].unlink()
    site.sql("DELETE FROM customer WHERE id = 2; DELETE FROM sale WHERE id = 2")

    assert faults(site.verify()) >= {("Customer", "extra", "C2"), ("Sale", "extra", "S2"), ("MADE", "extra", "M2")}
    print_drift(site.verify())
    assert "Sale: extra, such as S2" in capsys.readouterr().out
    mended = site.verify(repair=True)
    assert {m.name: m.deleted for m in mended.repair.mappings} == {"Customer": 1, "Sale": 1, "MADE": 1}
    assert mended.totals["extra"] == 3
    nodes, edges = site.graph()
    assert sorted(label for label, *_ in (*nodes.values(), *edges.values())) == [
        *("ConceptTag", "Customer", "MADE", "Sale", "TAGGED_AS")
    ]
    assert not site.verify().has_drift


@pytest.mark.parametrize("how", ["left out", "paused"])
def test_a_repair_leaves_the_orphans_of_a_mapping_that_it_did_not_read(site, how, capsys):
    create_tables(site, customers=1, sales=1)
    map_customers(site)
    sales = site.node("Sale", "sale", "'S' + str(id)")
    site.run()
    with Workspace(site.settings(), read_only=False) as workspace:
        workspace.target.write_batch(Batch(Kind("Customer"), ["C9"]))
        workspace.target.write_batch(Batch(Kind("Sale"), ["S9"]))
    site.edit(sales, is_active=how != "paused")

    result = site.verify(repair=True, only=["Customer"] if how == "left out" else [])
    assert sorted(site.graph()[0]) == ["C1", "S1", "S9"]
    assert (result.exit_code, result.repair.totals["deleted"]) == (3, 1)
    print_drift(result)
    assert "Sale: 1 extra element to be mended only by a repair that reads this mapping" in capsys.readouterr().out

    site.edit(sales, is_active=True)
    assert site.verify(repair=True).exit_code == 0
    assert sorted(site.graph()[0]) == ["C1", "S1"]


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
@pytest.mark.parametrize(
    "edit",
    [f"UPDATE customer SET email = 'new', at = {LATER} WHERE id = 77", "DELETE FROM customer WHERE id = 77"],
    ids=["update", "delete"],
)
def test_a_graph_restored_from_an_older_copy_is_noticed_and_reloaded(site, mode, edit):
    create_tables(site, customers=200)
    map_customers(site, mode)
    site.run()
    if not site.neo4j:
        shutil.copy(site.folder / "graph.lbug", site.folder / "backup")
    old = held(site)
    site.sql(edit)
    site.run(sweep=True)
    assert not site.run().reloaded
    new = held(site)
    assert new != old

    if site.neo4j:
        site.neo4j.empty()
        with site.target() as target:
            target.write_batch(Batch(Kind("Customer"), [*old], columns={"email": [p["email"] for p in old.values()]}))
    else:
        shutil.copy(site.folder / "backup", site.folder / "graph.lbug")
    assert site.run().reloaded
    assert held(site) == new
    assert not site.run().reloaded


def test_a_removed_mapping_that_an_older_copy_brings_back_counts_as_deleted(tmp_path):
    site = Site(tmp_path)
    create_tables(site, sales=2)
    map_customers(site)
    sales = site.node("Sale", "sale", "'S' + str(id)")
    site.run()
    shutil.copy(tmp_path / "graph.lbug", tmp_path / "backup")
    site.remove(sales)
    site.sql("UPDATE customer SET email = 'new'")
    site.run()
    shutil.copy(tmp_path / "backup", tmp_path / "graph.lbug")
    for dry_run in True, False:
        result = site.run(dry_run=dry_run)
        assert (named(result, "Sale").deleted, result.totals["deleted"]) == (2, 2)
    assert held(site, "Sale") == {}
