"""An erased element leaves no trace, and stays out until the erasure is undone."""

from contextlib import suppress
from dataclasses import asdict

import pytest

from ekg.commands.explain import explain
from ekg.commands.export import export_graph
from ekg.commands.status import read_status
from ekg.erasure import drop_outdated_erasures
from ekg.errors import EkgError, SettingsError
from graph.ladybug import LadybugTarget
from tests.backups import back_up_graph
from tests.convergence.faults import Crash, failing
from tests.engine.privacy.people import ANN, ANNS_VALUES, BOB, erasing, holders, load_people, towns, undoing
from tests.kit import Site
from tests.program import document, ekg

ANNS_ID = f"Person:{ANN}"


@pytest.fixture
def loaded(tmp_path):
    site = Site(tmp_path)
    site.ids = load_people(site)
    site.run()
    return site


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_an_erased_person_leaves_no_trace_until_the_undo(site, mode):
    ids = load_people(site, mode)
    site.tag("People", ids["Person"])
    # One of her edges waits for its sale, and one is a reject.
    site.sql(f"INSERT INTO sale (id, buyer, n) VALUES (4, '{ANN}', '1'), (5, '{ANN}', 'many')")
    site.edit(ids["Sale"], row_filter="id <> 4")
    site.run()
    before = site.graph()
    assert len(holders(site, *ANNS_VALUES)) >= 2

    preview = erasing(site, ANNS_ID, dry_run=True)
    assert site.graph() == before
    receipt = erasing(site, ANNS_ID)
    assert [(r.nodes, r.edges, r.waiting, r.rejects) for r in (preview, receipt)] == [(1, 2, 1, 1)] * 2
    assert ANN not in repr(asdict(receipt))
    assert (towns(site), holders(site, *ANNS_VALUES)) == (["York"], set())

    for run_mode in ("incremental", "full"):
        result = site.run(run_mode)
        assert (result.reloaded, result.exit_code, result.totals["waiting"]) == (False, 0, 0)
    assert (towns(site), holders(site, *ANNS_VALUES)) == (["York"], set())
    drift = site.verify()
    assert (drift.has_drift, drift.totals["erased"]) == (False, 5)
    assert explain(site.settings(), ANNS_ID).erased_at

    undoing(site, ANNS_ID)
    assert site.run(dry_run=True).totals["written"] == site.run().totals["written"] == 3
    assert site.graph() == before


def test_the_other_graphs_follow_whichever_form_of_the_id_is_given(loaded):
    clear = dict(loaded.fields)
    masked = clear | {"ekg_policy": "analytics", "ekg_target_endpoint": str(loaded.folder / "masked.lbug")}
    loaded.fields = masked
    loaded.run()
    receipt = erasing(loaded, explain(loaded.settings(), ANNS_ID).id)
    assert (towns(loaded), receipt.other_graphs) == (["York"], ["ladybug:graph.lbug"])

    loaded.fields = clear
    loaded.edit(loaded.ids["Person"], is_active=False)
    assert loaded.run().totals["deleted"] == 3
    assert (towns(loaded), holders(loaded, *ANNS_VALUES)) == (["York"], set())


def test_an_edge_can_be_erased_alone(loaded):
    assert erasing(loaded, f"Bought:1:{ANNS_ID}").edges == 1
    loaded.run("full")
    assert (len(loaded.graph()[1]), towns(loaded), holders(loaded, ANNS_VALUES[2])) == (2, ["Leeds", "York"], set())


def test_an_unknown_id_erases_nothing_unless_it_is_forced(loaded):
    loaded.sql(f"DELETE FROM person WHERE email = '{ANN}'; DELETE FROM sale WHERE buyer = '{ANN}'")
    loaded.run()
    with pytest.raises(EkgError, match=r"nothing with id number 2.*--force") as raised:
        erasing(loaded, f"Person:{BOB}", ANNS_ID)
    assert (ANN in str(raised.value), towns(loaded)) == (False, ["York"])
    with pytest.raises(EkgError, match="does not have that id"):
        undoing(loaded, ANNS_ID)
    assert holders(loaded, *ANNS_VALUES)
    erasing(loaded, ANNS_ID, force=True)
    assert holders(loaded, *ANNS_VALUES) == set()


