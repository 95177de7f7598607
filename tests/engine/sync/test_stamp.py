"""A graph knows who writes it, and how far: restores, other addresses and other tenants are noticed."""

import shutil
import uuid

import pytest

from ekg.errors import SettingsError
from tests.backups import back_up_graph, back_up_run_database, change_address, graph_file
from tests.customers import LATER, create_tables, held, map_customers, map_sales
from tests.kit import Site
from tests.program import ekg


def lose_graph(site):
    site.neo4j.empty() if site.neo4j else graph_file(site).unlink()


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_a_restored_graph_is_repaired(site, mode):
    """Case 33. The rows that came and went since the backup once pushed every sample of the edit out."""
    create_tables(site, customers=30)
    map_customers(site, mode)
    site.run()
    restore = back_up_graph(site)
    site.sql(f"UPDATE customer SET email = 'new', at = {LATER} WHERE id <= 20")
    site.run()
    site.sql(
        f"INSERT INTO customer (id, at) SELECT a.id + 100 * b.id, {LATER} FROM customer a, customer b WHERE b.id < 4"
    )
    site.run()
    for _ in range(6):
        site.sql("DELETE FROM customer WHERE id IN (SELECT id FROM customer WHERE id > 100 ORDER BY id LIMIT 15)")
        site.run(sweep=True)
    wanted = held(site)
    restore()
    result = site.run()
    assert held(site) == wanted
    assert (result.reloaded, result.totals["written"], site.run().reloaded) == (True, 20, False)


def test_a_repair_goes_on_until_a_run_has_read_both_the_edges_and_their_ends(tmp_path):
    """An edge that the ledger lacks can be judged only by such a run."""
    site = Site(tmp_path)
    create_tables(site, sales=2)
    customers, sales = map_customers(site), site.node("Sale", "sale", "'S' + str(id)")
    made = site.edge("MADE", "sale", "'M' + str(id)", "'C' + str(customer)", "'S' + str(id)", row_filter="n > 0")
    site.run()
    restore = back_up_graph(site)
    site.sql("UPDATE sale SET n = 0 WHERE id = 2")
    site.run()
    wanted = site.graph()
    restore()
    for paused in (customers, made, sales, None):
        for mapping_id in (customers, made, sales):
            site.edit(mapping_id, is_active=mapping_id != paused)
        site.run()
    assert site.graph() == wanted
    assert not site.run().reloaded


def test_a_restored_run_database_is_noticed(site):
    """Case 34, with a mapping, a property and a tag that the backup does not know."""
    create_tables(site, sales=1)
    customers = map_customers(site)
    site.run()
    wanted, restore = site.graph(), back_up_run_database(site)
    site.sql("INSERT INTO customer (id) VALUES (3); UPDATE customer SET town = 'Oslo'")
    sales = site.node("Sale", "sale", "'S' + str(id)")
    site.attribute(customers, "town")
    site.tag("People", customers)
    site.run()
    restore()
    site.sql("DELETE FROM customer WHERE id = 3")
    site.remove(sales)
    for table in ("entity_tag", "concept_tag", "attribute_mapping WHERE target_property = 'town'"):
        site.store("meta", f"DELETE FROM meta.{table}")
    site.run()
    assert site.graph() == wanted
    assert not site.run().reloaded


def test_a_backup_from_a_history_that_was_undone_is_not_taken_for_the_graph(tmp_path):
    """Both are restored and run on, so the counter comes to the same number again."""
    site = Site(tmp_path)
    create_tables(site)
    map_customers(site)
    site.run()
    restores = back_up_graph(site), back_up_run_database(site)
    site.sql("UPDATE customer SET email = 'first' WHERE id = 2")
    site.run()
    restore_undone = back_up_graph(site)
    for restore in restores:
        restore()
    site.sql("UPDATE customer SET email = 'second' WHERE id = 2")
    assert not site.run().reloaded
    restore_undone()
    site.run()
    assert held(site)["C2"] == {"email": "second"}


def test_another_address_of_the_graph_keeps_its_ledger(site):
    """Case 35."""
    create_tables(site, customers=100)
    map_customers(site)
    site.run()
    for remaining in 60, 50, 40:
        site.sql(f"DELETE FROM customer WHERE id > {remaining}")
        change_address(site)
        result = site.run()
        assert (len(held(site)), result.totals["written"], result.reloaded) == (remaining, 0, False)
    assert "C1" in ekg(site, "explain", "C1").stdout


