"""Adds up a follower's deletes over an hour, so that many small cycles cannot slip past the mass-delete stop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

WINDOW_SECONDS = 3600
# Counting a large ledger takes a while.
_SECONDS_BETWEEN_COUNTS = 300


@dataclass
class _Count:
    at: float
    elements: int
    lost_since: int = 0
    """An upper bound, since new elements are not taken off it."""


class DeleteWindow:
    def __init__(self) -> None:
        self._counts: dict[int, list[_Count]] = defaultdict(list)
        self._stopped_at: dict[int, int] = {}

    def excess(
        self, key: int, lost: int, count: Callable[[], int], is_too_many: Callable[[int, int], bool]
    ) -> tuple[int, int] | None:
        """If losing these would shrink an owner too far within the window: by how many elements, and from how many."""
        now = monotonic()
        # Fewer elements than at the stop mean that another run has confirmed the deletes.
        if key in self._stopped_at and count() < self._stopped_at.pop(key):
            self._counts[key].clear()
        counts = self._counts[key] = [item for item in self._counts[key] if now - item.at < WINDOW_SECONDS]
        if not counts or now - counts[-1].at >= _SECONDS_BETWEEN_COUNTS:
            counts.append(_Count(now, count()))
        for item in counts:
            item.lost_since += lost
        for item in (item for item in counts if is_too_many(item.lost_since, item.elements)):
            elements = count()
            item.lost_since = item.elements - elements + lost
            if is_too_many(item.lost_since, item.elements):
                self._stopped_at[key] = elements
                return item.lost_since, item.elements
        return None
