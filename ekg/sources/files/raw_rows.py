"""The base of the CSV, sheet and JSON Lines readers, which load a whole file into a staging table of text."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ekg.errors import MappingError
from ekg.sources.files.cell_errors import ERROR_MARK
from ekg.sources.files.engine import Engine, literal, literals, quoted
from ekg.sources.files.file import File
from ekg.sources.files.layout import Layout
from ekg.sources.files.options import OptionNeeded, Options, of_column
from ekg.sources.files.truncation import TextStats

_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|ergebnis):?", re.IGNORECASE)
_FRACTION = re.compile(r"-?\d+\.\d+")


class RawRows:
    """The constructor of a subclass reads its file into the staging table, replacing the previous file."""

    layout: Layout | None = None
    stats: TextStats | None = None
    kept_text: Path | None = None
    """The text of its rows, if the file may be unfinished, to compare with what an earlier run read."""

    def __init__(self, engine: Engine, file: File, options: Options) -> None:
        self._engine, self._file, self._options = engine, file, options
        self.columns: dict[str, str] = {}
        """For each column name, the SQL that selects it from the staging table."""
        self.cell_types: defaultdict[str, set[str]] = defaultdict(set)
        """For a format whose cells have types: by column, those that occur, such as "number" and "text"."""
        self.error_codes: defaultdict[str, set[str]] = defaultdict(set)
        """For a sheet: by column, the errors in its cells that the option `nulls` does not list."""

    def add_to(self, table: str, file_number: int) -> int:
        """Append the staged rows to `table`, and return their number."""
        columns = (self._engine.sql("named", value=sql, name=quoted(name)) for name, sql in self.columns.items())
        ((count,),) = self._engine.run("add_rows", table=table, file=file_number, columns=", ".join(columns))
        self._engine.run("drop_raw")
        self.stats = self.stats and replace(self.stats, rows=int(count))
        return int(count)

    def _name_columns(self, names: list[str], trims: bool, empty_is_null: bool = True) -> None:
        for at, name in enumerate(names):
            value = self._engine.sql("tidied", cell=f"c{at}") if trims else f"c{at}"
            nulls = list(of_column(self._options.nulls, name) or ())
            listed_errors = self.error_codes[name].intersection(nulls)
            self.error_codes[name] -= listed_errors
            if nulls := [*[""] * empty_is_null, *nulls, *(ERROR_MARK + code for code in listed_errors)]:
                value = self._engine.sql("unless_null", value=value, nulls=literals(nulls))
            self.columns[name] = value
        for name, _, value in (part.partition("=") for part in self._file.partitions):
            if name.lower() not in map(str.lower, self.columns):
                self.columns[name] = self._engine.sql("partition", value=literal(unquote(value)))

    def _number(self, text: str, column: str) -> str:
        """Write a numeric cell with the column's decimal mark, so that it parses like the column's text cells."""
        has_commas = self._options.decimal and of_column(self._options.decimal, column) == ","
        return text.replace(".", ",") if has_commas and _FRACTION.fullmatch(text) else text

    def _drop_other_rows(self, header: list[str], cells: list[str], spare: list[str]) -> bool:
        """Drop empty rows, repeated headers and the footer. True if a row is left that does not fit the header."""
        engine, named = self._engine, len(header)
        engine.run("drop_empty_rows", cells=", ".join([*cells, *spare]))
        if named > 1:  # Files that were joined end to end repeat their header.
            engine.run("drop_headers", cells=", ".join(cells[:named]), header=literals(header))
        self._drop_footer(cells)
        return bool(spare and engine.run("ragged", last=cells[-1], unnamed=", ".join([*cells[named:], *spare])))

    def _drop_footer(self, fields: list[str]) -> None:
        footer, name = self._options.footer, self._file.title
        last = self._engine.run("last_row", cells=", ".join(fields))
        number, cells = last[0] if last else (None, [""])
        first = next(filter(None, cells), "")
        if footer:
            if not first.startswith(footer):
                raise MappingError(
                    f'{name} does not end with a row that begins "{footer}", so it may be cut short. '
                    'Get it again, or correct "footer" in extra_params.'
                )
            self._engine.run("drop_row", number=number)
        elif footer is None and _TOTAL.fullmatch(first) and len(cells) > 1:
            others = cells[cells.index(first) + 1 :]
            if not any(character.isalpha() for cell in others for character in cell or ""):
                raise OptionNeeded(
                    f'the last row of {name} looks like a row of totals. In extra_params, set "footer" to its first '
                    'word to leave it out, or to "" to load it.',
                    footer="Total",
                )
