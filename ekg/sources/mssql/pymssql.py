"""SQL Server through pymssql. For pyodbc, see odbc.py."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pymssql

from ekg.model.watermark import naive_utc
from ekg.sources.paramstyles import as_typed
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS


class PyMsSqlSession(ServerSession):
    dialect = "mssql"
    errors = (pymssql.Error, *VALUE_ERRORS)
    # The driver replaces its placeholders one by one, and never turns %% into %.
    paramstyle = "pyformat"
    escape = staticmethod(as_typed)

    def _connect(self, secret: dict[str, Any]) -> Any:
        defaults = {"appname": "ekg-etl", "login_timeout": 10}
        required = {"autocommit": False, "as_dict": False, "charset": "UTF-8", "use_datetime2": True}
        arguments: dict[str, Any] = defaults | self._login(secret, host="server") | self.source.extra_params | required
        return pymssql.connect(**arguments)

    def _execute(self, cursor: Any, statement: str, values: Sequence[Any] = ()) -> None:
        super()._execute(cursor, statement, list(map(_bindable, values)))

    def _error_number(self, error: Exception) -> int | None:
        return next((part for part in _parts(error) if isinstance(part, int)), None)

    def _message(self, error: Exception) -> str:
        text = next((part.decode(errors="replace") for part in _parts(error) if isinstance(part, bytes)), str(error))
        own, _, library = text.partition("DB-Lib error message")
        return own.strip().rstrip(".") or library.partition("\n")[2].partition("\n")[0]


def _parts(error: Exception) -> tuple[Any, ...]:
    """A number and a message. An error of connect() has them in a tuple of their own."""
    return error.args[0] if error.args and isinstance(error.args[0], tuple) else error.args


def _bindable(value: Any) -> Any:
    # The driver writes bytes that are ASCII as text.
    if isinstance(value, bytes):
        return bytearray(value)
    return naive_utc(value) if isinstance(value, datetime) else value
