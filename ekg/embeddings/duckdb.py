"""The embedded vector store: a DuckDB file, searched exactly."""

from __future__ import annotations

from pathlib import Path

from ekg.db.registry import SqlRegistry
from ekg.embeddings.sql import SqlStore
from ekg.store.database import Database
from ekg.store.embedded import EmbeddedDatabase


class DuckDbStore(SqlStore):
    def _connect(self, read_only: bool) -> Database:
        path = self.settings.vector_file
        if read_only and path.parent.is_dir() and not path.exists():
            path, read_only = Path(":memory:"), False
        registry = SqlRegistry(self.settings.ekg_queries_file, self.name)
        return EmbeddedDatabase("vector", registry, read_only, path)
