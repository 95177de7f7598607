"""Reads one tenant's elements out of a graph that others may share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ekg.errors import EkgError
from ekg.store.applied import AppliedState
from ekg.store.ledger import Ledger
from ekg.sync.scratch import id_table
from ekg.workspace import Workspace
from graph.records import TAG_LABEL, TAGGED_AS, Batch, BulkRecord, Kind, tagged_as_id


class TenantGraph:
    """Streams the nodes, then the edges between them, and counts both.

    Nothing in a graph marks a tenant, so an element is ours only if our ledger has it.
    """

    def __init__(self, workspace: Workspace) -> None:
        applied = AppliedState(workspace.run_database, workspace.graph_name)
        self._keys: dict[tuple[str | None, bool], list[int]] = defaultdict(list)
        self._labels: dict[bool, set[str]] = {False: set(), True: {TAGGED_AS}}
        for item in applied.mappings():
            if not (item.is_foreign or item.footprint.enrich_only):
                self._keys[item.footprint.label, item.footprint.is_edge].append(item.mapping_key)
                self._labels[item.footprint.is_edge].add(item.footprint.label)
        if not self._keys:
            raise EkgError(f"This tenant has loaded nothing into {workspace.graph_name}. Run with --mode full first.")
        self._ledger = Ledger(workspace.run_database, workspace.graph_name)
        self._target = workspace.target_as_found
        self._tags = set(applied.tags())
        self.nodes = self.edges = 0

    def __iter__(self) -> Iterator[BulkRecord]:
        for batch in self._batches():
            # By id, since an edge that another program has copied comes twice.
            records = {record.id: record for record in self._target.fetch(batch)}
            if batch.kind.is_edge:
                self.edges += len(records)
            else:
                self.nodes += len(records)
            yield from records.values()
        self._ledger.check_lock()

    def _batches(self) -> Iterator[Batch]:
        size = self._target.batch_size
        yield from Batch(Kind(TAG_LABEL), sorted(self._tags)).split(size)
        for edges, labels in self._labels.items():
            for label in sorted(labels):
                for batch in self._target.scan(label, edges):
                    yield from self._ours(batch).split(size)

    def _ours(self, batch: Batch) -> Batch:
        if batch.kind.is_edge:
            edges = sorted(self._our_edges(batch))
            return Batch(batch.kind, [e[0] for e in edges], [e[1] for e in edges], [e[2] for e in edges])
        return Batch(batch.kind, sorted(self._our_nodes(batch.kind.label, batch.ids)))

    def _our_nodes(self, label: str | None, ids: Sequence[str]) -> set[str]:
        if label == TAG_LABEL:
            return self._tags
        return {entry[0] for entry in self._placed(label, False, ids)}

    def _our_edges(self, batch: Batch) -> set[tuple[str, ...]]:
        kind = batch.kind
        starts, ends = self._our_nodes(kind.from_label, batch.from_ids), self._our_nodes(kind.to_label, batch.to_ids)
        edges = zip(batch.ids, batch.from_ids, batch.to_ids, strict=True)
        inside: set[tuple[str, ...]] = {edge for edge in edges if edge[1] in starts and edge[2] in ends}
        if kind.label == TAGGED_AS:
            # The ledger has no entry for the edge to a tag.
            return {edge for edge in inside if edge[2] in self._tags and edge[0] == tagged_as_id(*edge[1:])}
        return inside & self._placed(kind.label, True, batch.ids)

    def _placed(self, label: str | None, edges: bool, ids: Sequence[str]) -> set[tuple[str, ...]]:
        """Each id that our ledger has in the graph under this label, with its ends."""
        keys = self._keys.get((label, edges))
        found: set[tuple[str, ...]] = set()
        for rows in self._ledger.of_ids(id_table(list(set(ids))), keys) if keys else ():
            columns = (rows[name].to_pylist() for name in ("waiting", "id", "from_id", "to_id"))
            found.update(entry[1:] for entry in zip(*columns, strict=True) if not entry[0])
        return found
