"""A cell, as Grist's API encodes it, turned into a plain value. See GristData.ts in grist-core."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

MAX_DEPTH = 32
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXACT = 2**53
_WHOLE = re.compile(r"-?[0-9]{1,18}")


@dataclass(frozen=True)
class CellError:
    """Stands for a cell that has no usable value. The reason never quotes the cell."""

    reason: str
    column: str | None = None
    """The column to report, if it is not the one that holds this error."""


DAMAGED = CellError("the cell is in no encoding of Grist's. Type it again, or mend its formula.")


def value_of(cell: Any, column_type: str, with_dates: bool) -> Any:
    """None, a scalar, a list, a dict or a CellError. Without `with_dates`, dates and times stay seconds since 1970."""
    if with_dates and type(cell) in (int, float) and column_type.startswith("Date"):
        cell = ["d" if column_type == "Date" else "D", cell]
    return _decoded(cell, with_dates, 0)


def _decoded(cell: Any, with_dates: bool, depth: int) -> Any:
    match cell:
        case str():
            return cell if cell.isascii() or _is_unicode(cell) else DAMAGED
        case None | bool() | CellError():
            return cell
        case int() | float():
            return _number(cell)
        case _ if depth > MAX_DEPTH:
            return DAMAGED
        case ["L", *items] | ["r", str(), list(items)]:
            values = [_decoded(item, with_dates, depth + 1) for item in items]
            return next((value for value in values if isinstance(value, CellError)), values)
        case ["O", dict(members)]:
            decoded = _decoded(["L", *members.values()], with_dates, depth)
            return decoded if isinstance(decoded, CellError) else dict(zip(members, decoded, strict=True))
        case ["R", str(), int(row)]:
            return _number(row) or None
        case ["d" | "D" as tag, int(seconds) | float(seconds), *_]:
            return _moment(_number(seconds), tag == "d") if with_dates else _number(seconds)
        case ["U", str(text)]:
            # Grist sends the repr of what it cannot encode, such as an integer of more than 32 bits.
            return int(text) if _WHOLE.fullmatch(text) else _decoded(text, with_dates, depth)
        case ["E", *details]:
            name = details[0] if details and isinstance(details[0], str) and details[0].isidentifier() else "an error"
            return CellError(f"the cell's formula fails with {name}. Mend the formula in Grist.")
        case ["C"]:
            return CellError("an access rule hides the cell. Use an API key that may read it.")
        case ["P"]:
            return CellError("Grist has not computed the cell yet. Run again.")
    return DAMAGED


def _number(number: float) -> float | None:
    """The number as it would arrive in JSON from Grist's JavaScript, so that a file and a server give the same."""
    if abs(number) < _EXACT:
        return int(number) if number == int(number) else number
    double = float(str(number)) if isinstance(number, int) else number
    return double if math.isfinite(double) else None


def _moment(seconds: float | None, is_day: bool) -> Any:
    if seconds is None:
        return None
    try:
        moment = _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        return CellError("the date is outside the years 1 to 9999. Correct it in Grist.")
    return moment.date() if is_day else moment


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
