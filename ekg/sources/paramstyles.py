"""Statements with their values, in each of DB-API's five styles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

MARK = "\0"
"""The placeholder for a bound value until a statement is run. No SQL can hold a NUL, so users' `%` and `?` are safe."""

MARKS = {"qmark": "?", "numeric": ":{}", "named": ":ekg_{}", "format": "%s", "pyformat": "%(ekg_{})s"}

Escape = Callable[[str], str]
"""Escapes percent signs, which a driver of the styles `format` and `pyformat` would take for placeholders."""


def doubled(statement: str) -> str:
    return statement.replace("%", "%%")


def as_typed(statement: str) -> str:
    return statement


def bind(statement: str, values: Sequence[Any], paramstyle: str, escape: Escape = doubled) -> tuple[Any, ...]:
    """The arguments of a cursor's execute(). Given no values, every driver leaves the text alone."""
    if not values:
        return (statement,)
    mark = MARKS[paramstyle]
    first, *pieces = (escape(statement) if "%" in mark else statement).split(MARK)
    text = first + "".join(mark.format(number) + piece for number, piece in enumerate(pieces, 1))
    return text, {f"ekg_{n}": value for n, value in enumerate(values, 1)} if "ekg" in mark else tuple(values)
