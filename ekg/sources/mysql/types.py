"""The types of MySQL and MariaDB that their drivers would round, cut or read in different ways."""

from __future__ import annotations

import re
import struct
from decimal import Decimal
from typing import Any, NamedTuple

from ekg.sources.session import Parser
from ekg.sources.threaded_session import ThreadedSession
from ekg.sources.times import date_or_text, datetime_or_text, duration_or_text

# By the first word of a column's declaration. ODBC and JDBC give several of these one type.
_DECLARED = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint"), "integer"),
    **dict.fromkeys(("datetime", "timestamp"), "datetime"),
    **{name: name for name in ("bit", "year", "decimal", "date", "time", "json", "vector")},
    "float": "real",
    "double": "float",
}


class ListedColumn(NamedTuple):
    name: str
    declared: str
    collation: str
    nullable: str
    key: str
    default: str
    extra: str
    privileges: str

    @property
    def driver_type(self) -> str | None:
        return _DECLARED.get(re.split(r"\W", self.declared)[0])


def listed_columns(session: ThreadedSession, table: str) -> list[ListedColumn]:
    """The columns on which the login has any privilege, including invisible ones."""
    return [ListedColumn(*map(_text, row[:8])) for row in session.read_catalog("show_columns", table=table)]


def shortest_real(value: float | None) -> float | None:
    """The number with the fewest digits that is the same FLOAT: 0.1, and not 0.10000000149011612."""
    if value is None:
        return None
    # Past the server's own six digits, a whole number is better exact than padded with zeros.
    for digits in (6,) if value.is_integer() else (6, 7, 8, 9):
        short = float(f"{value:.{digits}g}")
        if abs(short) <= _LARGEST_REAL and struct.unpack("f", struct.pack("f", short)) == (value,):
            return short
    return value


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes | bytearray) else str(value or "")


def _decoded(raw: bytes | None) -> str | None:
    return None if raw is None else str(raw, "utf-8", "surrogateescape")


def _vector(raw: bytes | None) -> list[float | None] | None:
    return None if raw is None else [shortest_real(item) for (item,) in struct.iter_unpack("<f", raw)]


_LARGEST_REAL = 3.4028235e38
# For each type, the section of queries.ini that selects it, and its parser. Selected plainly, a FLOAT would come with
# only six digits.
READERS: dict[object, tuple[str, Parser | None]] = {
    "real": ("as_double", shortest_real),
    "bit": ("as_number", None),
    "year": ("as_number", None),
    "decimal": ("as_text", lambda text: None if text is None else Decimal(text)),
    "date": ("as_text", date_or_text),
    "datetime": ("as_text", datetime_or_text),
    "time": ("as_text", duration_or_text),
    "json": ("as_text", None),
    "vector": ("as_binary", _vector),
}
# The ODBC driver cuts text at a NUL, and reads an unsigned number as a signed one. The JDBC driver turns a TINYINT(1)
# that holds 2 into true.
BRIDGE_READERS = READERS | {
    **dict.fromkeys(("integer", "bit", "year"), ("as_digits", lambda text: None if text is None else int(text))),
    **dict.fromkeys(("text", "json"), ("as_utf8", _decoded)),
    "float": ("as_double", None),
}
