"""The graph follows the mappings as they change, share nodes, and meet several rows for one id."""

import pytest

from ekg.errors import MassDeleteError
from tests.customers import (
    EARLY,
    LATER,
    LATEST,
    create_tables,
    delete_row,
    held,
    map_customers,
    map_sales,
    named,
)

pytestmark = pytest.mark.servers_in_soak

both_modes = pytest.mark.parametrize("mode", ["hash", "timestamp"])


@both_modes
def test_a_changed_definition_reaches_rows_that_did_not_change(site, mode):
    create_tables(site, sales=1)
    site.sql(f"UPDATE customer SET at = {LATER} WHERE id = 2")
    customers = map_customers(site, mode)
    map_sales(site, mode)
    site.run()
    made = {"M1": ("MADE", "C1", "S1", {"n": 1})}

    site.store(
        "meta",
        "UPDATE meta.attribute_mapping SET transform_expr = 'value.upper()', privacy_class = 'PII' "
        "WHERE target_property = 'email'",
    )
    site.edit(customers, row_filter="id = 1")
    tag = site.tag("People", customers)
    site.run()
    props = {"email": "1@X", "email__privacy_class": "PII"}
    assert held(site) == {"C1": props}
    assert site.graph()[1] == made | {f"C1|TAGGED_AS|{tag}": ("TAGGED_AS", "C1", tag, {})}

    site.store("meta", "UPDATE meta.graph_entity SET entity_name = 'Client' WHERE entity_name = 'Customer'")
    site.store("meta", "DELETE FROM meta.entity_tag")
    site.store("meta", "DELETE FROM meta.concept_tag")
    assert site.run().totals["deleted"] == 1
    assert site.graph() == ({"C1": ("Client", props), "S1": ("Sale", {})}, made)

    site.edit(customers, id_column_expr="'K' + str(id)")
    assert site.run().totals["waiting"] == 1
    assert site.graph() == ({"K1": ("Client", props), "S1": ("Sale", {})}, {})


def test_a_removed_mapping_is_withdrawn_under_the_mass_delete_stop(site):
    create_tables(site, customers=100, sales=1)
    customers = map_customers(site)
    map_sales(site)
    site.run()
    site.remove(customers)
    with pytest.raises(MassDeleteError, match="--allow-mass-delete"):
        site.run()
    assert len(held(site)) == 100

    removed = named(site.run(allow_mass_delete=True), "Customer")
    assert (removed.status, removed.deleted) == ("removed", 100)
    assert site.graph() == ({"S1": ("Sale", {})}, {})
    assert {mapping.name for mapping in site.run().mappings} == {"Sale", "MADE"}


@pytest.mark.parametrize("table", ["entity_mapping", "data_source"])
def test_an_inactive_mapping_or_source_is_only_paused(site, table):
    create_tables(site)
    map_customers(site)
    site.run()
    site.store("meta", f"UPDATE meta.{table} SET is_active = FALSE")
    site.sql("DELETE FROM customer WHERE id = 2")
    assert named(site.run("full"), "Customer").status == "paused"
    assert set(held(site)) == {"C1", "C2"}

    site.store("meta", f"UPDATE meta.{table} SET is_active = TRUE")
    totals = site.run().totals
    assert (totals["written"], totals["deleted"]) == (0, 1)


@both_modes
def test_a_shared_node_takes_the_later_mappings_value_and_goes_with_its_last_owner(site, mode):
    create_tables(site, customers=1, sales=1)
    site.sql(f"INSERT INTO customer (id, at) VALUES (2, {LATEST})")
    map_customers(site, mode, {"email": "String", "town": "String"})
    later = {"email": {"source_column": "'sale ' || n"}, "n": "Int"}
    site.tag("Buyers", map_customers(site, mode, later, "sale", load_order=101, mapping_name="Buyer"))
    site.run()
    site.sql(f"UPDATE customer SET email = 'newer', town = 'Oslo', at = {LATEST} WHERE id = 1")
    site.sql("UPDATE customer SET at = '2024-02-01 00:00:00' WHERE id = 2")
    site.run()
    assert held(site)["C1"] == {"email": "sale 1", "town": "Oslo", "n": 1}
    assert len(site.graph()[1]) == 1

    delete_row(site, mode, "sale", 1)
    site.run()
    assert (held(site)["C1"], site.graph()[1]) == ({"email": "newer", "town": "Oslo"}, {})

    site.sql(
        "UPDATE customer SET gone = 1, at = '2024-03-01 00:00:00'" if mode == "timestamp" else "DELETE FROM customer"
    )
    site.run()
    assert held(site) == {}


