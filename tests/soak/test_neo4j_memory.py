"""Large batches and hubs, on a Neo4j that gives a transaction 4 MB."""

import pytest

from graph.errors import GraphRefused
from graph.records import Batch, Kind
from tests.conftest import running
from tests.customers import create_tables, map_customers, named
from tests.integration.graph.bolt import A_TO_B, A, B, names, open_neo4j
from tests.kit import Site
from tests.servers.neo4j import Neo4jServer

HUB_EDGES, SPOKES = 100_000, 10_000
OVER_THE_CAP = r"db\.memory\.transaction\.max"


@pytest.fixture(scope="module")
def capped_server():
    with running(Neo4jServer, settings={"db.memory.transaction.max": "4m"}) as server:
        yield server


@pytest.fixture
def server(capped_server):
    capped_server.clear(at_once=500)
    return capped_server


def test_large_batches_are_split_and_a_hub_goes_edge_by_edge(server):
    count = HUB_EDGES
    with open_neo4j(server) as target:
        target.write_batch(Batch(A, ["hub"]))
        target.write_batch(Batch(B, names("b", SPOKES)))
        edges = Batch(A_TO_B, names("e", count), ["hub"] * count, names("b", SPOKES) * (count // SPOKES), new=True)
        for batch in edges.split(25_000):
            target.write_batch(batch)
        assert server.query("MATCH ()-[e]->() RETURN count(e)") == [(count,)]
        with pytest.raises(Exception, match=OVER_THE_CAP):
            server.query("MATCH (n:A) DETACH DELETE n")
        target.delete_vertex("hub")
        assert [target.is_empty(*what) for what in (("A", False), ("R", True), ("B", False))] == [True, True, False]


def test_a_half_written_batch_can_come_again_as_new(server):
    count, kind = 20_000, Kind("S", "C", "C")
    ends = names("c", count)
    edges = Batch(kind, names("e", count), ends, ends, {"v": [*range(count - 1), {}]}, new=True)
    with open_neo4j(server) as target:
        target.write_batch(Batch(Kind("C"), ends, new=True))
        with pytest.raises(GraphRefused):
            target.write_batch(edges)
        assert not target.is_empty("S", True)
        target.write_batch(next(edges.split(count - 1)))
        assert server.query("MATCH ()-[e:S]->() RETURN count(e)") == [(count - 1,)]
        target.delete_batch(Batch(Kind("C"), ends))
        assert target.is_empty("C", False)


def test_a_run_deletes_a_hub(server, tmp_path):
    spokes, count = SPOKES, HUB_EDGES
    site = Site(tmp_path, neo4j=server)
    create_tables(site, customers=spokes + 1, sales=count)
    map_customers(site)
    site.edge("REFERRED", "sale", "'R' + str(id)", "'C1'", f"'C' + str(2 + id % {spokes})")
    assert named(site.run("full"), "REFERRED").written == count
    with pytest.raises(Exception, match=OVER_THE_CAP):
        server.query("MATCH (hub:Customer {_ekg_id: 'C1'}) DETACH DELETE hub")

    site.sql("DELETE FROM customer WHERE id = 1")
    result = site.run(allow_mass_delete=True)
    assert (named(result, "Customer").deleted, named(result, "REFERRED").waiting) == (1, count)
    assert server.query("RETURN COUNT { (:!__EkgSync) }, COUNT { ()-->() }") == [(spokes, 0)]
