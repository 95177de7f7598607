"""As much of DB-API as a session needs, over a JDBC driver in a JVM inside this process.

JPype's own dbapi2 reads times in the JVM's zone, and cannot load a jar once the JVM runs.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import jpype
from jpype import JClass

from ekg.errors import MappingError
from ekg.sources.batches import CHUNK_BYTES, STEP_ROWS
from ekg.sources.times import date_or_text, nano_datetime_or_text, time_or_text

Getter = Callable[[Any, int], Any]

# By java.sql.Types. -101, -102, 100 and 101 are Oracle's own, and -155 is SQL Server's.
_TYPES = {
    **dict.fromkeys((-6, 5, 4, -5), "integer"),
    **dict.fromkeys((1, 12, -1, -15, -9, -16), "text"),
    **dict.fromkeys((-2, -3, -4), "binary"),
    **dict.fromkeys((6, 7, 8, 100, 101), "float"),
    **dict.fromkeys((2, 3), "decimal"),
    **dict.fromkeys((16, -7), "bit"),
    **dict.fromkeys((2014, -101, -102, -155), "zoned"),
    91: "date",
    92: "time",
    93: "datetime",
    2003: "array",
    2004: "blob",
}
_TYPES_BY_NAME = {"uuid": "uuid", "uniqueidentifier": "uuid", "timestamptz": "zoned", "timetz": "other"}
_OTHER = 1111
_ROWS_PER_TRIP = 2_000
_STARTING = threading.Lock()


class JavaError(Exception):
    def __init__(self, message: str, sqlstate: str | None = None, number: int | None = None) -> None:
        super().__init__(message)
        self.sqlstate, self.number = sqlstate, number


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except jpype.JException as error:
        if not isinstance(error, JClass("java.sql.SQLException")):
            raise JavaError(str(error)) from None
        state = error.getSQLState()
        raise JavaError(str(error.getMessage()), state and str(state), int(error.getErrorCode())) from None


def connect(url: str, jars: tuple[Path, ...], driver_class: str | None, properties: dict[str, Any]) -> Connection:
    _start_jvm()
    with _translated():
        info = JClass("java.util.Properties")()
        for name, value in properties.items():
            info.setProperty(name, str(value).lower() if isinstance(value, bool) else str(value))
        loader = _class_loader(jars)
        if driver_class:
            drivers = [loader.loadClass(driver_class).getDeclaredConstructor().newInstance()]
        else:
            drivers = JClass("java.util.ServiceLoader").load(JClass("java.sql.Driver"), loader)
        for driver in drivers:
            if driver.acceptsURL(url):
                return Connection(driver.connect(url, info))
    raise JavaError(f"no driver in {', '.join(jar.name for jar in jars)} takes this kind of URL")


def _start_jvm() -> None:
    with _STARTING:
        if not jpype.isJVMStarted():
            try:
                # -Xrs leaves SIGTERM and SIGINT to Python.
                jpype.startJVM("-Xrs", "-Duser.timezone=UTC", convertStrings=False, interrupt=False)
            except (OSError, RuntimeError, ValueError) as error:
                raise MappingError(f"JDBC needs Java: {error} Install a Java runtime, or set JAVA_HOME.") from None
            if threading.current_thread() is not threading.main_thread():
                # JPype will attach this thread again as a daemon. Otherwise the JVM would wait for it at exit.
                JClass("java.lang.Thread").detach()


@cache
def _class_loader(jars: tuple[Path, ...]) -> Any:
    url = JClass("java.net.URL")
    return JClass("java.net.URLClassLoader")(url[:]([url(jar.as_uri()) for jar in jars]))


class Connection:
    def __init__(self, connection: Any) -> None:
        self.java = connection
        about = connection.getMetaData()
        self.product = str(about.getDatabaseProductName())
        self.quote = str(about.getIdentifierQuoteString() or "").strip()
        # MySQL's driver streams rows only with this special fetch size.
        self.fetch_size = -(2**31) if str(about.getDriverName()).startswith("MySQL") else STEP_ROWS
        if about.supportsTransactions():
            connection.setAutoCommit(False)

    @_translated()
    def set_read_only(self) -> None:
        try:
            self.java.setReadOnly(True)
        except JClass("java.sql.SQLException"):
            return  # It is a hint, which some drivers refuse once connected.

    def cursor(self) -> Cursor:
        return Cursor(self)

    @_translated()
    def rollback(self) -> None:
        self.java.rollback()

    @_translated()
    def close(self) -> None:
        # Some drivers commit at the close.
        try:
            self.java.rollback()
        finally:
            self.java.close()


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._statement: Any = None
        self.description: list[tuple[str, str]] | None = None

    @_translated()
    def execute(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.close()
        java = self._connection.java
        self._statement = statement = java.prepareStatement(sql) if values else java.createStatement()
        statement.setFetchSize(self._connection.fetch_size)
        for position, value in enumerate(values, 1):
            if isinstance(value, str) and self._connection.product == "PostgreSQL":
                statement.setObject(position, value, _OTHER)  # Of no type, so that it compares with a UUID too.
            else:
                statement.setObject(position, _to_java(value))
        self.description = None
        if statement.execute() if values else statement.execute(sql):
            self._results = statement.getResultSet()
            self.description = _described(self._results)
            if self._connection.fetch_size > 0:
                self._results.setFetchSize(_rows_per_trip(self._results))
            self._getters = [(_GETTERS.get(kind, _text), at) for at, (_, kind) in enumerate(self.description, 1)]

    @_translated()
    def fetchmany(self, size: float) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        while (results := self._results) is not None and len(rows) < size:
            if results.next():
                rows.append(tuple([get(results, at) for get, at in self._getters]))
            else:
                self._results = None  # Some drivers refuse another next().
        return rows

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.fetchmany(float("inf"))

    @_translated()
    def close(self) -> None:
        statement, self._statement = self._statement, None
        if statement is not None:
            statement.close()


def _described(results: Any) -> list[tuple[str, str]]:
    about = results.getMetaData()
    return [
        (
            str(about.getColumnLabel(at)),
            _TYPES_BY_NAME.get(str(about.getColumnTypeName(at)).lower())
            or _TYPES.get(about.getColumnType(at), "other"),
        )
        for at in range(1, about.getColumnCount() + 1)
    ]


def _rows_per_trip(results: Any) -> int:
    """The number of rows that fit in a batch if each value is as long as its column allows."""
    about = results.getMetaData()
    widths = (int(about.getColumnDisplaySize(at)) for at in range(1, about.getColumnCount() + 1))
    widest_row = sum(width if width > 0 else CHUNK_BYTES for width in widths)
    return max(STEP_ROWS, min(_ROWS_PER_TRIP, CHUNK_BYTES // max(widest_row, 1)))


def _to_java(value: Any) -> Any:
    match value:
        case bool():
            return JClass("java.lang.Boolean")(value)
        case int() if -(2**31) <= value < 2**31:  # PostgreSQL hashes a list only if it has the column's type.
            return JClass("java.lang.Integer")(value)
        case int() if -(2**63) <= value < 2**63:
            return JClass("java.lang.Long")(value)
        case int() | Decimal():
            return JClass("java.math.BigDecimal")(str(value))
        case float():
            return JClass("java.lang.Double")(value)
        case bytes():
            return jpype.JByte[:](value)
        case datetime():
            return JClass(f"java.time.{'Offset' if value.tzinfo else 'Local'}DateTime").parse(value.isoformat())
        case date() | time():
            return JClass(f"java.time.Local{type(value).__name__.title()}").parse(value.isoformat())
    return jpype.JString(str(value))


def _text(results: Any, at: int) -> str | None:
    text = results.getString(at)
    return None if text is None else str(text)


def _bytes(results: Any, at: int) -> bytes | None:
    data = results.getBytes(at)
    return None if data is None else bytes(data)


def _bit(results: Any, at: int) -> Any:
    value = results.getObject(at)
    if value is None:
        return None
    return bool(value) if isinstance(value, bool | JClass("java.lang.Boolean")) else _text(results, at)


def _array(results: Any, at: int) -> list[Any] | None:
    if (array := results.getArray(at)) is None:
        return None
    items, values = array.getResultSet(), []
    get = _GETTERS.get(_described(items)[1][1], _text)
    while items.next():
        values.append(get(items, 2))
    return values


def _from_text(parse: Callable[[str], Any]) -> Getter:
    """A number's text has its exact digits, whatever class the driver would give it."""
    return lambda results, at: None if (text := results.getString(at)) is None else parse(str(text))


def _from_time(name: str, parse: Callable[[str], Any]) -> Getter:
    """The classes of java.time ignore the JVM's time zone, and print as ISO 8601."""
    kind = cache(lambda: JClass(f"java.time.{name}").class_)
    return lambda results, at: None if (value := results.getObject(at, kind())) is None else parse(str(value))


_GETTERS: dict[str, Getter] = {
    "integer": _from_text(int),
    "float": _from_text(float),
    "decimal": _from_text(Decimal),
    "uuid": _from_text(str.lower),
    "binary": _bytes,
    "blob": _bytes,
    "bit": _bit,
    "array": _array,
    "date": _from_time("LocalDate", date_or_text),
    "time": _from_time("LocalTime", time_or_text),
    "datetime": _from_time("LocalDateTime", nano_datetime_or_text),
    "zoned": _from_time("OffsetDateTime", nano_datetime_or_text),
}
