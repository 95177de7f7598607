"""The bulk loader's Gremlin CSV format, for records in stored form."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from graph.records import BulkRecord

_COLUMN_NAME = re.compile(r"[\w.:-]+")


def can_write(record: BulkRecord) -> bool:
    """Whether a CSV file can hold the record.

    A header cannot be quoted. A semicolon splits a label, and AWS does not say what it does to other text.
    """
    texts = (record.id, record.label, record.from_id, record.to_id, *record.props.values())
    return all(map(_COLUMN_NAME.fullmatch, record.props)) and not any(";" in t for t in texts if isinstance(t, str))


def header(record: BulkRecord) -> str:
    is_edge = record.from_id is not None
    keys = ["~id", "~from", "~to", "~label"] if is_edge else ["~id", "~label"]
    cardinality = "" if is_edge else "(single)"
    columns = [name.replace(":", r"\:") + f":{record.types[name]}{cardinality}" for name in record.props]
    return ",".join(keys + columns) + "\n"


def line(record: BulkRecord) -> str:
    keys = [_field(key, "String") for key in (record.id, record.from_id, record.to_id, record.label) if key is not None]
    return ",".join(keys + [_field(value, record.types[name]) for name, value in record.props.items()]) + "\n"


def _field(value: Any, data_type: str) -> str:
    match value:
        case None:
            return ""
        case str():
            # Always quoted: the loader trims bare text, and reads a bare empty field as no value.
            return '"' + value.replace('"', '""') + '"'
        case bool():
            return str(value).lower()
        case datetime() if data_type == "Date":
            return value.date().isoformat()
        case datetime():
            digits = "milliseconds" if value.microsecond else "seconds"
            return value.isoformat(timespec=digits).replace("+00:00", "Z")
    return repr(value)
