"""Inserts, updates and deletes reach the graph in each change mode, and a quiet run writes nothing."""

import pytest

from tests.customers import create_tables, map_customers, map_sales
from tests.kit import Site

MODES = ["hash", "timestamp", "full"]


def shop(site, mode):
    site.sql("""
        CREATE TABLE customer (id INTEGER, email TEXT, gone INTEGER DEFAULT 0,
                               at TIMESTAMP DEFAULT '2024-01-01 10:00:00');
        CREATE TABLE sale (id INTEGER, customer INTEGER, n INTEGER, gone INTEGER DEFAULT 0,
                           at TIMESTAMP DEFAULT '2024-01-01 10:00:00');
        INSERT INTO customer (id, email) VALUES (1, 'a@x'), (2, 'b@x'), (3, NULL);
        INSERT INTO sale (id, customer, n) VALUES (1, 1, 5), (2, 2, 6), (3, NULL, 7)
    """)
    how = {"change_mode": mode}
    if mode == "timestamp":
        how |= {"watermark_column": "at", "delete_flag_column": "gone"}
    customer = site.node("Customer", "customer", "'C' + str(id)", {"email": {"privacy_class": "PII"}}, **how)
    site.node("Sale", "sale", "'S' + str(id)", **how)
    site.edge("MADE", "sale", "'M' + str(id)", "'C' + str(customer)", "'S' + str(id)", {"n": "Int"}, **how)
    return site.tag("People", customer)


def changes(result):
    return {m.name: (m.written, m.deleted) for m in result.mappings}


@pytest.mark.parametrize("mode", MODES)
def test_an_insert_an_update_and_a_delete_reach_the_graph(site, mode):
    tag = shop(site, mode)
    assert changes(site.run("full")) == {"Customer": (3, 0), "Sale": (3, 0), "MADE": (2, 0)}

    later = "at = '2024-01-02 10:00:00'"
    site.sql(f"""
        INSERT INTO customer (id, email, at) VALUES (4, 'd@x', '2024-01-02 10:00:00');
        UPDATE customer SET email = NULL, {later} WHERE id = 1;
        UPDATE sale SET customer = 4, n = 9, {later} WHERE id = 1
    """)
    for table, key in (("customer", 3), ("sale", 2)):
        verb = f"UPDATE {table} SET gone = 1, {later}" if mode == "timestamp" else f"DELETE FROM {table}"
        site.sql(f"{verb} WHERE id = {key}")
    result = site.run()

    if mode != "full":
        assert changes(result) == {"Customer": (2, 1), "Sale": (0, 1), "MADE": (1, 1)}
    nodes, edges = site.graph()
    assert nodes == {
        "C1": ("Customer", {}),
        "C2": ("Customer", {"email": "b@x", "email__privacy_class": "PII"}),
        "C4": ("Customer", {"email": "d@x", "email__privacy_class": "PII"}),
        "S1": ("Sale", {}),
        "S3": ("Sale", {}),
        tag: ("ConceptTag", {"name": "People", "category": "domain", "display_name": "People"}),
    }
    tagged = {f"{node}|TAGGED_AS|{tag}": ("TAGGED_AS", node, tag, {}) for node in ("C1", "C2", "C4")}
    assert edges == {"M1": ("MADE", "C4", "S1", {"n": 9}), **tagged}
    assert not site.verify().has_drift


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
@pytest.mark.parametrize("first", ["full", "incremental"])
def test_with_nothing_changed_nothing_is_written(site, mode, first):
    shop(site, mode)
    site.run(first)
    for _ in range(2):
        result = site.run()
        assert not result.reloaded
        counts = {"read": 9, "unchanged": 8, "no_endpoint": 1} if mode == "hash" else {}
        assert {name: count for name, count in result.totals.items() if count} == counts


def test_full_mode_rewrites_every_row(site):
    shop(site, "full")
    site.run()
    assert site.run().totals["written"] == 8


def test_empty_tables_are_loaded_previewed_and_verified(tmp_path):
    site = Site(tmp_path)
    create_tables(site, customers=0)
    site.tag("People", map_customers(site))
    map_sales(site, "timestamp")
    for options in {"mode": "full"}, {"dry_run": True}:
        assert not any(site.run(**options).totals.values())
    assert not site.verify(repair=True).has_drift
