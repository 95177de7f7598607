"""How far a binary log has been followed, in a form that can tell when the log is no longer the same."""

from __future__ import annotations

import json
from dataclasses import astuple, dataclass
from typing import NamedTuple

FIRST_OFFSET = 4
"""Of the first event in a file."""


class Place(NamedTuple):
    """Places compare in the order of the log."""

    number: int
    offset: int
    file: str

    @classmethod
    def at(cls, file: str, offset: int) -> Place:
        return cls(int(file.rpartition(".")[2]), offset, file)


@dataclass(frozen=True)
class Position:
    server: str
    gtids: str
    """What the server had executed. A server that lacks any of it was restored."""
    place: Place
    created: int = 0
    """When the file was begun, which tells it from a later one of the same name."""
    prepared: tuple[str, ...] = ()
    """Digests of the XA transactions that were prepared before it, and whose commit needs no further read."""

    def __str__(self) -> str:
        return json.dumps(astuple(self), separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> Position | None:
        """None if it is no place in a binary log."""
        try:
            server, gtids, place, created, prepared = json.loads(text)
            return cls(server, gtids, Place(*place), created, tuple(prepared))
        except (ValueError, TypeError):
            return None
