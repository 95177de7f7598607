"""A plan's outcome: its counts, and the batches that carry it out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ekg.model.chunk import Chunk
from ekg.model.output_schema import Property, left_behind, share_of
from ekg.store.ledger import ENTRY
from ekg.sync.apply.delete_stops import MASS_DELETE_FLOOR, DeleteStop, coverage_stop, share_stop
from ekg.sync.job import Job
from ekg.sync.owners import Owner
from graph.records import TAG_LABEL, TAGGED_AS, Batch, Kind, tagged_as_id

EXAMPLES = 5
WRITE_BATCH_SIZE = 20_000


@dataclass(frozen=True)
class WriteBatch:
    """Elements to write, with their tags and the ledger entries that must be stored first."""

    batch: Batch
    tags: list[Batch]
    entries: pa.Table | None
    is_known: bool
    """The ledger had these ids before the run."""
    is_alone: bool
    """No other mapping has a share in them."""


class ChangeSet:
    """Valid until the next plan is made."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._scratch = job.scratch
        self.counts: dict[int, Counter[str]] = defaultdict(Counter)
        for name in ("rows", "unplaced", "changes", "rejects"):
            for row in job.scratch.run(f"plan.count_{name}"):
                self.counts[row.pop("key")].update(row)

    def tally(self) -> None:
        """Put into each mapping's result all counts but those of writes and deletes. Call it before applying."""
        ledger = self._job.ledger
        for result in self._job.owners.results:
            total: Counter[str] = Counter()
            is_window = False
            for owner in self._job.owners.ours:
                if owner.result is result:
                    total.update(self.counts[owner.key])
                    is_window |= owner.is_window
                    if owner.is_stored and (owner.output_schema.is_edge or owner.output_schema.enrich_only):
                        total["more_waiting"] += ledger.count(owner.key, waiting=True)
            result.read, result.waiting, result.rejected = total["read"], total["more_waiting"], total["rejected"]
            result.duplicates, result.conflicts = total["duplicates"], total["conflicts"]
            result.no_endpoint, result.rejected_conflicts = total["no_endpoint"], total["rejected_conflicts"]
            waiting = total["read_and_waiting"] if is_window else result.waiting
            others = total["unplaced"] + waiting + total["written"] + result.written
            result.unchanged = max(total["usable"] - others, 0)

    def count_done(self, owner: Owner) -> None:
        owner.result.written += self.counts[owner.key]["written"]
        owner.result.deleted += self.counts[owner.key]["deleted"]

    def preview(self) -> None:
        """Fill in the results as if the changes had been applied, with a few ids of each kind."""
        for owner in self._job.owners.ours:
            self.count_done(owner)
        for row in self._scratch.run("plan.examples", count=EXAMPLES):
            self._job.owners[row["key"]].result.samples.setdefault(row["fate"], row["ids"])

    def delete_stops(self) -> Iterator[DeleteStop]:
        erased = sum(counts["erased"] for counts in self.counts.values())
        for owner in self._job.owners.ours:
            if lost := self.counts[owner.key]["lost"]:
                yield from coverage_stop(self._job, owner, lost)
                may_detach = lost < MASS_DELETE_FLOOR <= erased and not owner.output_schema.is_edge
                edges = self._scratch.run("plan.count_detached", key=owner.key)[0]["count"] if may_detach else 0
                if lost + edges >= MASS_DELETE_FLOOR:
                    total = self._job.ledger.count(owner.key, waiting=False)
                    yield from share_stop(self._job, owner, lost, total, edges)

    def erasures(self, edges: bool) -> Iterator[tuple[Batch, Owner]]:
        """Elements to delete, with an owner of theirs."""
        for rows in self._scratch.stream("plan.erasures", WRITE_BATCH_SIZE, edges=edges):
            for (*kind, key), part in _groups(rows, "label", "from_label", "to_label", "key"):
                yield elements(Kind(*kind), part), self._job.owners[key]

    def clears(self, owner: Owner) -> Iterator[tuple[Batch, list[Batch]]]:
        """Writes that take a mapping's properties off elements that stay, each with the tag edges to delete."""
        for rows in self._scratch.stream("plan.clears", WRITE_BATCH_SIZE, key=owner.key):
            for (*ends, keys, writers), part in _groups(rows, "from_label", "to_label", "peers", "writers"):
                peers = self._in_order(keys)
                earlier = [p.output_schema for p in peers if p.rank < owner.rank and p.key not in writers]
                types = left_behind(owner.output_schema, [peer.output_schema for peer in peers], earlier)
                columns = {name: [None] * part.num_rows for name in types}
                batch = elements(Kind(owner.output_schema.label, *ends), part, columns, types)
                kept = {tag_id for peer in peers for tag_id in peer.output_schema.tag_ids}
                yield batch, _tag_edges(batch, [tag_id for tag_id in owner.output_schema.tag_ids if tag_id not in kept])

    def writes(self, owner: Owner, size: int, unwanted: Mapping[str, str] | None) -> Generator[WriteBatch, None, None]:
        """A mapping's share of each element. Those `unwanted` properties that no owner gives are set to None."""
        for rows, staged in self._staged_writes(owner, size):
            by = ("from_label", "to_label", "peers", "with_tags", "is_late", "is_held")
            for (*ends, keys, with_tags, is_late, is_held), positions in _positions(rows, *by).items():
                chunk = staged if len(positions) == len(staged) else staged.take(positions)
                peers = self._in_order(keys or [owner.key])
                given, blank = share_of(peers.index(owner), [peer.output_schema for peer in peers], unwanted or {})
                batch = _with_values(Kind(owner.output_schema.label, *ends), chunk, given, blank)
                tags = _tag_edges(batch, owner.output_schema.tag_ids if with_tags else ())
                yield WriteBatch(batch, tags, _entries(owner, chunk) if is_late else None, is_held, keys is None)

    def _staged_writes(self, owner: Owner, size: int) -> Iterator[tuple[pa.Table, Chunk]]:
        for rows in self._scratch.stream("plan.writes", size, key=owner.key):
            start = 0
            for staged in self._scratch.gather(rows["seq"].to_pylist()):
                yield rows.slice(start, len(staged)), staged
                start += len(staged)

    def _in_order(self, keys: Iterable[int]) -> list[Owner]:
        return sorted((self._job.owners[key] for key in keys), key=lambda owner: owner.rank)


