"""What Cosmos DB holds after a write."""

import os
import re
import traceback
from datetime import UTC, date, datetime
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ekg import conformance
from graph.cosmos.values import PropertyNames, default_partition, item_id
from graph.errors import GraphError, GraphRefused
from graph.records import Batch
from tests.integration.graph.cosmos.conftest import KEY, SECRET, A, R, everything, held, move, names, open_graph
from tests.integration.graph.stamps import WRITER, HiddenStamps
from tests.servers.cosmos_rules import Rejection


class TestCosmos(conformance.TestConfiguredTarget, HiddenStamps):
    @pytest.fixture(autouse=True)
    def _variables(self, cosmos):
        os.environ.update(EKG_CONFORMANCE="write", EKG_GRAPH_TARGET="cosmos", EKG_TARGET_ENDPOINT=cosmos.endpoint)
        os.environ.update(EKG_TARGET_SECRET_REF="graph", GRAPH_USERNAME=cosmos.username, GRAPH_PASSWORD=cosmos.password)

    @pytest.fixture(autouse=True)
    def _front(self, cosmos):
        self.front = cosmos

    def add_stray_edges(self, target):
        run = self.front.query
        run(f"g.addV('Person').property('id','other').property('{KEY}','x')")
        run(
            "g.V([p,'a']).addE('KNOWS').to(V('other')).property('id','s1').property('_ekg_id','e')",
            p=default_partition("a"),
        )
        run("g.V(['x','other']).addE('KNOWS').to(V('a')).property('id','s2').property('_ekg_id','back')")


@given(st.text(st.sampled_from("ab~2F/\\?#% \n東"), min_size=1))
def test_an_id_is_encoded_reversibly(text):
    encoded = item_id(text)
    assert not re.search(r"[/\\?#\n]| \Z", encoded)
    assert unquote(encoded.replace("%", "~25").replace("~", "%")) == text


@given(st.sets(st.sampled_from(["id", "id_", "id__", "_ekg_id", "_ekg_id_", "pk", "pk_", "a_", "_", "idx"])))
def test_property_names_are_encoded_reversibly(given_names):
    encoder = PropertyNames("pk")
    stored = {encoder.stored(name): name for name in given_names}
    assert stored.keys().isdisjoint({"id", "_ekg_id", "pk"})
    assert encoder.original(stored) == {name: name for name in given_names}


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("g.addV('A').property('id','b')", 1000),
        (f"g.addV('A').property('id','a/b').property('{KEY}','EU')", 400),
        (f"g.addV('A').property('id','a').property('{KEY}','EU')", 409),
        (f"g.V('absent').property('{KEY}','US')", 1004),
        ("g.V('a').property(set,'k',1)", 1004),
        ("g.V('a').property('k',null)", 1004),
        ("g.mergeV([])", 1004),
        ("g.V()" + ".identity()" * 400, 429),
        (f"g.V('{'x' * 2**16}')", 429),
    ],
    ids=["no key", "slash", "id taken", "key changed", "set", "null", "mergeV", "steps", "size"],
)
def test_the_front_enforces_the_rules(cosmos, script, code):
    for partition in "EU", "US":
        cosmos.query(f"g.addV('A').property('id','a').property('{KEY}',p)", p=partition)
    with pytest.raises(Rejection) as caught:
        cosmos.query(script)
    assert caught.value.code == code
    assert sorted(cosmos.query(f"g.V('a').values('{KEY}')")) == ["EU", "US"]


