"""Copies a Parquet file for DuckDB to read, converting the types that DuckDB would round."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, parquet

_MAX_DIGITS = 38
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def copy_exactly(source: Path, copy: Path) -> dict[str, int]:
    """Returns the units per second of each duration column. Raises ArrowException for a broken file."""
    with source.open("rb") as file:
        read = parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
        own = read.schema_arrow
        # DuckDB reads a longer decimal as a double, and cuts the nanoseconds of Impala's and Hive's timestamps.
        wanted = pa.schema([field.with_type(_without_long_decimals(field.type)) for field in own])
        legacy = [column.path for column in read.schema if column.physical_type == "INT96" and column.path in own.names]
        finer = [name for name in legacy if _has_nanoseconds(read, parquet.ParquetFile(file), name)]
        if wanted == own and not finer:
            shutil.copyfile(source, copy)
        else:
            for name in finer:
                wanted = wanted.set(wanted.get_field_index(name), pa.field(name, pa.timestamp("ns")))
            with parquet.ParquetWriter(copy, wanted) as writer:
                for group in range(read.num_row_groups):
                    rows = read.read_row_group(group).cast(wanted)  # It raises for a time that has no nanoseconds.
                    for name in finer:
                        exact = parquet.ParquetFile(file).read_row_group(group, [name])[name]
                        rows = rows.set_column(wanted.get_field_index(name), name, exact)
                    writer.write_table(rows)
    return {field.name: _PER_SECOND[field.type.unit] for field in own if pa.types.is_duration(field.type)}


def _without_long_decimals(own: Any) -> Any:
    if pa.types.is_decimal(own) and own.precision > _MAX_DIGITS:
        return pa.string()
    members = [field.with_type(_without_long_decimals(field.type)) for field in map(own.field, range(own.num_fields))]
    if all(member.type == own.field(at).type for at, member in enumerate(members)):
        return own
    if pa.types.is_struct(own):
        return pa.struct(members)
    return pa.map_(*members[0].type) if pa.types.is_map(own) else pa.list_(members[0])


def _has_nanoseconds(in_microseconds: Any, in_nanoseconds: Any, name: str) -> bool:
    for group in range(in_microseconds.num_row_groups):
        coarse, fine = (
            read.read_row_group(group, [name])[name].cast("int64") for read in (in_microseconds, in_nanoseconds)
        )
        # Both overflow alike past the year 2262.
        if compute.any(compute.not_equal(compute.multiply(coarse, 1000), fine)).as_py():
            return True
    return False
