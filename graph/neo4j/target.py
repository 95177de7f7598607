"""The Neo4j target: batched Cypher over Bolt, with a uniqueness constraint on each node label's ids."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from itertools import product

from graph.bolt import cypher
from graph.bolt.cypher import NEO4J
from graph.bolt.target import BoltTarget
from graph.errors import GraphError
from graph.indexes import FULLTEXT, RANGE, UNIQUE, Index, index_name
from graph.neo4j import scan
from graph.neo4j.after_import import TO_DO_ID, restore_lists
from graph.neo4j.client import Forbidden, Neo4jClient
from graph.neo4j.indexes import Neo4jIndexes
from graph.neo4j.vectors import Neo4jVectors
from graph.records import STAMP_LABEL, Batch, Kind, Statement

log = logging.getLogger(__name__)


class Neo4jTarget(BoltTarget):
    needs_login = True
    parallel_writers = True
    index_kinds = frozenset(product((RANGE, UNIQUE, FULLTEXT), (False, True)))
    holds_vectors = True
    scans_values = True
    import_files = "graph.neo4j.import_files:Neo4jImportFiles"

    _client_class = Neo4jClient
    _dialect = NEO4J
    _left_by_import: str | None = None

    def read_stamps(self) -> dict[str, str]:
        stamps = super().read_stamps()
        known, self._left_by_import = self._left_by_import, stamps.pop(TO_DO_ID, None)
        if self._left_by_import and not known and self.config.read_only:
            log.warning(
                "This graph was imported, and has had no run since, so it lacks its indexes and any empty lists. "
                "Reading it is slow until you run: ekg-etl --mode incremental"
            )
        return stamps

    def join_run(self, writer: str, note_job: Callable[[str], None]) -> None:
        """Finish an import, if `read_stamps` has found one that is unfinished."""
        if self._left_by_import:
            to_do = json.loads(self._left_by_import)
            for label in to_do["labels"]:
                self.prepare(Kind(label), {})
            for label, is_edge, name in to_do["lists"]:
                restore_lists(self._client, label, is_edge, name)
            self.delete_batch(Batch(Kind(STAMP_LABEL), [TO_DO_ID]))
            self._left_by_import = None

    def scan_values(self, label: str, edges: bool, types: Mapping[str, str]) -> Iterator[Batch]:
        return scan.with_values(self._client, label, edges, types, list(self._reload_indexed_labels() if edges else ()))

    def labels(self, edges: bool) -> list[str]:
        text = "CALL db.relationshipTypes()" if edges else "CALL db.labels()"
        return [row[0] for row in self._client.run(Statement(text, {})) if row[0] != STAMP_LABEL]

    def is_empty(self, label: str, edges: bool) -> bool:
        return not self._client.run(cypher.count(label, edges))[0][0]

    def indexes(self) -> dict[Index, bool]:
        found = Neo4jIndexes(self._client).names().items()
        return {index: name == index_name(index) for index, name in found if index.kind in (RANGE, UNIQUE, FULLTEXT)}

    def create_index(self, index: Index) -> None:
        Neo4jIndexes(self._client).create(index, index_name(index))

    def drop_index(self, index: Index) -> None:
        Neo4jIndexes(self._client).drop(index, index_name(index))

    def vectors(self) -> Neo4jVectors:
        return Neo4jVectors(self._client)

    def make_unique(self, label: str, name: str) -> None:
        # Even with IF NOT EXISTS, and even if it exists, the statement needs the right to change the schema.
        if label in self._unique_labels(name):
            return
        text = f"CREATE CONSTRAINT IF NOT EXISTS FOR (e:{NEO4J.quote(label)}) REQUIRE e.{NEO4J.quote(name)} IS UNIQUE"
        try:
            self._client.run(Statement(text, {}))
        except Forbidden as error:
            raise GraphError(f"{error} Grant it CREATE CONSTRAINT, or have an administrator run: {text}") from None

    def _unique_labels(self, name: str) -> set[str]:
        # Each uniqueness constraint owns an index.
        text = (
            "SHOW INDEXES YIELD entityType, labelsOrTypes, properties, owningConstraint "
            "WHERE entityType = 'NODE' AND properties = [$key] AND owningConstraint IS NOT NULL RETURN labelsOrTypes[0]"
        )
        return {row[0] for row in self._client.run(Statement(text, {"key": name}))}
