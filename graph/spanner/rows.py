"""Converts elements to rows of Spanner's two tables, and back.

Graph queries match only labels and keys that are stored in lower case, and JSON has no dates and may print 3.0 as 3. So
each row's JSON records the original names and those types under `METADATA`. A row without it is another program's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from typing import Any, NamedTuple

import orjson

from graph.errors import GraphError, GraphRefused
from graph.records import BulkRecord

METADATA = "_ekg"

_MAX_LABEL = 256
_MAX_KEY_BYTES = 8 * 1024
_MAX_CELL_BYTES = 10 * 1024 * 1024

_TYPE_NAMES = {float: "Double", date: "Date", datetime: "DateTime"}
_READERS: dict[str, tuple[tuple[type, ...], Callable[[Any], Any]]] = {
    "Double": ((int, float), float),
    "Date": ((str,), date.fromisoformat),
    "DateTime": ((str,), datetime.fromisoformat),
}


class Row(NamedTuple):
    id: str
    label: str
    document: dict[str, Any]
    from_id: str | None = None
    to_id: str | None = None

    @property
    def our_label(self) -> str | None:
        return original_label(self.label, _object(self.document.get(METADATA)).get("label"))

    @property
    def names(self) -> dict[str, str]:
        """The properties that are not in lower case or not of a JSON type, each with its type or ""."""
        return _object(_object(self.document.get(METADATA)).get("names"))


def original_label(stored: str, recorded: object) -> str | None:
    """The label in its original case, or the stored label if another program changed it. None for others' rows."""
    if not isinstance(recorded, str):
        return None
    return recorded if recorded.lower() == stored else stored


def parse(cells: list[Any]) -> Row:
    element_id, label, text, *ends = cells
    return Row(element_id, label, _object(orjson.loads(text or "null")), *ends)


def to_record(row: Row, label: str) -> BulkRecord:
    metadata = {name.lower(): (name, type_name) for name, type_name in row.names.items()}
    props = {}
    for key, value in row.document.items():
        if key != METADATA and value is not None:
            name, type_name = metadata.get(key, (key, ""))
            props[name] = _typed(value, type_name)
    return BulkRecord(row.id, label, props, row.from_id, row.to_id)


def check_storable(label: str, names: Iterable[str]) -> None:
    if len(label.lower()) > _MAX_LABEL:
        raise GraphError(f"The label {label[:40]!r}... is over Spanner's {_MAX_LABEL} characters. Shorten it.")
    for name in names:
        if name.lower() == METADATA:
            raise GraphError(f"The property name {name!r} of {label!r} is reserved on Spanner. Rename the property.")


def check_distinct(what: str, names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.lower(), name) != name:
            raise case_conflict(what, seen[name.lower()], name)


def case_conflict(what: str, first: str, second: str) -> GraphError:
    return GraphError(
        f"The {what} {first!r} and {second!r} differ only in case, which Spanner Graph ignores. "
        "Spell them alike, or rename one."
    )


def check_key(record: BulkRecord) -> None:
    """Refuse a record whose index key would be too long. Each index combines the id with the label or with an end."""
    parts = (record.id, record.label.lower(), record.from_id or "", record.to_id or "")
    try:
        own, *others = (len(part.encode()) for part in parts)
    except UnicodeEncodeError:
        raise GraphRefused("An id is not valid Unicode. Mend the row in the source.") from None
    if own + max(others) > _MAX_KEY_BYTES:
        raise GraphRefused("The id, with the label or an end's id, is over Spanner's 8 KiB for a key. Shorten it.")


def merge(existing: Row | None, record: BulkRecord) -> Row:
    """The row after the write. An existing row of ours with another label or other ends is replaced, not merged."""
    if existing and existing.our_label is None and existing.label.lower() != record.label.lower():
        raise GraphRefused(
            "Another program's row has this id under another label. Set EKG_ID_PREFIX, or change the id."
        )
    if existing:
        # Another program may have changed the label that we wrote. It is still this element.
        written = str(_object(existing.document.get(METADATA)).get("label", existing.label))
        same_label = record.label.lower() in (existing.label.lower(), written.lower())
        if not same_label or (existing.from_id, existing.to_id) != (record.from_id, record.to_id):
            existing = None
    document, names = (dict(existing.document), dict(existing.names)) if existing else ({}, {})
    spellings = {name.lower(): name for name in names}
    # Removals go first, so that one write can change the case of a name.
    for name, value in sorted(record.props.items(), key=lambda item: item[1] is not None):
        key = name.lower()
        if name != key:
            document.pop(name, None)  # Another program may have stored it in mixed case, where no query finds it.
        if key in document and spellings.get(key, key) != name:
            if value is None:
                continue
            if key in spellings or not existing or existing.our_label:
                raise case_conflict(f"{record.label!r} properties", spellings.get(key, key), name)
        document.pop(key, None)
        names.pop(spellings.pop(key, key), None)
        if value is not None:
            document[key], spellings[key] = value, name
            if (type_name := _type_name(value)) or name != key:
                names[name] = type_name
    document[METADATA] = {"label": record.label} | ({"names": names} if names else {})
    return Row(record.id, record.label.lower(), document, record.from_id, record.to_id)


def floats(value: Any) -> Iterator[float]:
    """Every float in a document, however deep."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise GraphRefused("A number is NaN or infinite, which JSON cannot hold. Use the type String, or NULL.")
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from floats(item)


def to_cells(row: Row, digits: Mapping[float, str]) -> list[str]:
    """The row as a mutation takes it. `digits` gives the text of each of its floats."""
    try:
        text = orjson.dumps(_with_digits(row.document, digits) if digits else row.document, option=orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError:
        raise GraphRefused(
            "A value is not valid Unicode, is an integer beyond 64 bits, or has a type that JSON lacks. "
            "Mend the row, or use the type String."
        ) from None
    if len(text) > _MAX_CELL_BYTES:
        raise GraphRefused("The properties together are over Spanner's 10 MiB for a cell. Map fewer, or shorten them.")
    return [row.id, row.label, text.decode(), *(end for end in (row.from_id, row.to_id) if end is not None)]


def _with_digits(value: Any, digits: Mapping[float, str]) -> Any:
    if isinstance(value, float):
        return orjson.Fragment(digits[value])
    if isinstance(value, list):
        return [_with_digits(item, digits) for item in value]
    if isinstance(value, dict):
        return {key: _with_digits(item, digits) for key, item in value.items()}
    return value


def _type_name(value: Any) -> str:
    types = set(map(type, value)) if isinstance(value, list) else {type(value)}
    return _TYPE_NAMES.get(types.pop(), "") if len(types) == 1 else ""


def _typed(value: Any, type_name: str) -> Any:
    """A value that another program has changed to some other type comes back as it is."""
    if isinstance(value, list):
        return [_typed(item, type_name) for item in value]
    accepted, read = _READERS.get(type_name, ((), str))
    try:
        return read(value) if type(value) in accepted else value
    except ValueError:
        return value


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