def elements(
    kind: Kind,
    keys: pa.Table,
    columns: Mapping[str, Sequence[Any]] | None = None,
    types: Mapping[str, str] | None = None,
) -> Batch:
    ends = [keys[end].to_pylist() if kind.is_edge else () for end in ("from_id", "to_id")]
    return Batch(kind, keys["id"].to_pylist(), ends[0], ends[1], columns or {}, types or {})


def batches(rows: pa.Table) -> Iterator[Batch]:
    """Rows that name elements of any kinds, as batches."""
    for kind, part in _groups(rows, "label", "from_label", "to_label"):
        yield elements(Kind(*kind), part)


def _with_values(kind: Kind, chunk: Chunk, given: list[Property], blank: dict[str, str]) -> Batch:
    columns: dict[str, list[Any]] = {name: [None] * len(chunk) for name in blank}
    types = dict(blank)
    for item in given:
        values = columns[item.name] = chunk.columns[item.name]
        for name, text in item.companions.items():
            columns[name] = [None if value is None else text for value in values]
        types |= item.types
    return elements(kind, chunk.keys, columns, types)


def _tag_edges(nodes: Batch, tag_ids: Collection[str]) -> list[Batch]:
    kind = Kind(TAGGED_AS, nodes.kind.label, TAG_LABEL)
    return [
        Batch(kind, [tagged_as_id(node, tag) for node in nodes.ids], nodes.ids, [tag] * len(nodes)) for tag in tag_ids
    ]


def _entries(owner: Owner, chunk: Chunk) -> pa.Table:
    keys, no = chunk.keys, pa.repeat(False, len(chunk))
    key = pa.repeat(pa.scalar(owner.key, pa.int32()), len(chunk))
    columns = [key, keys["key_hash"], no, no, keys["id"], keys["fingerprint"], keys["from_id"], keys["to_id"]]
    return pa.table(columns, schema=ENTRY)


def _positions(rows: pa.Table, *names: str) -> dict[tuple[Any, ...], list[int]]:
    """Where each combination of the columns' values stands. Lists come as tuples."""
    columns = []
    for name in names:
        column = rows[name]
        if column.null_count == len(column) or (not pa.types.is_list(column.type) and len(column.unique()) == 1):
            columns.append([column[0].as_py()] * len(column))
        else:
            columns.append([tuple(value) if isinstance(value, list) else value for value in column.to_pylist()])
    positions: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for position, values in enumerate(zip(*columns, strict=True)):
        positions[values].append(position)
    return positions


def _groups(rows: pa.Table, *names: str) -> Iterator[tuple[tuple[Any, ...], pa.Table]]:
    for values, positions in _positions(rows, *names).items():
        yield values, rows.take(positions)
