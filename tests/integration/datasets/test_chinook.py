"""Chinook gives one graph from PostgreSQL, MariaDB and SQLite, but for the differences that its README lists."""

import pytest

from tests.conftest import running
from tests.integration.datasets import chinook
from tests.kit import Site
from tests.servers.mariadb import MariaDbServer

NODES, EDGES = 15_607 - 8_715, 33_244 - 8_715  # A row of playlist_track is one edge, made of two references.


@pytest.fixture(scope="module")
def mariadb():
    with running(MariaDbServer) as server:
        yield server


def loaded(folder, spell, driver, database, server=None):
    site = Site(folder)
    source = {"source_name": "chinook", "driver_module": driver, "database_name": str(database)}
    if server:
        source |= {"host": server.host, "port": server.port, "secret_ref": "chinook"}
        login = f"[chinook]\nusername = {server.user}\npassword = {server.password}\n"
        (folder / "credentials.ini").write_text(login, encoding="utf-8")
    chinook.add_mappings(site, site.insert("data_source", "source_id", **source), spell)
    site.run("full")
    return site


@pytest.fixture(scope="module")
def from_sqlite(tmp_path_factory, shared_data):
    folder = tmp_path_factory.mktemp("chinook")
    nodes, edges = loaded(folder, chinook.camel, "sqlite3", chinook.on_sqlite(folder, shared_data)).graph()
    assert (len(nodes), len(edges)) == (NODES, EDGES)
    return nodes, edges


def differences(graph, expected):
    """{(id, property): (its value, the expected one)}. All else must be equal."""
    (nodes, edges), (expected_nodes, expected_edges) = graph, expected
    assert edges == expected_edges
    assert {i: (n[0], set(n[1])) for i, n in nodes.items()} == {i: (n[0], set(n[1])) for i, n in expected_nodes.items()}
    return {
        (node_id, name): (value, expected_nodes[node_id][1][name])
        for node_id, (_, properties) in nodes.items()
        for name, value in properties.items()
        if value != expected_nodes[node_id][1][name]
    }


def test_postgres_differs_in_one_trailing_space(tmp_path, postgres, shared_data, from_sqlite):
    site = loaded(tmp_path, str, "psycopg2", chinook.on_postgres(postgres, shared_data), postgres)
    found = differences(site.graph(), from_sqlite)
    assert set(found.values()) == {("Edinburgh", "Edinburgh ")}
    assert found.pop(("Customer_54", "city"))
    assert [name for _, name in found] == ["billing_city"] * 7


def test_mariadb_differs_in_four_names_and_then_keeps_in_step(tmp_path, mariadb, shared_data, from_sqlite):
    database = chinook.on_mariadb(mariadb, shared_data)
    site = loaded(tmp_path, chinook.camel, "pymysql", database, mariadb)
    found = differences(site.graph(), from_sqlite)
    assert found.keys() == {(f"Track_{number}", "name") for number in (3435, 3448, 3485, 3499)}
    assert all(ours == theirs.replace("\\", "") for ours, theirs in found.values())

    mariadb.run(
        database, "UPDATE Track SET GenreId = 2 WHERE TrackId = 1; DELETE FROM InvoiceLine WHERE InvoiceLineId = 1"
    )
    totals = site.run().totals
    assert (totals["written"], totals["deleted"]) == (1, 3)
