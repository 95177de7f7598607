"""Keeps the text in one node group small enough to rewrite.

LadybugDB stores nodes in groups of 131,072. To add to or change a group's column, it holds several copies of tens of
thousands of its values in memory, whatever their length. So a group that has enough long text is closed early, by
filling it with rows that are deleted in the transaction that creates them. No query ever sees those.
"""

from __future__ import annotations

import uuid
from collections import Counter

import pyarrow as pa

from graph.ladybug import cypher
from graph.ladybug.file import LadybugFile
from graph.records import ID_PROPERTY

_GROUP_ROWS = 131_072
_GROUP_BYTES = 32 << 20
_LONG_TEXT_BYTES = 1024


def make_room(file: LadybugFile, table: str, rows: pa.Table) -> None:
    """Close the node table's last group, if these rows would bring one of its columns too much text."""
    adding = max(column.nbytes for column in rows.columns)
    if adding < _LONG_TEXT_BYTES * len(rows):
        return
    chunks = file.run(cypher.stored_chunks(table))
    last = max((chunk[0] for chunk in chunks), default=0)
    sizes: Counter[str] = Counter()
    taken = 0
    for group, column, data_type, values in chunks:
        if group == last and data_type == "UINT8":
            sizes[column] += values
        elif group == last and column == ID_PROPERTY:
            taken += values
    held = max(sizes.values(), default=0)
    if taken < _GROUP_ROWS and held >= _GROUP_BYTES // 4 and held + adding > _GROUP_BYTES:
        with file.transaction():
            file.write(cypher.skip_rows(table, _GROUP_ROWS - taken, f"~{uuid.uuid4().hex[:6]}"))
