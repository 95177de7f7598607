"""Vertices that change partition in Cosmos DB."""

from itertools import count

import pytest

from graph.errors import GraphError
from graph.records import Batch
from tests.integration.graph.cosmos.conftest import KEY, A, R, everything, held, move, names
from tests.servers.cosmos import Fault


def test_an_id_with_a_slash_moves_with_its_edges_and_is_deleted(cosmos, target):
    target.write_batch(Batch(A, ["AB/12", "b"], columns={KEY: ["EU", "EU"]}))
    target.upsert_edge("e", "R", "b", "AB/12", {})
    target.upsert_concept_tag("t", "pii", "privacy", "PII")
    target.upsert_tagged_as("AB/12", "t")
    target.upsert_node("AB/12", "A", {KEY: "US"})
    assert cosmos.query(f"g.V().hasLabel('A').has('_ekg_id','AB/12').values('{KEY}')") == ["US"]
    assert sorted(cosmos.query("g.V(['US','AB~2F12']).both().id()")) == ["b", "t"]
    target.delete_vertex("AB/12")
    assert (sorted(cosmos.query("g.V().id()")), cosmos.query("g.E()")) == (["b", "t"], [])


def test_the_partition_follows_the_mapping_that_gives_it(cosmos, target):
    target.upsert_node("a", "A", {"name": "Ann"})
    assert held(target, "a") == {"name": "Ann"}
    for partition in "EU", 1, True, "", None:
        target.upsert_node("a", "A", {KEY: partition})
        target.upsert_node("a", "A", {"town": "Oslo"})
        props = held(target, "a")
        assert repr(props.pop(KEY, None)) == repr(partition)
        assert (props, cosmos.query("g.V().count()")) == ({"name": "Ann", "town": "Oslo"}, [1])


def neighbourhood(cosmos, target, a, b):
    """Two vertices in these partitions, with edges of every kind, and with what another program added."""
    cosmos.clear()
    target.write_batch(Batch(A, ["a", "b", "c"], columns={KEY: [a, b, "EU"], "name": ["Ann", "Bo", "Cy"]}))
    ends = ["ab", "ba", "aa", "ac", "ca", "cb"]
    target.write_batch(Batch(R, ends, [e[0] for e in ends], [e[1] for e in ends], {"n": list(range(6))}))
    cosmos.query("g.V('a').property('nick','A','by','me').property(list,'nick','Annie')")
    cosmos.query(f"g.addV('Other').property('id','o').property('{KEY}','x')")
    cosmos.query("g.V(['x','o']).addE('SEES').to(__.V('a')).property('id','in').property('w',0.5)")
    cosmos.query("g.V([p,'a']).addE('SEES').to(__.V('o')).property('id','out')", p=a)


def interrupted_moves(cosmos, target):
    """Stop a move from EU to US within each of its writes in turn."""
    for step in count():
        for applied in 1, None:
            neighbourhood(cosmos, target, "EU", "EU")
            cosmos.faults.extend([None] * step + [Fault(1000, applied)])
            try:
                move(target, a="US", b="US")
            except GraphError:
                yield
            else:
                assert step > 8
                return


@pytest.mark.parametrize(("a", "b"), [("US", "US"), ("EU", "ASIA")], ids=["replayed", "changed again"])
def test_a_move_can_be_interrupted_anywhere(cosmos, target, a, b):
    neighbourhood(cosmos, target, a, b)
    expected = everything(cosmos)
    for _ in interrupted_moves(cosmos, target):
        assert held(target, "a")["nick"] == ["A", "Annie"]
        assert len(list(target.fetch(Batch(R, ["ca", "ab"], ["c", "a"], ["a", "b"])))) == 2
        move(target, b=b)
        move(target, a=a)
        assert everything(cosmos) == expected


def test_edges_change_and_a_vertex_goes_during_an_unfinished_move(cosmos, target):
    def change():
        target.delete_batch(Batch(R, ["ca"], ["c"], ["a"]))
        target.delete_vertex("b")
        target.upsert_edge("ac", "R", "a", "c", {"n": 99})
        move(target, a="US")

    neighbourhood(cosmos, target, "US", "US")
    change()
    expected = everything(cosmos)
    for _ in interrupted_moves(cosmos, target):
        change()
        assert everything(cosmos) == expected


def test_a_hub_is_moved_scanned_and_deleted_in_pages(cosmos, target):
    spokes = names("s", 70)
    target.write_batch(Batch(A, ["hub", *spokes]))
    target.write_batch(Batch(R, names("in", 70) + names("out", 70), spokes + ["hub"] * 70, ["hub"] * 70 + spokes))
    cosmos.most_rows = 40
    move(target, hub="US")
    assert cosmos.query("g.V(['US','hub']).bothE().count()") == [140]
    assert sorted(e for batch in target.scan("R", True) for e in batch.ids) == sorted(
        names("in", 70) + names("out", 70)
    )
    target.delete_vertex("hub")
    assert (cosmos.query("g.V().count()"), cosmos.query("g.E().count()")) == ([70], [0])


def meddle(cosmos):
    """As another program, write to `a` where it was, and to an edge of it. Say whether both were still there."""
    if not cosmos.query("g.V(['EU','a']).property('score',9).id()"):
        return False, False
    cosmos.query("g.V(['x','o']).addE('LATE').to(__.V(['EU','a'])).property('id','late')")
    return True, bool(cosmos.query("g.V(['EU','a']).outE('SEES').property('since',2020).id()"))


def meddling_that_stayed(cosmos):
    assert cosmos.query(f"g.V('a').values('{KEY}')") == ["US"]
    vertex = cosmos.query("g.V('a').has('score',9).inE('LATE').id()") == ["late"]
    return vertex, cosmos.query("g.V('a').outE('SEES').values('since')") == [2020]


def test_what_another_program_writes_after_an_interrupted_move_stays(cosmos, target):
    for _ in interrupted_moves(cosmos, target):
        written = meddle(cosmos)
        move(target, a="US", b="US")
        assert meddling_that_stayed(cosmos) == written


def test_what_another_program_writes_to_a_vertex_during_its_move_stays(cosmos, target):
    for step in count():
        neighbourhood(cosmos, target, "EU", "EU")
        writes, written = count(), []
        cosmos.after_write = lambda: next(writes) == step and written.append(meddle(cosmos)[0])  # noqa: B023
        move(target, a="US")
        assert [meddling_that_stayed(cosmos)[0]] == written
        if not written[0]:
            assert step > 6
            return
