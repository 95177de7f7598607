"""Tenants share the stores and may share a graph, yet never touch what is another's."""

import pytest

from ekg.commands.explain import explain
from ekg.commands.rejects import list_rejects
from ekg.errors import LockHeld, SettingsError
from ekg.pipeline import EKGETLPipeline
from tests.customers import LATER, create_tables, held, map_customers, map_sales, named
from tests.kit import Site

pytestmark = pytest.mark.servers_in_soak


@pytest.mark.parametrize("differs_in", ["gsr_inst_id", "gsr_client_id"])
def test_a_tenant_sees_only_its_own_mappings_tags_and_state(site, differs_in):
    create_tables(site, customers=2, sales=1)
    site.sql(f"UPDATE customer SET at = {LATER} WHERE id = 2; INSERT INTO customer (id) VALUES (NULL)")
    other = site.neighbour(**site.tenant | {differs_in: "33333333-3333-3333-3333-333333333333"})
    our_tag = site.tag("Ours", map_customers(site, "timestamp"))
    their_tag = other.tag("Theirs", other.node("Sale", "sale", "'S' + str(id)"))

    assert [mapping.name for mapping in site.run().mappings] == ["Customer"]
    assert set(site.graph()[0]) == {"C1", "C2", our_tag}
    assert [mapping.name for mapping in other.run("full").mappings] == ["Sale"]
    nodes, edges = site.graph()
    assert set(nodes) == {"C1", "C2", "S1", our_tag, their_tag}
    assert {edge[1:3] for edge in edges.values()} == {("C1", our_tag), ("C2", our_tag), ("S1", their_tag)}

    assert [list_rejects(tenant.settings(), [], 10)[1] for tenant in (site, other)] == [1, 0]
    assert [len(explain(tenant.settings(), "C1").origins) for tenant in (site, other)] == [1, 0]
    with pytest.raises(SettingsError, match="Customer"):
        other.run(only=["Customer"])
    assert not site.verify(repair=True).has_drift and not other.verify(repair=True).has_drift
    assert site.graph() == (nodes, edges)


def test_with_a_prefix_each_one_tenants_delete_spares_the_other(site):
    create_tables(site, customers=1, sales=1)
    site.fields["ekg_id_prefix"] = "a:"
    other = site.neighbour(ekg_id_prefix="b:")
    ours = map_customers(site, "timestamp")
    map_customers(other, "timestamp")
    for tenant in site, other:
        map_sales(tenant)
        assert tenant.run().totals["written"] == 3

    site.edit(ours, row_filter="id <> 1")
    assert site.run().totals["waiting"] == 1
    nodes, edges = site.graph()
    assert (set(nodes), edges) == ({"a:S1", "b:S1", "b:C1"}, {"b:M1": ("MADE", "b:C1", "b:S1", {"n": 1})})
    assert not site.verify().has_drift and not other.verify().has_drift


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_an_id_that_another_tenant_holds_is_rejected_until_it_is_free(site, mode):
    create_tables(site, customers=1)
    site.sql(f"UPDATE customer SET town = 'Oslo'; INSERT INTO customer (id, at) VALUES (2, {LATER})")
    other = site.neighbour()
    ours = map_customers(site, row_filter="id = 1")
    map_customers(other, mode, {"town": "String"})
    site.run()

    assert other.run().exit_code == 3
    (reject,), _ = list_rejects(other.settings(), [], 10)
    assert reject.id == "C1" and "EKG_ID_PREFIX" in reject.reason
    assert held(site) == {"C1": {"email": "1@x"}, "C2": {}}

    site.remove(ours)
    site.run()
    assert other.run().exit_code == 0
    assert held(site) == {"C1": {"town": "Oslo"}, "C2": {}}


def test_an_edge_does_not_end_at_another_tenants_node(site):
    create_tables(site, customers=1, sales=1)
    other = site.neighbour()
    map_customers(site)
    map_sales(other)
    site.run()
    assert named(other.run(), "MADE").waiting == 1
    assert site.graph()[1] == {}


def test_an_id_that_another_label_holds_is_rejected_with_the_remedy(site):
    create_tables(site, customers=1, sales=2)
    site.node("Customer", "customer", "id")
    sales = site.node("Sale", "sale", "id", load_order=101)
    assert site.run().exit_code == 3
    (reject,), _ = list_rejects(site.settings(), [], 10)
    assert (reject.mapping, reject.id) == ("Sale", "1")
    assert "Customer" in reject.reason and "id_column_expr" in reject.reason
    assert site.graph()[0] == {"1": ("Customer", {}), "2": ("Sale", {})}

    site.edit(sales, id_column_expr="'S' + str(id)")
    assert site.run().exit_code == 0
    assert set(site.graph()[0]) == {"1", "S1", "S2"}


def test_the_lock_is_per_tenant_and_graph(tmp_path, postgres, neo4j):
    site = Site(tmp_path, postgres, neo4j)
    create_tables(site)
    other = site.neighbour(ekg_id_prefix="b:")
    map_customers(site)
    map_customers(other)
    elsewhere = site.pipeline(ekg_graph_target="ladybug", ekg_target_endpoint=str(tmp_path / "second.lbug"))
    written = []

    def meanwhile(what, done, total):
        if not written:
            for attempt in site.run, lambda: site.verify(repair=True):
                with pytest.raises(LockHeld) as caught:
                    attempt()
                assert caught.value.exit_code == 75
            written.extend(run().totals["written"] for run in (other.run, elsewhere.run))

    assert EKGETLPipeline(site.settings(), meanwhile).run().totals["written"] == 2
    assert written == [2, 2]
    assert site.run().totals["unchanged"] == 2
