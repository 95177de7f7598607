"""Grist as a data source of ordinary mappings: cells, files and the server."""

import marshal
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError
from ekg.model.mapping import Attribute, DataSource, Mapping, Scope, SourceTable
from ekg.settings.credentials import Credentials
from ekg.sources.factory import SourceConnectionFactory
from ekg.sources.grist import api, document
from ekg.sources.grist.blobs import cell_of
from ekg.sources.grist.cells import DAMAGED, value_of
from tests.integration.grist.conftest import recorded, shop_data
from tests.integration.grist.documents import ERROR, replies, save, table
from tests.integration.sources.shaped import ShapedReader
from tests.kit import CLIENT, INST, Site
from tests.servers.grist import GristStandIn

SCOPE = Scope(CLIENT, INST, datetime(2026, 1, 1))
DAY, MOMENT = date(2024, 1, 1), datetime(2024, 1, 1, 12, 0, 0, 500_000, UTC)
NO_NUMBER, NO_DATE = "rejected: the text is not a number", "rejected: the text is not a"

CELLS = {
    ("text", "String"): ["héllo", "", "007", ""],
    ("num", "Any"): [1.5, 0, "12 kg", 2],
    ("num", "Double"): [1.5, 0.0, NO_NUMBER, 2.0],
    ("whole", "Long"): [7, 0, NO_NUMBER, 0],
    ("flag", "Any"): [True, False, "maybe", False],
    ("flag", "Bool"): [True, False, "rejected: the value is not true/false", False],
    ("day", "Any"): [DAY, None, "soon", None],
    ("day", "Date"): [DAY, None, NO_DATE, None],
    ("moment", "DateTime"): [MOMENT, None, NO_DATE, None],
    ("choice", "Any"): ["a", "", "", ""],
    ("choices", "Any"): [["a", "b"], None, ["a"], None],
    ("ref", "Any"): [1, None, "ghost", 99],
    ("refs", "Any"): [[2, 1], None, [1], None],
    ("err", "Any"): ["rejected: the cell's formula fails with ZeroDivisionError"] * 4,
    ("any_day", "Any"): [DAY, None, "soon", None],
    ("any_moment", "Any"): [MOMENT, None, "later", None],
    ("any_ref", "Any"): [1, None, "ghost", 99],
    ("any_refs", "Any"): [[2, 1], [], [1], []],
    ("any_list", "Any"): ["rejected: the list mixes types"] * 4,
    ("any_list", "String"): ['[1,"é",2.5]'] * 4,
    ("any_dict", "Any"): ['{"k":1}'] * 4,
    ("any_bool", "Any"): [True] * 4,
    ("nan", "Double"): [None] * 4,
    ("big", "Any"): [[2**40]] * 4,
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives a column's values, or for a rejected row its reason. Sources stay open, as in a run."""
    monkeypatch.setenv("GRIST_PASSWORD", GristStandIn.key)
    monkeypatch.setenv("GRIST_USERNAME", "unused")
    with closing(SourceConnectionFactory(Credentials(("env",), tmp_path), SqlRegistry(), tmp_path)) as sources:

        def read(source, name, column, data_type="Any", query=None, row_filter=None):
            attributes = (Attribute(column, "value", data_type),)
            source_table = SourceTable(source, table_name=name, override_query=query)
            mapping = Mapping("", "", source_table, "Row", "id", row_filter=row_filter, attributes=attributes)
            return [
                value if reason is None else f"rejected: {reason}"
                for chunk in ShapedReader.of(sources, mapping, SCOPE).everything()
                for value, reason in zip(chunk.columns["value"], chunk.keys["reason"].to_pylist(), strict=True)
            ]

        yield read


def in_file(path):
    return DataSource(str(path), "grist", database_name=str(path))


def on_server(grist, doc_id="doc", **fields):
    return DataSource(doc_id, "grist", **{"host": grist.url, "database_name": doc_id, "secret_ref": "grist"} | fields)


def test_every_kind_of_cell_is_converted_or_rejected_alike_from_everywhere(read, samples, grist):
    file, recording = samples / "cell-types" / "types.grist", recorded(samples, "cell-types__types")
    grist.serve("rest", recording)
    grist.serve("download", {}, file)
    assert {column for column, _ in CELLS} == set(recording["/tables/Cells/records"]["body"]["records"][0]["fields"])
    for (column, data_type), wanted in CELLS.items():
        sources = in_file(file), on_server(grist, "rest"), on_server(grist, "download")
        first, *others = (read(source, "Cells", column, data_type) for source in sources)
        assert [repr(other) for other in others] == [repr(first)] * 2
        for value, expected in zip(first, wanted, strict=True):
            is_reject = str(expected).startswith("rejected")
            assert value.startswith(expected) if is_reject else repr(value) == repr(expected), column
    assert len(grist.calls) == 4 + 1


def test_no_blob_is_handed_to_marshal_or_pickle(read, samples):
    callers, watching = [], True

    def watch(event, _):
        if watching and event.startswith(("marshal.load", "pickle.")):
            callers.append(sys._getframe(1).f_globals["__name__"])

    sys.addaudithook(watch)
    try:
        marshal.loads(b"N")
        assert read(in_file(samples / "cell-types" / "types.grist"), "Cells", "any_bool") == [True] * 4
    finally:
        watching = False
    assert [name for name in callers if "importlib" not in name] == [__name__]


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(2**31), 2**31 - 1) | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
        max_leaves=6,
    )
)
def test_a_blob_is_read_as_written_and_refused_when_cut(value):
    blob = marshal.dumps(value, 2)
    assert repr(cell_of(blob)) == repr(value)
    assert cell_of(blob[:-1]) is DAMAGED and cell_of(blob + b"N") is DAMAGED


