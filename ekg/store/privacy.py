"""What the run database knows of a graph's privacy: its key, its policy, and the erasures that it has had."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass

import pyarrow as pa

from ekg.store.database import Database


@dataclass(frozen=True)
class GraphPrivacy:
    key_id: str
    policy: str | None = None
    must_compact: bool = False
    """Embedded files may still have bytes of what was erased or masked."""


@dataclass(frozen=True)
class AppliedErasure:
    id_hash: str
    key_id: str
    is_done: bool


class PrivacyState:
    def __init__(self, database: Database, graph: str) -> None:
        self._database = database
        self._graph = graph

    def graphs(self) -> dict[str, GraphPrivacy]:
        """All the tenant's graphs, by name."""
        return {row.pop("graph_name"): GraphPrivacy(**row) for row in self._database.run("privacy.graphs")}

    def save(self, privacy: GraphPrivacy) -> None:
        self._database.run("privacy.save", graph=self._graph, **asdict(privacy))

    def erasures(self) -> list[AppliedErasure]:
        return [AppliedErasure(**row) for row in self._database.run("privacy.erasures", graph=self._graph)]

    def set_erasures(self, hashes: Collection[str], key_id: str, is_done: bool) -> None:
        if hashes:
            with self._database.transaction():
                self._database.run("privacy.drop_erasures", hash_table(hashes), graph=self._graph)
                values = {"graph": self._graph, "key_id": key_id, "is_done": is_done}
                self._database.run("privacy.add_erasures", hash_table(hashes), **values)

    def lift(self, hashes: Collection[str], keys: list[int]) -> None:
        """Forget erasures. Nothing says whose rows they were, so all these mappings are next read whole."""
        if hashes:
            with self._database.transaction():
                self._database.run("privacy.drop_erasures", hash_table(hashes), graph=self._graph)
                self._database.run("ledger.expire_checkpoints", keys=keys or [0])


def hash_table(hashes: Collection[str]) -> pa.Table:
    return pa.table({"id_hash": pa.array(sorted(hashes), pa.string())})
