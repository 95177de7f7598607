"""GML, in the dialect that networkx reads: ASCII, with text as ids and integers of any size."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO

from ekg.commands.export.encoding import LABEL, as_text, property_name
from graph.records import BulkRecord

_HEAD = b"graph [\n  directed 1\n  multigraph 1\n"
START = re.escape(_HEAD) + rb'(?:\]\n\Z|  node \[\n    id ".*"\n    label ".*"\n    %b ")' % LABEL.encode()
"""A pattern for how our files begin, and other programs' do not."""

_KEY = re.compile("[A-Za-z][A-Za-z0-9_]*")
_UNSAFE = re.compile('[^ -~]|[&"]')
# GML's own keys, then the parameters of networkx's add_edge.
_RESERVED = {"id", "label", "source", "target", "key", "u_for_edge", "v_for_edge"}


def write(records: Iterable[BulkRecord], stream: BinaryIO) -> None:
    stream.write(_HEAD)
    for record in records:
        fields: dict[str, Any]
        if record.from_id is None:
            kind, fields = "node", {"id": record.id, "label": record.id}
        else:
            kind, fields = "edge", {"source": record.from_id, "target": record.to_id, "key": record.id}
        fields |= {LABEL: record.label} | {_key(name): value for name, value in record.props.items()}
        lines = "".join(f"    {key} {_value(value)}\n" for key, value in fields.items())
        stream.write(f"  {kind} [\n{lines}  ]\n".encode("ascii"))
    stream.write(b"]\n")


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return property_name(name, fits=bool(_KEY.fullmatch(name)) and name not in _RESERVED)


def _value(value: Any) -> str:
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        digits, mark, exponent = repr(value).upper().partition("E")
        # Without a point, 1E+20 is read as an integer and a key.
        return digits + (".0" if math.isfinite(value) and "." not in digits else "") + mark + exponent
    return '"' + _UNSAFE.sub(lambda found: f"&#{ord(found[0])};", as_text(value)) + '"'
