"""One bad row never stops a load and never vanishes, and `explain` says where an element stands."""

import logging

import pytest

from ekg.commands.explain import explain
from ekg.commands.rejects import list_rejects
from ekg.errors import SettingsError
from tests.customers import LATER, LATEST, create_tables, held, map_customers, map_sales

pytestmark = pytest.mark.servers_in_soak

SECRET = "s3cr3t"


def rejects_of(site):
    return list_rejects(site.settings(), [], 100)[0]


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
@pytest.mark.parametrize("how", [{}, {"transform_expr": "int(value)"}], ids=["unfit", "failing expression"])
def test_a_reject_keeps_the_last_good_version_holds_no_value_and_loads_once_mended(site, mode, how, caplog):
    caplog.set_level(logging.DEBUG)
    create_tables(site)
    site.sql("UPDATE customer SET town = '1'")
    map_customers(site, mode, {"town": {"data_type": "Int", **how}})
    site.run()
    site.sql(f"""
        UPDATE customer SET town = '{SECRET}', at = {LATER} WHERE id = 1;
        UPDATE customer SET town = '2', at = {LATEST} WHERE id = 2
    """)
    for _ in range(2):
        result = site.run()
        assert (result.totals["rejected"], result.exit_code) == (1, 3)
    assert site.pipeline(ekg_max_rejects=1).run().exit_code == 0
    assert held(site) == {"C1": {"town": 1}, "C2": {"town": 2}}
    assert [(reject.mapping, reject.id, reject.column) for reject in rejects_of(site)] == [("Customer", "C1", "town")]
    stored = [site.store("run", f"SELECT * FROM run.{table}") for table in ("reject", "audit_log", "load_run")]
    assert SECRET not in f"{stored} {result.to_dict()} {caplog.text}"

    site.sql("UPDATE customer SET town = '3' WHERE id = 1")  # Its time stays behind the watermark.
    assert site.run().exit_code == 0
    assert (held(site)["C1"], rejects_of(site)) == ({"town": 3}, [])


def test_a_rejected_row_that_is_deleted_takes_its_element_and_its_reject(site):
    create_tables(site)
    map_customers(site, properties={"email": {"nullable": False}})
    site.run()
    site.sql("UPDATE customer SET email = NULL WHERE id = 1")
    assert site.run().totals["rejected"] == 1
    site.sql("DELETE FROM customer WHERE id = 1")
    assert site.run().totals["deleted"] == 1
    assert (set(held(site)), rejects_of(site)) == ({"C2"}, [])


def test_a_value_or_an_id_past_its_limit_is_rejected_and_one_at_it_loads(site):
    site.sql("CREATE TABLE note (id TEXT, body TEXT)")
    longest_id, longest_value = "é" * 500, "x" * 2**24
    for row in (longest_id, ""), (longest_id + "x", ""), ("fits", longest_value), ("long", longest_value + "x"):
        site.sql("INSERT INTO note VALUES (%s, %s)", *row)
    site.node("Note", "note", "id", {"body": "String"})
    site.run()

    assert {key: len(props["body"]) for key, props in held(site, "Note").items()} == {longest_id: 0, "fits": 2**24}
    reasons = {reject.id == "long": reject.reason for reject in rejects_of(site)}
    assert "16" in reasons[True] and "1,000" in reasons[False]


def test_rejects_are_listed_by_mapping_up_to_a_limit_with_their_total(site):
    create_tables(site, customers=3, sales=1)
    map_customers(site, properties={"email": "Int"})
    site.node("Sale", "sale", "'S' + str(id)", {"n": "Date"})
    run_id = site.run().run_id

    rejects, total = list_rejects(site.settings(), ["Customer"], 2)
    assert ([(reject.mapping, reject.run_id) for reject in rejects], total) == ([("Customer", run_id)] * 2, 3)
    assert list_rejects(site.settings(), [], 1)[1] == 4
    with pytest.raises(SettingsError, match='Did you mean "Sale"'):
        list_rejects(site.settings(), ["Sales"], 1)


def test_explain_gives_the_origin_the_last_write_and_why_an_edge_waits(site):
    create_tables(site, customers=3, sales=4)
    map_customers(site, properties={"email": {"nullable": False}})
    map_sales(site)
    first = site.run().run_id
    site.sql("UPDATE customer SET email = 'new' WHERE id = 2; UPDATE customer SET email = NULL WHERE id = 3")
    second = site.run().run_id
    told = {key: explain(site.settings(), key) for key in ("C1", "C2", "C3", "M4", "absent")}

    (origin,) = told["C1"].origins
    assert (origin.mapping, origin.source, origin.table, origin.properties) == (
        "Customer",
        "shop",
        "customer",
        ["email"],
    )
    assert (origin.state, origin.run_id, told["C2"].origins[0].run_id) == ("in the graph", first, second)
    assert [reject.column for reject in told["C3"].rejects] == ["email"]
    (edge,) = told["M4"].origins
    assert (edge.state, edge.from_id, edge.to_id) == ("waiting", "C4", "S4")
    assert "C4" in edge.why and "S4" not in edge.why
    assert (told["absent"].origins, told["absent"].rejects) == ([], [])
