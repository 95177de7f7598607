"""What Spanner's two tables hold after a write."""

import json
import os
import random
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

from ekg import conformance
from graph.conformance import KNOWS, PERSON
from graph.errors import GraphError, GraphRefused
from graph.records import Batch, BulkRecord, Kind
from graph.spanner import SpannerTarget
from tests.integration.graph.spanner.conftest import SPEC_TABLES, count, held, numbered, people
from tests.integration.graph.stamps import WRITER, HiddenStamps


class TestConformance(conformance.TestConfiguredTarget, HiddenStamps):
    @pytest.fixture(autouse=True)
    def _variables(self, spanner):
        os.environ.update({name.upper(): value for name, value in spanner.settings.items()}, EKG_CONFORMANCE="write")

    def add_stray_edges(self, target):
        pytest.skip("An edge's id is its primary key, so no second edge can have it.")


def test_labels_and_keys_are_stored_in_lower_case_and_read_back_as_spelled(spanner, target):
    props = {"FirstName": "Ann", "Born": date(2000, 1, 2), "seen": datetime(2024, 1, 2, 3, tzinfo=UTC), "age": 3}
    target.upsert_node("A", "Person", props)
    notes = {"label": "Person", "names": {"FirstName": "", "Born": "Date", "seen": "DateTime"}}
    document = {"firstname": "Ann", "born": "2000-01-02", "seen": "2024-01-02T03:00:00Z", "age": 3, "_ekg": notes}
    assert target.query("SELECT * FROM EKGNode") == (["id", "label", "properties"], [("A", "person", document)])
    with closing(SpannerTarget(spanner.config())) as later:
        assert (later.labels(False), held(later, "A")) == (["Person"], {"A": props})


def test_a_whole_float_stays_a_float_though_json_drops_its_point(spanner, target):
    target.upsert_node("a", "Person", {"x": 3.0})
    text = json.dumps(target.query("SELECT properties FROM EKGNode")[1][0][0] | {"x": 3})
    spanner.execute(f"UPDATE EKGNode SET properties = JSON '{text}' WHERE TRUE")
    assert repr(held(target, "a")["a"]["x"]) == "3.0"


@pytest.mark.parametrize(("first", "second"), [("Name", "name"), ("name", "Name"), ("Name", "NAME")])
def test_property_names_that_differ_only_in_case_are_an_error(target, first, second):
    message = f"'{first}' and '{second}' differ only in case"
    with pytest.raises(GraphError, match=message):
        target.prepare(PERSON, {first: "String", second: "String"})
    with pytest.raises(GraphError, match=message):
        target.upsert_node("a", "Person", {first: "Ann", second: "Bo"})
    target.upsert_node("a", "Person", {first: "Ann"})
    with pytest.raises(GraphError, match=message):
        target.upsert_node("a", "Person", {second: "Bo"})
    target.upsert_node("a", "Person", {second: None})
    assert held(target, "a") == {"a": {first: "Ann"}}
    target.upsert_node("a", "Person", {second: "Bo", first: None})
    assert held(target, "a") == {"a": {second: "Bo"}}


def test_labels_that_differ_only_in_case_are_an_error(spanner, target):
    target.upsert_node("a", "Person", {})
    with closing(SpannerTarget(spanner.config())) as later, pytest.raises(GraphError, match="'Person' and 'PERSON'"):
        later.upsert_node("b", "PERSON", {})
    assert count(spanner, "EKGNode") == 1


@pytest.mark.parametrize(("label", "name", "message"), [("L" * 257, "x", "256"), ("Person", "_EKG", "reserved")])
def test_names_that_cannot_be_stored(target, label, name, message):
    with pytest.raises(GraphError, match=message):
        target.upsert_node("a", label, {name: 1})


def test_floats_that_spanner_refuses_in_pythons_digits_are_kept_exactly(spanner, target):
    dice = random.Random(0)
    values = [45.480321, [45.480321, 1.5], *(round(dice.uniform(-180, 180), 6) for _ in range(2000))]
    ids = numbered(len(values))
    target.write_batch(people(ids, new=True, x=values))
    target.write_batch(people(ids, y=[1] * len(ids)))
    assert held(target, ids) == {key: {"x": value, "y": 1} for key, value in zip(ids, values, strict=True)}


def test_pythons_digits_would_be_refused(target, monkeypatch):
    monkeypatch.setattr(target, "_canonical_numbers", lambda *_: {})
    target.upsert_node("a", "Person", {"x": 45.5})
    with pytest.raises(GraphRefused):
        target.upsert_node("a", "Person", {"x": 45.480321})


