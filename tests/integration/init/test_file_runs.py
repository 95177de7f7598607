"""Whole runs from a folder."""

import io
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.unit.files.reading import file_site


def parquet(ids):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "whole", "broken"),
    [
        ("t.csv", b"id,a\n1,x\n2,y\n3,z\n", [b"", b"id,a\n", b"id,a\n1,x\n2", b'id,a\n1,"x\n', b"id,a\n1,x\n\0\0\0\0"]),
        ("t/part.parquet", parquet([1, 2, 3]), [b"", parquet([]), parquet([1, 2, 3])[:-20]]),
    ],
    ids=["csv", "parquet"],
)
def test_a_missing_empty_or_cut_file_deletes_nothing(tmp_path, name, whole, broken):
    path = tmp_path / "drop" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(whole)
    site = file_site(tmp_path / "site", "../drop")
    site.node("Thing", "t", "id")
    assert site.run().totals["written"] == 3
    for content in [*broken, None]:
        path.unlink() if content is None else path.write_bytes(content)
        result = site.pipeline().run("incremental")
        assert (result.exit_code, result.totals["deleted"]) == (1, 0), content
    assert site.graph()[0].keys() == {"1", "2", "3"}


def test_saving_a_file_another_way_writes_nothing_and_edits_arrive(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,price,day\n1,2.5,2024-01-31\n2,3.5,2024-02-01\n")
    site = file_site(tmp_path / "site", path, min_rows=0)
    site.node("Thing", "t", "id", {"price": "Double", "day": "Date"})
    site.run()
    path.write_text("Prices;;\nID;Price;Day\n2;3,50;01.02.2024\n1;2,50;31.01.2024\n", "utf-8-sig", newline="\r\n")
    assert site.run().totals["unchanged"] == 2
    path.write_text("id;price;day\n2;4,5;01.02.2024\n")
    site.run()
    assert site.graph()[0] == {"2": ("Thing", {"price": 4.5, "day": date(2024, 2, 1)})}
    path.write_text("id;price;day\n")
    assert site.run().totals["deleted"] == 1


def test_a_watermark_that_is_not_iso_needs_its_type(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id;changed\n1;01.01.2024 09:00\n2;31.01.2024 09:00\n")
    site = file_site(tmp_path / "site", path)
    site.node("Thing", "t", "id", change_mode="timestamp", watermark_column="changed")
    assert '"types"' in site.pipeline().run("incremental").errors[0]
    options = '{"tables": {"t": {"types": {"changed": "DateTime"}}}}'
    site.store("meta", "UPDATE meta.data_source SET extra_params = %s", options)
    site.run()
    path.write_text(path.read_text() + "3;01.02.2024 09:00\n")
    totals = site.run().totals
    assert (totals["read"], totals["written"]) == (1, 1)
