"""JSON from its text, with exact numbers."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

from ekg.model.refusal import Refusal
from ekg.model.values.scalars import to_json


class RepeatedKey(ValueError):
    """An object has one key twice, so a dictionary would lose a value."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise RepeatedKey
    return members


def json_or_text(text: str | None, _cursor: object = None) -> object:
    try:
        return None if text is None else json.loads(text, parse_float=Decimal)
    except (RecursionError, ValueError):
        return text


def compact_json(text: str | None) -> str | None:
    """Compact, with sorted keys. Text that could lose something on the way stays as it is."""
    try:
        compact = text and to_json(json.loads(text, parse_float=Decimal, object_pairs_hook=unique_keys))
        if compact:
            compact.encode()  # An escape may stand for half of a surrogate pair.
    except (RecursionError, ValueError, ArithmeticError, Refusal):
        return text
    return compact
