"""Edges move with their rows, need both ends, and wait for an end that is missing."""

import pytest

from tests.customers import LATER, LATEST, create_tables, map_customers, map_sales, named

pytestmark = pytest.mark.servers_in_soak


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
@pytest.mark.parametrize("id_holds_ends", [False, True])
def test_a_moved_reference_leaves_one_edge_and_then_none(site, mode, id_holds_ends):
    create_tables(site, customers=2, sales=1)
    map_customers(site, mode)
    map_sales(site, mode, "f'M{customer}-{id}'" if id_holds_ends else "f'M{id}'")
    site.run()
    for customer, at, expected in ("2", LATER, [("MADE", "C2", "S1", {"n": 1})]), ("NULL", LATEST, []):
        site.sql(f"UPDATE sale SET customer = {customer}, at = {at}")
        assert site.run(sweep=id_holds_ends and mode == "timestamp").exit_code == 0
        assert list(site.graph()[1].values()) == expected


@pytest.mark.parametrize("key", ["'Cust_' + str(id)", "f'Cust_{region}_{id}'"], ids=["plain", "composite"])
def test_a_null_in_a_key_makes_no_edge_and_no_node(site, key):
    site.sql("""
        CREATE TABLE customer (region TEXT, id INTEGER);
        CREATE TABLE sale (sale INTEGER, region TEXT, id INTEGER);
        INSERT INTO customer VALUES ('eu', 5), ('eu', NULL);
        INSERT INTO sale VALUES (1, 'eu', 5), (2, 'eu', NULL)
    """)
    site.node("Customer", "customer", key)
    site.node("Sale", "sale", "'S' + str(sale)")
    site.edge("MADE", "sale", "'M' + str(sale)", key, "'S' + str(sale)")
    result = site.run()

    made = named(result, "MADE")
    assert (made.written, made.no_endpoint, made.waiting, made.rejected) == (1, 1, 0, 0)
    assert named(result, "Customer").rejected == 1
    customer = "Cust_eu_5" if "region" in key else "Cust_5"
    nodes, edges = site.graph()
    assert (set(nodes), edges) == ({customer, "S1", "S2"}, {"M1": ("MADE", customer, "S1", {})})


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_an_edge_waits_for_its_end_and_appears_with_it(site, mode):
    create_tables(site, customers=1, sales=3)
    site.sql(f"UPDATE sale SET at = {LATEST} WHERE id = 1")  # The waiting rows fall behind the watermark.
    map_customers(site, mode)
    map_sales(site, mode)
    assert [named(site.run(), "MADE").waiting for _ in range(2)] == [2, 2]
    nodes, edges = site.graph()
    assert (set(nodes), set(edges)) == ({"C1", "S1", "S2", "S3"}, {"M1"})
    assert not site.verify().has_drift

    site.sql(f"INSERT INTO customer (id, at) VALUES (2, {LATER})")
    made = named(site.run(), "MADE")
    assert (made.written, made.waiting) == (1, 1)
    assert site.graph()[1] == {"M1": ("MADE", "C1", "S1", {"n": 1}), "M2": ("MADE", "C2", "S2", {"n": 2})}


def test_a_waiting_edge_whose_row_goes_never_appears(site):
    create_tables(site, customers=0, sales=1)
    map_customers(site)
    map_sales(site)
    assert site.run().totals["waiting"] == 1
    site.sql("UPDATE sale SET customer = NULL; INSERT INTO customer (id) VALUES (1)")
    assert site.run().totals["waiting"] == 0
    assert site.graph()[1] == {}
