"""The connection to Neo4j: its defaults, and what its status codes mean."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from neo4j.exceptions import AuthError, Neo4jError

from .base import GraphTargetConfig
from .bolt_server import BROKEN_CONSTRAINT, ONLY_READ, SHARED_ID, BoltServer, OutOfMemory, short_code
from .cypher import Statement
from .errors import GraphError, GraphRefused

# By the last part of the server's code. These speak of the statement or the account; the rest may quote a value.
_QUOTABLE = ("ParameterMissing", "ProcedureNotFound", "Forbidden", "IndexAlreadyExists")


class Neo4jServer(BoltServer):
    product = "Neo4j"
    _default_user = "neo4j"
    _driver_options: ClassVar[Mapping[str, Any]] = {"notifications_min_severity": "OFF"}

    @staticmethod
    def database_name(config: GraphTargetConfig) -> str:
        return (config.database or "neo4j").lower()

    def _greet(self) -> None:
        self._auto_commit(Statement("MATCH (n) RETURN count(n)", {}))

    def _lacks_memory(self, error: Neo4jError) -> bool:
        return short_code(error).endswith("OutOfMemoryError")

    def _may_pass(self, error: BaseException) -> bool:
        stopped = short_code(error) in ("Terminated", "LockClientStopped", "EquivalentSchemaRuleAlreadyExists")
        return stopped or super()._may_pass(error)

    def _explain_answer(self, error: Neo4jError) -> GraphError:
        code = short_code(error)
        if code == "TypeError":
            return self._bad_value()
        if isinstance(error, AuthError) or code in ("AuthenticationRateLimit", "CredentialsExpired"):
            return self._bad_login(code)
        if self._lacks_memory(error):
            return OutOfMemory(
                "Neo4j lacks the memory for a transaction. Raise db.memory.transaction.max or the server's heap."
            )
        if "too large to index" in (error.message or ""):
            return GraphRefused("An id or an indexed property is over Neo4j's limit of about 8 kB. Shorten it.")
        if self._may_pass(error):
            return self._busy(code)
        match code:
            case "DatabaseNotFound":
                return self._no_database()
            case "ConstraintValidationFailed":
                return GraphRefused(BROKEN_CONSTRAINT)
            case "ConstraintCreationFailed":
                return GraphError(SHARED_ID)
            case "AccessMode":
                return GraphError(ONLY_READ)
        # A stored value that cannot be parsed, as by date(), is a SyntaxError too, but has no place in the statement.
        if code in _QUOTABLE or (code == "SyntaxError" and "(line " in (error.message or "")):
            return GraphError(f"Neo4j: {error.message}")
        return GraphError(
            f"Neo4j failed the statement ({error.code}). Its message is withheld, as it may quote a value. "
            "Look that code up among Neo4j's status codes."
        )
