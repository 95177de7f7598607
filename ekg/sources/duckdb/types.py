"""DuckDB's types as Python values. Times are fetched as text, at any depth, since the driver would change some.

It makes `infinity` date.max, cuts nanoseconds, and turns an interval's months into days.
"""

from __future__ import annotations

from decimal import Decimal
from functools import partial
from typing import Any

from ekg.sources.session import Parser
from ekg.sources.times import date_or_text, datetime_or_text, interval_or_text, nano_datetime_or_text, time_or_text

_PARSERS: dict[str, Parser] = {
    "date": date_or_text,
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp with time zone"), datetime_or_text),
    **dict.fromkeys(("timestamp_ns", "timestamptz_ns"), nano_datetime_or_text),
    "bignum": lambda text: None if text is None else Decimal(text),
    "time_ns": time_or_text,
    "interval": partial(interval_or_text, days_per_year=360),
}
_NESTED = ("list", "array", "map", "struct", "tuple", "union")


def exact_reader(own: Any) -> tuple[str, Parser] | None:
    """The type to cast to, and what then parses the value. None if the driver reads it exactly."""
    name = getattr(own, "id", None)
    if name in _PARSERS:
        return "VARCHAR", _PARSERS[name]
    if name == "variant":  # Its values have no type that is known ahead.
        return "JSON", _same
    if name not in _NESTED:
        return None
    children = own.children[:1] if name == "array" else own.children
    found = [exact_reader(child) for _, child in children]
    if not any(found):
        return None
    types = [item[0] if item else str(child) for item, (_, child) in zip(found, children, strict=True)]
    parsers = [item[1] if item else _same for item in found]
    if name in ("list", "array"):
        return f"{types[0]}[]", lambda items: None if items is None else list(map(parsers[0], items))
    if name == "struct":
        names = ('"' + key.replace('"', '""') + '"' for key, _ in children)
        return f"STRUCT({', '.join(map(' '.join, zip(names, types, strict=True)))})", partial(_members, parsers)
    if name == "map" and not found[0]:
        # The driver gives a map with nested keys as a list of keys and a list of values.
        return f"MAP({', '.join(types)})", _same if children[0][1].id in _NESTED else partial(_entries, parsers[1])
    return (f"{name}({', '.join(types)})" if name != "union" else "VARCHAR"), _same


def _same(value: Any) -> Any:
    return value


def _members(parsers: list[Parser], members: dict[str, Any] | None) -> dict[str, Any] | None:
    return members and {key: parse(value) for parse, (key, value) in zip(parsers, members.items(), strict=True)}


def _entries(parse: Parser, entries: dict[Any, Any] | None) -> dict[Any, Any] | None:
    return entries and {key: parse(value) for key, value in entries.items()}
