"""What sources on a server have in common: a login, a clock, a snapshot, and errors that may pass."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, TypeVar, cast, get_args

from ekg.db.stall import with_grace, with_growing_timeout
from ekg.errors import MappingError, SourceUnavailable, did_you_mean
from ekg.model.mapping import SCOPE_COLUMNS, Mapping, SourceTable
from ekg.model.watermark import SourceClock, moment, naive_utc
from ekg.sources.batches import Rows
from ekg.sources.coverage import coverage_of, has_only_snapshot_tables, loss_between
from ekg.sources.dialects import DIALECTS, GENERIC
from ekg.sources.driver_thread import DriverThread, OnThread
from ekg.sources.mysql import types as mysql_types
from ekg.sources.postgres.cursor_scan import CursorScan
from ekg.sources.postgres.types import PostgresTypes
from ekg.sources.reloads import MySqlReloadCheck, PostgresReloadCheck, ReloadCheck
from ekg.sources.session import VALUE_ERRORS, Field, Kind, Parser, Session, SourceStalled, StatementError

T = TypeVar("T")

log = logging.getLogger(__name__)

_MSSQL_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "integer"),
    **dict.fromkeys(("char", "varchar", "nchar", "nvarchar"), "text"),
    **dict.fromkeys(("binary", "varbinary"), "binary"),
    **dict.fromkeys(("datetime", "smalldatetime"), "milliseconds"),
    "uniqueidentifier": "uuid",
}
_FIXED_SIZE = ("integer", "uuid", "float", "decimal", "date", "datetime")
# Lost connection, deadlock or recovery conflict, lack of resources, shutdown, and timeouts.
_PASSING_STATES = ("08", "40", "53", "57P", "55P03", "25P03", "HYT")
_LASTING_REFUSALS = ("authentication", "no password", "does not exist", "pg_hba", "permi", "invalid", "certificate")
_CANCELED = "57014"
# A second connection's lock can queue behind a reload that waits for the first one, which no server sees as a deadlock.
_SECOND_LOCK_WAIT = 2
_SHORTEST_PROBE = 5


class ServerSession(Session):
    """Its connection is not in autocommit, and is never committed.

    A field's driver_type is a Kind or another word, unless the server is PostgreSQL or a subclass overrides `kind`.
    """

    dialect = GENERIC
    errors: tuple[type[Exception], ...] = VALUE_ERRORS
    connection_remedy = "Check its host, port, database_name and extra_params, and the secret in its secret_ref."
    _has_snapshot = True
    _reloads = ReloadCheck()
    _postgres: PostgresTypes | None = None
    _timeout: int | None = None
    """The seconds after which the server cancels a statement, where it is told to."""

    @property
    def connection(self) -> Any:
        return self._own_connection

    def kind(self, field: Field) -> Kind:
        if self._postgres:
            return self._postgres.kind(field)
        return cast(Kind, field.driver_type) if field.driver_type in get_args(Kind) else "other"

    def fetched(self, field: Field) -> tuple[str, Parser | None]:
        if self._postgres:
            return self._postgres.fetched(field)
        return mysql_types.fetched(self, field) if self.dialect == "mysql" else (field.sql, None)

    def respelled(self, mapping: Mapping, relation: str, fields: dict[str, Field]) -> dict[str, Field]:
        texts = (a for a in mapping.attributes if a.data_type == "String" and not a.transform_expr)
        return {
            attribute.target_property: field
            for attribute in texts
            if self._postgres and (field := self._postgres.json_text(fields[attribute.source_column]))
        }

    def bound(self, field: Field, value: Any) -> Any:
        """SQL Server's `datetime` refuses a literal with more than three fractional digits."""
        if field.driver_type == "milliseconds" and isinstance(value, datetime):
            return naive_utc(value).isoformat(timespec="milliseconds")
        return value

    def describe(self, columns: str, relation: str) -> list[tuple[str, Any]]:
        described = super().describe(columns, relation)
        # Plain columns name no further table.
        if columns == "*" or "(" in columns:
            self._check_for_reload()
        if self._postgres:
            return self._postgres.typed(described, columns, relation)
        if self.dialect == "mssql":  # pymssql gives floats and integers one type, and no driver tells the times apart.
            statement = self.sql("describe", columns=columns, relation=relation)
            types = [(name or "").partition("(")[0] for (name,) in self.read_catalog("column_types", statement)]
            return [(name, _MSSQL_TYPES.get(own, "other")) for (name, _), own in zip(described, types, strict=False)]
        return described

    def describe_table(self, table: str) -> tuple[str, list[tuple[str, Any]]]:
        if self.dialect == "mysql":
            return mysql_types.describe_table(self, table)
        try:
            return super().describe_table(table)
        except StatementError as refusal:
            granted: dict[str, Any] = {}
            with suppress(StatementError):
                granted = dict(self.read_catalog("granted_columns", table)) if self._postgres else {}
            if not any(granted.values()):
                raise refusal from None
        if withheld := [name for name in granted if not granted[name] and name.lower() in SCOPE_COLUMNS]:
            raise MappingError(f'the login may not read "{withheld[0]}", which chooses the rows of {table}. Grant it.')
        return self.describe_named(table, [name for name in granted if granted[name]])

    def describe_named(self, table: str, names: Iterable[str]) -> tuple[str, list[tuple[str, Any]]]:
        """As `describe_table`, for these columns."""
        columns = ", ".join(map(self.quote, names))
        described = self.describe_all(table, columns)
        self._check_for_reload()
        return columns, described

    def summary(self, statement: str, values: Sequence[Any] = ()) -> Rows:
        if not self._has_cursors:
            return super().summary(statement, values)
        with self._reported(reads_rows=True):
            rows = self.with_timeout(partial(self.fetch_all, statement, values))
            self._confirm_whole()
            return rows

    def coverage(self, table: SourceTable, relation: str) -> dict[str, Any]:
        return coverage_of(self, relation)

    def coverage_loss(self, before: dict[str, Any], now: dict[str, Any]) -> str | None:
        return loss_between(before, now)

    def can_read_in_parts(self, relation: str) -> bool:
        return self._has_snapshot and has_only_snapshot_tables(self, relation)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._thread.seconds = with_grace(0)
            # Some drivers refuse to close a connection that is lost.
            with suppress(*self.errors):
                self._thread.stop(self._disconnect)

    def another(self, stall_limit: int | None = None) -> ServerSession:
        """A second connection to the source, with a snapshot of its own. The caller closes it."""
        secret = self._secret | {"ekg_stall_limit": stall_limit or self._stall_limit, "ekg_is_second": True}
        return type(self)(self.source, secret, self._registry, self._home)

    def read_catalog(self, name: str, /, *values: Any, **pieces: object) -> Rows:
        """The answer to a section of queries.ini that reads none of the users' rows."""
        with self._reported(reads_rows=False):
            return self._answer(name, *values, **pieces)

    def fetch_all(self, statement: str, values: Sequence[Any] = ()) -> Rows:
        """One try of a statement. It raises the driver's own errors."""
        with self._cursor() as cursor:
            self._execute(cursor, statement, values)
            return list(cursor.fetchall()) if cursor.description else []

    def fixed_sizes(self, statement: str, values: Sequence[Any]) -> list[bool]:
        """For each column of a statement, whether its values are sure to be small."""
        return [self._has_fixed_size(driver_type) for _, driver_type in self._described(statement, values)[0]]

    def with_timeout(self, step: Callable[[], T]) -> T:
        """Where only a timeout tells a busy backend from a frozen one, repeat the step with ever longer ones."""
        if self._timeout is None:
            return step()

        def attempt(seconds: int) -> T:
            if seconds != self._timeout:
                self._set_timeout(seconds)
            return step()

        def is_timeout(error: Exception) -> bool:
            # Where a driver tells no state, the time that has passed decides.
            return isinstance(error, self.errors) and self._state(error) in (_CANCELED, None)

        return with_growing_timeout(self._stall_limit, attempt, is_timeout)

    def _check_for_reload(self) -> None:
        with self._reported(reads_rows=False):
            self._refuse_reload(self._reloads.finds_reload())

    def _new_connection(self, secret: dict[str, Any]) -> Any:
        self._secret = secret
        self._thread = DriverThread(self._stall_limit)
        try:
            self._own_connection = self._thread.run(partial(self._connect, secret))
        except BaseException:
            self._thread.stop(lambda: None)
            raise
        return OnThread(self._own_connection, self._thread)

    def _disconnect(self) -> None:
        self._own_connection.close()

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
        if self.sql("least_open_version"):
            clock = replace(clock, least_open_version=bytes(self._ask("least_open_version")[0][0]))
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
        if self.dialect == "mysql":
            self._reloads = MySqlReloadCheck(self._answer)
        self._has_snapshot = bool(self.sql("begin"))
        if self.sql("allows_snapshot") and not self._ask("allows_snapshot"):
            self._begin_without_snapshot()
        else:
            self._take_snapshot()
        if self.dialect == "mssql":
            # The driver keeps a transaction open, and one that has begun cannot change to SNAPSHOT (error 3951).
            self._roll_back()
        is_second = bool(self._snapshot or self._secret.get("ekg_is_second"))
        if self.dialect == "postgres":
            self._reloads = PostgresReloadCheck(self._answer, (self._snapshot or "").split()[1:])
            lock_wait = _SECOND_LOCK_WAIT if is_second else self._stall_limit
            ((self._servers_timeout, encoding, *_),) = self._answer("limit_waits", seconds=lock_wait)
            self._postgres = PostgresTypes(self, encoding)
            self._set_timeout(self._stall_limit)
        elif not is_second:
            identity = self._answer("identity")[0] if self.sql("identity") else ()
            self._thread.is_server_working = partial(self._is_server_working, *identity)

    def _take_snapshot(self) -> None:
        self._run("begin")

    def _begin_without_snapshot(self) -> None:
        self._has_snapshot = False
        if self._ask("reads_versions"):
            return
        log.warning(
            "Data source %s allows no snapshot, so writers of a table wait while it is read. "
            "Set ALLOW_SNAPSHOT_ISOLATION ON for its database.",
            self.source.name,
        )
        self._run("begin_locking")

    def _set_timeout(self, seconds: int) -> None:
        """An administrator's shorter timeout stays."""
        milliseconds = min(seconds * 1000, int(self._servers_timeout) or 2**31 - 1)
        self._run("set_timeout", milliseconds=milliseconds)
        self._timeout, self._thread.seconds = seconds, with_grace(seconds)

    def _is_server_working(self, *identity: Any) -> bool:
        """Whether a second connection is answered, and finds this one's statement running if it can look."""
        try:
            with closing(self.another(max(self._stall_limit // 10, _SHORTEST_PROBE))) as probe:
                return not identity or bool(probe.read_catalog("is_working", *identity))
        except (SourceStalled, SourceUnavailable) as error:
            return "too many" in str(error).lower()
        except MappingError:
            return True  # A refusal is an answer.

    def _answer(self, name: str, /, *values: Any, **pieces: object) -> Rows:
        return self.with_timeout(partial(self.fetch_all, self.sql(name, **pieces), values))

    def _described(self, statement: str, values: Sequence[Any] = ()) -> tuple[list[tuple[str, Any]], bool]:
        return self.with_timeout(partial(super()._described, statement, values))

    def _batches(self, cursor: Any) -> Iterator[Rows]:
        # A change of threads for every few rows would cost more than they do.
        batches = super()._batches(cursor)
        while rows := self._thread.run(partial(next, batches, None)):
            yield rows

    def _run(self, name: str, /, **pieces: object) -> None:
        """Run a section's statements one by one, since few drivers take a script."""
        with closing(self._connection.cursor()) as cursor:
            for statement in filter(None, self.sql(name, **pieces).split(";")):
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
            if self.is_open:
                with suppress(*self.errors):
                    self._recover()
            raise
        if self._has_savepoints:
            self._run(then)

    def _stream(self, statement: str, values: Sequence[Any]) -> Generator[tuple[Rows, int], None, None]:
        keeps_transaction = self._has_snapshot
        try:
            if self._has_cursors:
                yield from CursorScan(self, statement, values).batches()
            else:
                yield from super()._stream(statement, values)
            self._confirm_whole()
        except self.errors:
            keeps_transaction = False
            raise
        finally:
            # Without a snapshot, that frees the writers. After an error, SQL Server may have left no transaction open.
            if self.dialect == "mssql" and self.is_open and not keeps_transaction:
                self._roll_back()

    def _has_fixed_size(self, driver_type: Any) -> bool:
        return driver_type in _FIXED_SIZE

    def _confirm_whole(self) -> None:
        """Absent rows are deleted, so a result that is short with no error must not pass."""
        if self.sql("warnings"):
            self._check_warnings()
        self._refuse_reload(self._reloads.finds_reload_in_read())

    def _check_warnings(self) -> None:
        for level, code, _ in self._answer("warnings"):
            if level == "Error":
                raise ValueError(code)
            if setting := self.traits.cut_warnings.get(code):
                raise MappingError(
                    f"data source {self.source.name} cut a result or a value short (warning {code}). "
                    f"Raise {setting} on its server, or change the mapping's SQL."
                )
        # MariaDB's own driver ends a result that fails halfway as if it were whole.
        if int(self._answer("error_count")[0][0]):
            raise ValueError("the result was cut short")

    def _refuse_reload(self, is_reloaded: bool) -> None:
        if is_reloaded:
            self.close()
            raise SourceUnavailable(
                f"a table of data source {self.source.name} was reloaded or altered after the run had begun. Run again."
            )

    def _new_cursor(self) -> Any:
        return self._connection.cursor()

    def _close_cursor(self, cursor: Any) -> None:
        # An unread result may end in an error, which is of no interest.
        if self.is_open or not self._thread.given_up:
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
