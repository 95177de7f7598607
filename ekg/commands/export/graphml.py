"""GraphML. Its keys come first but are known last, so the elements wait in a file beside the export."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from ekg.commands.export.encoding import LABEL, as_text, property_name
from graph.records import BulkRecord

_HEAD = b'<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
_FIRST_KEY = f'  <key id="d0" for="node" attr.name="{LABEL}" attr.type="string"/>\n'.encode()
_NO_ELEMENTS = b'  <graph edgedefault="directed">\n  </graph>\n'
START = b"|".join(re.escape(_HEAD + rest) for rest in (_FIRST_KEY, _NO_ELEMENTS))
"""A pattern for how our files begin, and other programs' do not."""

_TYPES = {bool: "boolean", int: "long", float: "double"}
_NOT_FINITE = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}

# A parser would turn a literal CR into LF, and in an attribute any of the three into a space.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
# What XML cannot hold becomes _xHHHH_. So does an underscore that would be taken for the start of such an escape.
_UNSAFE = re.compile(r'[&<>"\x00-\x1f\ufffe\uffff]|_(?=x(?:000[0-8BCEF]|001[0-9A-F]|005F|FFF[EF]))')


def write(records: Iterable[BulkRecord], stream: BinaryIO) -> None:
    # A key has one type, so a name gets a key for each type that it comes with.
    keys: dict[tuple[str, str, str], int] = {}
    with TemporaryFile(dir=Path(stream.name).parent) as spool:
        for record in records:
            kind, ends = "node", ""
            if record.from_id is not None and record.to_id is not None:
                kind, ends = "edge", f' source="{_escaped(record.from_id)}" target="{_escaped(record.to_id)}"'
            fields = {LABEL: record.label} | {property_name(name): value for name, value in record.props.items()}
            data = ""
            for name, value in fields.items():
                key = keys.setdefault((kind, name, _TYPES.get(type(value), "string")), len(keys))
                data += f'<data key="d{key}">{_value(value)}</data>'
            spool.write(f'    <{kind} id="{_escaped(record.id)}"{ends}>{data}</{kind}>\n'.encode())
        stream.write(_HEAD)
        for (kind, name, data_type), key in keys.items():
            line = f'  <key id="d{key}" for="{kind}" attr.name="{_escaped(name)}" attr.type="{data_type}"/>\n'
            stream.write(line.encode())
        stream.write(b'  <graph edgedefault="directed">\n')
        spool.seek(0)
        shutil.copyfileobj(spool, stream)
    stream.write(b"  </graph>\n</graphml>\n")


def _value(value: Any) -> str:
    if isinstance(value, int | float):
        text = str(value).lower()
        return _NOT_FINITE.get(text, text)
    return _escaped(as_text(value))


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_", text)