UNFIT = {
    "NaN": ("secret", float("nan")),
    "infinity": ("secret", [float("inf")]),
    "wide integer": ("secret", 2**64),
    "surrogate": ("secret", "secret\ud800"),
    "surrogate in the id": ("secret\ud800", 1),
    "long id": ("secret" * 1400, 1),
    "large cell": ("secret", "secret" * 1_800_000),
}


@pytest.mark.parametrize("case", UNFIT)
def test_an_unfit_element_is_refused_and_not_quoted(spanner, target, case):
    key, value = UNFIT[case]
    with pytest.raises(GraphRefused) as caught:
        target.write_batch(people(["good", key], new=True, x=[1, value]))
    assert "secret" not in str(caught.value)
    target.upsert_node("k" * 8000, "Person", {"x": "a\0b"})
    assert count(spanner, "EKGNode") == 1


def test_an_edge_without_an_end_is_not_written(spanner, target):
    target.upsert_node("a", "Person", {})
    with pytest.raises(GraphError, match=r"end of a 'KNOWS' edge"):
        target.write_batch(Batch(KNOWS, ["e"], ["a"], ["absent"], new=True))
    assert count(spanner, "EKGEdge") == 0


def test_a_delete_spares_another_element_with_the_same_id(spanner, target):
    target.write_batch(people("ab"))
    target.upsert_edge("e", "KNOWS", "a", "b", {})
    target.delete_batch(Batch(Kind("City"), ["a"]))
    target.delete_batch(Batch(KNOWS, ["e"], ["b"], ["a"]))
    assert (count(spanner, "EKGNode"), count(spanner, "EKGEdge")) == (2, 1)


def test_another_programs_rows_and_properties_are_left_alone(spanner, target):
    spanner.define(*SPEC_TABLES)
    spanner.execute("""
        INSERT INTO EKGNode (id, label, properties) VALUES ('theirs', 'person', NULL), ('city', 'city', JSON '[1]'),
        ('a', 'Person', JSON '{"Name": "old", "extra": {"deep": [45.480321000000004]}}')
    """)
    target.upsert_node("a", "Person", {"Name": "Ann"})
    with pytest.raises(GraphRefused, match="Another program"):
        target.upsert_node("city", "Person", {})
    assert held(target, ["a", "theirs"]) == {"a": {"Name": "Ann", "extra": {"deep": [45.480321]}}}
    assert [batch.ids for batch in target.scan("Person", False)] == [["a"]]

    target.upsert_edge("e", "KNOWS", "a", "theirs", {})
    (stray,) = target.scan("KNOWS", True)
    assert stray == Batch(Kind("KNOWS", "Person", ""), ["e"], ["a"], [""])
    target.delete_batch(stray)
    assert (count(spanner, "EKGNode"), count(spanner, "EKGEdge")) == (3, 0)


def test_bulk_records_of_one_element_are_merged_and_a_moved_edge_starts_anew(target):
    target.begin_bulk()
    for key, props in ("a", {"name": "Ann", "age": 3}), ("b", {}), ("a", {"town": "Oslo", "age": None}):
        target.write_bulk_node(BulkRecord(key, "Person", props))
    for end, props in ("a", {"old": 1}), ("b", {"new": 2}):
        target.write_bulk_edge(BulkRecord("e", "KNOWS", props, "a", end))
    target.commit_bulk()
    assert held(target, "ab") == {"a": {"name": "Ann", "town": "Oslo"}, "b": {}}
    assert [edge.props for edge in target.fetch(Batch(KNOWS, ["e"], ["a"], ["b"]))] == [{"new": 2}]


def test_a_database_without_the_table_of_stamps_gains_it_at_the_first_stamp(spanner, target):
    target.upsert_node("a", "Person", {})
    changes = spanner.front.calls["UpdateDatabaseDdl"]
    with closing(SpannerTarget(spanner.config())) as other:
        assert (other.read_stamps(), spanner.front.calls["UpdateDatabaseDdl"]) == ({}, changes)
        for stamp in "[1]", "[2]":
            other.write_stamp(WRITER, stamp)
    assert spanner.front.calls["UpdateDatabaseDdl"] == changes + 1
    assert target.read_stamps() == dict(spanner.query("SELECT name, stamp FROM EKGNodeEkgSync")) == {WRITER: "[2]"}
    assert spanner.query("SELECT id FROM EKGNode") == [("a",)]
