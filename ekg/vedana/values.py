"""Attribute values: what a graph can hold, and the two options that change them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from ekg.model.refusal import Refusal
from ekg.model.values import scalars

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_SPACES = re.compile("[ \t\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+")
_THOUSANDS_OR_FRACTION = re.compile(r"\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*")


def cleaned(value: Any) -> Any:
    """Text in NFC, without invisible characters, with single plain spaces and none at its ends."""
    if isinstance(value, list):
        return list(map(cleaned, value))
    if not isinstance(value, str):
        return value
    return _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", value))).strip()


def cast(value: Any, dtype: str) -> Any:
    """The value as its dtype, or a Refusal. Any other dtype only describes the attribute."""
    dtype = dtype.strip().lower()
    if dtype not in _CASTS or value is None:
        return value
    if isinstance(value, list):
        return [cast(item, dtype) for item in value]
    if isinstance(value, str) and dtype != "str":
        if not value.strip():
            return None
        if _THOUSANDS_OR_FRACTION.fullmatch(value):
            raise Refusal("the comma may mark thousands or a fraction. Write the number without it, or with a point.")
        value = value.replace(",", ".")
    try:
        return _CASTS[dtype](value)
    except Refusal:
        raise Refusal(f"the value does not fit the dtype {dtype}. Correct the cell, or the dtype.") from None


def storable(value: Any) -> Any:
    """Graphs hold flat lists of one type. Any other list, and an object, becomes JSON text."""
    if isinstance(value, list | tuple | dict):
        try:
            return scalars.to_any(value)
        except Refusal:
            return scalars.to_string(value)
    return value


_CASTS: dict[str, Callable[[Any], Any]] = {
    "int": lambda value: scalars.to_integer("Long", value),
    "float": scalars.to_double,
    "bool": scalars.to_bool,
    "str": scalars.to_string,
}
