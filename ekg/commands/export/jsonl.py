"""JSON Lines: one object per node or edge."""

from __future__ import annotations

from collections.abc import Iterable
from typing import BinaryIO

import orjson

from graph.records import BulkRecord

_TEXT = rb'"(?:[^"\\]|\\.)*+"'
START = rb'\{"type":"node","id":%b,"label":%b,"properties":\{' % (_TEXT, _TEXT)
"""A pattern for how our files begin, and other programs' do not."""


def write(records: Iterable[BulkRecord], stream: BinaryIO) -> None:
    for record in records:
        ends = {} if record.from_id is None else {"source": record.from_id, "target": record.to_id}
        kind = "edge" if ends else "node"
        line = {"type": kind, "id": record.id, "label": record.label, **ends, "properties": record.props}
        stream.write(orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE))
