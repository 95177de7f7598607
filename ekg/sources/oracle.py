"""Oracle through python-oracledb."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import oracledb

from ekg.sources.batches import STEP_ROWS
from ekg.sources.paramstyles import bind
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS, Field, Parser

_TYPES = {
    oracledb.DB_TYPE_NUMBER: "integer",
    oracledb.DB_TYPE_VARCHAR: "text",
    oracledb.DB_TYPE_NVARCHAR: "text",
    oracledb.DB_TYPE_CHAR: "text",
    oracledb.DB_TYPE_NCHAR: "text",
    oracledb.DB_TYPE_RAW: "binary",
    oracledb.DB_TYPE_TIMESTAMP_TZ: "zoned",
    oracledb.DB_TYPE_TIMESTAMP_LTZ: "zoned",
}
_LOB_AS_LONG = {
    oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
    oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
    oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
}
_UNBOUNDED = (*_LOB_AS_LONG, *_LOB_AS_LONG.values(), oracledb.DB_TYPE_JSON, oracledb.DB_TYPE_XMLTYPE)
_ROWS_PER_TRIP = 2_000
_MAX_DIGITS = 125
_CONNECTION_LOST = ("DPY-1001", "DPY-4011", "DPY-6005")


class OracleSession(ServerSession):
    dialect = "oracle"
    # Looking up a host's name fails with the system's own error.
    errors = (oracledb.Error, OSError, *VALUE_ERRORS)
    paramstyle = "named"

    def select_item(self, field: Field) -> tuple[str, Parser | None]:
        """The driver would drop a time's zone."""
        return (self.sql("in_utc", column=field.sql) if field.driver_type == "zoned" else field.sql), None

    def key_values(self, field: Field, text: str) -> list[Any]:
        """A key is usually a plain NUMBER, which may hold a fraction."""
        if self.kind(field) != "integer":
            return super().key_values(field, text)
        try:
            number = Decimal(text)
        except InvalidOperation:
            return []
        return [number] if number.is_finite() and abs(number.adjusted()) <= _MAX_DIGITS else []

    def _connect(self, secret: dict[str, Any]) -> Any:
        login, extra = self._login(secret, database="service_name"), self.source.extra_params
        if "sid" in extra:
            login.pop("service_name", None)
        elif "host" not in login and "service_name" in login:
            login["dsn"] = login.pop("service_name")  # an alias in tnsnames.ora
        connection = oracledb.connect(**(login | extra))
        connection.outputtypehandler = _read_exactly
        return connection

    def _column_type(self, column: Sequence[Any]) -> str:
        return _TYPES.get(column[1], "other")

    def _execute(self, cursor: Any, statement: str, values: Sequence[Any] = ()) -> None:
        arguments = bind(statement, values, self.paramstyle)
        cursor.arraysize = _ROWS_PER_TRIP
        # The driver binds a datetime as a DATE, which drops fractions of a second. TIMESTAMP is used only where there
        # is a fraction, since it keeps Oracle from using a DATE column's index.
        named = arguments[1].items() if values else ()
        if finer := [name for name, value in named if isinstance(value, datetime) and value.microsecond]:
            cursor.setinputsizes(**dict.fromkeys(finer, oracledb.DB_TYPE_TIMESTAMP))
        cursor.execute(*arguments)
        if any(column[1] in _UNBOUNDED for column in cursor.description or ()):
            cursor.arraysize = STEP_ROWS

    def _error_number(self, error: Exception) -> int | None:
        return getattr(error.args[0], "code", None) if error.args else None

    def _may_pass(self, error: Exception) -> bool:
        # The driver's own code for a failed connection also wraps the listener's refusal of a service name.
        is_lost = str(error).startswith(_CONNECTION_LOST) and "not registered" not in str(error)
        return is_lost or isinstance(error, OSError) or super()._may_pass(error)

    def _message(self, error: Exception) -> str:
        lines = (line.rstrip(".") for line in str(error).splitlines() if not line.startswith("Help:"))
        return ": ".join(lines)


def _read_exactly(cursor: Any, column: Any) -> Any:
    """An output type handler: LOBs are fetched with their rows, and no number passes through a float."""
    if column.type_code in _LOB_AS_LONG:
        return cursor.var(_LOB_AS_LONG[column.type_code], arraysize=cursor.arraysize)
    if column.type_code is oracledb.DB_TYPE_NUMBER and (column.scale != 0 or not column.precision):
        return cursor.var(
            Decimal, arraysize=cursor.arraysize, outconverter=None if (column.scale or 0) > 0 else _int_if_whole
        )
    return None


def _int_if_whole(number: Decimal) -> int | Decimal:
    return int(number) if number == number.to_integral_value() else number
