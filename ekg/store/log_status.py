"""How far each source's log was followed when a run last read it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from datetime import datetime

from ekg.store.database import Database


@dataclass(frozen=True)
class FollowedLog:
    source: str
    position: str
    read_at: datetime
    """The graph has what was committed before this time."""
    lag_bytes: int | None
    held_bytes: int | None


class FollowedLogs:
    def __init__(self, database: Database, graph: str) -> None:
        self._database = database
        self._graph = graph

    def all(self) -> dict[str, FollowedLog]:
        return {row["source"]: FollowedLog(**row) for row in self._database.run("logs.all", graph=self._graph)}

    def save(self, log: FollowedLog) -> None:
        self._database.run("logs.save", graph=self._graph, **asdict(log))

    def forget(self, source: str) -> None:
        self._database.run("logs.forget", graph=self._graph, source=source)
