"""Case 28, for Grist: a read that may be short deletes nothing. The server is a stand-in."""

import pytest

from ekg.errors import EkgError
from tests.integration.faults.test_cut_files import refusal
from tests.integration.grist.conftest import SHOP, VedanaSite, grist, shop_data, shop_model  # noqa: F401
from tests.integration.grist.documents import ERROR, model, replies, save, table
from tests.kit import Site

ANN, BO, CY = ["ann", "yes"], ["bo", "yes"], ["cy", "yes"]


@pytest.fixture
def server(grist):  # noqa: F811
    return grist


def people(*rows):
    return {"People": table("name, active", *rows)}


def grist_site(folder, server=None, extra=None, table="People", **columns):
    site = Site(folder)
    source = {"database_name": str(folder / "doc.grist")}
    if server:
        (folder / "credentials.ini").write_text(f"[grist]\nusername = key\npassword = {server.key}\n")
        source = {"database_name": "doc", "host": server.url, "secret_ref": "grist", "extra_params": extra or {}}
    site.source_id = site.insert("data_source", "source_id", source_name="doc", driver_module="grist", **source)
    site.node("Person", table, "name", **columns)
    return site


@pytest.mark.parametrize("download", [True, False])
def test_rows_that_an_access_rule_may_hide_are_not_deleted(tmp_path, server, download):
    def serve(tables, is_whole):
        server.serve("doc", replies(tables), save(tmp_path / "doc.grist", tables) if is_whole else None)

    site = grist_site(tmp_path, server, {"download": download})
    serve(people(ANN, BO, CY), is_whole=True)
    site.run()
    serve(people(ANN, BO), is_whole=False)
    assert "an access rule may be hiding them" in refusal(site)
    assert site.run(allow_mass_delete=True).totals["deleted"] == 1
    serve(people(ANN, BO, CY), is_whole=False)
    assert site.run().totals["written"] == 1
    serve(people(ANN), is_whole=False)
    refusal(site)
    serve(people(ANN), is_whole=True)
    assert site.run().totals["deleted"] == 2


@pytest.mark.parametrize(
    ("reading", "row"),
    [
        ({}, [ERROR, "yes"]),
        ({"row_filter": "active = 'yes'"}, ["bo", ["P"]]),
        ({"delete_flag_column": "active <> 'yes'"}, ["bo", ["C"]]),
        ({"table": {"override_query": "SELECT name FROM People WHERE active = 'yes'"}}, ["bo", ERROR]),
    ],
    ids=["id", "filter", "flag", "query"],
)
def test_an_error_in_a_cell_that_decides_does_not_delete(tmp_path, reading, row):
    site = grist_site(tmp_path, **reading)
    save(tmp_path / "doc.grist", people(ANN, BO))
    site.run()
    save(tmp_path / "doc.grist", people(ANN, row))
    assert "People, row 2" in refusal(site)
    save(tmp_path / "doc.grist", people(ANN, BO, row))
    assert site.run().totals["deleted"] == 0


def test_an_emptied_table_and_a_download_that_is_cut_between_pages(tmp_path):
    site = grist_site(tmp_path)
    path = save(tmp_path / "doc.grist", people(*([f"{number:0200}", "yes"] for number in range(60))))
    site.run()
    path.write_bytes(path.read_bytes()[:-4096])
    assert "cut short" in refusal(site)
    save(path, people())
    assert "People had 60 rows and now has none" in refusal(site)


def test_vedanas_data_under_access_rules_or_emptied(tmp_path, server):
    site = VedanaSite(tmp_path).put(data_model=shop_model()).use_server(server, data="data")
    server.serve("data", replies(shop_data()))
    site.run()
    for rest in (
        table("person_id, name", ["ann", "Ann"]),
        table("name", ["Ann"], ["Bo"]),
        table("person_id", ["ann"], ["bo"]),
    ):
        server.serve("data", replies(shop_data() | {"Anchor_person": rest}))
        assert "an access rule may be hiding" in refusal(site)
    site.put(data=shop_data() | {"Anchor_person": table("person_id, name")})
    assert "Anchor_person had 2 rows and now has none" in refusal(site)
    site.run(allow_mass_delete=True)
    assert site.graph()[0].keys() == {"kite"}


def test_vedanas_model_emptied_or_under_access_rules(tmp_path, server):
    site = VedanaSite(tmp_path).put(data_model=shop_model(), data=shop_data())
    site.run()
    site.put(data_model=model({}))
    for attempt in (site.run, lambda: site.verify(repair=True)):
        with pytest.raises(EkgError, match="no row in Anchors"):
            attempt()
    site.use_server(server, data_model="model")
    server.serve("model", replies(shop_model() | {"Link_attributes": model({})["Link_attributes"]}))
    with pytest.raises(EkgError, match=r"has lost OWNS\.since"):
        site.run()
    server.serve("model", replies(shop_model()))
    site.run()
    assert site.elements() == SHOP
