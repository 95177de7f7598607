"""PostgreSQL's types as Python values, the same through every driver.

Drivers agree on a few simple types. Any other is fetched as the server's text, and parsed here.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from ekg.errors import MappingError
from ekg.sources.json_text import compact_json, json_or_text
from ekg.sources.session import Described, Field, Kind, Parser
from ekg.sources.threaded_session import ThreadedSession
from ekg.sources.times import date_or_text, datetime_or_text, interval_or_text, time_or_text

BOOL, BYTEA, NAME, BIGINT, SMALLINT, INTEGER, TEXT, OID, JSON = 16, 17, 19, 20, 21, 23, 25, 26, 114
REAL, DOUBLE, MONEY, CHAR, VARCHAR, NUMERIC, UUID, JSONB = 700, 701, 790, 1042, 1043, 1700, 2950, 3802
DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL, TIMETZ = 1082, 1083, 1114, 1184, 1186, 1266
JSON_TEXT = "JSON as text"

_NUMBERS = (BOOL, BIGINT, SMALLINT, INTEGER, REAL, DOUBLE, NUMERIC)
FIXED_SIZE = (*_NUMBERS, DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL, TIMETZ, UUID)
# The same, as the sessions of ODBC and JDBC name them.
_FIXED_SIZE_NAMES = ("integer", "uuid", "float", "decimal", "date", "datetime")
_KINDS: dict[object, Kind] = {
    **dict.fromkeys((BIGINT, SMALLINT, INTEGER), "integer"),
    **dict.fromkeys((TEXT, CHAR, VARCHAR), "text"),
    UUID: "uuid",
    BYTEA: "binary",
}
PARSERS: dict[object, Parser] = {
    BOOL: "t".__eq__,
    BYTEA: lambda text: bytes.fromhex(text[2:]),
    **dict.fromkeys((BIGINT, SMALLINT, INTEGER, OID), int),
    **dict.fromkeys((REAL, DOUBLE), float),
    **dict.fromkeys((NUMERIC, MONEY), Decimal),
    DATE: date_or_text,
    **dict.fromkeys((TIMESTAMP, TIMESTAMPTZ), datetime_or_text),
    **dict.fromkeys((TIME, TIMETZ), time_or_text),
    INTERVAL: interval_or_text,
    **dict.fromkeys((JSON, JSONB), json_or_text),
    JSON_TEXT: compact_json,
    UUID: str,
}
_MAY_HOLD_TEXT = (JSON, JSONB, JSON_TEXT)
_READ_BY_ANY_DRIVER = {None, *_KINDS}
_READ_BY_PSYCOPG = {*_READ_BY_ANY_DRIVER, BOOL, REAL, DOUBLE, NUMERIC, DATE, TIMESTAMP, TIMESTAMPTZ, JSON, JSONB}
# In these encodings some bytes have no Unicode character, and the server would fail a whole result for one of them.
_WITH_INVALID_BYTES = re.compile(r"SQL_ASCII|WIN\d+")
_ARRAY_TOKEN = r'([{{}}])|"((?:[^"\\]|\\.)*+)"|([^{{}}"{delimiter}]+)'


class Array(NamedTuple):
    element: int | Array
    delimiter: str


class PostgresTypes:
    """A field's driver_type is an Array or the OID of its type. A domain counts as its base type."""

    def __init__(self, session: ThreadedSession, server_encoding: str) -> None:
        self._session = session
        self._has_oids = session.has_checksums  # psycopg2 and psycopg
        self.fixed_size = FIXED_SIZE if self._has_oids else _FIXED_SIZE_NAMES
        """The driver's types whose values are always small."""
        self._direct = _READ_BY_PSYCOPG if self._has_oids else _READ_BY_ANY_DRIVER
        self._left_as_text = (JSON, JSONB, INTERVAL) if session.source.driver_module in ("pyodbc", "jdbc") else ()
        self._resolved: dict[int, int | Array] = {oid: oid for oid in (*_KINDS, *PARSERS) if isinstance(oid, int)}
        self._encoding = server_encoding
        self.decodes_text = bool(_WITH_INVALID_BYTES.fullmatch(server_encoding))
        """Whether text is fetched as bytes, so that an invalid one rejects only its own row."""
        self._codec = _codec(session, server_encoding) if self.decodes_text else None

    def resolve(self, described: Described, columns: str, relation: str) -> Described:
        """The driver's description of some columns, with our types in it."""
        oids = [driver_type for _, driver_type in described]
        if described and not self._has_oids:
            names = [f"c{number}" for number in range(len(described))]
            types = ", ".join(self._session.sql("type_of", column=name) for name in names)
            pieces = {"types": types, "names": ", ".join(names), "columns": columns, "relation": relation}
            oids = list(self._session.read_catalog("column_types", **pieces)[0])
        return [(name, self._resolve_oid(int(oid))) for (name, _), oid in zip(described, oids, strict=True)]

    def kind(self, field: Field) -> Kind:
        kind = _KINDS.get(field.driver_type, "other")
        # A key that is sent as UTF-8 would not find its row in another encoding.
        return "other" if kind == "text" and self._encoding == "SQL_ASCII" and self._codec != "utf_8" else kind

    def select_item(self, field: Field) -> tuple[str, Parser | None]:
        sql, column, own = self._session.sql, field.sql, field.driver_type
        may_hold_text = own is not None and own != BYTEA and (own not in PARSERS or own in _MAY_HOLD_TEXT)
        if own in self._direct and not (self._codec and may_hold_text):
            return column, None
        # The text of money depends on the server's locale.
        if own == MONEY or (isinstance(own, Array) and own.element == MONEY):
            column = sql("as_number", column=column, brackets="" if own == MONEY else "[]")
        text, parse = sql("output_text", column=column), str if own in self._left_as_text else self._parser(own)
        if self._codec and may_hold_text:
            return sql("as_bytes", column=text, encoding=self._encoding), partial(_decoded, self._codec, parse)
        return text, None if parse is str else lambda value: None if value is None else parse(value)

    def json_text(self, field: Field) -> Field | None:
        """For a JSON column, a field that reads it as JSON text, in which the string "1" and the number 1 differ."""
        own = field.driver_type.element if isinstance(field.driver_type, Array) else field.driver_type
        if field.is_column and own in (JSON, JSONB) and field.driver_type not in self._left_as_text:
            return Field(self._session.sql("as_json_text", column=field.sql), JSON_TEXT, is_column=False)
        return None

    def _parser(self, own: object) -> Parser:
        if isinstance(own, Array):
            token = re.compile(_ARRAY_TOKEN.format(delimiter=re.escape(own.delimiter)), re.DOTALL)
            return partial(_array, token, self._parser(own.element))
        return PARSERS.get(own, str)

    def _resolve_oid(self, oid: int) -> int | Array:
        if oid not in self._resolved:
            ((base, element, delimiter),) = self._session.read_catalog("type_parts", oid=oid)
            if int(base):
                self._resolved[oid] = self._resolve_oid(int(base))
            else:
                self._resolved[oid] = Array(self._resolve_oid(int(element)), delimiter) if int(element) else oid
        return self._resolved[oid]


