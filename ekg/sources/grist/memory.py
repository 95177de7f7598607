"""Columns of Python values as SQLite tables, so that filters and queries work on them as on any source."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from typing import Any

from ekg.model.raw_batch import Columns, Faults
from ekg.sources.grist.cells import CellError
from ekg.sources.session import Field, Parser
from ekg.sources.sqlite import SqliteSession, add_functions

_NATIVE = (type(None), str, int, float)
# A value that SQLite cannot hold is kept in Python, and SQLite gets a blob with this prefix as its key. No UTF-8 text
# starts with it, so if the user's SQL turns such a blob into text, the row is rejected as invalid Unicode.
_BOX_PREFIX = b"\xff"

_FORMS: dict[type, tuple[Callable[[Any], Any], Callable[[str], Any]]] = {
    bool: (int, {"0": False, "1": True}.__getitem__),
    date: (str, date.fromisoformat),
    datetime: (str, datetime.fromisoformat),
    list: (partial(json.dumps, ensure_ascii=False, default=str), json.loads),
}
"""For each type that SQLite lacks, how a value is written for SQL, and how it is read back."""


def _restored(kind: type, stored: bytes) -> Any:
    if stored.startswith(_BOX_PREFIX):
        return stored
    try:
        return _FORMS[kind][1](stored.decode())
    except (KeyError, ValueError, RecursionError):
        return stored.decode()


for _kind in _FORMS:
    sqlite3.register_converter(f"ekg_{_kind.__name__}", partial(_restored, _kind))


class MemorySession(SqliteSession):
    """Each value comes back as it was loaded. A row with a CellError in a column that a mapping reads is rejected."""

    def load(self, table: str, columns: Mapping[str, Sequence[Any]]) -> None:
        declared, stored = [], []
        for name, values in columns.items():
            kind = next((type(value) for value in values if type(value) in _FORMS), None)
            declared.append(self.quote(name) + (f" ekg_{kind.__name__} BLOB" if kind else ""))
            stored.append([self._stored(value, kind) for value in values])
        pieces = {"table": self.quote(table), "columns": ", ".join(declared), "marks": ", ".join("?" * len(stored))}
        with self._reported(reads_rows=False):
            self._connection.execute(self._registry.get("grist.create_table").format(**pieces))
            self._connection.executemany(self._registry.get("grist.insert").format(**pieces), zip(*stored, strict=True))

    def select_item(self, field: Field) -> tuple[str, Parser | None]:
        aside = self._boxed
        return field.sql, (lambda value: aside.get(value, value) if type(value) is bytes else value) if aside else None

    def cell_errors(self, columns: Columns) -> tuple[Columns, Faults]:
        faults = {
            row: (value.column or name, value.reason)
            for name, values in (columns.items() if self._boxed else ())
            for row, value in enumerate(values)
            if type(value) is CellError
        }
        if faults:
            columns = {name: [None if type(v) is CellError else v for v in values] for name, values in columns.items()}
        return columns, faults

    def _connect(self, secret: dict[str, Any]) -> Any:
        self._boxed: dict[bytes, Any] = {}
        options: dict[str, Any] = {"detect_types": sqlite3.PARSE_DECLTYPES, "isolation_level": None}
        return add_functions(sqlite3.connect(":memory:", check_same_thread=False, **options))

    def _stored(self, value: Any, kind: type | None) -> Any:
        if value is None or (kind is None and type(value) in _NATIVE and _fits(value)):
            return value
        if kind and type(value) in (kind, str):
            spelled = value if type(value) is str else _FORMS[kind][0](value)
            if spelled != "" and _fits(spelled) and _restored(kind, str(spelled).encode()) == value:
                return spelled
        key = b"%b%d" % (_BOX_PREFIX, len(self._boxed))
        self._boxed[key] = value
        return key


def _fits(value: Any) -> bool:
    """Whether SQLite keeps a value of one of its own types as it is."""
    if type(value) is str:
        return value.isascii() or value.encode(errors="ignore").decode() == value
    return bool(-(2**63) <= value < 2**63)
