"""The Amazon Neptune target: chained Gremlin upserts over HTTP, and the bulk loader for full runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from graph import gremlin
from graph.base import GraphTargetConfig
from graph.batching import SizeLimitedFetch, delete_in_chunks, in_parts
from graph.errors import GraphError, GraphRefused
from graph.gremlin import Raw, all_elements, call, literal, project, quote
from graph.neptune import csv
from graph.neptune import values as neptune_values
from graph.neptune.client import NeptuneClient
from graph.neptune.loader import Loader
from graph.neptune.settings import NeptuneSettings, host_and_port
from graph.neptune.staging import Staging
from graph.neptune.values import check_names, is_text, storable
from graph.record_target import RecordTarget, missing_end, node_scan_batches, scan_batches
from graph.records import STAMP_LABEL, Batch, BulkRecord, Kind

Element = dict[str, Any]
"""An element's `id` and `label`, an edge's `from` and `to`, and `props` if they were asked for."""

EDGES_PER_DELETE = 10_000
IDS_PER_PAGE = 100_000
_IDS_PER_REQUEST = 1_000
_FETCHED_PER_REQUEST = 100  # Answers are not streamed, and the next elements may be far larger than the last.
_STEPS_PER_REQUEST = 1_475  # AWS advises at most 1,500. The rest is left for the step that ends each chain.
_BYTES_PER_REQUEST = 8 * 2**20
_UPSERTS_PER_CHAIN = 10  # In TinkerPop, a chain costs the square of its length.
_ENDS = {"from": "outV().id()", "to": "inV().id()"}


class NeptuneTarget(RecordTarget):
    """A request is one transaction, and a batch may take several. Thread-safe, except for bulk loads."""

    reads_back = True
    marks_own = False
    parallel_writers = True
    has_bulk_loader = True
    batch_size = 1_000

    def __init__(self, config: GraphTargetConfig) -> None:
        super().__init__(config)
        settings = NeptuneSettings(config)
        self._client = NeptuneClient(settings)
        self._loader = Loader(self._client, settings)
        self._staging: Staging | None = None
        self._job_id = ""
        self._limited_fetch = SizeLimitedFetch(self._fetch, _FETCHED_PER_REQUEST)

    @classmethod
    def address(cls, config: GraphTargetConfig) -> str:
        return host_and_port(config.endpoint)

    def join_run(self, writer: str, note_job: Callable[[str], None]) -> None:
        self._loader.join(writer, note_job)

    def prepare(self, kind: Kind, types: Mapping[str, str]) -> None:
        check_names(kind.label, *types)

    def write_bulk_batch(self, batch: Batch) -> None:
        self._flush()
        self._write_bulk(list(batch.records()), batch.kind.is_edge)

    def delete_batch(self, batch: Batch) -> None:
        drop = self._drop_edges if batch.kind.is_edge else self._drop_vertices
        _in_parts(drop, [found["id"] for found in self._existing(batch, values=False)])

    def fetch(self, batch: Batch) -> Iterator[BulkRecord]:
        return self._limited_fetch(batch)

    def scan(self, label: str, edges: bool) -> Iterator[Batch]:
        end_labels = {"from_label": "outV().label()", "to_label": "inV().label()"}
        shape = project({"id": "id()"} | (_ENDS | end_labels if edges else {"label": "label()"}))
        after = ""
        while True:
            page = f"g.{all_elements(edges)}.hasLabel({quote(label)}){after}.order().by(id).limit({IDS_PER_PAGE})"
            found = self._client.read(f"{page}.{shape}")
            if edges:
                rows = (
                    (e["id"], e["from"], e["to"], *(e[end].partition("::")[0] for end in end_labels)) for e in found
                )
                batches = scan_batches(label, rows)
            else:
                batches = node_scan_batches(label, ((node["id"], node["label"].split("::")) for node in found))
            for batch in batches:
                yield from batch.split(self.batch_size)
            if len(found) < IDS_PER_PAGE:
                return
            after = f".has(id,gt({quote(found[-1]['id'])}))"

    def labels(self, edges: bool) -> set[str]:
        joined = self._client.read(f"g.{all_elements(edges)}.label().dedup()")
        return {label for labels in joined for label in labels.split("::")} - {STAMP_LABEL}

    def is_empty(self, label: str, edges: bool) -> bool:
        return not self._client.read(f"g.{all_elements(edges)}.hasLabel({quote(label)}).limit(1).id()")

    def stored_form(self, value: Any, data_type: str) -> Any:
        return neptune_values.stored_form(value, data_type)

    def delete_vertex(self, node_id: str) -> None:
        self._drop_vertices([node_id])

    def delete_edge(self, edge_id: str) -> None:
        self._drop_edges([edge_id])

    def begin_bulk(self) -> None:
        self._abandon_bulk()
        self._staging = self._loader.new_staging()

    def commit_bulk(self) -> str:
        self._flush()
        self._load_staged()
        job_id, self._job_id, self._staging = self._job_id, "", None
        return job_id

    def close(self) -> None:
        try:
            self._abandon_bulk()
        finally:
            self._client.close()

    def _write(self, records: Sequence[BulkRecord], edges: bool) -> None:
        stored = list(map(storable, records))
        self._upsert(stored, self._check_existing(stored, edges))

    def _check_existing(self, records: Sequence[BulkRecord], edges: bool) -> set[str]:
        """Return the ids that already exist. An edge that exists between other ends is dropped, and not returned."""
        by_id = {record.id: record for record in records}
        existing, moved = set(), []
        for found in self._look_up(by_id, edges, values=False):
            record = by_id[found["id"]]
            if record.label not in found["label"].split("::"):
                raise GraphRefused(
                    f"The id belongs to a {found['label']!r}, and ids in Neptune are unique across labels. "
                    "Change id_column_expr, or set EKG_ID_PREFIX."
                )
            if _has_ends(found, record):
                existing.add(record.id)
            else:
                moved.append(record.id)
        _in_parts(self._drop_edges, moved)
        return existing

    def _upsert(self, records: Sequence[BulkRecord], existing: set[str]) -> None:
        new_edges = [record for record in records if record.from_id is not None and record.id not in existing]
        if self._has_missing_end(new_edges):
            raise missing_end(new_edges[0].label)
        for steps in gremlin.pack(map(_upsert_steps, records), str, _STEPS_PER_REQUEST, _BYTES_PER_REQUEST):
            _in_parts(lambda part: self._client.write(_chained(part)), steps)

    def _write_bulk(self, records: Sequence[BulkRecord], edges: bool) -> None:
        """Stages rows last, after all checks. The engine resends a refused batch in halves, and no row may go twice."""
        self._open_staging()
        stored = list(map(storable, records))
        existing = self._check_existing(stored, edges)
        by_way: dict[bool, list[BulkRecord]] = {True: [], False: []}
        for record in stored:
            by_way[csv.can_write(record)].append(record)
        if edges and self._has_missing_end(by_way[False]):
            self._load_staged()  # These edges are written directly, and their ends may still be in a staged file.
        self._upsert(by_way[False], existing)
        # The loader ignores a blank field and keeps the old value, so NULLs are applied with Gremlin.
        nulled = [record for record in by_way[True] if record.id in existing and None in record.props.values()]
        _in_parts(lambda part: self._client.read(_drop_null_properties(part, edges)), nulled)
        self._open_staging().add(by_way[True])

    def _has_missing_end(self, edges: Sequence[BulkRecord]) -> bool:
        ends = list({end or "" for edge in edges for end in (edge.from_id, edge.to_id)})
        counts = _in_parts(lambda part: self._client.read(f"g.{_by_id(part, edges=False)}.count()")[0], ends)
        return bool(sum(counts) < len(ends))

    def _load_staged(self) -> None:
        staging, self._staging = self._open_staging(), self._loader.new_staging()
        if staging.has_records:
            self._job_id = self._loader.load(staging)

    def _open_staging(self) -> Staging:
        if self._staging is None:
            raise GraphError("No bulk load is open. Call begin_bulk first.")
        return self._staging

    def _abandon_bulk(self) -> None:
        staging, self._staging, self._pending, self._job_id = self._staging, None, {}, ""
        if staging:
            staging.remove()

    def _fetch(self, batch: Batch) -> Iterator[BulkRecord]:
        for found in self._existing(batch, values=True):
            # A vertex returns a list for each property. Several values stay a list, so that `verify` reports them.
            props = {name: v[0] if isinstance(v, list) and len(v) == 1 else v for name, v in found["props"].items()}
            yield BulkRecord(found["id"], batch.kind.label, props, found.get("from"), found.get("to"))

    def _existing(self, batch: Batch, values: bool) -> list[Element]:
        """The batch's elements that exist in the graph with that label and, for edges, with those ends."""
        asked = {record.id: record for record in batch.records()}
        return [
            found
            for found in self._look_up(asked, batch.kind.is_edge, values)
            if batch.kind.label in found["label"].split("::") and _has_ends(found, asked[found["id"]])
        ]

    def _look_up(self, ids: Iterable[str], edges: bool, values: bool) -> list[Element]:
        parts = {"id": "id()", "label": "label()"} | (_ENDS if edges else {})
        shape = project(parts | {"props": "valueMap()"} if values else parts)
        valid_ids = list(filter(is_text, ids))
        answers = _in_parts(lambda part: self._client.read(f"g.{_by_id(part, edges)}.{shape}"), valid_ids)
        return [found for answer in answers for found in answer]

    def _drop_edges(self, ids: Sequence[str]) -> None:
        self._client.read(f"g.{_by_id(ids, edges=True)}.drop()")

    def _drop_vertices(self, ids: Sequence[str]) -> None:
        vertices = _by_id(ids, edges=False)
        delete_in_chunks(lambda limit: self._client.read(f"g.{gremlin.detach(vertices, limit)}")[0], EDGES_PER_DELETE)
        self._client.read(f"g.{vertices}.drop()")


