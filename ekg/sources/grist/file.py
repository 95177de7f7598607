"""A .grist file. It is a SQLite database, with the results of formulas stored."""

from __future__ import annotations

import json
import sqlite3
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import Any

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError
from ekg.sources.grist.blobs import cell_of
from ekg.sources.grist.document import Column, Document, Table

_MAGIC = b"SQLite format 3\0"
_LIST_TYPES = ("RefList", "ChoiceList", "Attachments")
_REMEDY = "Download the document from Grist again, as a .grist file."


class FileDocument(Document):
    """All tables are read from one snapshot, and the file is never written."""

    def __init__(self, path: Path, registry: SqlRegistry, title: str | None = None) -> None:
        self.title = title or str(path)
        self._registry = registry
        try:
            self._connection = sqlite3.connect(self._uri(path), uri=True, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise MappingError(f"cannot read {self.title}: {reason}. Check its path.") from None
        self._connection.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
        try:
            self._run("distrust_schema")
            self._run("begin")
            self._stored = {name for (name,) in self._run("stored_tables")}
            if not {"_grist_Tables", "_grist_Tables_column"} <= self._stored:
                raise MappingError(f"{self.title} is a SQLite database, but not a Grist document. {_REMEDY}")
            self.names = [name for (name,) in self._run("tables")]
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def _read(self, name: str) -> Table:
        if name not in self._stored:
            raise MappingError(f"{self.title} is damaged: it lists the table {name}, and lacks it. {_REMEDY}")
        columns = [Column(*row) for row in self._run("columns", name)]
        self._check_size(name, self._run("count", table=quoted(name))[0][0])
        # Columns are qualified, since SQLite would take a missing, unqualified one for a string.
        selected = ", ".join(f"t.{quoted(column)}" for column in ("id", *(column.id for column in columns)))
        rows = self._run("rows", table=quoted(name), columns=selected)
        cells = {column.id: [_cell(row[at], column.type) for row in rows] for at, column in enumerate(columns, 1)}
        return Table(name, columns, [row[0] for row in rows], cells)

    def _uri(self, path: Path) -> str:
        with path.open("rb") as file:
            header = file.read(100)
        if not header.startswith(_MAGIC):
            raise MappingError(f"{self.title} is not a Grist document. {_REMEDY}")
        # SQLite would fill the rest of a last page with zeros.
        page_size = int.from_bytes(header[16:18])
        if len(header) < 100 or path.stat().st_size % (page_size if page_size > 1 else 65_536):
            raise MappingError(f"{self.title} is cut short. {_REMEDY}")
        # Without `immutable`, reading a file in WAL mode would leave -wal and -shm files behind, or fail in a read-only
        # folder.
        is_closed_log = header[18] == 2 and not Path(f"{path}-wal").exists()
        return f"{path.absolute().as_uri()}?mode=ro{'&immutable=1' * is_closed_log}"

    def _run(self, name: str, *values: str, **pieces: str) -> list[Any]:
        try:
            return self._connection.execute(self._registry.get(f"grist.{name}").format(**pieces), values).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise MappingError(f"{self.title} is being written. Run again, or read a copy.") from None
            raise MappingError(f"{self.title} is cut short or damaged ({error}). {_REMEDY}") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _cell(stored: Any, column_type: str) -> Any:
    if isinstance(stored, bytes):
        return cell_of(stored)
    if column_type == "Bool" and stored in (0, 1):
        return bool(stored)
    if isinstance(stored, str) and stored.startswith("[") and column_type.startswith(_LIST_TYPES):
        with suppress(ValueError, RecursionError):
            return ["L", *json.loads(stored)]
    return stored
