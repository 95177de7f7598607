"""Loads all files of one table into DuckDB. Each file is read, reported as skipped, or fails the table."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from uuid import uuid4

import duckdb
from pyarrow import ArrowException

from ekg.errors import MappingError, did_you_mean
from ekg.sources.files.catalog import Table
from ekg.sources.files.csv_file import CsvFile
from ekg.sources.files.engine import Engine, literals, quoted
from ekg.sources.files.file import File
from ekg.sources.files.formats import FORMATS
from ekg.sources.files.json_lines import JsonLinesFile
from ekg.sources.files.layout import HEAD_LINES, MAX_ROW_BYTES, Layout, column_name
from ekg.sources.files.options import OptionNeeded
from ekg.sources.files.parquet import copy_exactly
from ekg.sources.files.raw_rows import RawRows
from ekg.sources.files.sheet import Sheet, cell_text
from ekg.sources.files.truncation import TextStats
from ekg.sources.files.workbook import Workbook

_NOTES = re.compile(r"read ?me|licen[cs]e|notes?|notice|changelog|info|about|cover|legend|instructions?", re.IGNORECASE)


@dataclass
class LoadedTable:
    """A table that has been read."""

    table: Table
    relation: str = ""
    texts: str | None = None
    """The DuckDB table with its cells as text and each row's index into `files`. None for Parquet."""
    columns: dict[str, str] = field(default_factory=dict)
    """Each column's type, by its name."""
    files: list[File] = field(default_factory=list)
    layouts: list[Layout | None] = field(default_factory=list)
    text_stats: dict[str, tuple[TextStats, Path | None]] = field(default_factory=dict)
    """By file key, the statistics and any kept text of each text file that has no footer."""
    cell_types: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By a column's name in lower case, the types of its cells in sheets and JSON."""
    error_codes: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By a column's name in lower case, the errors in its cells that reject their rows."""
    missing: dict[str, File] = field(default_factory=dict)
    """The columns that only some files have, as JSON Lines allows. Each comes with a file that lacks it."""
    is_hidden: bool = False
    """Whether its first file is a hidden sheet."""
    durations: dict[str, int] = field(default_factory=dict)
    """Parquet's durations, which DuckDB reads as numbers, each with its units in a second."""
    skipped: list[tuple[str, str]] = field(default_factory=list)

    @property
    def delimiters(self) -> set[str]:
        return {layout.delimiter for layout in self.layouts if layout and layout.delimiter}


