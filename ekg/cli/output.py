"""Text, tables and JSON. All of it is plain text, so a user's names and ids are never markup or terminal escapes."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TextIO

# Controls, direction overrides, lone surrogates, and line and paragraph separators.
_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def printable(text: str) -> str:
    """The text on one line, with each character that a terminal would act on spelled out, as in \\x1b."""
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in _UNSAFE else char for char in text)


def echo(text: str = "", stream: TextIO | None = None) -> None:
    """Print lines. Pass a user's value through `printable` first, or its line breaks will start new lines."""
    print("\n".join(map(printable, text.split("\n"))), file=stream, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=lambda moment: moment.isoformat()), flush=True)


def print_bytes(data: bytes) -> None:
    """A file's contents, which are UTF-8 in any locale. Their writer has escaped what a terminal would act on."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, never wrapped or cut. A column of numbers is right-aligned."""
    values = list(rows)
    lines = [list(map(printable, headings)), *([_cell(value) for value in row] for row in values)]
    for at in range(len(headings)):
        width = max(_width(line[at]) for line in lines)
        is_numeric = any(isinstance(row[at], int | float | Decimal) for row in values)
        for line in lines:
            gap = " " * (width - _width(line[at]))
            line[at] = gap + line[at] if is_numeric else line[at] + gap
    echo("\n".join("  ".join(line).rstrip() for line in lines))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))
