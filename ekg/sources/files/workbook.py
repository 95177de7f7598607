"""A workbook's sheets and their cells, through calamine."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import time
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ekg.errors import MappingError
from ekg.sources.files.file import File
from ekg.sources.files.xlsx_cells import MAX_CELLS, Place, SpecialCells, special_cells

MAX_FILE_BYTES = 100 * 10**6
MAX_UNPACKED_BYTES = 10**9


class Workbook:
    """It holds the cells of one sheet at a time, and those are in memory whole."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._last: tuple[str, Any, SpecialCells] | None = None
        with self._reported():
            self._is_xlsx = self._check_size()
            self._book = CalamineWorkbook.from_path(file.path)
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}

    def is_empty(self, sheet: str) -> bool:
        return bool(self._load(sheet)[0].start is None)

    def first_column(self, sheet: str) -> int:
        """From 0, the column at which each of `rows` starts."""
        return int((self._load(sheet)[0].start or (0, 0))[1])

    def rows(self, sheet: str) -> Iterator[list[Any]]:
        """From the sheet's first row on. An empty cell is "", and an error is its text, such as #N/A."""
        cells, special = self._load(sheet)
        left = self.first_column(sheet)
        # A cell that is merged down a column belongs to each of its rows.
        copied = {
            (row, column): top
            for (top, column), (bottom, _) in cells.merged_cell_ranges or ()
            for row in range(top + 1, min(bottom, cells.total_height) + 1)
        }
        patches: dict[int, list[int]] = {}
        for row, column in (*copied, *special.errors, *special.negative):
            patches.setdefault(row, []).append(column)
        above: list[Any] = []
        for number, row in enumerate(cells.iter_rows()):
            for column in (column for column in patches.get(number, ()) if 0 <= column - left < len(row)):
                place: Place = number, column
                if place in copied:
                    row[column - left] = above[column - left]
                elif place in special.errors:
                    row[column - left] = special.errors[place]
                elif isinstance(row[column - left], time):  # Excel shows a date before 1900 so, too.
                    row[column - left] = "#####"
            yield (above := row)

    def close(self) -> None:
        self._last = None
        self._book.close()

    def _load(self, sheet: str) -> tuple[Any, SpecialCells]:
        if not (self._last and self._last[0] == sheet):
            self._last = None
            title = f'sheet "{sheet}" of {self._file.name}'
            with self._reported():
                special = special_cells(self._file.path, sheet, title) if self._is_xlsx else SpecialCells()
                cells = self._book.get_sheet_by_name(sheet)
            if cells.height * cells.width > MAX_CELLS:
                raise MappingError(f"{title} has over {MAX_CELLS:,} cells. Save it as CSV.")
            self._last = sheet, cells, special
        return self._last[1:]

    def _check_size(self) -> bool:
        """Gives whether its sheets are XML of Excel's."""
        path, members = self._file.path, []
        if path.stat().st_size <= MAX_FILE_BYTES and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
        if path.stat().st_size > MAX_FILE_BYTES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise MappingError(
                f"{self._file.name} is too large: a workbook may have {MAX_FILE_BYTES // 10**6} MB, and "
                f"{MAX_UNPACKED_BYTES // 10**9} GB when unpacked. Save its sheets as CSV, which has no such limit."
            )
        return any(member.filename == "xl/workbook.xml" for member in members)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        name = self._file.name
        with self._file.unchanged():
            try:
                yield
            except PasswordError:
                raise MappingError(f"{name} is protected by a password. Save a copy without one.") from None
            except BaseException as error:
                broken = (CalamineError, zipfile.BadZipFile, ParseError, ExpatError, KeyError, ValueError, EOFError)
                # A panic in the library arrives as a BaseException that cannot be imported.
                if not (isinstance(error, broken) or type(error).__name__ in ("PanicException", "error")):
                    raise
                raise MappingError(
                    f"{name} is damaged, cut short or not a workbook. Get it again, or open it and save it as .xlsx."
                ) from None