class Loader:
    def __init__(self, engine: Engine, table: Table) -> None:
        self._engine, self._table, self._options = engine, table, table.options
        self._loaded = LoadedTable(table, skipped=list(table.skipped))
        self._copies: list[str] = []

    def load(self) -> LoadedTable:
        loaded = self._loaded
        for file in sorted(self._table.files, key=lambda f: (_is_named_as_notes(f.path.stem), FORMATS.index(f.format))):
            if file.format == "workbook":
                with closing(Workbook(file)) as workbook:
                    for position, sheet in enumerate(self._sheets(file, workbook), 1):
                        part = replace(file, sheet=sheet, position=position)
                        loaded.is_hidden |= not loaded.files and sheet in workbook.hidden
                        self._add(part, Sheet(self._engine, part, self._options, workbook))
            elif file.format in ("text", "json") and not self._belongs_to_table(file, self._head(file)):
                continue
            elif file.format == "parquet":
                self._add_parquet(file)
            else:
                reader = JsonLinesFile if file.format in ("json lines", "json") else CsvFile
                self._add(file, reader(self._engine, file, self._options))
        if not loaded.files:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in loaded.skipped)
            raise MappingError(
                f'table "{self._table.name}" has no rows ({reasons or "its sheets are empty"}). Get it again.'
            )
        if loaded.texts:
            loaded.relation = self._engine.sql("without_file", table=loaded.texts)
        else:
            loaded.relation = self._parquet(self._copies)
        return loaded

    def _add(self, file: File, rows: RawRows) -> None:
        engine, loaded = self._engine, self._loaded
        columns = dict.fromkeys(rows.columns, "VARCHAR")
        self._check_format(file)
        if not loaded.texts:
            loaded.texts, loaded.columns = engine.sql("private", name=uuid4().hex), columns
            fields = (engine.sql("text_column", name=quoted(name)) for name in columns)
            engine.run("create", table=loaded.texts, columns=", ".join(fields))
        known = set(map(str.lower, loaded.columns))
        # A line of JSON may leave out any key, so a file of them may too.
        if isinstance(rows, JsonLinesFile) and known.intersection(map(str.lower, columns)):
            for name in (name for name in columns if name.lower() not in known):
                engine.run("add_column", table=loaded.texts, name=quoted(name))
                loaded.columns = loaded.columns | {name: "VARCHAR"}
                loaded.missing[name] = loaded.files[0]
            own = set(map(str.lower, columns))
            loaded.missing |= {name: file for name in loaded.columns if name.lower() not in own}
        else:
            self._check_same_columns(file, columns)
        self._check_count(file, rows.add_to(loaded.texts, len(loaded.files)))
        if rows.stats and not self._options.footer:
            loaded.text_stats[file.key] = rows.stats, rows.kept_text
        for name, types in rows.cell_types.items():
            loaded.cell_types[name.lower()] |= types
        for name, codes in rows.error_codes.items():
            loaded.error_codes[name.lower()] |= codes
        loaded.files.append(file)
        loaded.layouts.append(rows.layout)

    def _add_parquet(self, file: File) -> None:
        """The file is copied and not loaded, so that a mapping reads only its own columns."""
        self._check_format(file)
        # DuckDB would take these characters for a pattern. It decodes them in a partition's value.
        parts = (re.sub(r"[*?\[\]]", lambda match: f"%{ord(match[0]):X}", part) for part in file.partitions)
        copy = Path(self._engine.folder, *parts, uuid4().hex)
        try:
            with file.unchanged():
                copy.parent.mkdir(parents=True, exist_ok=True)
                durations = copy_exactly(file.path, copy)
            columns = self._engine.columns(self._parquet([str(copy)]))
            ((count,),) = self._engine.run("count", relation=self._parquet([str(copy)]))
        except (duckdb.Error, ArrowException):
            raise MappingError(f"{file.name} is cut short, or is not a Parquet file. Get it again.") from None
        # Whether a file has nanoseconds may depend on its rows. A duration's unit is part of its type.
        columns = {name: f"{own.removesuffix('_NS')}{durations.get(name, '')}" for name, own in columns.items()}
        self._loaded.columns = self._loaded.columns or columns
        self._check_same_columns(file, columns)
        self._check_count(file, count)
        self._loaded.durations = durations
        self._loaded.files.append(file)
        self._copies.append(str(copy))

    def _parquet(self, paths: list[str]) -> str:
        is_partitioned = any(file.partitions for file in self._table.files)
        return self._engine.sql("parquet", paths=literals(paths), is_partitioned=is_partitioned)

    def _sheets(self, file: File, workbook: Workbook) -> Iterator[str]:
        """The sheets to read: in a folder table all that have the table's columns, otherwise exactly one."""
        by_name = {name.lower().strip(): name for name in workbook.sheets}
        if wanted := file.sheet or self._options.sheet:
            if wanted.lower().strip() not in by_name:
                raise MappingError(
                    f'{file.name} has no sheet "{wanted}". Put it back, or correct "sheet" in extra_params.'
                    + did_you_mean(wanted, workbook.sheets)
                )
            yield by_name[wanted.lower().strip()]
        elif not self._table.is_folder and self._table.name.lower() in by_name:
            yield by_name[self._table.name.lower()]
        elif len(workbook.sheets) == 1 and not (self._table.is_folder and not workbook.is_empty(workbook.sheets[0])):
            yield workbook.sheets[0]
        else:
            found = []
            for name in sorted(workbook.sheets, key=_is_named_as_notes):
                if workbook.is_empty(name):
                    continue
                part, head = replace(file, sheet=name), islice(workbook.rows(name), HEAD_LINES)
                if name in workbook.hidden:
                    self._loaded.skipped.append((part.title, "it is hidden"))
                elif self._belongs_to_table(part, [list(map(cell_text, row)) for row in head]):
                    found.append(name)
                    if self._table.is_folder:
                        yield name
            if not self._table.is_folder and len(found) > 1:
                raise MappingError(
                    f'{file.name} has the sheets "{found[0]}" and "{found[1]}", and each is a table. Name a sheet as '
                    'the table, or set "sheet" in extra_params.'
                )
            yield from () if self._table.is_folder else found

    def _head(self, file: File) -> list[list[str]]:
        """The fields of a text file's first lines, as far as they can be told without its layout or its encoding."""
        with file.unchanged(), file.text(self._options.encoding, errors="replace") as text:
            lines = [text.readline(MAX_ROW_BYTES).replace("\0", "") for _ in range(HEAD_LINES)]
        if file.format == "text":
            return [[cell.strip('"\ufffd \n') for cell in re.split("[,;\t|]", line)] for line in lines if line.strip()]
        try:
            return [list(json.loads(next(filter(str.strip, lines))).keys())]
        except (StopIteration, ValueError, AttributeError, RecursionError):
            return []

    def _belongs_to_table(self, file: File, head: list[list[str]]) -> bool:
        """Whether a sheet, a .txt or a .json file holds rows of the table rather than notes."""
        names = {name.lower() for name in self._loaded.columns or self._options.header or self._options.columns}
        is_alone = not (self._table.is_folder or file.sheet)
        if is_alone or not names or (self._options.files and not file.sheet):
            return True
        rows = [[column_name(cell).lower() for cell in row if cell.strip()] for row in head]
        has_header = any(2 * len(names.intersection(row)) >= len(names) for row in rows)
        # It may have lost its header, or be an export that has failed.
        lacks_header = file.format != "json" and len(names) > 1 and all(len(row) == len(names) for row in rows if row)
        if not (has_header or (lacks_header and not _is_named_as_notes(file.sheet or file.path.stem))):
            self._loaded.skipped.append((file.title, f'it does not have the columns of "{self._table.name}"'))
            return False
        return True

    def _check_format(self, file: File) -> None:
        first = next(iter(self._loaded.files), file)
        if (first.format == "parquet") != (file.format == "parquet"):
            raise MappingError(
                f'table "{self._table.name}" has both {first.name} and {file.name}, and Parquet mixes with no other '
                'format. Move one away, or leave it out with "ignore" in extra_params.'
            )

    def _check_count(self, file: File, count: int) -> None:
        """An export that fails often leaves a header, and loading that would delete every element."""
        if count < self._options.min_rows:
            raise OptionNeeded(
                f"{file.title} has {count:,} row{'s' * (count != 1)}, so it may be cut short. Get it again, or if it "
                f'is whole, set "min_rows" in extra_params to {count}.',
                min_rows=count,
            )

    def _check_same_columns(self, file: File, columns: dict[str, str]) -> None:
        """A missing column would erase properties, and a wider type would change the ids from all other files."""
        first = self._loaded.columns
        ours, theirs = ({name.lower(): own for name, own in found.items()} for found in (first, columns))
        if ours != theirs:
            # Only the first file's names are quoted: the other's may be values, if it has lost its header.
            odd = [name for name in first if theirs.get(name.lower()) != first[name]]
            fault = f'lacks the column "{odd[0]}", or gives it another type,' if odd else "has more columns"
            raise MappingError(
                f"{file.title} {fault} compared with {self._loaded.files[0].title}, and both are in table "
                f'"{self._table.name}". Make them alike, or give each kind a table with the option "files" in '
                "extra_params."
            )


def _is_named_as_notes(name: str) -> bool:
    return bool(_NOTES.fullmatch(name))
