"""What sources on a server have in common: a login, a clock, a snapshot, and errors that may pass."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any, cast, get_args
from uuid import uuid4

from ekg.errors import MappingError, did_you_mean
from ekg.model.watermark import SourceClock, moment
from ekg.sources.batches import CHUNK_BYTES, CHUNK_ROWS, Rows
from ekg.sources.dialects import DIALECTS, GENERIC
from ekg.sources.session import VALUE_ERRORS, Field, Kind, Parser, Session
from ekg.sources.times import date_or_text, datetime_or_text

log = logging.getLogger(__name__)

_TIMES: dict[object, Parser] = {"date": date_or_text, "datetime": datetime_or_text}
_FIXED_SIZE = ("integer", "uuid", "float", "decimal", "date", "datetime")
# Lost connection, deadlock or recovery conflict, lack of resources, shutdown, and timeouts.
_PASSING_STATES = ("08", "40", "53", "57P", "55P03", "25P03", "HYT")
_LASTING_REFUSALS = ("authentication", "no password", "does not exist", "pg_hba", "permi", "invalid", "certificate")


class ServerSession(Session):
    """Its connection is not in autocommit, and is never committed.

    A field's driver_type is a Kind, or "date" or "datetime", unless a subclass overrides `kind`.
    """

    dialect = GENERIC
    errors: tuple[type[Exception], ...] = VALUE_ERRORS
    connection_remedy = "Check its host, port, database_name and extra_params, and the secret in its secret_ref."

    def kind(self, field: Field) -> Kind:
        return cast(Kind, field.driver_type) if field.driver_type in get_args(Kind) else "other"

    def fetched(self, field: Field) -> tuple[str, Parser | None]:
        """Times are fetched as text where a driver would make `infinity` date.max, or `0000-00-00` NULL."""
        if self.traits.has_odd_times and field.driver_type in _TIMES:
            return self.sql("as_text", column=field.sql), _TIMES[field.driver_type]
        return field.sql, None

    def summary(self, statement: str, values: Sequence[Any] = ()) -> Rows:
        if not self._has_cursors:
            return super().summary(statement, values)
        with self._reported(reads_rows=True), self._cursor() as cursor:
            self._execute(cursor, statement, values)
            return list(cursor.fetchall())

    def _login(self, secret: dict[str, Any], **renamed: str | None) -> dict[str, Any]:
        """Those of host, port, database, user and password that are set. `renamed` gives the driver's own names."""
        source = self.source
        given = {
            "host": source.host or secret.get("host"),
            "port": int(source.port or secret.get("port") or 0),
            "database": source.database_name or secret.get("dbname"),
            "user": secret.get("username"),
            "password": secret.get("password"),
        }
        if any("://" in str(given[name]) for name in ("host", "database")):
            raise MappingError(
                f"data source {source.name} has a URL as its host or database_name. "
                "Give each part in its own column, and the login in the secret."
            )
        return {own: value for name, value in given.items() if value and (own := renamed.get(name, name))}

    def _choose_dialect(self, name: object) -> None:
        known = [key for key, dialect in DIALECTS.items() if dialect.products or key == GENERIC]
        if name not in known:
            raise MappingError(
                f'data source {self.source.name} has the unknown ekg_dialect "{name}" in extra_params. '
                f"Use one of {', '.join(known)}.{did_you_mean(str(name), known)}"
            )
        self.dialect = str(name)
        self.traits = DIALECTS[self.dialect]

    def _ask(self, name: str, *values: Any) -> Rows:
        """The answer to a statement that comes before the snapshot, in a transaction of its own."""
        try:
            with closing(self._connection.cursor()) as cursor:
                self._execute(cursor, self.sql(name), values)
                return list(cursor.fetchall())
        finally:
            self._roll_back()

    def _roll_back(self) -> None:
        # A database without transactions may lack rollback().
        with suppress(AttributeError, *self.errors):
            self._connection.rollback()

    def _read_clock(self) -> SourceClock:
        if not self.sql("clock"):
            return super()._read_clock()
        ((now, offset),) = self._ask("clock")
        clock = SourceClock(cast(Any, moment(now)), zone_offset=timedelta(seconds=int(offset)))
        if not self.sql("open_transactions"):
            return clock
        try:
            ((oldest, hidden),) = self._ask("open_transactions")
        except self.errors as error:
            if self._may_pass(error):
                raise
            log.debug("Data source %s does not show its transactions: %s", self.source.name, self._message(error))
            return clock
        self.sees_transactions = True
        return replace(clock, oldest_open=moment(oldest), hidden=tuple(sorted((hidden or "").split())))

    def _begin(self) -> None:
        self._run("settings")
        if self.sql("allows_snapshot") and not self._ask("allows_snapshot"):
            log.warning(
                "Data source %s allows no snapshot, so a row that changes during the run may be missed until the "
                "next. Set ALLOW_SNAPSHOT_ISOLATION ON for its database.",
                self.source.name,
            )
        else:
            self._run("begin")

    def _run(self, name: str) -> None:
        """Run a section's statements one by one, since few drivers take a script."""
        with closing(self._connection.cursor()) as cursor:
            for statement in filter(None, self.sql(name).split(";")):
                cursor.execute(statement.strip())
                if cursor.description:
                    cursor.fetchall()

    @cached_property
    def _has_savepoints(self) -> bool:
        return bool(self.sql("savepoint"))

    @cached_property
    def _has_cursors(self) -> bool:
        return bool(self.sql("declare", name="", query=""))

    @contextmanager
    def _cursor(self, then: str = "release") -> Iterator[Any]:
        """Where a failed statement would spoil the snapshot for the other mappings, it runs inside a savepoint."""
        if self._has_savepoints:
            self._run("savepoint")
        try:
            cursor = self._new_cursor()
            try:
                yield cursor
            finally:
                self._close_cursor(cursor)
        except BaseException:
            with suppress(*self.errors):
                self._recover()
            raise
        if self._has_savepoints:
            self._run(then)

    def _stream(self, statement: str, values: Sequence[Any]) -> Generator[tuple[Rows, int], None, None]:
        if not self._has_cursors:
            yield from super()._stream(statement, values)
            self._confirm_whole()
            return
        name = f"ekg_{uuid4().hex}"
        with self._cursor() as cursor:
            padded = self._padded(cursor, statement, values)
            self._execute(cursor, self.sql("declare", name=name, query=padded or statement), values)
        try:
            while rows := self._fetch(name):
                is_last = len(rows) < CHUNK_ROWS
                if padded:
                    rows = [row for row in rows if row[-1] is None]
                if rows:
                    yield rows, len(rows[0]) - bool(padded)
                if is_last:
                    break
        finally:
            with suppress(*self.errors), self._cursor() as cursor:
                cursor.execute(self.sql("close", name=name))

    def _padded(self, cursor: Any, statement: str, values: Sequence[Any]) -> str | None:
        """The statement with filler rows after each large row, unless all of its columns have a fixed size.

        A FETCH is held in memory whole and counts only rows. With the fillers, that count bounds its bytes too.
        """
        self._execute(cursor, self.sql("describe_result", query=statement), values)
        types = {f"c{number}": self._column_type(column) for number, column in enumerate(cursor.description)}
        cursor.fetchall()
        if not (sized := [name for name, driver_type in types.items() if not self._has_fixed_size(driver_type)]):
            return None
        return self.sql(
            "padded",
            query=statement,
            names=", ".join(types),
            columns=", ".join(self.sql("unless_filler", column=name) if name in sized else name for name in types),
            size=" + ".join(self.sql("size", column=name) for name in sized),
            bytes_per_row=CHUNK_BYTES // CHUNK_ROWS,
        )

    def _has_fixed_size(self, driver_type: Any) -> bool:
        return driver_type in _FIXED_SIZE

    def _confirm_whole(self) -> None:
        """MariaDB's own driver ends a result that fails halfway as if it were whole, and absent rows are deleted."""
        if statement := self.sql("error_count"):
            with self._cursor() as cursor:
                cursor.execute(statement)
                if int(cursor.fetchall()[0][0]):
                    raise ValueError("the result was cut short")

    def _fetch(self, name: str) -> Rows:
        with self._cursor() as cursor:
            cursor.execute(self.sql("fetch", name=name, count=CHUNK_ROWS))
            rows: Rows = cursor.fetchall()
            return rows

    def _new_cursor(self) -> Any:
        return self._connection.cursor()

    def _close_cursor(self, cursor: Any) -> None:
        # An unread result may end in an error, which is of no interest.
        with suppress(*self.errors):
            cursor.close()

    def _recover(self) -> None:
        if self._has_savepoints:
            self._run("undo")
        elif self.dialect == GENERIC:
            self._roll_back()

    def _state(self, error: Exception) -> str | None:
        """The error's SQLSTATE, if the driver tells."""
        return getattr(error, "sqlstate", None)

    def _number(self, error: Exception) -> int | None:
        """The server's number for the error, if the driver tells."""
        return next((argument for argument in error.args[:1] if isinstance(argument, int)), None)

    def _may_pass(self, error: Exception) -> bool:
        if self._number(error) in self.traits.passing_codes:
            return True
        is_refusal = not hasattr(self, "_connection") and self._is_refusal(error)
        return not is_refusal and (self._state(error) or "").startswith(_PASSING_STATES)

    def _is_refusal(self, error: Exception) -> bool:
        """Some drivers give a wrong password the code of a server that is down. Retrying could lock the account."""
        return any(phrase in str(error) for phrase in _LASTING_REFUSALS)

    def _code(self, error: Exception) -> str:
        codes = {"SQLSTATE": self._state(error), "error": self._number(error)}
        return ", ".join([type(error).__name__, *(f"{name} {code}" for name, code in codes.items() if code)])
