"""Converts values to the form that Neptune stores, and back from its GraphSON."""

from __future__ import annotations

import json
import math
import re
import struct
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from graph.errors import GraphError, GraphRefused
from graph.records import BulkRecord

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BITS = {"Byte": 8, "Short": 16, "Int": 32, "Long": 64}
_MAX_FLOAT = 3.4028235e38
_MAX_TEXT_BYTES = 55 * 10**6
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def storable(record: BulkRecord) -> BulkRecord:
    """The record with its values in stored form and their Neptune types. Raises GraphRefused if one is invalid."""
    check_names(record.label, *record.props)
    if not all(map(is_text, (record.id, record.from_id or "", record.to_id or ""))):
        raise GraphRefused("An id holds a NUL character or invalid Unicode, which Neptune refuses. Remove it.")
    props, types = {}, {}
    for name, value in record.props.items():
        declared = record.types.get(name, "Any")
        types[name] = _type_of(value, declared)
        props[name] = stored_form(value, declared)
        if fault := _fault(props[name], types[name]):
            raise GraphRefused(f"Property {name!r} holds {fault}, which Neptune refuses. Change it in transform_expr.")
    return BulkRecord(record.id, record.label, props, record.from_id, record.to_id, types)


@lru_cache
def check_names(label: str, *properties: str) -> None:
    if "::" in label:
        raise GraphError(f"Neptune reads the label {label!r} as several, because of '::'. Rename it.")
    for name in label, *properties:
        if not name or name[0] == "~" or not is_text(name):
            raise GraphError(f"Neptune takes no name that is empty, starts with '~' or holds NUL. Rename {name!r}.")


def is_text(text: str) -> bool:
    return not _NOT_TEXT.search(text)


def stored_form(value: Any, data_type: str) -> Any:
    """Neptune has no lists and no plain dates, keeps times to the millisecond, and gives a Float 32 bits."""
    match value:
        case list():
            return json.dumps(value, ensure_ascii=False, default=str)
        case datetime():
            moment = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
            return moment.replace(microsecond=moment.microsecond // 1000 * 1000)
        case date():
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
        case float() if data_type == "Float" and abs(value) <= _MAX_FLOAT:
            return _shortest_single(value)
    return value


def from_graphson(item: Any) -> Any:
    """Plain Python values for GraphSON 3."""
    if not isinstance(item, dict) or "@value" not in item:
        return item
    value = item["@value"]
    match item.get("@type"):
        case "g:Map":
            plain = [each if isinstance(each, str) else from_graphson(each) for each in value]
            return dict(zip(plain[::2], plain[1::2], strict=True))
        case "g:List" | "g:Set":
            return [from_graphson(each) for each in value]
        case "g:Date":
            try:
                return _EPOCH + timedelta(milliseconds=value)
            except OverflowError:
                return value  # Another program's date, beyond Python's years.
        case "g:Float":
            return stored_form(float(value), "Float")
        case "g:Double":
            return float(value)
    return value


def _type_of(value: Any, declared: str) -> str:
    match value:
        case None:
            return "String" if declared == "Any" else declared
        case bool():
            return "Bool"
        case int():
            return declared if declared in _BITS else "Long"
        case float():
            return "Float" if declared == "Float" else "Double"
        case datetime():
            return "DateTime"
        case date():
            return "Date"
    return "String"


def _fault(value: Any, data_type: str) -> str | None:
    match value:
        case None | bool() | datetime():
            return None
        case str() if not is_text(value):
            return "a NUL character or invalid Unicode"
        case str():
            return "over 55 MB of text" if len(value.encode()) > _MAX_TEXT_BYTES else None
        case int():
            bound = 2 ** (_BITS[data_type] - 1)
            return None if -bound <= value < bound else f"a number too large for {data_type}"
        case float():
            fits = abs(value) <= _MAX_FLOAT if data_type == "Float" else math.isfinite(value)
            return None if fits else f"a number that is no finite {data_type}"
    return f"a {type(value).__name__}"


def _shortest_single(number: float) -> float:
    """The shortest decimal that means the same 32-bit float, so that 0.1 reads back as 0.1."""
    bits = struct.pack("f", number)
    (single,) = struct.unpack("f", bits)
    candidates = (float(f"{single:.{digits}g}") for digits in range(1, 10))
    return next(each for each in candidates if abs(each) <= _MAX_FLOAT and struct.pack("f", each) == bits)