def test_a_copy_that_is_used_beside_its_original_gets_a_ledger_of_its_own(tmp_path):
    site = Site(tmp_path)
    create_tables(site, customers=6)
    map_customers(site)
    site.run()
    shutil.copy(graph_file(site), tmp_path / "copy.lbug")
    reloads = []
    for remaining in 5, 4, 3:
        site.sql(f"DELETE FROM customer WHERE id > {remaining}")
        for name in "copy.lbug", "graph.lbug":
            site.fields["ekg_target_endpoint"] = name
            reloads.append(site.run().reloaded)
            assert len(held(site)) == remaining
    assert reloads == [False, True, False, False, False, False]


def test_two_installations_on_one_graph_need_a_prefix(tmp_path, neo4j):
    """Case 36."""
    first, second = Site(tmp_path / "a", neo4j=neo4j), Site(tmp_path / "b", neo4j=neo4j, gsr_inst_id=str(uuid.uuid4()))
    for site, customers in (first, 3), (second, 1):
        create_tables(site, customers)
        map_customers(site)
    second.sql("UPDATE customer SET email = 'second'")
    first.run()
    wanted = held(first)
    for attempt in second.run, lambda: second.verify(repair=True):
        with pytest.raises(SettingsError, match="EKG_ID_PREFIX"):
            attempt()
    assert held(first) == wanted

    second.fields["ekg_id_prefix"] = "b:"
    second.run()
    for site in first, second:
        assert not site.verify(repair=True).has_drift
    assert held(first) == wanted | {"b:C1": {"email": "second"}}


@pytest.mark.parametrize(("prefixes", "id_expr"), [(("", "b:"), "'C' + str(id)"), (("s1", "s10"), "str(id)")])
def test_a_prefix_that_begins_with_another_tenants(tmp_path, neo4j, caplog, prefixes, id_expr):
    """The id s102 may be either tenant's, and b:C2 only the second's."""
    first, second = (Site(tmp_path / p, neo4j=neo4j, gsr_inst_id=str(uuid.uuid4()), ekg_id_prefix=p) for p in prefixes)
    for site in first, second:
        create_tables(site, customers=3)
        site.node("Customer", "customer", id_expr)
        site.run()
    everything = set(held(first))
    second.sql("DELETE FROM customer WHERE id = 2")
    for site in first, second:
        site.fields["run_db_path"].unlink()
        site.run()
    assert set(held(first)) == everything - {"b:C2"}
    assert ("1 Customer elements have no row here" in caplog.text) == ("s102" in everything)


def test_a_tenant_that_is_gone_from_the_graph_holds_no_id(site):
    """Case 37."""
    create_tables(site, sales=2)
    map_customers(site)
    map_sales(site)
    site.run()
    wanted = site.graph()
    lose_graph(site)
    heir = site.neighbour()
    map_customers(heir)
    map_sales(heir)
    for options in {"dry_run": True}, {}:
        assert [heir.run(**options).totals[count] for count in ("written", "rejected")] == [6, 0]
    assert (heir.run().exit_code, site.graph()) == (0, wanted)

    site.sql("UPDATE customer SET email = 'the first tenant again'")
    assert site.run().totals["rejected"] == 6
    assert site.graph() == wanted


def test_a_tenant_whose_stamp_alone_is_gone_keeps_its_ids(tmp_path, neo4j):
    site = Site(tmp_path, neo4j=neo4j)
    create_tables(site)
    map_customers(site)
    site.run()
    neo4j.query("MATCH (n:__EkgSync) DELETE n")
    other = site.neighbour()
    map_customers(other)
    assert other.run().totals["rejected"] == 2


@pytest.mark.parametrize("what", ["(e:Sale)", "()-[e:MADE]->()", "()-[e:TAGGED_AS]->()"])
def test_a_label_that_was_emptied_by_hand_is_loaded_again_for_every_tenant(tmp_path, neo4j, what):
    first = Site(tmp_path, neo4j=neo4j, ekg_id_prefix="a:")
    create_tables(first, sales=2)
    tenants = first, first.neighbour(ekg_id_prefix="b:")
    for site in tenants:
        site.tag("People", map_customers(site))
        map_sales(site)
        site.run()
    wanted = first.graph()
    neo4j.query(f"MATCH {what} DETACH DELETE e")
    assert [site.run().reloaded for site in tenants] == [True, True]
    assert first.graph() == wanted


def test_a_quiet_run_only_reads_the_stamp(site):
    create_tables(site)
    site.tag("People", map_customers(site, "timestamp"))
    site.run()
    with site.target() as target:
        before = target.read_stamps()
    site.run()
    site.verify()
    with site.target() as target:
        assert target.read_stamps() == before and len(before) == 1
