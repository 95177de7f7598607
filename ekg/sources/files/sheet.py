"""Reads one sheet whole into a table of text, by the rules of a CSV file, or refuses it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

from ekg.errors import MappingError
from ekg.model.values.temporal import iso_duration
from ekg.sources.batches import CHUNK_ROWS
from ekg.sources.files.cell_errors import ERROR_MARK
from ekg.sources.files.engine import Engine
from ekg.sources.files.file import File
from ekg.sources.files.layout import HEAD_LINES, Layout, Record, layout_of
from ekg.sources.files.options import Options
from ekg.sources.files.raw_rows import RawRows
from ekg.sources.files.special_cells import cell_name
from ekg.sources.files.workbook import Workbook

UNCLEAR_TEXT = "text like 1.234"
"""A cell type: text that looks like a number, but that the spreadsheet did not store as one."""

_UNCLEAR = re.compile(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*")
_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits of a number."""
_CELLS_PER_BATCH = 500_000


class Sheet(RawRows):
    layout: Layout

    def __init__(self, engine: Engine, file: File, options: Options, workbook: Workbook) -> None:
        super().__init__(engine, file, options)
        self._workbook, self._sheet = workbook, file.sheet or ""
        start = (options.header_line or 1) - 1
        head = [list(map(cell_text, row)) for row in islice(workbook.rows(self._sheet), start, start + HEAD_LINES)]
        used = _used_columns(head)
        found = [Record(n, n, _used_cells(row, used)) for n, row in enumerate(head, start + 1)]
        self.layout = layout_of(found, "", options, file.title)
        names = self.layout.names
        if len(names) > len(used):
            raise MappingError(f'{file.title} has fewer columns than "columns" in extra_params names. Correct that.')
        cells = [f"c{at}" for at in range(len(names))]
        engine.run("create_raw", columns=", ".join(engine.sql("text_column", name=cell) for cell in cells))
        self._read(dict(zip(used, names, strict=False)))
        self._drop_other_rows(self.layout.header, cells, [])
        self._name_columns(names, trims=not options.verbatim)

    def _read(self, names: dict[int, str]) -> None:
        """`names` are by position in the workbook's rows."""
        skip, footer = self.layout.skip, self._options.footer
        rows = enumerate(islice(self._workbook.rows(self._sheet), skip, None), skip)
        while batch := list(islice(rows, min(CHUNK_ROWS, _CELLS_PER_BATCH // len(names)))):
            columns = list(zip(*(row for _, row in batch), strict=True))
            for at in (at for at, values in enumerate(columns) if at not in names and set(values) != {""}):
                for number, row in batch:
                    if text := cell_text(row[at]).strip():
                        if not (footer and text.startswith(footer)):
                            raise self._unnamed_column_error(number, at)
                        row[min(names)] = text
                columns = list(zip(*(row for _, row in batch), strict=True))
            self._engine.add_raw([self._texts(columns[at], name) for at, name in names.items()])

    def _texts(self, values: Sequence[Any], column: str) -> list[str | None]:
        errors = {value for value in values if type(value) is str and value.startswith(ERROR_MARK)}
        self.error_codes[column] |= {error.removeprefix(ERROR_MARK) for error in errors}
        types = {type(value) for value in values if value != "" and value not in errors}
        self.cell_types[column] |= {
            "number" if own in (int, float) else "text" if own is str else "other" for own in types
        }
        if str in types and any(type(value) is str and _UNCLEAR.fullmatch(value) for value in values):
            self.cell_types[column].add(UNCLEAR_TEXT)
        return [self._number(cell_text(v), column) if type(v) is float else cell_text(v) for v in values]

    def _unnamed_column_error(self, row: int, at: int) -> MappingError:
        return MappingError(
            f"cell {cell_name(row, self._workbook.first_column(self._sheet) + at)} of {self._file.title} has a value, "
            'and its column has no name. Name the column or clear the cell, or set "header_line" or "footer" in '
            "extra_params."
        )


def cell_text(value: Any) -> str:
    """A cell's value, whatever its format shows."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if abs(value) >= _EXACT_BELOW:  # Written out, it would show digits that were never stored.
            return format(Decimal(repr(value)).normalize(), "E")
        return str(int(value)) if value.is_integer() else format(Decimal(repr(value)), "f")
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    return iso_duration(value) if isinstance(value, timedelta) else str(value)


def _used_cells(row: list[str], used: list[int]) -> list[str]:
    """A lone value in a margin, such as a title, is moved into the first column so that its row does not seem empty."""
    cells = [row[at].replace(ERROR_MARK, "").strip() for at in used]
    return cells if any(cells) or not cells else ["".join(row).strip(), *cells[1:]]


def _used_columns(head: list[list[str]]) -> list[int]:
    """The positions of the columns that hold the table, leaving out margins and spacers."""
    filled = [[at for at, cell in enumerate(row) if cell.strip()] for row in head]
    wide = [row for row in filled if len(row) > 1]
    return sorted({at for row in wide or filled for at in row})
