"""Which tables the binary log covers, and which changes of other tables reach them through foreign keys.

Definitions come from SHOW CREATE TABLE, since MariaDB's catalog hides foreign keys from a login with only SELECT.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ekg.model.mapping import Mapping
from ekg.sources.coverage import digest, names_in
from ekg.sources.log import LoggedTable, mapping_sql, never_covered
from ekg.sources.mysql.binlog.keys import key_type
from ekg.sources.mysql.binlog.server import LogEnd
from ekg.sources.mysql.types import listed_columns
from ekg.sources.session import StatementError
from ekg.sources.threaded_session import ThreadedSession

_NAME = r"`(?:[^`]|``)+`"
_COLUMNS = rf"\(((?:{_NAME}|[, ])+)\)"
_PRIMARY_KEY = re.compile(rf"^  PRIMARY KEY \(((?:{_NAME}|\(\d+\)|[^`()])+)\)", re.MULTILINE)
_FOREIGN_KEY = re.compile(
    rf"^  CONSTRAINT {_NAME} FOREIGN KEY {_COLUMNS} REFERENCES ((?:{_NAME}|\.)+) {_COLUMNS}(.*)",
    re.MULTILINE,
)
_VIRTUAL_COLUMN = re.compile(r"GENERATED ALWAYS AS (\(.*\)) VIRTUAL")
_UNREADABLE_COLUMN = re.compile(rf"^  {_NAME} (vector\(|\S+ /\*M?!\d+ COMPRESSED)", re.MULTILINE)


class TableName(NamedTuple):
    database: str
    table: str

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"


class Cascade(NamedTuple):
    """A change that a foreign key passes on without a trace in the log."""

    parent: TableName
    column: str | None
    """An update of this column, in lower case. None stands for a delete."""


@dataclass(frozen=True)
class Table:
    name: TableName
    logged: LoggedTable
    cascades: frozenset[Cascade]


class _NotCovered(Exception):
    """Its text is the reason."""


def find_tables(session: ThreadedSession, end: LogEnd, mappings: Sequence[Mapping]) -> dict[str, Table | str]:
    """By mapping id, its table, or the reason why the log cannot cover it."""
    session.read_catalog("binlog_plain_definitions")
    catalog = _Catalog(session, end)
    found: dict[str, Table | str] = {}
    for mapping in mappings:
        try:
            found[mapping.mapping_id] = never_covered(mapping) or catalog.table_of(mapping)
        except _NotCovered as reason:
            found[mapping.mapping_id] = str(reason)
    return found


class _Catalog:
    def __init__(self, session: ThreadedSession, end: LogEnd) -> None:
        self._session = session
        self._end = end
        self._definitions: dict[TableName, str] = {}

    def table_of(self, mapping: Mapping) -> Table:
        name, created = self._find(mapping.table.schema_name or "", mapping.table.table_name or "")
        definition = self._definition(name)
        for expression in _VIRTUAL_COLUMN.findall(definition):
            if never_covered(replace(mapping, row_filter=expression)):
                raise _NotCovered(f"{name} has a virtual column that can change while its row does not")
        # The time of creation shows a restore that was kept out of the log.
        signature = digest((re.sub(r" AUTO_INCREMENT=\d+", "", definition), created, self._functions(mapping)))
        return Table(name, LoggedTable(str(name), self._key(name), signature), self._cascades(name))

    def _find(self, database: str, table: str) -> tuple[TableName, str]:
        """The name as the server spells it, and when the table was created."""
        ask = self._session.read_catalog
        found = ask("binlog_table", database, table) or ask("binlog_table_in_any_case", database, table)
        if len(found) != 1:
            raise _NotCovered("its table cannot be read")
        ((database, table, kind, created),) = found
        if kind == "VIEW":
            raise _NotCovered(f"{database}.{table} is a view, which the log does not hold")
        return TableName(database, table), created

    def _definition(self, name: TableName) -> str:
        if name in self._definitions:
            return self._definitions[name]
        try:
            text = str(self._session.read_catalog("binlog_definition", table=self._session.table(*name))[0][1])
        except StatementError:
            raise _NotCovered(f"the definition of {name} cannot be read. Give the login SELECT on that table") from None
        if not re.search(r"^\).* ENGINE=InnoDB\b", text, re.MULTILINE):
            raise _NotCovered(f"{name} is not an InnoDB table, so its rows and the log may disagree")
        if re.search(r"^\).* WITH SYSTEM VERSIONING", text, re.MULTILINE):
            raise _NotCovered(f"{name} is system-versioned, so the log mixes its rows with their history")
        if not self._end.holds(name.database):
            raise _NotCovered(f"binlog-do-db or binlog-ignore-db keeps {name} out of the log")
        if _UNREADABLE_COLUMN.search(text):
            raise _NotCovered(f"{name} has a VECTOR or COMPRESSED column, which cannot be read from the log")
        return self._definitions.setdefault(name, text)

    def _key(self, name: TableName) -> tuple[tuple[str, str], ...]:
        if not (found := _PRIMARY_KEY.search(self._definition(name))):
            raise _NotCovered(f"{name} has no primary key, so the log cannot name its rows")
        listed = listed_columns(self._session, self._session.table(*name))
        columns = {column.name.lower(): column for column in listed if "select" in column.privileges}
        key = []
        for part in _names(found[1]):
            if not (column := columns.get(part.lower())):
                raise _NotCovered(f'"{part}" in the primary key of {name} is not a column that the login may read')
            declared = column.declared + (f" COLLATE {column.collation}" if column.collation else "")
            if not key_type(declared):
                kind = re.split(r"\W", declared)[0].upper()
                raise _NotCovered(f'the key column "{part}" of {name} is a {kind}, which cannot be matched exactly')
            key.append((column.name, declared))
        return tuple(key)

    def _cascades(self, name: TableName) -> frozenset[Cascade]:
        """Also those that reach it through tables in between."""
        found: set[Cascade] = set()
        waiting = [cause for cause, _ in self._effects(name)]
        while waiting:
            if (cascade := waiting.pop()) not in found:
                found.add(cascade)
                waiting += (cause for cause, effect in self._effects(cascade.parent) if effect == cascade.column)
        return frozenset(found)

    def _effects(self, name: TableName) -> Iterator[tuple[Cascade, str | None]]:
        """Each change of a parent, with the column that it updates in this table, or None if it deletes the row."""
        for own, target, referenced, rules in _FOREIGN_KEY.findall(self._definition(name)):
            parent = TableName(*[name.database, *_names(target)][-2:])
            if "ON DELETE CASCADE" in rules:
                yield Cascade(parent, None), None
            for column in _names(own.lower()):
                if "ON DELETE SET" in rules:
                    yield Cascade(parent, None), column
                if re.search("ON UPDATE (CASCADE|SET)", rules):
                    yield from ((Cascade(parent, other), column) for other in _names(referenced.lower()))

    def _functions(self, mapping: Mapping) -> list[tuple[str, ...]]:
        """The versions of the stored functions that its SQL may call."""
        called = {name.lower() for sql in mapping_sql(mapping) if "(" in sql for name in names_in(sql)}
        names = ",".join(called)
        found = self._session.read_catalog("binlog_functions", names, names) if called else []
        for function, is_of_its_arguments, *_ in found:
            if not is_of_its_arguments:
                raise _NotCovered(f"its SQL calls {function}, which is not DETERMINISTIC or reads tables")
        return sorted(map(tuple, found), key=str)


def _names(text: str) -> list[str]:
    return [name[1:-1].replace("``", "`") for name in re.findall(_NAME, text)]
