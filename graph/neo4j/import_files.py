"""An empty Neo4j database that is written as files, for `neo4j-admin database import`."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from graph.base import GraphTargetConfig
from graph.batch_target import BatchTarget
from graph.errors import GraphConfigError, GraphUnavailable
from graph.neo4j.after_import import LIST_PREFIX, TO_DO_ID, to_do_text
from graph.neo4j.client import Neo4jClient
from graph.neo4j.import_csv import DELIMITER, property_of, to_table, with_one_type_each, without_null_columns
from graph.neo4j.import_merge import Shares
from graph.neo4j.target import Neo4jTarget
from graph.records import STAMP_LABEL, Batch, BulkRecord, Kind

_MOST_FILES_PER_KIND = 200
_DEFAULT_BUFFER = 4 << 20
_SCALAR_CHARS = 32
_GIT_IGNORE = ".gitignore"


class Neo4jImportFiles(BatchTarget):
    """It reads back as empty. Without `finish`, `close` removes the files, since they hold the sources' values."""

    reads_back = True
    has_many_labels = True
    has_bulk_loader = True
    takes_arrow = True
    batch_size = 100_000
    needs_login = Neo4jTarget.needs_login
    native_types = Neo4jTarget.native_types

    def __init__(self, config: GraphTargetConfig, folder: Path) -> None:
        super().__init__(config)
        self.folder = folder.absolute()
        self.lists: Counter[tuple[str, bool, str]] = Counter()
        """How many lists the next run must put in place, by label, whether that is an edge's, and property."""
        self._files: dict[Kind, dict[Path, pa.Schema]] = defaultdict(dict)
        self._labels: set[str] = set()
        self._stamps: dict[str, str] = {}
        self._has_line_breaks = False
        self._longest_row = 0
        self._unfinished = ExitStack()
        if re.search(r"[,=\0-\x1f]", str(self.folder)):
            raise GraphConfigError(
                f"Neo4j's importer cannot read the path {str(self.folder)!r}. "
                "Give --bulk-files one without a comma, an equals sign or a control character."
            )
        with self._reporting(GraphConfigError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if any(path.name != _GIT_IGNORE for path in self.folder.iterdir()):
                raise GraphConfigError(
                    f"{self.folder} is not empty, so nothing was written. Give --bulk-files a new or empty folder."
                )
            self._shares = Shares(self.folder)
            if not (ignore := self.folder / _GIT_IGNORE).exists():
                self._create(ignore, b"*\n")

    @classmethod
    def address(cls, config: GraphTargetConfig) -> str:
        return Neo4jTarget.address(config)

    def prepare(self, kind: Kind, types: Mapping[str, str]) -> None:
        if not kind.is_edge:
            self._labels.add(kind.label)

    def write_batch(self, batch: Batch) -> None:
        with self._reporting():
            (self._append if batch.new else self._shares.add)(batch.kind, to_table(batch))

    def finish(self) -> list[str]:
        """Complete the files, and give the command that imports them."""
        with self._reporting():
            for kind, rows in self._shares.merged():
                self._append(kind, without_null_columns(rows))
            # Last, so that files which lack anything lack the stamp too.
            stamps = self._stamps | {TO_DO_ID: to_do_text(self._labels | {STAMP_LABEL}, self.lists)}
            batch = Batch(Kind(STAMP_LABEL), list(stamps), columns={self._stamp_property: list(stamps.values())})
            self._append(batch.kind, to_table(batch))
        self._unfinished.pop_all()
        command = ["neo4j-admin", "database", "import", "full", Neo4jClient.database_name(self.config)]
        command.append(f"--array-delimiter=U+{ord(DELIMITER):04X}")
        if self._has_line_breaks:  # It makes the importer parse in one thread.
            command.append("--multiline-fields=true")
        if self._longest_row > _DEFAULT_BUFFER // 2:
            command.append(f"--read-buffer-size={2 * self._longest_row}")
        for option, is_edge in ("nodes", False), ("relationships", True):
            command += (
                f"--{option}={p}" for kind, paths in self._files.items() if kind.is_edge == is_edge for p in paths
            )
        return command

    def read_stamps(self) -> dict[str, str]:
        return dict(self._stamps)

    def write_stamp(self, name: str, stamp: str) -> None:
        self._stamps[name] = stamp

    def fetch(self, batch: Batch) -> Iterator[BulkRecord]:
        return iter(())

    def scan(self, label: str, edges: bool) -> Iterator[Batch]:
        return iter(())

    def is_empty(self, label: str, edges: bool) -> bool:
        return True

    def delete_batch(self, batch: Batch) -> None:
        """A run deletes before it writes, and so finds nothing."""

    def delete_edge(self, edge_id: str) -> None:
        """As `delete_batch`."""

    def close(self) -> None:
        with self._unfinished:
            self._shares.close()

    def _labels_of(self, ids: set[str]) -> dict[str, str]:
        return {}

    def _append(self, kind: Kind, table: pa.Table) -> None:
        for rows in with_one_type_each(table):
            path, schema = self._file_for(kind, rows.schema)
            found = dict(zip(rows.column_names, rows.columns, strict=True))
            text = _as_csv([found.get(name, pa.nulls(len(rows))) for name in schema.names])
            with path.open("ab") as file:
                file.write(text)
            self._has_line_breaks |= b"\r" in text or text.count(b"\n") > len(rows)
            self._longest_row = max(self._longest_row, min(len(text), _most_chars(rows.columns) + len(schema)))
            for header, cells in found.items():
                if (name := property_of(header)).startswith(LIST_PREFIX):
                    self.lists[kind.label, kind.is_edge, name.removeprefix(LIST_PREFIX)] += len(rows) - cells.null_count

    def _file_for(self, kind: Kind, schema: pa.Schema) -> tuple[Path, pa.Schema]:
        """One that has all these columns. A new one takes on those of the last that it can, so that few are needed."""
        files, names = self._files[kind], set(schema.names)
        for path, header in files.items():
            if names.issubset(header.names):
                return path, header
        if len(files) == _MOST_FILES_PER_KIND:
            raise GraphConfigError(
                f"The properties of {kind.label} mix their types in over {_MOST_FILES_PER_KIND} ways, and each needs "
                "an import file. Give them a data type other than Any, or load without --bulk-files."
            )
        properties = set(map(property_of, names))
        last = next(reversed(files.values()), ())
        header = pa.schema([*schema, *(column for column in last if property_of(column.name) not in properties)])
        # The importer takes a file's name for a regular expression.
        label = re.sub("[^A-Za-z0-9]", "_", kind.label[:60])
        path = self.folder / f"{sum(map(len, self._files.values())) + 1:03}-{label}.csv"
        self._create(path, _as_csv([pa.array([name]) for name in header.names]))
        files[path] = header
        return path, header

    def _create(self, path: Path, content: bytes) -> None:
        with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            self._unfinished.callback(path.unlink, missing_ok=True)
            file.write(content)

    @contextmanager
    def _reporting(self, error_class: type[Exception] = GraphUnavailable) -> Iterator[None]:
        """Either class ends the run. After an error that failed just one mapping, its file could end in half a row."""
        try:
            yield
        except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise error_class(
                f"Cannot write the import files in {self.folder}: {reason}. "
                "Give --bulk-files a writable folder with room."
            ) from error


def _as_csv(columns: Sequence[pa.Array | pa.ChunkedArray]) -> bytes:
    """Every text is quoted, so an empty one differs from NULL."""
    text = BytesIO()
    csv.write_csv(pa.table(columns, [""] * len(columns)), text, csv.WriteOptions(include_header=False, batch_size=8192))
    return text.getvalue()


def _most_chars(columns: Sequence[pa.ChunkedArray]) -> int:
    """No row has more, even if all its text is quotes, which are doubled."""
    texts = (column for column in columns if pa.types.is_string(column.type))
    return sum(2 * int(pc.max(pc.binary_length(column)).as_py()) for column in texts) + _SCALAR_CHARS * len(columns)
