"""Whole runs into Cosmos DB's stand-in."""

from collections import Counter

import pytest

from tests.convergence.machine import ON_ANY_GRAPH, converge
from tests.integration.datasets import northwind, willibald
from tests.integration.graph.cosmos.conftest import KEY
from tests.kit import Site
from tests.servers.cosmos import Fault

NODES = "g.V().not(hasLabel('__EkgSync'))"


@pytest.fixture
def cosmos_site(cosmos):
    def make(folder, key=KEY):
        cosmos.clear(key)
        site = Site(folder, **cosmos.settings)
        (folder / "credentials.ini").write_text(cosmos.login)
        return site

    return make


def test_northwind(cosmos, cosmos_site, tmp_path, shared_data):
    site = cosmos_site(tmp_path)
    northwind.stage(site, shared_data)
    northwind.add_mappings(site)
    site.run("full")
    assert (cosmos.query(f"{NODES}.count()"), cosmos.query("g.E().count()")) == ([1035], [3139])
    assert Counter(cosmos.query(f"{NODES}.label()")) == northwind.NODE_COUNTS
    assert Counter(cosmos.query("g.E().label()")) == northwind.EDGE_COUNTS
    assert sorted(cosmos.query("g.V('Order_10248').outE('ORDERS').values('quantity')")) == [5, 10, 12]
    assert site.run().totals["written"] == 0
    assert not site.verify().has_drift


def whole_graph(cosmos):
    """What `Site.graph` gives, but straight from the server, which is quicker and can overlook nothing."""
    nodes, edges, ids = {}, {}, {}
    vertex_items, edge_items = cosmos.query(NODES), cosmos.query("g.E()")
    for item in vertex_items:
        props = {name: only["value"] for name, (only,) in item["properties"].items() if name != KEY}
        key = ids[item["id"]] = props.pop("_ekg_id")
        nodes[key] = (item["label"], props)
    for item in edge_items:
        props = item["properties"]
        edges[props.pop("_ekg_id")] = (item["label"], ids[item["outV"]], ids[item["inV"]], props)
    assert (len(nodes), len(edges)) == (len(vertex_items), len(edge_items)), "an id twice"
    return nodes, edges


@pytest.mark.soak
def test_willibalds_three_periods(cosmos, cosmos_site, tmp_path, shared_data, monkeypatch):
    site = cosmos_site(tmp_path)
    monkeypatch.setattr(site, "graph", lambda: whole_graph(cosmos))
    willibald.check_periods(site, shared_data)


@pytest.mark.soak
def test_the_graph_converges_while_its_vertices_change_partition(cosmos_site, tmp_path, monkeypatch):
    # Several mappings give `name`, change it and make it NULL, on nodes and on edges.
    monkeypatch.setenv("EKG_TARGET_PARTITION_KEY", "name")
    converge(tmp_path, 2, lambda folder: cosmos_site(folder, key="name"), ON_ANY_GRAPH)


def test_ten_thousand_rows_take_hundreds_of_requests(cosmos, cosmos_site, tmp_path):
    site = cosmos_site(tmp_path)
    numbers = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 10000)"
    site.sql(f"CREATE TABLE people AS {numbers} SELECT id, 'name ' || id AS name, id % 7 AS partitionKey FROM n")
    site.node("Person", "people", "'P' + str(id)", {"name": "String", "partitionKey": "String"})
    site.run("full")
    assert cosmos.query(f"{NODES}.count()") == [10_000]
    assert cosmos.requests < 300


def test_the_next_run_finishes_a_move_that_failed(cosmos, cosmos_site, tmp_path, monkeypatch):
    monkeypatch.setenv("EKG_TARGET_PARTITION_KEY", "/region")
    site = cosmos_site(tmp_path, key="region")
    site.sql("""
        CREATE TABLE customers (id, region); INSERT INTO customers VALUES ('AB/12', 'EU');
        CREATE TABLE orders (id, customer); INSERT INTO orders VALUES ('O1', 'AB/12'), ('O2', 'AB/12');
    """)
    site.tag("pii", site.node("Customer", "customers", "id", {"region": "String"}))
    site.node("Order", "orders", "id")
    site.edge("PLACED_BY", "orders", "'by' + id", "id", "customer")
    site.run()
    _, edges = site.graph()

    site.sql("UPDATE customers SET region = 'US'")
    cosmos.faults.extend([None] * 6 + [Fault(1000)])
    assert site.pipeline().run("incremental").errors
    assert sorted(cosmos.query("g.V().hasLabel('Customer').values('region')")) == ["EU", "US"]
    assert not site.run().reloaded
    assert cosmos.query("g.V().hasLabel('Customer').values('region')") == ["US"]
    assert site.graph()[1] == edges
    assert not site.verify().has_drift

    site.sql("DELETE FROM customers")
    site.run()
    assert (cosmos.query("g.V().hasLabel('Customer')"), cosmos.query("g.E()")) == ([], [])


def test_a_row_that_cosmos_cannot_hold_is_rejected_alone(cosmos, cosmos_site, tmp_path):
    site = cosmos_site(tmp_path)
    site.sql("CREATE TABLE notes (id, body)")
    for row in ("a", "short"), ("b", "x" * 3_000_000), ("c", "short"):
        site.sql("INSERT INTO notes VALUES (%s, %s)", *row)
    site.node("Note", "notes", "id", {"body": "String"})
    assert site.run().totals["rejected"] == 1
    assert sorted(cosmos.query(f"{NODES}.id()")) == ["a", "c"]