def test_what_the_graph_holds(cosmos, target):
    moment = datetime(2024, 2, 29, 1, 2, 3, tzinfo=UTC)
    props = {KEY: "EU", "id": 7, "day": date(2024, 2, 29), "at": moment, "big": 2**53 + 1, "list": [1, 2], "f": 0.1}
    target.upsert_node("AB/12", "A", props)
    target.upsert_edge("e#1", "R", "AB/12", "AB/12", {KEY: "mine"})
    vertices, edges = everything(cosmos)
    stored = {"_ekg_id": "AB/12", KEY: "EU", "id_": 7, "day": "2024-02-29", "at": "2024-02-29T01:02:03.000000+00:00"}
    stored |= {"big": "9007199254740993", "list": "[1, 2]", "f": 0.1}
    assert vertices == [("AB~2F12", {name: [(value, None)] for name, value in stored.items()})]
    assert edges == [("e~231", "R", "EU", "AB~2F12", "EU", "AB~2F12", {"_ekg_id": "e#1", f"{KEY}_": "mine"})]


def test_another_programs_vertex_is_left_alone_unless_it_is_in_the_very_place(cosmos, target):
    for partition in "EU", "US":
        cosmos.query(f"g.addV('A').property('id','a').property('{KEY}',p).property('from',p)", p=partition)
    target.upsert_node("a", "A", {KEY: "EU", "name": "Ann"})
    assert held(target, "a") == {KEY: "EU", "name": "Ann", "from": "EU"}
    with pytest.raises(GraphRefused, match="new partition"):
        move(target, a="US")
    with pytest.raises(GraphRefused, match="cannot change a label"):
        target.upsert_node("a", "B", {})
    target.delete_vertex("a")
    assert cosmos.query("g.V().values('from')") == ["US"]


def test_an_edge_written_between_other_ends_moves(cosmos, target):
    target.write_batch(Batch(A, ["a", "b"]))
    for ends in "ab", "aa", "ba":
        target.upsert_edge("e", "R", *ends, {})
        assert [edge["outV"] + edge["inV"] for edge in cosmos.query("g.E()")] == [ends]


def test_an_edge_without_an_end_fails(cosmos, target):
    target.upsert_node("a", "A", {})
    for ends in ("a", "absent"), ("absent", "a"):
        with pytest.raises(GraphError, match="not in the graph"):
            target.upsert_edge("e", "R", *ends, {})
    assert cosmos.query("g.E()") == []


def test_wide_and_large_elements_fit_the_limits(target):
    wide = dict.fromkeys(names("p", 900), 1) | {"text": "é" * 200_000}
    target.upsert_node("a", "A", wide)
    target.upsert_edge("e", "R", "a", "a", wide)
    move(target, a="US")
    assert held(target, "a") == wide | {KEY: "US"}
    assert [edge.props for edge in target.fetch(Batch(R, ["e"], ["a"], ["a"]))] == [wide]
    target.upsert_node("a", "A", dict.fromkeys(wide))
    assert held(target, "a") == {KEY: "US"}


@pytest.mark.parametrize(
    ("node_id", "props"),
    [
        ("/" * 400, {}),
        ("b", {"v": SECRET * 400_000}),
        ("b", {"v": f"{SECRET}\ud800"}),
        ("b", {"v": float("nan")}),
        ("b", {"v": {"k": SECRET}}),
        ("b", {KEY: SECRET * 400}),
    ],
    ids=["long id", "large", "surrogate", "nan", "map", "long key"],
)
def test_a_refusal_writes_nothing_and_quotes_no_value(cosmos, target, node_id, props):
    with pytest.raises(GraphRefused) as caught:
        target.write_batch(Batch(A, ["a", node_id], columns={name: ["x", value] for name, value in props.items()}))
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert cosmos.query("g.V()") == []


@pytest.mark.parametrize("key_name", ["region", "stamp"])
def test_a_stamp_stays_in_one_partition(cosmos, key_name):
    cosmos.clear(key_name)
    with open_graph(cosmos, options={"partition_key": key_name}) as target:
        for stamp in "{}", str([1] * 3000):
            target.write_stamp(WRITER, stamp)
            assert target.read_stamps() == {WRITER: stamp}
    (partition,) = cosmos.query(f"g.V().values('{key_name}')")
    assert partition.startswith("ekg-")
