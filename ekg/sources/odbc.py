"""Any database with an ODBC driver, through pyodbc. The product name that the server reports picks the dialect."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyodbc

from ekg.errors import MappingError
from ekg.model.watermark import naive_utc
from ekg.sources.dialects import GENERIC, dialect_of
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS, Field

_TYPES = {
    int: "integer",
    str: "text",
    UUID: "uuid",
    bytes: "binary",
    bytearray: "binary",
    float: "float",
    time: "time",
    date: "date",
    datetime: "datetime",
}
_PYODBC_OPTIONS = ("timeout", "attrs_before", "encoding")
# Without these options, PostgreSQL's driver returns booleans as text, changes line ends, and loses the snapshot at a
# syntax error. Its own streaming can crash the process when a row fails. MySQL's driver would hold a whole result in
# memory.
_REQUIRED: dict[str, dict[str, Any]] = {
    "postgres": {"boolsaschar": 0, "lfconversion": 0, "protocol": "7.4-0", "usedeclarefetch": 0},
    "mysql": {"no_cache": 1, "forwardonly": 1, "charset": "utf8mb4"},
}
_MICROSOFT_DRIVER = re.compile(r"ODBC Driver (\d+) for SQL Server")
_MYSQL_IS_DOWN = (2002, 2003)
_DATETIMEOFFSET = -155

# Otherwise a UUID comes as upper-case text, and a closed connection stays in a pool with its snapshot settings.
pyodbc.native_uuid = True
pyodbc.pooling = False


class OdbcSession(ServerSession):
    errors = (pyodbc.Error, *VALUE_ERRORS)

    def key_placeholder(self, field: Field) -> str:
        """PostgreSQL's driver gives a number the column's type, and an id may be too large for that."""
        is_typed = self.dialect == "postgres" and self.kind(field) == "integer"
        return self.sql("bigint") if is_typed else super().key_placeholder(field)

    def _connect(self, secret: dict[str, Any]) -> Any:
        extra = {key.lower(): value for key, value in self.source.extra_params.items()}
        chosen = extra.pop("ekg_dialect", None)
        self._choose_dialect(chosen or GENERIC)
        options = {"timeout": 10} | {key: extra.pop(key) for key in _PYODBC_OPTIONS if key in extra}
        keywords = self._keywords(secret, extra)
        connection = pyodbc.connect(connection_string(keywords), **options)
        self._choose_dialect(chosen or dialect_of(connection.getinfo(pyodbc.SQL_DBMS_NAME)))
        if self.dialect in _REQUIRED:
            self._reset(connection)
            connection.close()
            connection = pyodbc.connect(connection_string(keywords | _REQUIRED[self.dialect]), **options)
            self._reset(connection)
        product, library = connection.getinfo(pyodbc.SQL_DBMS_NAME), connection.getinfo(pyodbc.SQL_DRIVER_NAME)
        # MariaDB's driver prepares every statement, and loses its place when MySQL cannot prepare SHOW WARNINGS.
        self.can_list_warnings = not (product == "MySQL" and "maodbc" in library)
        if self.dialect == GENERIC and (quote := connection.getinfo(pyodbc.SQL_IDENTIFIER_QUOTE_CHAR).strip()):
            self.traits = replace(self.traits, quotes="[]" if quote == "[" else quote[0] * 2)
        if self.dialect == "mssql":
            connection.add_output_converter(_DATETIMEOFFSET, datetimeoffset)
        return connection

    def _reset(self, connection: Any) -> None:
        """Undo what the driver has set for the session, which a pooler would hand on to other programs."""
        if statement := self.sql("reset_driver"):
            connection.execute(statement).close()
            connection.commit()

    def _keywords(self, secret: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
        # The driver manager obeys whichever of these comes first.
        first = {key: str(extra.pop(key)).strip("{}") for key in ("dsn", "driver") if key in extra}
        first = first or {"driver": self._newest_driver()}
        login = self._login(secret, host="server", user="uid", password="pwd")
        if re.search("sql server|msodbcsql", first.get("driver", ""), re.IGNORECASE) and {"server", "port"} <= {*login}:
            login["server"] += f",{login.pop('port')}"
        return first | login | extra

    def _newest_driver(self) -> str:
        installed = pyodbc.drivers()
        if versions := [(int(match[1]), match[0]) for match in map(_MICROSOFT_DRIVER.fullmatch, installed) if match]:
            return max(versions)[1]
        raise MappingError(
            f'data source {self.source.name} names no ODBC driver. Set "driver" or "dsn" in extra_params. '
            f"Those installed are: {', '.join(installed) or 'none'}."
        )

    def _column_type(self, column: Sequence[Any]) -> str:
        return _TYPES.get(column[1], "other")

    def _execute(self, cursor: Any, statement: str, values: Sequence[Any] = ()) -> None:
        super()._execute(cursor, statement, list(map(_bindable, values)))

    def _sqlstate(self, error: Exception) -> str | None:
        return str(error.args[0]) if isinstance(error, pyodbc.Error) and len(error.args) == 2 else None

    def _error_number(self, error: Exception) -> int | None:
        match = re.search(r"\((\d+)\) \(SQL\w+\)", str(error))
        return int(match[1]) if match and self.dialect != "postgres" else None

    def _may_pass(self, error: Exception) -> bool:
        # The dialect, and so its list of transient codes, is not known until the server has answered.
        is_down = not hasattr(self, "_connection") and self._error_number(error) in _MYSQL_IS_DOWN
        return is_down or super()._may_pass(error)

    def _message(self, error: Exception) -> str:
        if not self._sqlstate(error):
            return super()._message(error)
        text = super()._message(Exception(error.args[1]))
        return re.sub(r"^(\[[^\]]*\] ?)+|;? \(-?\d+\) \(SQL\w+\).*|;$", "", text)


def _bindable(value: Any) -> Any:
    """pyodbc would drop a time's zone, and refuse an unsigned 64-bit number."""
    if isinstance(value, int) and value >= 2**63:
        return Decimal(value)
    return naive_utc(value) if isinstance(value, datetime) else value


def connection_string(keywords: dict[str, Any]) -> str:
    """pyodbc does not escape values when it joins keywords, so a semicolon in a password would end it."""
    return ";".join(f"{key.upper()}={_escaped(value)}" for key, value in keywords.items())


def _escaped(value: object) -> str:
    text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
    return text if re.fullmatch(r"[\w.,:/\\-]*", text) else "{" + text.replace("}", "}}") + "}"


def datetimeoffset(raw: bytes | None) -> datetime | None:
    """SQL Server's time with a zone, from its SQL_SS_TIMESTAMPOFFSET_STRUCT."""
    if raw is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", raw)
    zone = timezone(timedelta(hours=hours, minutes=minutes))
    return datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone)
