"""Case 25, as the Neo4j and Memgraph targets and `export` see it: another program adds labels to our nodes."""

from contextlib import ExitStack

import pytest

from ekg.commands.export import export_graph
from graph.records import Batch, Kind
from tests.engine.test_export import read
from tests.kit import Site
from tests.servers.memgraph import MemgraphStandIn


@pytest.fixture(params=["neo4j", "memgraph"])
def site(request, neo4j, tmp_path):
    with ExitStack() as stack:
        if request.param == "neo4j":
            site = Site(tmp_path, neo4j=neo4j)
        else:
            uri = stack.enter_context(MemgraphStandIn(neo4j)).uri
            site = Site(tmp_path, ekg_graph_target="memgraph", ekg_target_endpoint=uri)
        site.sql("""CREATE TABLE person (id, name, city); CREATE TABLE city (id); INSERT INTO city VALUES ('oslo');
            INSERT INTO person VALUES ('ann', 'Ann', 'oslo'), ('bo', 'Bo', 'oslo'), ('cy', 'Cy', 'oslo');""")
        site.tag("People", site.node("Person", "person", "id", {"name": "String"}))
        site.node("City", "city", "id")
        site.edge("LIVES_IN", "person", "'home-' + id", "id", "city", {"name": "String"})
        site.run()
        yield site


def add_labels(neo4j):
    """Both of our labels go on a node of the other, so that one of them comes first, whichever way the server sorts."""
    neo4j.query("MATCH (n:Person) WHERE n._ekg_id IN ['ann', 'bo'] SET n:VIP:City")
    neo4j.query("MATCH (n {_ekg_id: 'oslo'}) SET n:Person")


def test_a_scan_lists_every_label(neo4j, site):
    with site.target() as target:
        assert [batch.columns for batch in target.scan("Person", False)] == [{}]
        add_labels(neo4j)
        (batch,) = target.scan("Person", False)
    assert {record.id: set(record.props.get("_labels", ())) for record in batch.records()} == {
        **{name: {"Person", "VIP", "City"} for name in ("ann", "bo")},
        "cy": {"Person"},
        "oslo": {"City", "Person"},
    }


def test_the_export_stays_the_same(neo4j, site, tmp_path):
    before = site.graph()
    add_labels(neo4j)
    done = export_graph(site.settings(), tmp_path / "out.jsonl")
    assert (read(tmp_path / "out.jsonl"), done.nodes, done.edges) == (before, 5, 6)


def test_writes_and_deletes_leave_the_labels(neo4j, site):
    add_labels(neo4j)
    neo4j.query("MATCH (n {_ekg_id: 'ann'})-[e:LIVES_IN]->() SET n.score = 9, e.since = 2020")
    home = Kind("LIVES_IN", "Person", "City")
    with site.target() as target:
        for new in True, False:
            target.write_batch(Batch(Kind("Person"), ["ann"], columns={"name": ["Anna"]}, new=new))
        target.write_batch(Batch(home, ["home-ann"], ["ann"], ["oslo"], {"name": ["Anna"]}))
        target.delete_batch(Batch(Kind("Person"), ["bo"]))
        edges = [edge.id for batch in list(target.scan("LIVES_IN", True)) for edge in target.fetch(batch)]
    assert sorted(edges) == ["home-ann", "home-cy"]
    found = neo4j.query("MATCH (n:VIP:City:Person)-[e:LIVES_IN]->() RETURN n.name, n.score, e.name, e.since")
    assert found == [("Anna", 9, "Anna", 2020)]
