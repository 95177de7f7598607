"""Reads one CSV file whole into a table of text, or refuses it. No row is left out, unless it is empty."""

from __future__ import annotations

import logging
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from uuid import uuid4

import duckdb

from ekg.errors import MappingError
from ekg.sources.files.engine import Engine, literal
from ekg.sources.files.file import File
from ekg.sources.files.layout import HEAD_LINES, MAX_ROW_BYTES, Layout, find_layout, records
from ekg.sources.files.options import Options
from ekg.sources.files.raw_rows import RawRows
from ekg.sources.files.truncation import TextStats, measure_text

log = logging.getLogger(__name__)

_QUOTE_ADVICE = 'Mend it, or set "quote" or "escape" in extra_params.'


class CsvFile(RawRows):
    stats: TextStats
    layout: Layout

    def __init__(self, engine: Engine, file: File, options: Options) -> None:
        super().__init__(engine, file, options)
        # DuckDB drops what follows a quote that is never closed. This last line shows that it reached the end.
        self._end_mark = uuid4().hex
        copy = engine.folder / f"{self._end_mark}.csv"
        try:
            with file.unchanged():
                self.layout = self._copy_rows(copy)
            self._cells = [f"c{index}" for index in range(self.layout.width)]
            self._read(copy)
            self._check_end()
            if not self.stats.is_ended:
                is_short = engine.run("has_short_end", last=self._cells[-1]) == [(True,)]
                self.stats = replace(self.stats, has_short_end=is_short)
            self.kept_text = copy if self.stats.is_open or not self.stats.is_ended else None
        finally:
            if not self.kept_text:
                copy.unlink(missing_ok=True)
        self._name_columns(self.layout.names, trims=not options.verbatim)

    def _copy_rows(self, copy: Path) -> Layout:
        """Write what follows the header as UTF-8, with one kind of line end."""
        options = self._options
        with self._file.text(self._options.encoding) as text, copy.open("w", encoding="utf-8", newline="") as out:
            head = list(islice(text, HEAD_LINES + (options.header_line or 0)))
            layout = find_layout(head, options, self._file.name)
            out.writelines(head[layout.skip :])
            last = head[-1]
            while block := text.read(2**20):
                out.write(last := block)
            out.flush()
            self.stats = measure_text(copy, last.endswith("\n"), self._file.is_being_written())
            out.write(f"\n{self._end_mark}\n")
        if last.endswith("\0"):
            raise MappingError(f"{self._file.name} ends in zero bytes, as an unfinished copy does. Get it again.")
        return layout

    def _check_end(self) -> None:
        """On a first read, a missing final line end is the only sign of truncation inside the last field."""
        fact, expected = f"{self._file.name} does not end with a line end", self._options.final_newline
        if expected and not self.stats.is_ended:
            raise MappingError(f"{fact}, so it is cut short. Get it again.")
        if expected is None and not self.stats.is_ended and not self._options.footer:
            log.warning(
                '%s, so it may be cut short. In extra_params, set "final_newline" to true to refuse such files, '
                "or to false if they are whole.",
                fact,
            )

    def _read(self, copy: Path) -> None:
        engine, layout, options = self._engine, self.layout, self._options
        # One more field than a row has, since a row of bare delimiters need not have the table's width.
        fields = [*self._cells, "spare"]
        try:
            engine.run(
                "read_csv",
                path=literal(str(copy)),
                columns=", ".join(engine.sql("text_field", name=literal(name)) for name in fields),
                delimiter=literal(layout.delimiter),
                quote=literal(options.quote),
                escape=literal(options.escape or options.quote),
                longest=min(MAX_ROW_BYTES, copy.stat().st_size + 1024),
            )
        except duckdb.InvalidInputException as error:
            raise self._locate_error(str(error)) from None
        if engine.run("drop_end_mark", mark=literal(self._end_mark)) != [(1,)]:
            raise self._locate_error()
        if self._drop_other_rows(layout.header, self._cells, ["spare"]):
            raise self._locate_error()

    def _locate_error(self, message: str = "") -> MappingError:
        """Find the broken line. DuckDB's message quotes values, and does not count lines as an editor does."""
        layout, name, footer = self.layout, self._file.name, self._options.footer
        if "Maximum line size" in message:
            return MappingError(
                f"{name} has a row of over {MAX_ROW_BYTES:,} bytes, or a quote that is never closed. {_QUOTE_ADVICE}"
            )
        with self._file.unchanged(), self._file.text(self._options.encoding) as text:
            lines = (line for part in (islice(text, layout.skip, None), ["\n", self._end_mark]) for line in part)
            for record in records(lines, layout.delimiter, self._options, layout.skip):
                count = len(record.cells)
                if record.cells == [self._end_mark] or record.cells[: record.extent] == layout.header:
                    continue
                if record.cells and record.cells[-1].endswith(self._end_mark):
                    return MappingError(
                        f"a quote on line {record.line} of {name} is never closed, as in a file that is cut short. "
                        + _QUOTE_ADVICE
                    )
                is_fit = count == layout.width and record.extent <= len(layout.header)
                if (
                    record.filled
                    and not is_fit
                    and not (footer and next(filter(None, record.cells)).startswith(footer))
                ):
                    cause = "It may be cut short" if count < layout.width else "A value may lack its quotes"
                    return MappingError(
                        f"line {record.line} of {name} has {count} field{'s' * (count != 1)}, and the header has "
                        f'{len(layout.header)}. {cause}. Mend it, or set "delimiter", "header_line" or "footer" in '
                        "extra_params."
                    )
        number = re.search(r"Line: (\d+)", message)
        where = f" near line {layout.skip + int(number[1])}" if number else ""
        return MappingError(f"{name} has a misplaced quote or delimiter{where}. {_QUOTE_ADVICE}")
