"""What Neptune holds after a write, by Gremlin or by the loader."""

import json
import os

import pytest

from ekg import conformance
from graph.conformance import KNOWS, PERSON
from graph.errors import GraphError, GraphRefused
from graph.records import Batch, Kind
from tests.integration.graph.neptune.conftest import bulk, names, people
from tests.integration.graph.stamps import WRITER, HiddenStamps


class TestConformance(conformance.TestConfiguredTarget, HiddenStamps):
    @pytest.fixture(autouse=True)
    def _variables(self, neptune):
        os.environ.update({name.upper(): value for name, value in neptune.settings.items()}, EKG_CONFORMANCE="write")


@pytest.mark.parametrize("write", [bulk, lambda target, batch: target.write_batch(batch)])
def test_a_new_value_replaces_the_old_one(neptune, target, write):
    neptune.query("g.addV('Person').property(id,'p0').property('name','A').property('name','An')")
    assert [record.props for record in target.fetch(people(None))] == [{"name": ["A", "An"]}]
    for name in "Ann", "Anna":
        write(target, people(name))
    assert names(neptune) == ["Anna"]


@pytest.mark.parametrize("write", [bulk, lambda target, batch: target.write_batch(batch)])
def test_numbers_have_the_declared_width(neptune, target, write):
    widths = {"Byte": "gx:Byte", "Short": "gx:Int16", "Int": "g:Int32", "Long": "g:Int64"}
    widths |= {"Float": "g:Float", "Double": "g:Double"}
    columns = {name: [1.0 if name in ("Float", "Double") else 1] for name in widths}
    write(target, Batch(PERSON, ["a"], columns=columns, types={name: name for name in widths}))
    for name, width in widths.items():
        answer = json.loads(neptune.gremlin.post(f"g.V('a').values('{name}')"))
        assert answer["result"]["data"]["@value"] == [{"@type": width, "@value": 1}]


def test_only_what_csv_cannot_carry_leaves_the_loader(neptune, target):
    texts = ["$5", "O'Neil", "a\\b", "a\nb", "", '{"a": [1, "b"]}', " x ", "a;b"]
    odd_name = Batch(KNOWS, ["e"], ["p0"], ["p7"], {"two words": ["x"]}, {"two words": "String"})
    assert bulk(target, people(*texts), odd_name) in neptune.loader.jobs
    assert names(neptune) == sorted(texts)
    assert neptune.query("g.V('p0').outE().values('two words')") == ["x"]
    (file,) = neptune.loader.files.values()
    assert [f'"p{number}"' in file for number in range(8)] == [True] * 7 + [False]


@pytest.mark.parametrize("write", [bulk, lambda target, batch: target.write_batch(batch)])
def test_an_edge_found_between_other_ends_moves(neptune, target, write):
    target.write_batch(people("Ann", "Bo", "Cy"))
    for end in "p1", "p2":
        write(target, Batch(KNOWS, ["e"], ["p0"], [end]))
    assert neptune.query("g.E().inV().id()") == ["p2"]


@pytest.mark.parametrize("ends", [("p0", "absent"), ("absent", "p0")])
def test_a_missing_end_is_an_error(neptune, target, ends):
    target.write_batch(people("Ann"))
    edge = Batch(KNOWS, ["e"], [ends[0]], [ends[1]])
    with pytest.raises(GraphError, match="is not in the graph"):
        target.write_batch(edge)
    with pytest.raises(GraphError, match=r"FROM_OR_TO_VERTEX_ARE_MISSING in edges-1\.csv, record 1"):
        bulk(target, edge)


@pytest.mark.parametrize("value", ["\0", "\ud800", 2**63, float("inf"), b"bytes"])
def test_an_unfit_value_is_refused(target, value):
    with pytest.raises(GraphRefused, match="Property 'v' holds"):
        target.upsert_node("a", "Person", {"v": value})


@pytest.mark.parametrize(("label", "name"), [("A::B", "x"), ("~A", "x"), ("A", "~id"), ("A", "")])
def test_an_unfit_name_fails_the_mapping(target, label, name):
    with pytest.raises(GraphError, match="Rename") as caught:
        target.prepare(Kind(label), {name: "String"})
    assert caught.type is GraphError


def test_a_scan_goes_page_by_page(target, monkeypatch):
    monkeypatch.setattr("graph.neptune.target.IDS_PER_PAGE", 2)
    ids = ["b", "a'", "10", "9", "🙂", "\uffee"]
    target.write_batch(Batch(PERSON, ids))
    target.write_batch(Batch(KNOWS, ids[:5], ids[:5], ids[1:]))
    assert sorted(key for batch in target.scan("Person", False) for key in batch.ids) == sorted(ids)
    assert sorted(key for batch in target.scan("KNOWS", True) for key in batch.ids) == sorted(ids[:5])


def test_a_stamp_is_written_at_once_during_a_bulk_load(neptune, target):
    target.begin_bulk()
    for stamp in "[1]", "[2]":
        target.write_stamp(WRITER, stamp)
    assert neptune.query(f"g.V('{WRITER}').values('stamp')") == ["[2]"]
