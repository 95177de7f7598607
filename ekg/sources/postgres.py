"""PostgreSQL through psycopg2."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import IO, Any, cast

import psycopg2
from psycopg2 import extensions

from ekg.sources.paramstyles import bind
from ekg.sources.reloads import PostgresReloadCheck
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS, Field, Kind, Rows
from ekg.sources.times import date_or_text, datetime_or_text
from ekg.stall import cut_socket
from ekg.store.postgres import connect

_KINDS: dict[int, Kind] = {
    **dict.fromkeys((20, 21, 23), "integer"),
    **dict.fromkeys((25, 1042, 1043), "text"),
    2950: "uuid",
    17: "binary",
}
# bytea, date and numeric: each value has one text here and one in Python, though not the same.
_ONE_SPELLING = (17, 1082, 1700)
# Booleans, numbers, times and UUIDs.
_FIXED_SIZE = (16, 20, 21, 23, 700, 701, 1700, 1082, 1083, 1114, 1184, 1186, 2950)
# The types, with their arrays, whose text changes only with their binary form. That of regclass follows a rename, and
# that of money a setting. Others, such as an extension's, may have no binary form.
_HASHED_AS_BINARY = {
    *(16, 1000, 17, 1001, 20, 1016, 21, 1005, 23, 1007, 26, 1028, 700, 1021, 701, 1022, 1700, 1231),
    *(18, 1002, 19, 1003, 25, 1009, 1042, 1014, 1043, 1015, 114, 199, 3802, 3807, 2950, 2951, 869, 1041, 650, 651),
    *(1082, 1182, 1083, 1183, 1114, 1115, 1184, 1185, 1186, 1187, 1266, 1270),
}


def _interval_or_text(text: str | None, cursor: extensions.cursor) -> object:
    try:
        return extensions.INTERVAL(text, cursor)
    except (OverflowError, ValueError):
        return text


def json_or_text(text: str | None, _cursor: object = None) -> object:
    try:
        return None if text is None else json.loads(text, parse_float=Decimal)
    except (RecursionError, ValueError):
        return text


# The OIDs of a type and of its array, and how to read it.
# The driver alone would make `infinity` date.max, fail the whole fetch on a BC date, and round JSON's numbers.
_READERS: list[tuple[int, int, Any]] = [
    (1082, 1182, date_or_text),
    (1114, 1115, datetime_or_text),
    (1184, 1185, datetime_or_text),
    (1186, 1187, _interval_or_text),
    (114, 199, json_or_text),
    (3802, 3807, json_or_text),
]


class PostgresSession(ServerSession):
    """Its connection is in autocommit, so that the snapshot is begun by a statement of our own."""

    dialect = "postgres"
    errors: tuple[type[Exception], ...] = (psycopg2.Error, *VALUE_ERRORS)
    paramstyle = "format"
    has_checksums = True

    def kind(self, field: Field) -> Kind:
        return _KINDS.get(field.driver_type, "other")

    def copy_out(self, statement: str, values: Sequence[Any], file: IO[bytes]) -> None:
        start = file.tell()

        def copy() -> bool:
            file.seek(start)
            file.truncate()
            # Rolled back, with the planner's settings and any new lock.
            with self._cursor(then="undo") as cursor:
                cursor.execute(self.sql("plan_sums"))
                text = cursor.mogrify(*bind(statement, values, self.paramstyle))
                self._thread.run(partial(self._copy, cursor, text, file))
                return PostgresReloadCheck(ask, self._checked).finds_reload()

        def ask(name: str, *values: Any) -> Rows:
            return self.fetch_all(self.sql(name), values)

        with self._reported(reads_rows=True):
            self._refuse_reload(self.with_timeout(copy))

    def share_snapshot(self) -> str | None:
        """The snapshot's name, and the relations that this session has checked and keeps locked."""
        # A worker would queue behind a writer that waits for this session.
        if self.read_catalog("blocks_others"):
            return None
        with self._reported(reads_rows=False), self._connection.cursor() as cursor:
            cursor.execute(self.sql("export_snapshot"))
            return " ".join([cursor.fetchone()[0], *self._checked])

    def close(self) -> None:
        # That ends a call which was given up, and so frees the locks once the backend goes on.
        if self.is_open and self._thread.given_up:
            with suppress(*self.errors):
                cut_socket(self.connection.fileno())
        super().close()

    def hashed(self, field: Field) -> str:
        return field.sql if field.driver_type in _HASHED_AS_BINARY else self.sql("as_output", column=field.sql)

    def spells_as_python(self, field: Field, alone: bool) -> bool:
        return super().spells_as_python(field, alone) or (alone and field.driver_type in _ONE_SPELLING)

    @property
    def _checked(self) -> set[str]:
        return cast(PostgresReloadCheck, self._reloads).checked

    def _take_snapshot(self) -> None:
        with self._connection.cursor() as cursor:
            cursor.execute(self.sql("begin"))
            if self._snapshot:
                self._execute(cursor, self.sql("import_snapshot"), self._snapshot.split()[:1])
            cursor.execute(self.sql("take_snapshot"))

    def _has_fixed_size(self, driver_type: Any) -> bool:
        return driver_type in _FIXED_SIZE

    def _copy(self, cursor: Any, statement: Any, file: IO[bytes]) -> None:
        cursor.copy_expert(statement, file)

    def _connect(self, secret: dict[str, Any]) -> Any:
        connection = connect(**(self._login(secret, database="dbname") | self.source.extra_params))
        for oid, array_oid, read in _READERS:
            scalar = extensions.new_type((oid,), f"EKG_{oid}", read)
            extensions.register_type(scalar, connection)
            extensions.register_type(extensions.new_array_type((array_oid,), f"EKG_{array_oid}", scalar), connection)
        extensions.register_type(extensions.new_array_type((2951,), "EKG_UUIDS", extensions.UNICODE), connection)
        return connection

    def _state(self, error: Exception) -> str | None:
        return getattr(error, "pgcode", None) or super()._state(error)

    def _may_pass(self, error: Exception) -> bool:
        if self._state(error):
            return super()._may_pass(error)
        if hasattr(self, "_connection"):
            return bool(self._connection.closed)
        is_operational = any(kind.__name__ == "OperationalError" for kind in type(error).__mro__)
        return is_operational and not self._is_refusal(error)

    def _message(self, error: Exception) -> str:
        # The driver quotes the part that it cannot parse, which may be a password's.
        has_dsn = self.source.extra_params.keys() & {"dsn", "conninfo"}
        if has_dsn and type(error).__name__ == "ProgrammingError" and not hasattr(self, "_connection"):
            return "the dsn in extra_params is malformed"
        return super()._message(error)
