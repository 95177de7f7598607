"""A key column's text, as it is made from the log's bytes and as SQL selects it. The two must be equal.

Text and binary keys are the hex digits of their stored bytes, so no character set is ever converted.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from ekg.sources.log import Key, LoggedTable
from ekg.sources.mysql.binlog.rows import decimal_groups
from ekg.sources.relation import Condition
from ekg.sources.session import Field, Session

# From 1,000 values on, MariaDB turns a list into a subquery, which may not use the index.
_KEYS_PER_STATEMENT = 900


@dataclass(frozen=True)
class KeyType:
    text: Callable[[bytes], str]
    """From the log's bytes. It raises ValueError for a value that SQL cannot look up, such as a zero date."""
    select: str
    """The section of queries.ini that selects the same text."""
    value: Callable[[str], Any] = str
    """From the text to the parameter that finds its row."""
    collation: str | None = None


def key_type(declared: str) -> KeyType | None:
    """`declared` is a column's type, and then COLLATE and its collation if it has one. None if it is not supported."""
    kind, _, collation = declared.partition(" COLLATE ")
    name = re.split(r"\W", kind)[0]
    size, scale = (*map(int, re.findall(r"\d+", "" if name == "enum" else kind)), 0, 0)[:2]
    match name:
        case "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "enum":
            signed = name != "enum" and "unsigned" not in kind
            return KeyType(lambda raw: str(int.from_bytes(raw, "little", signed=signed)), "as_digits", int)
        case "year" if size != 2:
            return KeyType(lambda raw: str(raw[0] and raw[0] + 1900), "as_digits", int)
        case "decimal":
            return KeyType(partial(_decimal, size, scale), "as_digits", Decimal)
        case "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext":
            return KeyType(partial(_hex, 0), "binlog_hex", collation=collation)
        case "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob":
            return KeyType(partial(_hex, 0), "binlog_hex", collation="binary")
        case "binary" | "uuid" | "inet6":
            return KeyType(partial(_hex, size if name == "binary" else 16), "binlog_hex", collation="binary")
        case "date":
            return KeyType(_date, "as_text")
        case "datetime" | "timestamp" | "time" if "/*" not in kind:  # A comment marks a format from before 5.6.
            return KeyType(
                partial({"datetime": _datetime, "timestamp": _timestamp, "time": _time}[name], size), "as_text"
            )
    return None


def key_types(table: LoggedTable) -> list[KeyType]:
    return [kind for _, declared in table.key if (kind := key_type(declared))]


def key_fields(session: Session, table: LoggedTable) -> tuple[Field, ...]:
    return tuple(
        Field(session.sql(kind.select, column=session.quote(name)), None, is_column=False)
        for (name, _), kind in zip(table.key, key_types(table), strict=True)
    )


def among(session: Session, table: LoggedTable, keys: Sequence[Key]) -> Iterator[Condition]:
    kinds, sql = key_types(table), session.sql
    columns = [session.quote(name) for name, _ in table.key]
    marks = [_placeholder(session, kind) for kind in kinds]
    # A list of rows, as in (a, b) IN (...), would miss some: MySQL compares an ENUM in it as text.
    one_row = " AND ".join(sql("among", column=name, values=mark) for name, mark in zip(columns, marks, strict=True))
    exact = sql("binlog_joined", columns=", ".join(field.sql for field in key_fields(session, table)))
    for start in range(0, len(keys), _KEYS_PER_STATEMENT):
        part = keys[start : start + _KEYS_PER_STATEMENT]
        if len(columns) == 1:
            statement = sql("among", column=columns[0], values=", ".join(marks * len(part)))
        else:
            statement = f"({' OR '.join([one_row] * len(part))})"
        values = [kind.value(text) for key in part for kind, text in zip(kinds, key, strict=True)]
        # A collation may take 'a' and 'A' for one key, and two statements would then select the same row.
        if len(keys) > len(part) and any(kind.collation not in (None, "binary") for kind in kinds):
            same_bytes = sql("among", column=exact, values=", ".join([sql("binlog_value")] * len(part)))
            statement = sql("both", left=statement, right=same_bytes)
            values += map(",".join, part)
        yield Condition(statement, tuple(values))


def _placeholder(session: Session, kind: KeyType) -> str:
    if kind.collation in (None, "binary"):
        return session.sql("binlog_bytes" if kind.collation else "binlog_value")
    return session.sql("binlog_text", charset=str(kind.collation).partition("_")[0], collation=kind.collation)


def _hex(width: int, raw: bytes) -> str:
    """The log leaves out the padding of a BINARY."""
    return raw.ljust(width, b"\0").hex().upper()


def _decimal(precision: int, scale: int, raw: bytes) -> str:
    is_negative = raw[0] < 0x80
    raw = bytes(byte ^ (0xFF if is_negative else 0) for byte in (raw[0] ^ 0x80, *raw[1:]))
    digits, at = "", 0
    for count, size in decimal_groups(precision, scale):
        digits += str(int.from_bytes(raw[at : at + size])).zfill(count)
        at += size
    whole, fraction = digits[: precision - scale].lstrip("0") or "0", digits[precision - scale :]
    return "-" * is_negative + whole + (f".{fraction}" if scale else "")


def _date(raw: bytes) -> str:
    packed = int.from_bytes(raw, "little")
    return str(date(packed >> 9, packed >> 5 & 15, packed & 31))


def _datetime(digits: int, raw: bytes) -> str:
    packed = int.from_bytes(raw[:5]) - (1 << 39)
    day = date(*divmod(packed >> 22, 13), packed >> 17 & 31)
    return f"{day} {_clock(packed & 0x1FFFF)}{_fraction(digits, raw[5:])}"


def _timestamp(digits: int, raw: bytes) -> str:
    """Sessions are in UTC."""
    if not (seconds := int.from_bytes(raw[:4])):
        raise ValueError
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}{_fraction(digits, raw[4:])}"


def _time(digits: int, raw: bytes) -> str:
    packed = int.from_bytes(raw) - (1 << 8 * len(raw) - 1)
    size = abs(packed).to_bytes(len(raw))
    return "-" * (packed < 0) + _clock(int.from_bytes(size[:3])) + _fraction(digits, size[3:])


def _clock(packed: int) -> str:
    return f"{packed >> 12:02}:{packed >> 6 & 63:02}:{packed & 63:02}"


def _fraction(digits: int, raw: bytes) -> str:
    return "." + str(int.from_bytes(raw)).zfill(2 * len(raw))[:digits] if digits else ""