def _codec(session: ThreadedSession, server_encoding: str) -> str:
    """SQL_ASCII stores whatever bytes it is given, so only the user can say what they are."""
    from psycopg2.extensions import encodings  # A run that reads no PostgreSQL spares this import.

    name = server_encoding
    if name == "SQL_ASCII":
        name = str(session.source.extra_params.get("client_encoding", "UTF8"))
    if not (codec := encodings.get(re.sub(r"[\W_]", "", name).upper())):
        raise MappingError(
            f'data source {session.source.name} has the unknown client_encoding "{name}" in extra_params. '
            "Use one of PostgreSQL's names, such as LATIN1 or WIN1252."
        )
    return codec


def _decoded(codec: str, parse: Parser, raw: bytes | None) -> Any:
    return None if raw is None else parse(str(raw, codec, "surrogateescape"))


def _array(token: re.Pattern[str], parse: Callable[[str], Any], text: str) -> list[Any]:
    """Parse an array such as `{sad,"so so",NULL}`. Leading bounds, as in `[0:1]={a,b}`, are ignored."""
    open_lists: list[list[Any]] = [[]]
    for found in token.finditer(text, text.index("{")):
        brace, quoted, bare = found.groups()
        if brace == "{":
            open_lists.append([])
            open_lists[-2].append(open_lists[-1])
        elif brace:
            open_lists.pop()
        elif bare:
            open_lists[-1].append(None if bare == "NULL" else parse(bare))
        else:
            open_lists[-1].append(parse(re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL)))
    items: list[Any] = open_lists[0][0]
    return items
