"""Case 29: only a flag that clearly says "deleted" deletes."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from ekg.model.chunk import Outcome
from ekg.model.expressions import Expression
from ekg.model.mapping import DataSource, Mapping, SourceTable
from ekg.model.raw_batch import RawBatch
from ekg.shape.shaper import Shaper
from tests.kit import Site
from tests.unit.files.reading import file_site

NEXT_MONTH = datetime.now(UTC) + timedelta(days=30)
UNCLEAR = ["nein", "FALSCH", "\\N", " nein ", "NaN", "n/a", "-", "2", "[]", "2024-13-45", "2024-03-01 maybe"]
UNCLEAR += [b"nein", b"\x02", [False], ["Y"], {"deleted": False}, time(9), timedelta(days=1), NEXT_MONTH]
LIVE = [
    "NULL",
    " No\t",
    "0000-00-00 00:00:00",
    "0000-00-00T00:00:00Z",
    "9999-12-31",
    "99991231",
    "infinity",
    "-infinity",
]
LIVE += [
    "0001-01-01T00:00:00Z",
    "1970-01-01 01:00:00+01",
    "9999-12-31 23:59:59.9999999",
    date(1900, 1, 1),
    datetime.max,
]
LIVE += [date.min, datetime(2038, 1, 19, 3, 14, 7), float("nan"), Decimal("NaN"), float("inf"), 253402300799000, b"\0"]
DELETED = [True, 1, -1, 1709287200, " Y ", "D", "1.0", b"\x01", date(2024, 3, 1), "2024-03-01 10:00:00.1234567 UTC"]


def shaped(flags, expression=None):
    mapping = Mapping("1", "T", SourceTable(DataSource("s", "sqlite3")), "T", "id", delete_flag_column="gone")
    shaper = Shaper(mapping, "", expression and Expression(expression))
    return shaper.shape(RawBatch({"id": list(range(len(flags))), "gone": flags})).keys.to_pydict()


@pytest.mark.parametrize("expression", [None, "gone or False"], ids=["column", "python"])
def test_a_flag_is_set_or_not_set_or_rejects_its_row(expression):
    expected = [Outcome.REJECTED] * len(UNCLEAR) + [Outcome.OK] * len(LIVE) + [Outcome.FLAGGED] * len(DELETED)
    flags = [*UNCLEAR, *LIVE, *DELETED]
    found = shaped(flags, expression)["outcome"]
    assert [flag for flag, got, wanted in zip(flags, found, expected, strict=True) if got != wanted] == []


def test_text_in_a_binary_column_is_read_as_text():
    assert shaped([b"0", memoryview(b"N"), b"Y"])["outcome"] == [Outcome.OK, Outcome.OK, Outcome.FLAGGED]


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_an_unknown_flag_keeps_the_element_and_is_not_quoted(tmp_path, mode):
    site = Site(tmp_path)
    site.sql("CREATE TABLE t (id INTEGER, name TEXT, gone TEXT, at INTEGER)")
    for number in range(1, 5):
        site.sql("INSERT INTO t VALUES (%s, 'old', 'no', 1)", number)
    site.node("T", "t", "id", {"name": "String"}, delete_flag_column="gone", change_mode=mode, watermark_column="at")
    site.run()
    for number, flag in enumerate(["nein", "FALSCH", "\\N", "yes"], 1):
        site.sql("UPDATE t SET name = 'new', at = 2, gone = %s WHERE id = %s", flag, number)
    result = site.run()
    assert site.graph()[0] == dict.fromkeys("123", ("T", {"name": "old"}))
    assert (result.exit_code, result.totals["rejected"]) == (3, 3)
    rejects = str(site.store("run", "SELECT * FROM run.reject"))
    assert "delete flag" in rejects and "nein" not in rejects and "FALSCH" not in rejects


def test_postgres_placeholders_for_never_are_live_rows(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE t (id serial, gone timestamptz NOT NULL)")
    site.sql(
        "INSERT INTO t (gone) VALUES ('infinity'), ('-infinity'), ('9999-12-31'), ('0001-01-01'), ('epoch'), (now())"
    )
    site.node("T", "t", "id", delete_flag_column="gone")
    assert site.run().exit_code == 0
    assert site.graph()[0].keys() == set("12345")


def test_a_flag_in_a_file_may_be_a_date_as_people_write_it(tmp_path):
    (tmp_path / "t.csv").write_text("id;gone\n1;31.12.9999\n2;\n3;0\n4;31.01.2024\n5;01/02/2024 09:30\n6;1\n7;nein\n")
    site = file_site(tmp_path / "site", tmp_path / "t.csv")
    site.node("T", "t", "id", delete_flag_column="gone")
    assert site.run().totals["rejected"] == 1
    assert site.graph()[0].keys() == set("123")
