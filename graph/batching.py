"""Keeps requests to a graph server, and its answers, within limits on size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from graph.errors import GraphError
from graph.records import Batch, BulkRecord

Item = TypeVar("Item")
Result = TypeVar("Result")

PAGE_BYTES = 16 * 2**20
_FIRST_PART_SIZE = 16


class TooLarge(GraphError):
    """A request was over one of the server's limits on size, time or memory. A smaller one may succeed."""


def in_parts(send: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int) -> list[Result]:
    """Send `size` items at a time, and return each part's result. A part that is `TooLarge` is sent again in halves."""
    results = []
    for start in range(0, len(items), size):
        part = items[start : start + size]
        try:
            results.append(send(part))
        except TooLarge:
            if len(part) == 1:
                raise
            results += in_parts(send, part, (len(part) + 1) // 2)
    return results


def delete_in_chunks(delete: Callable[[int], int], limit: int) -> None:
    """Call `delete(limit)` until it reports fewer than `limit` deletions. `TooLarge` halves the limit."""
    while True:
        try:
            if delete(limit) < limit:
                return
        except TooLarge:
            limit //= 2
            if not limit:
                raise


def size_of(value: Any) -> int:
    """Roughly how many bytes a value takes. Text is counted in characters, since encoding it would be too slow."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    return sum(map(size_of, value.values())) if isinstance(value, Mapping) else 8


class SizeLimitedFetch:
    """Fetches a batch in parts of about `PAGE_BYTES`, for a target that holds each whole answer in memory.

    A part's size is estimated from the last elements fetched for that label, and is at most `max_elements`.
    """

    def __init__(self, fetch: Callable[[Batch], Iterable[BulkRecord]], max_elements: int) -> None:
        self._fetch, self._max_elements = fetch, max_elements
        self._counts: dict[str, int] = {}

    def __call__(self, batch: Batch) -> Iterator[BulkRecord]:
        start, label = 0, batch.kind.label
        while start < len(batch):
            count = min(self._counts.get(label, _FIRST_PART_SIZE), self._max_elements)
            part = batch.take(range(start, min(start + count, len(batch))))
            found = size = 0
            for record in self._fetch(part):
                found, size = found + 1, size + size_of(record.props)
                yield record
            if found:
                self._counts[label] = max(1, min(max(count, 4 * found), PAGE_BYTES * found // (size + 1)))
            elif len(part) == count:
                self._counts[label] = 2 * count
            start += len(part)
