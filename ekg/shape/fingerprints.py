"""Each row's fingerprint, as docs/reference/formats.md defines it. Its JSON is built a column at a time."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from zlib import crc32

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from graph.columns import ArrowColumn

_NEVER_ESCAPED = bytes(byte for byte in range(0x20, 0x100) if byte not in b'"\\')


def json_rows(columns: Sequence[Sequence[Any]]) -> list[bytes]:
    """What `orjson.dumps` gives for each row."""
    items = pc.binary_join_element_wise(*map(_json, columns), ",", null_handling="replace", null_replacement="null")
    rows: list[bytes] = _between("[", items, "]").cast(pa.binary()).to_pylist()
    return rows


def digests(rows: list[bytes], hashed: list[bytes], salt: bytes) -> dict[str, pa.Array]:
    """A chunk's `fingerprint` of the `hashed` rows, and its `content` and `size` of the whole ones."""
    return {
        "fingerprint": pa.array([sha256(salt + row).digest() for row in hashed], pa.binary(32)),
        "content": pa.array(list(map(crc32, rows)), pa.uint32()),
        "size": pa.array(list(map(len, rows)), pa.int64()),
    }


def _json(column: Sequence[Any]) -> pa.Array:
    if isinstance(column, ArrowColumn):
        array = column.array
        if pa.types.is_floating(array.type):
            return pc.split_pattern(pa.array([orjson.dumps(array.to_pylist())[1:-1]], pa.string()), ",").flatten()
        if pa.types.is_timestamp(array.type):
            text = pc.replace_substring(pc.binary_replace_slice(array.cast(pa.string()), 10, 11, "T"), ".000000", "")
            return _between('"', text, '+00:00"')
        if pa.types.is_date(array.type):
            return _between('"', array.cast(pa.string()), '"')
        if not pa.types.is_string(array.type):
            return array.cast(pa.string())
        if not _needs_escapes(array):
            return _between('"', array, '"')
    # Each result of orjson holds on to a buffer of some kB, so it is decoded at once.
    return pa.array([orjson.dumps(value).decode() for value in column], pa.string())


def _needs_escapes(texts: pa.StringArray) -> bool:
    """One pass over all their bytes takes a tenth of the time of a search in each."""
    _, offsets, data = texts.buffers()
    ends = pa.Array.from_buffers(pa.int32(), len(texts) + 1, [None, offsets], offset=texts.offset)
    return bool(data and data[ends[0].as_py() : ends[-1].as_py()].to_pybytes().translate(None, _NEVER_ESCAPED))


def _between(first: str, texts: pa.Array, last: str) -> pa.Array:
    return pc.binary_join_element_wise(first, texts, last, "")