def _in_parts(send: Callable[[Sequence[Any]], Any], items: Sequence[Any]) -> list[Any]:
    return in_parts(send, items, _IDS_PER_REQUEST)


def _has_ends(found: Element, record: BulkRecord) -> bool:
    return (found.get("from"), found.get("to")) == (record.from_id, record.to_id)


def _by_id(ids: Iterable[str], edges: bool) -> str:
    return call("E" if edges else "V", ids, quote)


def _upsert_steps(record: BulkRecord) -> str:
    props = {k: None if v is None else Raw(literal(v, record.types[k])) for k, v in record.props.items()}
    if record.from_id is None or record.to_id is None:
        add = gremlin.add_vertex(record.label, {Raw("id"): record.id}, literal)
        return gremlin.upsert(f"V({quote(record.id)})", add, props, literal, single=True)
    source, target = f"V({quote(record.from_id)})", f"V({quote(record.to_id)})"
    add = f"addE({quote(record.label)}).from(__.{source}).to(__.{target}).property(id,{quote(record.id)})"
    return gremlin.upsert(gremlin.find_edge(source, record.label, record.id, literal), add, props, literal)


def _chained(upserts: Sequence[str]) -> str:
    """The upserts as one script, which Neptune runs as one transaction."""
    starts = range(0, len(upserts), _UPSERTS_PER_CHAIN)
    return ".iterate();".join("g." + ".".join(upserts[at : at + _UPSERTS_PER_CHAIN]) for at in starts) + ".id()"


def _drop_null_properties(records: Sequence[BulkRecord], edges: bool) -> str:
    """One statement for each property that some of the records have as `None`."""
    ids_by_name = defaultdict(list)
    for record in records:
        for name, value in record.props.items():
            if value is None:
                ids_by_name[name].append(record.id)
    drops = (f"g.{_by_id(ids, edges)}.properties({quote(name)}).drop()" for name, ids in ids_by_name.items())
    return ".iterate();".join(drops)
