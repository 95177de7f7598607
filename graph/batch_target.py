"""The base class for targets that need an element's label to find it, and so write only whole batches."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence

from graph.record_target import RecordTarget, missing_end
from graph.records import Batch, BulkRecord, Kind


class BatchTarget(RecordTarget):
    """Turns single records into batches. A record lacks its ends' labels, so they are looked up in the graph."""

    @abstractmethod
    def write_batch(self, batch: Batch) -> None: ...

    @abstractmethod
    def delete_batch(self, batch: Batch) -> None: ...

    @abstractmethod
    def _labels_of(self, ids: set[str]) -> dict[str, str]:
        """The label of each of these nodes, by id. Nodes that do not exist are left out."""

    def delete_vertex(self, node_id: str) -> None:
        if label := self._labels_of({node_id}).get(node_id):
            self.delete_batch(Batch(Kind(label), [node_id]))

    def _write(self, records: Sequence[BulkRecord], edges: bool) -> None:
        ends = [(record.from_id or "", record.to_id or "") if edges else () for record in records]
        wanted = {end for pair in ends for end in pair}
        labels = self._labels_of(wanted) if wanted else {}
        groups = defaultdict(list)
        for record, pair in zip(records, ends, strict=True):
            if not all(end in labels for end in pair):
                raise missing_end(record.label)
            groups[Kind(record.label, *(labels[end] for end in pair)), tuple(record.props)].append(record)
        for (kind, names), group in groups.items():
            from_ids, to_ids = [record.from_id or "" for record in group], [record.to_id or "" for record in group]
            columns = {name: [record.props[name] for record in group] for name in names}
            self.write_batch(Batch(kind, [record.id for record in group], from_ids, to_ids, columns, group[0].types))
