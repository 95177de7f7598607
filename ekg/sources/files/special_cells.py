"""What calamine does not report about a sheet. Each workbook format has a scanner that finds it in the file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

from ekg.sources.files.cell_errors import ERROR_MARK, UNKNOWN_DATE

MAX_CELLS = 25_000_000
"""In the rectangle around a sheet's values. calamine holds them all, and ends the process if it cannot."""

Place = tuple[int, int]
"""A cell's row and column, from 0."""

_BUILT_IN_DATE_FORMATS = (14, 15, 16, 17, 22)
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')


@dataclass
class SpecialCells:
    errors: dict[Place, str] = field(default_factory=dict)
    """calamine reads them as empty."""
    not_times: set[Place] = field(default_factory=set)
    """Numbers that are negative, or below 1 with a date's format. calamine reads such a date as a time of day."""
    exact: dict[Place, date | timedelta] = field(default_factory=dict)
    """Values that the file spells out, and that take the place of calamine's."""
    merged: list[tuple[Place, Place]] = field(default_factory=list)
    """The first and last cell of each merged range."""
    has_serial_dates: bool = True

    def note_number(self, place: Place, number: float, has_date_format: bool) -> None:
        if number < 0 or (number < 1 and has_date_format):
            self.not_times.add(place)

    def corrected(self, place: Place, value: Any) -> Any:
        """The cell's value, given what calamine read."""
        if place in self.errors:
            return ERROR_MARK + self.errors[place]
        if place in self.exact:
            return self.exact[place]
        if isinstance(value, time) and place in self.not_times:
            return ERROR_MARK + UNKNOWN_DATE
        # Excel counts a 29 February 1900 and LibreOffice does not, so they disagree on the serial numbers before it.
        if self.has_serial_dates and type(value) in (date, datetime) and (value.year, value.month) < (1900, 3):
            return ERROR_MARK + UNKNOWN_DATE
        return value


def date_styles(format_ids: list[int], custom_formats: dict[int, str]) -> set[int]:
    """The positions of the cell styles whose number format shows a day or a year."""
    dated = {key for key, code in custom_formats.items() if re.search("(?i)[dy]", _LITERALS.sub("", code))}
    return {style for style, key in enumerate(format_ids) if key in dated or key in _BUILT_IN_DATE_FORMATS}


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"
