"""A read-only session on a DuckDB file."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import duckdb

from ekg.errors import SourceUnavailable
from ekg.sources.duckdb.types import exact_reader
from ekg.sources.session import VALUE_ERRORS, Field, Kind, Parser, Rows, Session

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"), "integer"),
    "VARCHAR": "text",
    "UUID": "uuid",
    "BLOB": "binary",
}
MEMORY_LIMIT = "512MB"
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


class DuckDbSession(Session):
    dialect = "duckdb"
    errors = (duckdb.Error, *VALUE_ERRORS)
    sees_transactions = True  # None can be open while the file is read.
    _larger_limits: Sequence[int] = (2_048, 8_192)
    """The memory limits, in MB, that are still to be tried."""

    def kind(self, field: Field) -> Kind:
        return _KINDS.get(str(field.driver_type), "other")

    def share_snapshot(self) -> str | None:
        return "No process can write the file while this one reads it."

    def table(self, schema: str | None, name: str) -> str:
        # Without the catalog, a schema that is named like its file is ambiguous.
        return f"{self.quote(self._catalog)}.{super().table(schema or 'main', name)}"

    def select_item(self, field: Field) -> tuple[str, Parser | None]:
        if found := exact_reader(field.driver_type):
            return self.sql("as_type", column=field.sql, type=found[0]), found[1]
        return field.sql, None

    def _connect(self, secret: dict[str, Any]) -> Any:
        path = self._file(secret)
        # DuckDB makes this folder only if it spills. Its default lies beside the source.
        spill = Path(gettempdir(), f"ekg-source-{os.getpid()}-{sha256(bytes(path)).hexdigest()[:16]}")
        extra = self.source.extra_params
        config = {"memory_limit": MEMORY_LIMIT, "temp_directory": str(spill)} | extra.get("config", {}) | OFFLINE
        required: dict[str, Any] = {"database": str(path), "read_only": True, "config": config}
        return duckdb.connect(**(extra | required))

    def _begin(self) -> None:
        super()._begin()
        (self._catalog,) = self._connection.execute(self.sql("catalog")).fetchone()

    def _stream(self, statement: str, values: Sequence[Any]) -> Generator[tuple[Rows, int], None, None]:
        """DuckDB decodes 2,048 rows at once, however large they are. If those do not fit, it gets more memory."""
        has_rows = False
        try:
            for batch in super()._stream(statement, values):
                has_rows = True
                yield batch
        except duckdb.OutOfMemoryException:
            if "memory_limit" in self.source.extra_params.get("config", {}) or not self._larger_limits:
                raise
        else:
            return
        megabytes, *self._larger_limits = self._larger_limits
        self._connection.execute(self.sql("limit_memory", megabytes=megabytes))
        if has_rows:
            raise SourceUnavailable(f"data source {self.source.name} needed more memory for large rows. Run again.")
        yield from self._stream(statement, values)

    def _may_pass(self, error: Exception) -> bool:
        return isinstance(error, duckdb.IOException) and "Could not set lock" in str(error)