def test_a_restored_graph_loses_the_element_again(loaded):
    restore = back_up_graph(loaded)
    erasing(loaded, ANNS_ID)
    restore()
    with pytest.raises(EkgError, match="To finish the erasure"):
        erasing(loaded, ANNS_ID)
    assert loaded.run().reloaded
    assert (towns(loaded), holders(loaded, *ANNS_VALUES)) == (["York"], set())


def test_an_export_of_a_restored_graph_leaves_the_element_out(loaded, tmp_path):
    restore, file = back_up_graph(loaded), tmp_path / "graph.jsonl"
    erasing(loaded, ANNS_ID)
    restore()
    export_graph(loaded.settings(), file)
    assert BOB in file.read_text() and ANN not in file.read_text()


def test_a_copy_from_before_an_erasure_is_not_exported_until_it_has_had_a_run(loaded, tmp_path):
    settings, file = loaded.settings(), tmp_path / "graph.jsonl"
    copies = {path: path.read_bytes() for path in (settings.run_db_path, tmp_path / settings.ekg_target_endpoint)}
    erasing(loaded, ANNS_ID)
    for path, content in copies.items():
        path.write_bytes(content)
    with pytest.raises(SettingsError, match="has yet to follow 1 of the tenant's erasures"):
        export_graph(settings, file)
    loaded.run()
    export_graph(settings, file)
    assert BOB in file.read_text() and ANN not in file.read_text()


@pytest.mark.parametrize("is_undone", [False, True])
def test_an_erasure_that_is_cut_short_is_finished_or_undone(loaded, is_undone):
    before = loaded.graph()
    with failing(LadybugTarget, 7, "after"), suppress(Crash):
        erasing(loaded, ANNS_ID)
    assert loaded.graph() != before and holders(loaded, *ANNS_VALUES)
    if is_undone:
        undoing(loaded, ANNS_ID)
    loaded.run()
    assert loaded.graph() == before if is_undone else holders(loaded, *ANNS_VALUES) == set()


@pytest.mark.parametrize("change", ["key", "restore", "id", "mapping"])
def test_a_run_that_could_not_recognise_the_row_stops_until_it_is_erased_again(loaded, change):
    erasing(loaded, ANNS_ID)
    if change == "key":
        loaded.store("meta", "UPDATE meta.key_secret SET secret = secret || 'x'")
    elif change == "restore":
        loaded.store("meta", "DELETE FROM meta.erasure")
    elif change == "id":
        loaded.edit(loaded.ids["Person"], id_column_expr="f'Person:{token(email)}'")
        loaded.edit(loaded.ids["BOUGHT"], from_id_column_expr="f'Person:{token(buyer)}'")
    else:
        loaded.remove(loaded.ids["Person"])
        loaded.node("Client", "person", "f'Client:{email}'", {"town": "String"})
        with pytest.raises(EkgError, match="No mapping's ids begin"):
            erasing(loaded, ANNS_ID, force=True)
        erasing(loaded, f"Client:{ANN}", force=True)
    # An erasure of someone else does not stand in for it.
    erasing(loaded, "Sale:999", force=True)
    with pytest.raises(SettingsError, match=r"1 of the tenant's erasures would be loaded again.*--drop-outdated"):
        loaded.run()
    if change == "mapping":
        return
    erasing(loaded, ANNS_ID, force=True)
    assert len(drop_outdated_erasures(loaded.settings()).references) == (change != "restore")
    loaded.run("full")
    assert (towns(loaded), holders(loaded, *ANNS_VALUES)) == (["York"], set())


def test_the_command_prints_a_receipt(loaded):
    synced_at = read_status(loaded.settings()).last_success
    assert "would erase 1 node, 2 edges." in ekg(loaded, "erase", ANNS_ID, "--dry-run").stdout
    done = ekg(loaded, "erase", ANNS_ID, "--json", "--debug")
    receipt = document(done)
    assert ANN not in done.stdout + done.stderr
    assert (receipt["nodes"], receipt["edges"], receipt["rewritten"]) == (1, 2, ["graph", "run database"])
    assert read_status(loaded.settings()).last_success == synced_at
    assert "Person: 1 element kept out by the erase list" in ekg(loaded, "verify").stdout
    assert document(ekg(loaded, "erase", "--undo", *receipt["references"], "--json"))["action"] == "undo"
    assert loaded.run().totals["written"] == 3
