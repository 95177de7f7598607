"""Cuts a rows event into each column's bytes.

The library's own values would not do for keys: it drops zero dates, misreads some times and character sets, and fails
on a column that we have no need of.
"""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

Image = dict[int, bytes | None]
"""By column number. A column that the event leaves out is absent, and a NULL is None."""

INSERTS, UPDATES, DELETES = (23, 30, 166, 169), (24, 31, 167, 170), (25, 32, 168, 171)
PARTIAL_UPDATE = 39
_WITH_EXTRA_DATA = (30, 31, 32, 169, 170, 171)
_FIRST_COMPRESSED = 166
# By the log's codes for column types.
_FIXED_SIZES = {1: 1, 2: 2, 3: 4, 4: 4, 5: 8, 8: 8, 9: 3, 10: 3, 13: 1}
_SIZES_BEFORE_FRACTION = {17: 4, 18: 5, 19: 3}
_VARCHAR, _BIT, _JSON, _DECIMAL, _ENUM, _SET, _BLOB, _CHAR, _GEOMETRY = 15, 16, 245, 246, 247, 248, 252, 254, 255


def column_size(column: Any) -> int:
    """The size of a value of the library's Column, or the negated size of the length that comes before each value."""
    kind = column.type
    if kind in (_VARCHAR, _CHAR):
        return -2 if column.max_length > 255 else -1
    if kind in (_BLOB, _JSON, _GEOMETRY):
        return -int(column.length_size)
    if kind in _SIZES_BEFORE_FRACTION:
        return _SIZES_BEFORE_FRACTION[kind] + int(column.fsp + 1) // 2
    if kind == _DECIMAL:
        return sum(size for _, size in decimal_groups(column.precision, column.decimals))
    if kind in (_ENUM, _SET, _BIT):
        return int(column.bytes if kind == _BIT else column.size)
    return _FIXED_SIZES[kind]


def decimal_groups(precision: int, scale: int) -> list[tuple[int, int]]:
    """How many digits and bytes each part of a stored DECIMAL has."""
    whole = precision - scale
    counts = [whole % 9, *[9] * (whole // 9 + scale // 9), scale % 9]
    return [(count, (0, 1, 1, 2, 2, 3, 3, 4, 4, 4)[count]) for count in counts if count]


def images(kind: int, body: bytes, sizes: Sequence[int], wanted: Collection[int]) -> Iterator[list[Image]]:
    """Each row's image, or for an update the one before and the one after. Raises ValueError if they do not add up."""
    at = 8 + (int.from_bytes(body[8:10], "little") if kind in _WITH_EXTRA_DATA else 0)
    at += 1 if len(sizes) < 251 else 3
    layouts = []
    for _ in range(2 if kind in UPDATES else 1):
        present = int.from_bytes(body[at : (at := at + (len(sizes) + 7) // 8)], "little")
        layouts.append([(n, size, n in wanted) for n, size in enumerate(sizes) if present >> n & 1])
    if not any(layouts):
        raise ValueError
    if kind >= _FIRST_COMPRESSED:
        body, at = inflated(body[at:]), 0
    while at < len(body):
        row = []
        for layout in layouts:
            image: Image = {}
            nulls = int.from_bytes(body[at : (at := at + (len(layout) + 7) // 8)], "little")
            for number, size, is_wanted in layout:
                if nulls & 1:
                    size = 0
                elif size < 0:
                    size = int.from_bytes(body[at : (at := at - size)], "little")
                if is_wanted:
                    image[number] = None if nulls & 1 else body[at : at + size]
                at += size
                nulls >>= 1
            row.append(image)
        if at > len(body):
            raise ValueError
        yield row


def inflated(data: bytes) -> bytes:
    """What MariaDB's log_bin_compress has compressed."""
    try:
        return zlib.decompress(data[1 + (data[0] & 7) :])
    except zlib.error:
        raise ValueError from None