def test_an_id_that_passes_to_another_mapping_keeps_its_edges(site):
    create_tables(site, customers=1, sales=1)
    map_customers(site, row_filter="town IS NULL", mapping_name="Abroad", load_order=101)
    map_customers(site, properties={"town": "String"}, row_filter="town IS NOT NULL", mapping_name="Local")
    map_sales(site)
    site.run()
    site.sql("UPDATE customer SET town = 'Oslo'")
    assert named(site.run(), "MADE").written == 0
    assert (held(site), set(site.graph()[1])) == ({"C1": {"town": "Oslo"}}, {"M1"})


@both_modes
def test_enrich_only_adds_to_nodes_that_exist_and_keeps_none_alive(site, mode):
    create_tables(site, customers=1, sales=2)
    site.sql(f"INSERT INTO sale (id, at) VALUES (3, {LATEST})")
    map_customers(site, mode)
    map_customers(site, mode, {"n": "Int"}, "sale", enrich_only=True, mapping_name="Extra", load_order=50)
    assert named(site.run(), "Extra").waiting == 2
    assert held(site) == {"C1": {"email": "1@x", "n": 1}}

    delete_row(site, mode, "customer", 1)
    site.sql(f"INSERT INTO customer (id, at) VALUES (2, {LATER})")
    site.run()
    assert held(site) == {"C2": {"n": 2}}


@pytest.mark.parametrize("mode", ["hash", "timestamp", "full"])
def test_the_greatest_version_wins_with_its_delete_flag(site, mode):
    create_tables(site, customers=0)
    map_customers(site, mode, watermark_column="at", delete_flag_column="gone")
    add = "INSERT INTO customer (id, email, gone, at) VALUES "
    site.sql(f"{add} (1, 'new', 0, {LATER}), (1, 'old', 1, {EARLY}), (2, 'old', 0, {EARLY}), (2, 'new', 1, {LATER})")
    assert site.run().totals["conflicts"] == 0
    assert held(site) == {"C1": {"email": "new"}}

    site.sql(f"{add} (1, 'newest', 1, {LATEST}), (2, 'newest', 0, {LATEST})")
    site.run()
    assert held(site) == {"C2": {"email": "newest"}}


def test_duplicates_make_one_element_and_conflicts_do_not_depend_on_row_order(site):
    create_tables(site, customers=0)
    map_customers(site)
    rows = ["(1, 'same')", "(1, 'same')", "(2, 'this')", "(2, 'that')"]
    outcomes = []
    for order in rows, rows[::-1]:
        site.sql(f"DELETE FROM customer; INSERT INTO customer (id, email) VALUES {', '.join(order)}")
        totals = site.run().totals
        assert (totals["read"], totals["duplicates"], totals["conflicts"]) == (4, 2, 1)
        outcomes.append(held(site))
    assert totals["written"] == 0
    assert outcomes[0] == outcomes[1] and set(outcomes[0]) == {"C1", "C2"}


def test_a_failing_mapping_stops_no_other_and_keeps_its_elements(site):
    create_tables(site, customers=2, sales=1)
    map_customers(site)
    map_sales(site)
    site.run()
    site.sql("ALTER TABLE customer RENAME COLUMN email TO emails; INSERT INTO sale (id, customer, n) VALUES (2, 2, 2)")

    result = site.pipeline().run()
    assert result.exit_code == 1
    assert {m.name: m.status for m in result.mappings} == {"Customer": "failed", "Sale": "done", "MADE": "done"}
    assert 'Did you mean "emails"' in result.errors[0]
    nodes, edges = site.graph()
    assert (set(nodes), set(edges)) == ({"C1", "C2", "S1", "S2"}, {"M1", "M2"})
