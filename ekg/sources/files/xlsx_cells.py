"""Finds the special cells of a sheet in an .xlsx file, and formulas without a result, which calamine reads as empty."""

from __future__ import annotations

import posixpath
import re
import zipfile
from datetime import date, datetime
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from ekg.errors import MappingError
from ekg.sources.files.special_cells import MAX_CELLS, SpecialCells, cell_name, date_styles

_REFERENCE = re.compile(r"\$?([A-Za-z]+)\$?(\d+)")


def scan_xlsx(path: Path, sheet: str, title: str) -> SpecialCells:
    """Raises MappingError for a sheet that is too large, as soon as that shows, or has a formula without a result."""
    with zipfile.ZipFile(path) as archive:
        scan = _Scan(title, _date_styles(archive))
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = scan.start, scan.end
        parser.CharacterDataHandler = scan.text
        entry = next(item for item in _elements(archive, "xl/workbook.xml", "sheet") if item.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        with archive.open(linked_member(archive, "workbook.xml", link)) as content:
            parser.ParseFile(content)
    return scan.found


def members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The archive's members by their usual names. Some programs write backslashes, or other letter case."""
    return {name.replace("\\", "/").lower(): name for name in archive.namelist()}


def linked_member(archive: zipfile.ZipFile, workbook: str, link: str) -> str:
    """The archive's member that one of the workbook's relationships points to."""
    targets = {item.get("Id"): item.attrib["Target"] for item in _elements(archive, f"xl/_rels/{workbook}.rels", "*")}
    return members(archive)[posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/").lower()]


def _date_styles(archive: zipfile.ZipFile) -> set[int]:
    if "xl/styles.xml" not in members(archive):
        return set()
    styles, formats = (_elements(archive, "xl/styles.xml", tag) for tag in ("cellXfs/{*}xf", "numFmts/{*}numFmt"))
    codes = {int(item.get("numFmtId", 0)): item.get("formatCode", "") for item in formats}
    return date_styles([int(item.get("numFmtId", 0)) for item in styles], codes)


def _elements(archive: zipfile.ZipFile, member: str, tag: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(members(archive)[member])).findall(f".//{{*}}{tag}")


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


class _Scan:
    def __init__(self, title: str, dated: set[int]) -> None:
        self.found = SpecialCells()
        self._title, self._date_styles = title, dated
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
        elif own == "d" and re.match(r"\d{4}-", self._value) and self._value < "1900-03":
            self.found.exact[place] = (datetime if "T" in self._value else date).fromisoformat(self._value)
        elif own in (None, "n") and (style := int(self._cell.get("s") or 0)) and self._value.strip():
            self.found.note_number(place, float(self._value), style in self._date_styles)
        self._top = self._row if self._top is None else self._top
        self._left, self._right = min(self._left, self._column), max(self._right, self._column)
        if (abs(self._row - self._top) + 1) * (self._right - self._left + 1) > MAX_CELLS:
            raise MappingError(
                f"{self._title} has over {MAX_CELLS:,} cells by {cell_name(*place)}, empty ones included. "
                "Delete stray cells far from the table, or save it as CSV."
            )
