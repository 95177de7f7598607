"""The ways in which an expression builds text. Each is bounded, and gives None if a part is NULL."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import count
from string import Formatter
from typing import Any
from uuid import UUID

from ekg.model.limits import MAX_GROWTH_CHARS, MAX_PADDING_CHARS, MAX_VALUE_BYTES
from ekg.model.refusal import Refusal

_SCALARS = (str, int, float, Decimal, date, time, timedelta, UUID)
_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?([-+ #0]*+\d*+(?:\.\d*+)?[sdifFeEgGxXo%])?")
# The directives left out depend on the host's zone or locale, or take a width.
_DATE_FORMAT = re.compile(r"(?:[^%\0]|%-?[aAbBdDefFGHIjmMpRSTuUVwWyYz%])*+")


def check_padding(width: Any) -> None:
    if isinstance(width, int) and width > MAX_PADDING_CHARS:
        raise Refusal(f"a width or a repeated text is over {MAX_PADDING_CHARS:,} characters. Make it shorter.")


def check_growth(added: int) -> None:
    if added > MAX_GROWTH_CHARS:
        raise Refusal(f"one step adds over {MAX_GROWTH_CHARS:,} characters. Do this work in the source query.")


def check_length(length: int) -> None:
    if length > MAX_VALUE_BYTES:
        raise Refusal(f"the result is longer than {MAX_VALUE_BYTES:,} characters. Make it shorter.")


@lru_cache(maxsize=256)
def check_spec(spec: str) -> None:
    check_padding(len(spec))
    for digits in re.findall(r"\d+", spec):
        check_padding(int(Decimal(digits)))


def check_date_format(pattern: Any) -> None:
    if isinstance(pattern, str):
        check_padding(len(pattern))
        if not _DATE_FORMAT.fullmatch(pattern):
            raise Refusal("the date format has a directive that is not allowed. Use ones such as %Y, %m, %d and %H.")


def text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, _SCALARS):
        return str(value)
    if isinstance(value, list | tuple) and None in value:
        return None
    raise Refusal(f"a value of type {type(value).__name__} has no plain text. Join its items, or pick one.")


def field(value: Any, spec: str | None = "") -> str | None:
    if value is None or spec is None:
        return None
    if spec == "" or not isinstance(value, _SCALARS):
        return text(value)
    if isinstance(value, date | time):
        check_date_format(spec)
    else:
        check_spec(spec)
    return format(value, spec)


def concatenate(*parts: Any) -> str | None:
    if None in parts:
        return None
    check_length(sum(map(len, parts)))
    return "".join(parts)


def join(separator: str, items: Any) -> str | None:
    if not isinstance(items, str) and None in items:
        return None
    check_growth(len(separator) * (len(items) - 1))
    check_length(sum(map(len, items)) + len(separator) * (len(items) - 1))
    return separator.join(items)


@lru_cache(maxsize=256)
def parse_braces(pattern: str) -> tuple[tuple[str, int | str | None, str, bool], ...]:
    """A str.format pattern as (literal, argument, spec, whether it has !s)."""
    check_padding(len(pattern))
    position = count()
    parts = []
    for literal, name, spec, conversion in Formatter().parse(pattern):
        if not re.fullmatch(r"\w*", name or "") or "{" in (spec or "") or conversion not in (None, "s"):
            raise Refusal("a format field may hold only a name or a number, and a fixed spec. Use an f-string.")
        check_spec(spec or "")
        key = next(position) if name == "" else int(name) if name and name.isdecimal() else name
        parts.append((literal, key, spec or "", bool(conversion)))
    return tuple(parts)


def format_braces(pattern: str, /, *args: Any, **named: Any) -> str | None:
    def pieces() -> Iterator[str | None]:
        for literal, key, spec, as_text in parse_braces(pattern):
            yield literal
            if key is not None:
                value = args[key] if isinstance(key, int) else named[key]
                yield field(text(value) if as_text else value, spec)

    return _assemble(pieces(), (*args, *named.values()))


@lru_cache(maxsize=256)
def parse_percent(pattern: str) -> tuple[tuple[tuple[str, str | None, str], ...], str]:
    """A % pattern as (literal, key, spec) for each field, and the literal that ends it."""
    check_padding(len(pattern))
    *parts, tail = _PERCENT_FIELD.split(pattern)
    for spec in parts[2::3]:
        if spec is None:
            raise Refusal("a % field is not allowed. Use %s, %d, %f, %e, %g, %x or %o with a fixed width, or %%.")
        check_spec(spec)
    return tuple(zip(parts[::3], parts[1::3], parts[2::3], strict=True)), tail


def format_percent(pattern: str, operand: Any) -> str | None:
    fields, tail = parse_percent(pattern)
    args = operand if isinstance(operand, tuple) else (operand,)
    wanted = sum(key is None and spec != "%" for _, key, spec in fields)
    if wanted != len(args) and (wanted or not isinstance(operand, dict | None)):
        raise Refusal("the % fields and their values differ in number. Give one value for each field.")

    def pieces() -> Iterator[str | None]:
        remaining = iter(args)
        for literal, key, spec in fields:
            yield literal
            if spec == "%":
                yield spec
                continue
            value = next(remaining) if key is None or operand is None else operand[key]
            value = text(value) if spec.endswith("s") else value
            yield None if value is None else f"%{spec}" % (value,)
        yield tail

    return _assemble(pieces(), operand.values() if isinstance(operand, dict) else args)


def _assemble(pieces: Iterable[str | None], inputs: Iterable[Any]) -> str | None:
    added = -sum(len(value) for value in inputs if isinstance(value, str))
    parts = []
    for piece in pieces:
        if piece is None:
            return None
        added += len(piece)
        check_growth(added)
        parts.append(piece)
    return concatenate(*parts)