@pytest.mark.parametrize(
    "blob", [b"[\xff\xff\xff\x7fN", b"u\xff\xff\xff\xffa", b"[\x01\0\0\0" * 5000 + b"N", b"u\x01\0\0\0\xff", b"c", b"{"]
)
def test_a_damaged_blob_is_a_fault(blob):
    assert cell_of(blob) is DAMAGED


@pytest.mark.parametrize(
    ("cell", "reason"),
    [(["C"], "access rule"), (["P"], "not computed"), (["d", 1e18], "outside the years"), (["L", ERROR], "formula")]
    + [(cell, "no encoding") for cell in (["?"], [], "\ud800", {"a": 1})],
)
def test_a_cell_without_a_value_says_why(cell, reason):
    assert reason in value_of(cell, "Any", with_dates=True).reason


@pytest.fixture
def pets(tmp_path):
    columns = "name Text Pet's name, fed Bool, born Date, toys RefList:Toys, age Any"
    rows = ["Rex", True, 1704067200, ["L", 2, 1], 3], ["Tom", False, 0, None, ERROR]
    return save(tmp_path / "pets.grist", {"Pets": table(columns, *rows), "Toys": table("name", ["ball"], ["bone"])})


def test_filters_queries_and_labels_work_on_a_document(read, pets):
    source = in_file(pets)
    assert read(source, "Pets", "name", row_filter="fed AND born >= '2024-01-01'") == ["Rex"]
    assert read(source, "Pets", "Pet's name") == ["Rex", "Tom"]
    assert read(source, "Pets", "name", row_filter="id IN (SELECT id FROM Toys WHERE name = 'bone')") == ["Tom"]
    query = "SELECT t.id, t.name, p.fed FROM Pets p, json_each(p.toys) j JOIN Toys t ON t.id = j.value ORDER BY j.key"
    assert read(source, None, "name", query=query) == ["bone", "ball"]
    assert repr(read(source, None, "fed", query=query)) == "[True, True]"
    assert read(source, "Pets", "trim(age)")[1].startswith("rejected")
    with pytest.raises(MappingError, match='Did you mean "Pets"'):
        read(source, "Pet", "name")


def test_a_run_loads_a_document_and_rejects_only_the_row_with_an_error(tmp_path, pets):
    site = Site(tmp_path)
    source = site.insert("data_source", "source_id", source_name="pets", driver_module="grist", database_name=pets.name)
    site.node("Pet", {"source_id": source, "table_name": "Pets"}, "f'Pet_{id}'", {"born": "Date", "age": "Int"})
    assert site.run().totals["rejected"] == 1
    assert site.graph()[0] == {"Pet_1": ("Pet", {"born": DAY, "age": 3})}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "is cut short"),
        (lambda data: data[:-4096], "is cut short"),
        (lambda data: data[:50], "is cut short"),
        (lambda data: b"", "is not a Grist document"),
        (lambda data: b"id,name\n1,Rex\n", "is not a Grist document"),
        (lambda data: data.replace(b"_grist_Tables", b"_other_Tables"), "a SQLite database, but not a Grist document"),
        (lambda data: data[:-8192] + b"\xff" * 8192, "damaged"),
    ],
)
def test_a_truncated_or_foreign_file_gets_a_clear_error(read, pets, spoil, message):
    pets.write_bytes(spoil(pets.read_bytes()))
    with pytest.raises(MappingError, match=f"{message}.*Download the document from Grist again"):
        read(in_file(pets), "Pets", "name")


def test_a_file_with_a_write_ahead_log_is_read_and_left_alone(read, pets):
    with closing(sqlite3.connect(pets)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    assert read(in_file(pets), "Pets", "name") == ["Rex", "Tom"]
    assert list(pets.parent.iterdir()) == [pets]


def test_a_table_past_the_limit_is_refused(read, pets, monkeypatch):
    monkeypatch.setattr(document, "MAX_ROWS", 1)
    with pytest.raises(MappingError, match="has over 1 rows"):
        read(in_file(pets), "Pets", "name")


@pytest.mark.parametrize("faults", [[429, 429, 429], [503], ["cut"]])
def test_a_busy_server_is_asked_again(read, grist, pets, faults):
    grist.serve("doc", {}, pets)
    grist.faults["/download"] = list(faults)
    assert read(on_server(grist), "Pets", "name") == ["Rex", "Tom"]
    assert len(grist.calls) == len(faults) + 1


@pytest.mark.parametrize(
    ("status", "message", "calls"),
    [(429, "quota", api.ATTEMPTS), (401, "Check the API key", 1), (403, "may view", 2), (302, "redirects to", 1)],
)
def test_a_refusal_names_its_cause_and_never_the_key(read, grist, status, message, calls):
    grist.serve("doc", replies(shop_data()))
    grist.faults["/"] = [status] * 20
    with pytest.raises(MappingError, match=message) as raised:
        read(on_server(grist), "Anchor_toy", "name")
    assert len(grist.calls) == calls and grist.key not in str(raised.value)


def test_a_reply_that_is_not_grists_is_no_empty_table(read, grist):
    path = "/tables/Anchor_toy/records?hidden=true"
    for doc_id, body in (("html", b"<html>Sign in</html>"), ("json", {"rows": []})):
        grist.serve(doc_id, replies(shop_data()) | {path: {"status": 200, "body": body}})
        with pytest.raises(MappingError, match="is not Grist's"):
            read(on_server(grist, doc_id), "Anchor_toy", "name")


def test_a_document_too_large_for_one_call_is_read_by_table(read, grist, pets, monkeypatch):
    monkeypatch.setattr(api, "MAX_REPLY_BYTES", 2_000)
    grist.serve("doc", replies(shop_data()), pets)
    assert read(on_server(grist), "Anchor_toy", "name") == ["Kite"]
