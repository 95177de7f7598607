"""The vector store on PostgreSQL with pgvector, in a schema of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ekg.embeddings.embedder import Vector
from ekg.embeddings.sql import SqlStore
from ekg.embeddings.store import Label, Text
from ekg.store.database import Database
from ekg.store.vedana import VedanaDatabase
from graph.records import Batch

HNSW_MAX_DIMENSIONS = 2000
# Below this an exact scan is quick, and misses nothing.
HNSW_MIN_VECTORS = 10_000


class PgvectorStore(SqlStore):
    def _connect(self, read_only: bool) -> Database:
        return VedanaDatabase(self.settings, read_only, self.name)

    def _create(self) -> None:
        if self.settings.create_pgvector_extension:
            self._database.run("pgvector.extension")
        super()._create()

    def prune(self, labels: Mapping[str, Label], alive: Iterable[tuple[str, Batch]]) -> None:
        """Update the planner's statistics first: pruning follows each bulk fill, when they are most out of date."""
        self._database.run("pgvector.analyze")
        # One transaction, since behind a pooler the next would not find the temporary table.
        with self._database.transaction():
            super().prune(labels, alive)

    def settle(self, labels: Mapping[str, Label]) -> None:
        super().settle(labels)
        self._index()

    def _index(self) -> None:
        model = self.model()
        if model and model.dimension <= HNSW_MAX_DIMENSIONS and self.census()["vectors"] >= HNSW_MIN_VECTORS:
            self._database.run("pgvector.index", dimension=model.dimension)

    def nearest(self, vector: Vector, label: str, attribute: str, limit: int) -> list[tuple[Text, float]]:
        with self._database.transaction():
            self._read("pgvector.scan_on")
            return super().nearest(vector, label, attribute, limit)
