"""The base class for targets whose writes all go through one method, which takes a list of records."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from threading import RLock
from typing import Any

from graph.base import GraphTarget, GraphTargetConfig
from graph.batching import PAGE_BYTES, size_of
from graph.errors import GraphError
from graph.records import (
    ALL_LABELS,
    STAMP_LABEL,
    TAG_LABEL,
    TAG_PROPERTIES,
    TAGGED_AS,
    Batch,
    BulkRecord,
    Kind,
    tagged_as_id,
)


class RecordTarget(GraphTarget):
    """Implements the single upserts with `_write`, and a bulk load as a series of ordinary batches."""

    def __init__(self, config: GraphTargetConfig) -> None:
        super().__init__(config)
        self._lock = RLock()
        self._pending: dict[tuple[bool, str], BulkRecord] = {}
        self._pending_size = 0

    @abstractmethod
    def _write(self, records: Sequence[BulkRecord], edges: bool) -> None:
        """Upsert nodes, or edges. The records may differ in label, and no id occurs twice."""

    def _write_bulk(self, records: Sequence[BulkRecord], edges: bool) -> None:
        self._write(records, edges)

    def write_batch(self, batch: Batch) -> None:
        self._write(list(batch.records()), batch.kind.is_edge)

    def write_bulk_batch(self, batch: Batch) -> None:
        self._flush()
        self.write_batch(batch)

    def upsert_node(self, node_id: str, label: str, props: dict[str, Any]) -> None:
        self._write([BulkRecord(node_id, label, props)], edges=False)

    def upsert_edge(self, edge_id: str, label: str, from_id: str, to_id: str, props: dict[str, Any]) -> None:
        self._write([BulkRecord(edge_id, label, props, from_id, to_id)], edges=True)

    def upsert_concept_tag(self, tag_id: str, tag_name: str, tag_category: str, display_name: str) -> None:
        props = dict(zip(TAG_PROPERTIES, (tag_name, tag_category, display_name), strict=True))
        self.upsert_node(tag_id, TAG_LABEL, props)

    def upsert_tagged_as(self, node_id: str, tag_id: str) -> None:
        self.upsert_edge(tagged_as_id(node_id, tag_id), TAGGED_AS, node_id, tag_id, {})

    def begin_bulk(self) -> None:
        """Nothing to start."""

    def write_bulk_node(self, record: BulkRecord) -> None:
        self._buffer(replace(record, from_id=None, to_id=None))

    def write_bulk_edge(self, record: BulkRecord) -> None:
        if record.from_id is None or record.to_id is None:
            raise GraphError(f"A {record.label!r} edge lacks an end. Give the record from_id and to_id.")
        self._buffer(record)

    def commit_bulk(self) -> str:
        self._flush()
        return ""

    def _buffer(self, record: BulkRecord) -> None:
        """Keep the record for the next batch, merged with any buffered record of the same element."""
        key = record.from_id is not None, record.id
        with self._lock:
            earlier = self._pending.get(key, record)
            if (earlier.label, earlier.from_id, earlier.to_id) != (record.label, record.from_id, record.to_id):
                earlier = record
            props, types = earlier.props | record.props, {**earlier.types, **record.types}
            self._pending[key] = replace(record, props=props, types=types)
            self._pending_size += size_of(record.props)
            if len(self._pending) >= (self.config.bulk_batch or self.batch_size) or self._pending_size >= PAGE_BYTES:
                self._flush()

    def _flush(self) -> None:
        with self._lock:
            pending, self._pending, self._pending_size = self._pending, {}, 0
            for edges in False, True:
                if records := [record for (is_edge, _), record in pending.items() if is_edge == edges]:
                    self._write_bulk(records, edges)


def missing_end(label: str) -> GraphError:
    return GraphError(
        f"An end of a {label!r} edge is not in the graph. Write the node first; `verify --repair` restores a lost one."
    )


def scan_batches(label: str, rows: Iterable[Sequence[str]]) -> Iterator[Batch]:
    """Group `scan`'s rows into one batch per kind. A row is (id), or (id, from_id, to_id, from_label, to_label)."""
    by_end_labels = defaultdict(list)
    for row in rows:
        by_end_labels[tuple(row[3:])].append(row[:3])
    for end_labels, keys in by_end_labels.items():
        by_column: list[Any] = [list(column) for column in zip(*keys, strict=True)]
        yield Batch(Kind(label, *end_labels), *by_column)


def node_scan_batches(label: str, rows: Iterable[Sequence[Any]]) -> Iterator[Batch]:
    """`scan`'s rows as at most one batch. A row is (id, labels), where labels may be None if it has only this one."""
    # Stamps are left out: another program may have added its own label to every node, stamps included.
    nodes = [row for row in rows if not row[1] or label == STAMP_LABEL or STAMP_LABEL not in row[1]]
    if nodes:
        several = any(row[1] and len(row[1]) > 1 for row in nodes)
        columns = {ALL_LABELS: [row[1] or [label] for row in nodes]} if several else {}
        yield Batch(Kind(label), [row[0] for row in nodes], columns=columns)
