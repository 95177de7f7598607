"""Collects the keys that events name, and the tables whose changes they do not list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from ekg.sources.log import MOST_KEYS, Key
from ekg.sources.mysql.binlog.keys import key_types
from ekg.sources.mysql.binlog.rows import DELETES, INSERTS, PARTIAL_UPDATE, column_size, images
from ekg.sources.mysql.binlog.statements import touched_by
from ekg.sources.mysql.binlog.tables import Table, TableName

_Name = tuple[str, str]


class Changes:
    """Names are matched in lower case, as some servers do. That can only add keys."""

    def __init__(self, tables: Collection[Table]) -> None:
        self.keys: dict[str, dict[Key, bool]] = defaultdict(dict)
        self.unlisted: dict[str, str] = {}
        self.events = 0
        """How many events have concerned the tables."""
        self._count = 0
        self._tables = {table.logged.name: table for table in tables}
        self._own: dict[_Name, list[Table]] = defaultdict(list)
        self._children: dict[_Name, list[tuple[str, str | None]]] = defaultdict(list)
        for name, table in self._tables.items():
            self._own[_lower(table.name)].append(table)
            for parent, column in table.cascades:
                self._children[_lower(parent)].append((name, column))
        self.watched = {*self._own, *self._children}

    def rows(self, kind: int, body: bytes, table_map: Any) -> None:
        name, columns = (table_map.schema.lower(), table_map.table.lower()), table_map.columns
        for table in self._own.get(name, ()):
            self.events += 1
            if table.logged.name not in self.unlisted:
                self._take_keys(table, kind, body, columns)
        for child, column in self._children.get(name, ()):
            if _cascades(column, kind, body, columns):
                parent = ".".join(name)
                self.give_up(child, f"a foreign key may have passed on a change of {parent}, which is not logged")

    def statement(self, text: str, database: str) -> None:
        if not (touches := touched_by(text, database)):
            return self.give_up_all("a write was logged as a statement, and not as rows")
        for name in (name for name in self.watched if touches(*name)):
            for table in self._own.get(name, ()):
                self.give_up(table.logged.name, "its table was truncated, altered or replaced")
            for child, _ in self._children.get(name, ()):
                self.give_up(child, f"{'.'.join(name)}, which its foreign keys depend on, was altered")
        return None

    def give_up_all(self, reason: str) -> None:
        for name in self._tables:
            self.give_up(name, reason)

    def give_up(self, name: str, reason: str) -> None:
        self.events += 1
        self._count -= len(self.keys.pop(name, ()))
        self.unlisted.setdefault(name, reason)

    def _take_keys(self, table: Table, kind: int, body: bytes, columns: Sequence[Any]) -> None:
        name = table.logged.name
        if not columns[0].name:
            return self.give_up(name, "a change was logged while binlog_row_metadata was not FULL")
        if kind == PARTIAL_UPDATE:
            return self.give_up(name, "an update was logged with binlog_row_value_options=PARTIAL_JSON")
        keys, was_there = self.keys[name], kind not in INSERTS
        before = len(keys)
        try:
            numbers = [_number(column, columns) for column, _ in table.logged.key]
            parts = list(zip(numbers, (key.text for key in key_types(table.logged)), strict=True))
            for row in images(kind, body, list(map(column_size, columns)), numbers):
                # With binlog_row_image=MINIMAL, only the image before has the columns that have not changed.
                for image in [row[0]] if len(row) == 1 or row[0] == row[1] else [row[0], row[0] | row[1]]:
                    key = tuple(text(image[number]) for number, text in parts)  # type: ignore[arg-type]
                    keys[key] = was_there or keys.get(key, False)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            self._count += len(keys) - before
            return self.give_up(name, "the log has a key that cannot be read or looked up, such as a zero date")
        self._count += len(keys) - before
        if self._count > MOST_KEYS:
            self.give_up(name, f"more than {MOST_KEYS:,} rows have changed")
        return None


def _cascades(column: str | None, kind: int, body: bytes, columns: Sequence[Any]) -> bool:
    """Whether the event may have updated this column or, given None, whether it has deleted a row."""
    if column is None or kind in INSERTS or kind in DELETES:
        return column is None and kind in DELETES
    try:
        number = _number(column, columns)
        rows = images(kind, body, list(map(column_size, columns)), [number])
        return kind == PARTIAL_UPDATE or any(after and after != before for before, after in rows)
    except (ValueError, LookupError):
        return True


def _number(name: str, columns: Sequence[Any]) -> int:
    return [(column.name or "").lower() for column in columns].index(name.lower())


def _lower(name: TableName) -> _Name:
    return name.database.lower(), name.table.lower()
