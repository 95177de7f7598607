"""Finds the special cells of an .ods file: errors, merged cells and durations."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from datetime import timedelta
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

from ekg.errors import MappingError
from ekg.sources.files.special_cells import MAX_CELLS, SpecialCells

_OFFICE, _TABLE, _STYLE, _NUMBER, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "style", "datastyle", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_MAX_COLUMNS = 16_384


def scan_ods(path: Path, file_name: str) -> dict[str, SpecialCells]:
    """By sheet. All sheets are in one XML document, so they are scanned together."""
    scan = _Scan(file_name)
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in ("styles.xml", "content.xml") if name in archive.namelist()):
            with archive.open(member) as content:
                for event, element in iterparse(content, ("start", "end")):
                    (scan.start if event == "start" else scan.end)(element)
    return scan.sheets


class _Scan:
    def __init__(self, file_name: str) -> None:
        self.sheets: dict[str, SpecialCells] = defaultdict(lambda: SpecialCells(has_serial_dates=False))
        self._file_name, self._sheet, self._row = file_name, "", 0
        self._column_styles: list[str | None] = []
        self._duration_styles: set[str | None] = set()
        """The number formats, such as [HH]:MM, that count hours beyond 24, and the cell styles that use them."""

    def start(self, element: Element) -> None:
        if element.tag == f"{_TABLE}table":
            self._sheet, self._row, self._column_styles = element.get(f"{_TABLE}name", ""), 0, []

    def end(self, element: Element) -> None:
        if element.tag == f"{_TABLE}table-row":
            self._read_row(element)
            element.clear()
        elif element.tag == f"{_TABLE}table-column":
            count = min(_count(element, "columns-repeated"), _MAX_COLUMNS)
            self._column_styles += [element.get(f"{_TABLE}default-cell-style-name")] * count
        elif element.tag in (f"{_NUMBER}time-style", f"{_STYLE}style"):
            base = element.get(f"{_STYLE}data-style-name") or element.get(f"{_STYLE}parent-style-name")
            if element.get(f"{_NUMBER}truncate-on-overflow") == "false" or base in self._duration_styles:
                self._duration_styles.add(element.get(f"{_STYLE}name", ""))

    def _read_row(self, row: Element) -> None:
        found, column = self.sheets[self._sheet], 0
        rows = range(self._row, self._row + _count(row, "rows-repeated"))
        for cell in row:
            columns = range(column, column + _count(cell, "columns-repeated"))
            if (height := _count(cell, "rows-spanned")) > 1:
                found.merged.append(((self._row, column), (self._row + height - 1, column)))
            if cell.get(_CALC_TYPE) == "error":
                found.errors |= dict.fromkeys(self._places(rows, columns), cell.findtext(f"{_TEXT}p") or "#ERROR")
            elif spelled := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
                days, hours, minutes, seconds = (float(part or 0) for part in spelled.groups()[1:])
                span = timedelta(days, seconds, minutes=minutes, hours=hours) * (-1 if spelled[1] else 1)
                own_style = cell.get(f"{_TABLE}style-name") or row.get(f"{_TABLE}default-cell-style-name")
                for place in self._places(rows, columns):
                    style = own_style or next(iter(self._column_styles[place[1] : place[1] + 1]), None)
                    if span.days or style in self._duration_styles:
                        found.exact[place] = span
            column = columns.stop
        self._row = rows.stop

    def _places(self, rows: range, columns: range) -> product[tuple[int, int]]:
        if len(rows) * len(columns) > MAX_CELLS:
            raise MappingError(
                f'sheet "{self._sheet}" of {self._file_name} has over {MAX_CELLS:,} cells. Save it as CSV.'
            )
        return product(rows, columns)


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
