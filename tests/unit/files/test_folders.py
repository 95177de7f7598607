"""Folders, Parquet, and queries over files."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ekg.errors import MappingError, SourceUnavailable
from tests.unit.files.reading import opened, rows

NAME = {"name": "String"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Jo's [new] données"


@pytest.fixture
def save(folder):
    def save(name, text=None, /, **columns):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path) if columns else path.write_text(text, encoding="utf-8")
        return path

    return save


def test_files_and_folders_are_tables_and_a_broken_one_harms_no_other(folder, save):
    save("Order Lines.CSV", "id,name\n1,a\n")
    save("sales/2023.csv", "id,name\n1,a\n")
    save("sales/more/2024.tsv", "NAME\tid\nb\t2\n")
    for name in ("broken.csv", "notes.txt", "._sales.csv", "sales/~$2023.csv", "docs/readme.md"):
        save(name, "")
    with opened(folder) as session:
        assert session.tables() == ["broken", "notes", "Order Lines", "sales"]
        with pytest.raises(MappingError, match=r"broken\.csv is empty"):
            rows(session, "broken", {})
        with pytest.raises(MappingError, match='Did you mean "sales"'):
            rows(session, "sale", {})
        assert rows(session, "sales", NAME) == [("1", "a"), ("2", "b")]
        assert rows(session, "order lines.csv", NAME) == [("1", "a")]


def test_a_pattern_chooses_a_tables_files(folder, save):
    for number, name in enumerate(["a/day1.txt", "a/b/DAY2.txt", "a/other.txt"]):
        save(name, f"id,name\n{number},x\n")
    with opened(folder, tables={"days": {"files": "**/day*.txt"}, "none": {"files": "z*.csv"}}) as session:
        assert sorted(rows(session, "days", {})) == [("0",), ("1",)]
        with pytest.raises(MappingError, match="has no file"):
            rows(session, "none", {})


def test_files_that_cannot_be_one_table(folder, save):
    save("a/1.csv", "id,name\n1,x\n")
    save("a/2.csv", "id,title\n2,y\n")
    save("b.csv", "id\n1\n")
    save("b.parquet", id=[1])
    save("c/1.parquet", id=[1])
    save("c/2.parquet", id=[2.0])
    with opened(folder) as session:
        for table, message in {"a": 'lacks the column "name"', "b": "are both the table", "c": "another type"}.items():
            with pytest.raises(MappingError, match=message):
                rows(session, table, {})


def test_parquet_keeps_its_types(folder, save):
    moment = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
    save("t.parquet", id=[7], zip=["01067"], price=[Decimal("1.50")], day=[date(2024, 1, 2)], at=[moment], ok=[True])
    types = {"id": "Long", "zip": "String", "price": "Double", "day": "Date", "at": "DateTime", "ok": "Bool"}
    with opened(folder) as session:
        assert rows(session, "t", types) == [("7", 7, "01067", 1.5, date(2024, 1, 2), moment, True)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_partitions_folder_gives_a_column(folder, save, kind):
    for number, value in enumerate(["01", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        name = f"t/shop={value}/part.{kind}"
        save(name, f"id\n{number}\n") if kind == "csv" else save(name, id=[number])
    with opened(folder) as session:
        assert sorted(rows(session, "t", {"shop": "String"})) == [("0", "01"), ("1", "a/b"), ("2", None)]


def test_a_query_joins_files_and_filters_on_a_declared_type(folder, save):
    save("orders.csv", "id;who;total;day\n1;7;9,5;31.01.2024\n2;7;10,5;01.02.2024\n")
    save("people.parquet", id=["7"], name=["Ann"])
    query = "SELECT o.id, name, total, day FROM Orders o JOIN people p ON p.id = who WHERE total > 10"
    with opened(folder, tables={"orders": {"types": {"total": "Double"}}}) as session:
        found = rows(session, None, NAME | {"total": "Double", "day": "Date"}, query=query)
        assert found == [("2", "Ann", 10.5, date(2024, 2, 1))]
        outside = f"SELECT * FROM read_csv($${folder}/orders.csv$$)"
        with pytest.raises(MappingError, match="override_query does not work: Permission"):
            rows(session, None, {}, query=outside)


def test_a_table_stays_as_it_was_read_and_a_file_that_changed_first_is_refused(folder, save):
    for name in ("a.csv", "b.csv"):
        save(name, "id\n1\n2\n")
    with opened(folder) as session:
        before = rows(session, "a", {})
        for name in ("a.csv", "b.csv"):
            save(name, "id\n1\n")
        assert rows(session, "a", {}) == before
        with pytest.raises(SourceUnavailable, match=r"b\.csv changed during the run"):
            rows(session, "b", {})
        assert not session.is_open
