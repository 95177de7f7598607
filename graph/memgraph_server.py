"""The connection to Memgraph. It has one code for nearly every error, so they are told apart by their text."""

from __future__ import annotations

import re
from collections.abc import Iterator

import neo4j
from neo4j.exceptions import Neo4jError

from .base import GraphTargetConfig
from .bolt_server import BROKEN_CONSTRAINT, ONLY_READ, SHARED_ID, BoltServer, OutOfMemory, Page, short_code
from .cypher import Statement
from .errors import GraphConfigError, GraphError, GraphRefused

_STORAGE = Statement("SHOW STORAGE INFO", {})

# These speak of the statement or the account; the rest may quote a value.
_QUOTABLE = re.compile(
    r"Error on line \d|line \d+:\d|Unbound variable|Parameter \$\w+ not provided|You are not authorized"
    r"|[\w ]+ not allowed in multicommand transactions"
)


class MemgraphServer(BoltServer):
    product = "Memgraph"
    _default_user = ""

    @staticmethod
    def database_name(config: GraphTargetConfig) -> str:
        return config.database or "memgraph"

    def ask(self, statement: Statement) -> Iterator[Page]:
        # Only the rollback undoes a query's writes, and the storage mode can be changed at any time.
        _require_rollback(self.run(_STORAGE))
        return super().ask(statement)

    def _greet(self) -> None:
        _require_rollback(self._auto_commit(_STORAGE))

    def _require_unchanged(self, result: neo4j.Result) -> None:
        # Read mode does not stop a write here. It is rolled back, and must not seem to have worked.
        if result.consume().counters.contains_updates:
            raise GraphError(ONLY_READ)

    def _lacks_memory(self, error: Neo4jError) -> bool:
        return "Memory limit exceeded" in (error.message or "")

    def _explain_answer(self, error: Neo4jError) -> GraphError:
        message = error.message or ""
        if short_code(error) == "Unauthenticated":
            return self._bad_login("Unauthenticated")
        if self._lacks_memory(error):
            return OutOfMemory("Memgraph lacks the memory for a transaction. Raise its --memory-limit.")
        if "unknown database" in message.lower():
            return self._no_database()
        if self._may_pass(error):
            return self._busy("conflicting transactions" if "conflicting" in message else "TransientError")
        if _QUOTABLE.match(message):
            return GraphError(f"Memgraph: {message}")
        if "properties on edges" in message.lower():
            return GraphConfigError(
                "Memgraph keeps no properties on edges, and each needs its id. "
                "Start it with --storage-properties-on-edges=true."
            )
        if "existing node violates" in message:
            return GraphError(SHARED_ID)
        if re.search("constraint violation|IS TYPED .* violation", message):
            return GraphRefused(BROKEN_CONSTRAINT)
        return GraphError(
            "Memgraph failed the statement. Its message is withheld, as it may quote a value. Look in Memgraph's log."
        )


def _require_rollback(storage: list[neo4j.Record]) -> None:
    if any(row[1] == "IN_MEMORY_ANALYTICAL" for row in storage):
        raise GraphConfigError(
            "Memgraph is in analytical mode, where it neither rolls back nor keeps ids unique. "
            "Run on it: STORAGE MODE IN_MEMORY_TRANSACTIONAL"
        )
