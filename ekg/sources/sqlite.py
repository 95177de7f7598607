"""SQLite files."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from operator import methodcaller
from typing import Any
from uuid import UUID

from ekg.model.watermark import version_key
from ekg.sources.session import VALUE_ERRORS, Field, Kind, Session


@lru_cache(maxsize=1024)
def _time(value: object) -> str | None:
    """The canonical text of a time that is stored as ISO text or as seconds since 1970."""
    if isinstance(value, int | float):
        with suppress(OverflowError, OSError, ValueError):
            value = datetime.fromtimestamp(value, UTC)
    return version_key(value)


@lru_cache(maxsize=1024)
def _uuid(value: object) -> str | None:
    """The canonical text of a UUID that is stored as 16 bytes, or as text in any case and with any punctuation."""
    try:
        return UUID(bytes=value).hex if isinstance(value, bytes) else UUID(str(value).strip()).hex
    except ValueError:
        return None


def add_functions(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Prepare a connection for the statements of queries.ini, and for text that is not UTF-8."""
    connection.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
    connection.create_function("ekg_time", 1, _time, deterministic=True)
    connection.create_function("ekg_uuid", 1, _uuid, deterministic=True)
    return connection


class SqliteSession(Session):
    dialect = "sqlite"
    errors = (sqlite3.Error, *VALUE_ERRORS)

    def kind(self, field: Field) -> Kind:
        return "untyped"

    def key_values(self, field: Field, text: str) -> list[Any]:
        """Any column may hold text, an integer, a real or a blob, whatever type it declares."""
        values: list[Any] = [text]
        for parse in (_number, bytes.fromhex):
            with suppress(ValueError):
                values.append(parse(text))
        return values

    def _connect(self, secret: dict[str, Any]) -> Any:
        required: dict[str, Any] = {
            "database": f"{self._file(secret).as_uri()}?mode=ro",
            "uri": True,
            "detect_types": 0,
            "isolation_level": None,
            "check_same_thread": False,
        }
        return add_functions(sqlite3.connect(**(self.source.extra_params | required)))

    def _begin(self) -> None:
        self._connection.executescript(self.sql("begin"))

    def _execute(self, cursor: Any, statement: str, values: Sequence[Any] = ()) -> None:
        super()._execute(cursor, statement, [str(v) if isinstance(v, date | Decimal) else v for v in values])

    def _may_pass(self, error: Exception) -> bool:
        return self._error_code(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))

    def _error_code(self, error: Exception) -> str:
        return getattr(error, "sqlite_errorname", None) or type(error).__name__


def _number(text: str) -> int | float:
    with suppress(ValueError):
        if -(2**63) <= int(text) < 2**63:
            return int(text)
    return float(text)
