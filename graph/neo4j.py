"""The Neo4j target: batched Cypher over Bolt, with a uniqueness constraint on each node label's ids."""

from __future__ import annotations

from . import cypher
from .bolt import BoltTarget
from .cypher import NEO4J, Statement
from .neo4j_server import Neo4jServer
from .records import ID_PROPERTY, STAMP_LABEL


class Neo4jTarget(BoltTarget):
    needs_login = True
    parallel_writers = True

    _server_class = Neo4jServer
    _dialect = NEO4J

    def labels(self, edges: bool) -> list[str]:
        text = "CALL db.relationshipTypes()" if edges else "CALL db.labels()"
        return [row[0] for row in self._server.run(Statement(text, {})) if row[0] != STAMP_LABEL]

    def is_empty(self, label: str, edges: bool) -> bool:
        return not self._server.run(cypher.count(label, edges))[0][0]

    def make_unique(self, label: str, name: str) -> None:
        text = f"CREATE CONSTRAINT IF NOT EXISTS FOR (e:{NEO4J.quote(label)}) REQUIRE e.{NEO4J.quote(name)} IS UNIQUE"
        self._server.run(Statement(text, {}))

    def _keyed_labels(self) -> list[str]:
        where = "entityType = 'NODE' AND type = 'RANGE' AND properties = [$key]"
        text = f"SHOW INDEXES YIELD entityType, type, labelsOrTypes, properties WHERE {where} RETURN labelsOrTypes[0]"
        return [row[0] for row in self._server.run(Statement(text, {"key": ID_PROPERTY}))]
