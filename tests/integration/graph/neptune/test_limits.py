"""Neptune with large values, several labels on a vertex, and a cluster that is slow or silent."""

import time

import pytest

from ekg.commands.export import export_graph
from graph.errors import GraphUnavailable
from graph.records import ALL_LABELS
from tests.integration.graph.large import check_large_values
from tests.integration.graph.neptune.conftest import names, people


def test_a_batch_of_large_values_is_split(neptune, target):
    sizes = []
    neptune.fault = lambda script: sizes.append(len(script))
    check_large_values(target, 16)
    assert 10**6 < max(sizes) < 9 * 10**6


def test_a_fetch_asks_for_fewer_vertices_when_they_are_large(neptune, target, monkeypatch):
    monkeypatch.setattr("graph.batching.PAGE_BYTES", 5000)
    batch, asked = people(*["x" * 1000] * 40), []
    target.write_batch(batch)
    neptune.fault = lambda script: asked.append(script.count("'p") - 1)
    assert len(list(target.fetch(batch))) == 40
    assert max(asked[1:]) == 4


def test_a_vertex_with_further_labels_keeps_them_and_is_exported_once(neptune, site, tmp_path):
    site.sql("""CREATE TABLE person (id, name, city); INSERT INTO person VALUES ('a', 'Ann', 'c'), ('b', 'Bo', 'c');""")
    site.tag("People", site.node("Person", "person", "id", {"name": "String"}))
    site.node("City", "person", "city")
    site.edge("LIVES_IN", "person", "'home-' + id", "id", "city")
    site.run()
    # TinkerPop cannot add a label, so the vertex and its edges are made again.
    edges = neptune.query("g.V('a').outE().project('id','label','to').by(id).by(label).by(inV().id())")
    neptune.query("g.V('a').drop()")
    neptune.query("g.addV('VIP::City::Person').property(id,'a').property('score',9)")
    for edge in edges:
        neptune.query("g.V('a').addE('{label}').to(V('{to}')).property(id,'{id}')".format(**edge))
    with site.target() as target:
        target.upsert_node("a", "Person", {"name": "Anna"})
        (batch,) = target.scan("Person", False)
    assert (batch.ids, batch.columns) == (["a", "b"], {ALL_LABELS: [["VIP", "City", "Person"], ["Person"]]})
    assert neptune.query("g.V('a').union(label(), values('name'), values('score'))") == ["VIP::City::Person", "Anna", 9]
    done = export_graph(site.settings(), tmp_path / "out.jsonl")
    assert (done.nodes, done.edges) == (4, 4)


def test_a_slow_request_is_awaited_and_a_silent_cluster_is_not(neptune, connect):
    target = connect(stall_limit=1)
    neptune.fault = lambda script: time.sleep(2 * ("addV" in script))
    target.write_batch(people("Ann"))
    assert names(neptune) == ["Ann"]
    neptune.awake.clear()
    with pytest.raises(GraphUnavailable, match="EKG_STALL_LIMIT"):
        target.is_empty("Person", False)
    neptune.awake.set()
