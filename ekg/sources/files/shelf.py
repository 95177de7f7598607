"""The tables of one snapshot. Each is read whole, once, when a statement first names it."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize
from uuid import uuid4

import duckdb

from ekg.errors import MappingError, SourceUnavailable, did_you_mean
from ekg.sources.files.catalog import Catalog, Table
from ekg.sources.files.coverage import Outline
from ekg.sources.files.csv_file import CsvFile
from ekg.sources.files.engine import Engine, literals, quoted
from ekg.sources.files.spelling import Spelling

_MISSING = re.compile(r"Table with name (.+) does not exist!")


class Shelf:
    """It serves a session as its DB-API connection."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self.engine = engine
        self.catalog = catalog
        self.is_stale = False
        """Whether a file has changed, so that only a new snapshot can read it."""
        self.outlines: dict[tuple[str, str], tuple[Outline, Path | None]] = {}
        """By table and file key, the outline of each CSV file that was read and has no footer, and its kept text."""
        self._relations: dict[str, str] = {}
        self._faults: dict[str, str] = {}
        self._delimiters: dict[str, set[str]] = {}

    def cursor(self) -> _Cursor:
        return _Cursor(self)

    def execute(self, statement: str) -> Any:
        return self.engine.connection.execute(statement)

    def close(self) -> None:
        self.engine.close()

    def load(self, name: str) -> None:
        """Make a table known by this name."""
        table = self.catalog.get(name)
        if table.name not in self._relations and table.name not in self._faults:
            try:
                self._relations[table.name] = self._typed(table, self._read(table))
            except SourceUnavailable:
                self.is_stale = True
                raise
            except MappingError as error:
                self._faults[table.name] = str(error)
            except duckdb.Error as error:  # Its message may quote a value.
                self._faults[table.name] = (
                    f'table "{table.name}" cannot be read ({type(error).__name__}). '
                    "Check its files, its options in extra_params, and the free space in TMPDIR."
                )
        if table.name in self._faults:
            raise MappingError(self._faults[table.name])
        self.engine.run("publish", name=quoted(name), relation=self._relations[table.name])

    def named_in(self, query: str) -> list[Table]:
        """The tables read so far whose name is a word of a query."""
        text = normalize("NFC", query).replace('""', '"')
        names = (name for name in self._relations if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text))
        return [self.catalog.get(name) for name in names]

    def spelling(self, relation: str, tables: Sequence[Table]) -> Spelling:
        """For a relation over these tables. An option counts if they all have it."""
        decimals, forms = {t.options.decimal for t in tables}, {t.options.date_format for t in tables}
        return Spelling(
            self.engine,
            relation,
            decimals.pop() if len(decimals) == 1 else None,
            forms.pop() if len(forms) == 1 else None,
            all(self._delimiters.get(table.name, set()) <= {","} for table in tables),
        )

    def _read(self, table: Table) -> str:
        return self._read_parquet(table) if table.files[0].is_parquet else self._read_csv(table)

    def _read_csv(self, table: Table) -> str:
        relation, first = self.engine.sql("private", name=uuid4().hex), None
        for file in table.files:
            read = CsvFile(self.engine, file, table.options)
            columns = dict.fromkeys(read.columns, "")
            if first is None:
                first = columns
                fields = (self.engine.sql("text_column", name=quoted(name)) for name in columns)
                self.engine.run("create", table=relation, columns=", ".join(fields))
            _check_alike(table, file.name, first, columns)
            _check_count(table, file.name, read.add_to(relation))
            if not table.options.footer:
                self.outlines[table.name, file.key] = read.outline, read.kept
            self._delimiters.setdefault(table.name, set()).add(read.layout.delimiter)
        return relation

    def _read_parquet(self, table: Table) -> str:
        """The files are copied and not loaded, so that a mapping reads only its own columns."""
        copies: list[str] = []
        first = None
        is_partitioned = any(file.partitions for file in table.files)
        for file in table.files:
            # DuckDB would take these characters for a pattern. It decodes them in a partition's value.
            parts = (re.sub(r"[*?\[\]]", lambda match: f"%{ord(match[0]):X}", part) for part in file.partitions)
            copy = Path(self.engine.folder, *parts, uuid4().hex)
            with file.unchanged():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.path, copy)
            copies.append(str(copy))
            try:
                relation = self.engine.sql("parquet", paths=literals([str(copy)]), is_partitioned=is_partitioned)
                columns = self.engine.columns(relation)
                ((count,),) = self.engine.run("count", relation=relation)
            except duckdb.Error:
                raise MappingError(f"{file.name} is cut short, or is not a Parquet file. Get it again.") from None
            first = first or columns
            _check_alike(table, file.name, first, columns)
            _check_count(table, file.name, count)
        return self.engine.sql("parquet", paths=literals(copies), is_partitioned=is_partitioned)

    def _typed(self, table: Table, relation: str) -> str:
        """The relation with the types that its options declare."""
        engine, spelling = self.engine, self.spelling(relation, [table])
        kinds = engine.columns(relation)
        names = {name.lower(): name for name in kinds}
        changes = []
        for name, data_type in table.options.types.items():
            if name.lower() not in names:
                hint = did_you_mean(name, names.values()) or " Correct it in extra_params."
                raise MappingError(f'"types" names the column "{name}", which is not in table "{table.name}".{hint}')
            column = quoted(names[name.lower()])
            text = spelling.of(data_type, column) if kinds[names[name.lower()]] == "VARCHAR" else column
            value = engine.sql("typed", type=data_type, text=text)
            ((unfit, row),) = engine.run("unfit", relation=relation, column=column, value=value)
            if unfit:
                raise MappingError(
                    f'column {column} of table "{table.name}" is no {data_type} in {unfit:,} of its rows, first in '
                    f'data row {row:,}. Mend them, or change "types", "nulls" or "date_format" in extra_params.'
                )
            changes.append(engine.sql("named", value=value, name=column))
        return engine.sql("retyped", relation=relation, columns=", ".join(changes)) if changes else relation


class _Cursor:
    """DuckDB's binder says which table a statement lacks, so a user's SQL is never parsed here."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._cursor = shelf.engine.connection.cursor()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)

    def execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        loaded = set()
        while True:
            try:
                return self._cursor.execute(statement, values)
            except duckdb.CatalogException as error:
                missing = _MISSING.search(str(error))
                if not missing or missing[1] in loaded:
                    raise
            loaded.add(missing[1])
            self._shelf.load(missing[1])


def _check_count(table: Table, file: str, count: int) -> None:
    """An export that fails often leaves a header, and loading that would delete every element."""
    if count < table.options.min_rows:
        raise MappingError(
            f"{file} has {count:,} row{'s' * (count != 1)}, so it may be cut short. Get it again, or if it is whole, "
            f'set "min_rows" in extra_params to {count}.'
        )


def _check_alike(table: Table, file: str, first: dict[str, str], columns: dict[str, str]) -> None:
    """A missing column would erase properties, and a wider type would respell the ids of every other file."""
    ours, theirs = ({name.lower(): kind for name, kind in found.items()} for found in (first, columns))
    if ours != theirs:
        # Only the first file's names are quoted: the other's may be values, if it has lost its header.
        odd = [name for name in first if theirs.get(name.lower()) != first[name]]
        fault = f'lacks the column "{odd[0]}", or gives it another type,' if odd else "has more columns"
        raise MappingError(
            f'{file} {fault} compared with {table.files[0].name}, and both are in table "{table.name}". Make them '
            'alike, or give each kind a table with the option "files" in extra_params.'
        )
