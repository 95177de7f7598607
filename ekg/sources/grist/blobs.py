"""Reads the blobs of a .grist file. They are in Python's marshal format, whose own reader is unsafe on foreign data."""

from __future__ import annotations

import struct
from io import BytesIO
from typing import Any

from ekg.sources.grist.cells import DAMAGED, MAX_DEPTH

_CONSTANTS = {b"N": None, b"T": True, b"F": False}
_NUMBERS = {b"i": struct.Struct("<i"), b"I": struct.Struct("<q"), b"g": struct.Struct("<d")}
_SIZE = struct.Struct("<I")


def cell_of(blob: bytes) -> Any:
    """The cell as the API would give it, or a CellError. Sizes that the blob claims cannot inflate time or memory."""
    stream = BytesIO(blob)
    try:
        cell = _read(stream, stream.read(1), 0)
    except (ValueError, struct.error):
        return DAMAGED
    return DAMAGED if stream.read(1) else cell


def _read(stream: BytesIO, code: bytes, depth: int) -> Any:
    if code in _CONSTANTS:
        return _CONSTANTS[code]
    if code in _NUMBERS:
        return _unpack(stream, _NUMBERS[code])
    if code in (b"u", b"s"):
        size = _unpack(stream, _SIZE)
        if len(text := stream.read(size)) == size:
            return text.decode()
    elif code in (b"[", b"(") and depth <= 2 * MAX_DEPTH:
        return [_read(stream, stream.read(1), depth + 1) for _ in range(_unpack(stream, _SIZE))]
    elif code == b"{" and depth <= 2 * MAX_DEPTH:
        members = {}
        while (code := stream.read(1)) != b"0":
            key = str(_read(stream, code, depth + 1))
            members[key] = _read(stream, stream.read(1), depth + 1)
        return members
    raise ValueError("not a value that Grist writes")


def _unpack(stream: BytesIO, form: struct.Struct) -> Any:
    return form.unpack(stream.read(form.size))[0]
