"""What calamine does not tell of a sheet in an .xlsx file: it reads errors, and formulas without a result, as empty."""

from __future__ import annotations

import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from ekg.errors import MappingError

MAX_CELLS = 25_000_000
"""In the rectangle around a sheet's values. calamine holds them all, and ends the process if it cannot."""

Place = tuple[int, int]
"""A cell's row and column, from 0."""

_REFERENCE = re.compile(r"\$?([A-Za-z]+)\$?(\d+)")


@dataclass
class SpecialCells:
    errors: dict[Place, str] = field(default_factory=dict)
    negative: set[Place] = field(default_factory=set)
    """Numbers below zero that have a format. calamine reads such a date as midnight."""


def special_cells(path: Path, sheet: str, title: str) -> SpecialCells:
    """Raises MappingError for a sheet that is too large, as soon as that shows, or has a formula without a result."""
    scan = _Scan(title)
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = scan.start, scan.end, scan.text
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, sheet)) as content:
        parser.ParseFile(content)
    return scan.found


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    entry = next(item for item in _elements(archive, "xl/workbook.xml", "sheet") if item.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    targets = {item.get("Id"): item.attrib["Target"] for item in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    wanted = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/").lower()
    return {name.replace("\\", "/").lower(): name for name in archive.namelist()}[wanted]


def _elements(archive: zipfile.ZipFile, member: str, tag: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(member)).findall(f".//{{*}}{tag}")


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


class _Scan:
    def __init__(self, title: str) -> None:
        self.found = SpecialCells()
        self._title = title
        self._row = self._column = -1
        self._top: int | None = None
        self._left, self._right = 2**31, 0
        self._cell: dict[str, str] = {}
        self._has_formula = self._is_in_value = False
        self._value: str | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(" ")[2]
        if name == "c":
            self._cell, self._has_formula, self._value = attributes, False, None
            self._column += 1
            if found := _REFERENCE.fullmatch(attributes.get("r", "")):
                self._row, self._column = int(found[2]) - 1, _column(found[1])
        elif name in ("v", "is"):
            self._is_in_value, self._value = True, ""
        elif name == "f":
            self._has_formula = True
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1

    def text(self, text: str) -> None:
        if self._is_in_value and not self._value:
            self._value = text

    def end(self, tag: str) -> None:
        self._is_in_value = False
        if tag != "c" and not tag.endswith(" c"):
            return
        place, own = (self._row, self._column), self._cell.get("t")
        if self._has_formula and not self._value and (self._value is None or own not in ("str", "inlineStr")):
            raise MappingError(
                f"cell {cell_name(*place)} of {self._title} has a formula whose result was never saved. "
                "Open the workbook in a spreadsheet program, and save it."
            )
        if self._value is None:
            return
        if own == "e":
            self.found.errors[place] = self._value
        elif self._value.startswith("-") and own in (None, "n") and self._cell.get("s", "0") != "0":
            self.found.negative.add(place)
        self._top = self._row if self._top is None else self._top
        self._left, self._right = min(self._left, self._column), max(self._right, self._column)
        if (abs(self._row - self._top) + 1) * (self._right - self._left + 1) > MAX_CELLS:
            raise MappingError(
                f"{self._title} has over {MAX_CELLS:,} cells by {cell_name(*place)}, empty ones included. "
                "Delete stray cells far from the table, or save it as CSV."
            )
