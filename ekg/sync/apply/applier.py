"""Carries out a change set: record the intent, change the graph, then confirm mapping by mapping."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace

import pyarrow as pa

from ekg.sync.apply.writer import GraphWriter
from ekg.sync.job import Job, timed
from ekg.sync.owners import Owner, Role
from ekg.sync.plan.change_set import ChangeSet, WriteBatch
from ekg.sync.plan.planner import TAKEN
from ekg.sync.plan.scratch import id_table
from ekg.sync.workers import ahead
from graph.errors import GraphConfigError, GraphError, GraphUnavailable
from graph.records import Kind

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WriteOptions:
    """How a run writes."""

    run_id: int
    note_bulk_job: Callable[[str], None] | None
    """Set if the run takes the bulk path."""
    unwanted: Mapping[str, Mapping[str, str]] | None
    """Set in a repair: by label, the properties to remove wherever no owner gives them."""


class Applier:
    def __init__(self, job: Job, changes: ChangeSet, writer: GraphWriter, options: WriteOptions) -> None:
        self._job = job
        self._changes = changes
        self._writer = writer
        self._options = options
        self._broken: dict[str, str] = {}

    def apply(self) -> bool:
        """False if the graph refused some rows. They are then marked as rejects, and a new plan must follow."""
        owners = sorted(
            self._job.owners.ours, key=lambda owner: (owner.output_schema.is_edge, owner.output_schema.enrich_only)
        )
        self._record_intent(owners)
        self._erase()
        empty = self._empty_labels(owners)
        for owner in owners:
            try:
                with timed(owner.result):
                    if self._is_blocked(owner):
                        continue
                    self._clear(owner)
                    if owner.role is Role.READ and not self._write(owner, _label(owner) in empty):
                        return False
                    if owner.role is not Role.FROZEN:
                        self._confirm(owner)
                    self._changes.count_done(owner)
            except (GraphUnavailable, GraphConfigError):
                raise
            except GraphError as error:
                log.debug("mapping %s failed", owner.result.name, exc_info=True)
                self._fail(owner, str(error))
        return True

    def _record_intent(self, owners: list[Owner]) -> None:
        """Put in doubt, at one stroke, every known entry that is about to change."""
        job, run_id = self._job, self._options.run_id
        with job.ledger.transaction():
            for owner in owners:
                if owner.role is Role.READ and owner.mapping and not _is_registered(owner):
                    job.applied.register(owner.key, owner.mapping, owner.output_schema)
                if self._changes.counts[owner.key]["entries"]:
                    job.ledger.open(owner.key, run_id)
            if self._total("entries"):
                for entries in job.scratch.stream("plan.early_entries", job.ledger.batch_size):
                    job.ledger.put(run_id, entries)

    def _erase(self) -> None:
        done = 0
        for edges in (True, False) if self._total("erased") else ():
            for batch, owner in self._changes.erasures(edges):
                with timed(owner.result):
                    self._writer.delete(batch)
                done += len(batch)
                self._job.progress("Deleting", done, self._total("erased"))

    def _empty_labels(self, owners: list[Owner]) -> set[tuple[str, bool]]:
        target = self._writer.target
        labels = {_label(owner) for owner in owners if self._changes.counts[owner.key]["written"]}
        return {label for label in labels if target.reads_back and target.is_empty(*label)}

    def _clear(self, owner: Owner) -> None:
        if self._changes.counts[owner.key]["cleared"]:
            for batch, tags in self._changes.clears(owner):
                if batch.columns:
                    self._writer.write_all(batch)
                for edges in tags:
                    self._writer.delete(edges)

    def _write(self, owner: Owner, is_empty: bool) -> bool:
        output_schema, options = owner.output_schema, self._options
        if not owner.is_stored and output_schema.is_edge == bool(output_schema.from_label and output_schema.to_label):
            self._writer.prepare(
                Kind(output_schema.label, output_schema.from_label, output_schema.to_label), output_schema.types
            )
        total, done = self._changes.counts[owner.key]["written"], 0
        if not total:
            return True
        refused: dict[str, str] = {}
        unwanted = options.unwanted[output_schema.label] if options.unwanted else None
        with (
            self._writer.bulk(options.note_bulk_job) if options.note_bulk_job else nullcontext(),
            closing(self._changes.writes(owner, self._writer.batch_size, unwanted)) as items,
            closing(ahead((item, self._announce(item)) for item in items)) as announced,
        ):
            for item, taken in announced:
                refused |= dict.fromkeys(taken, TAKEN) or self._deliver(owner, item, is_empty and item.is_alone)
                done += len(item.batch)
                self._job.progress(f"Writing {owner.result.name}", done, total)
        if refused:
            reasons = pa.table({"id": list(refused), "reason": list(refused.values())})
            self._job.scratch.run("plan.refuse", reasons, key=owner.key)
        return not refused

    def _announce(self, item: WriteBatch) -> set[str]:
        """Record the intent to write a item's new ids. Give those that another tenant has just taken.

        Each of two tenants that race for an id records before it looks, so one at least sees the other.
        """
        ledger = self._job.ledger
        if item.entries is not None:
            with ledger.transaction():
                ledger.put(self._options.run_id, item.entries, replace=item.is_known)
        return set() if item.is_known else ledger.taken(id_table(item.batch.ids))

    def _deliver(self, owner: Owner, item: WriteBatch, is_new: bool) -> dict[str, str]:
        batch = item.batch
        self._writer.prepare(batch.kind, owner.output_schema.types)
        refused = self._writer.write(replace(batch, new=is_new), owner.output_schema.properties)
        if not refused:
            for edges in item.tags:
                self._writer.write_all(replace(edges, new=is_new))
        return refused

    def _confirm(self, owner: Owner) -> None:
        job, key, run_id = self._job, owner.key, self._options.run_id
        counts, size = self._changes.counts[key], job.ledger.batch_size
        self._writer.before_confirm()
        total, checksums = owner.buckets.to_store() if owner.buckets else (None, None)
        checkpoint = owner.checkpoint and replace(owner.checkpoint, total=total)
        with job.ledger.transaction():
            for entries in job.scratch.stream("plan.waiting_entries", size, key=key) if counts["parked"] else ():
                job.ledger.put(run_id, entries)
            for entries in job.scratch.stream("plan.dropped", size, key=key) if counts["dropped"] else ():
                job.ledger.drop(entries)
            has_rejects = counts["rejected"] or counts["rejected_conflicts"]
            rejects = job.scratch.stream("plan.rejects", size, key=key, run_id=run_id) if has_rejects else ()
            job.ledger.replace_rejects(key, rejects)
            if checkpoint is None:
                job.applied.withdraw(key)
            elif checksums is not None or checkpoint != owner.stored_checkpoint:
                job.applied.set_checkpoint(key, checkpoint, checksums or ())
            if self._options.unwanted is not None:
                job.applied.set_suspect(key, False)
            job.ledger.confirm(key)
        owner.rewrite, owner.stored_checkpoint = False, checkpoint

    def _is_blocked(self, owner: Owner) -> bool:
        """Skip a mapping whose changes rest on nodes that could not be written."""
        output_schema, counts = owner.output_schema, self._changes.counts[owner.key]
        needs = {output_schema.from_label, output_schema.to_label} if output_schema.is_edge else {output_schema.label}
        if (output_schema.is_edge or output_schema.enrich_only) and (counts["entries"] or counts["written"]):
            for label, name in self._broken.items():
                if not needs.isdisjoint({label, None}):
                    self._fail(owner, f"It needs the nodes of mapping {name}, which failed. Mend that one.")
                    return True
        return False

    def _fail(self, owner: Owner, error: str) -> None:
        owner.result.status, owner.result.error = "failed", error
        if not (owner.output_schema.is_edge or owner.output_schema.enrich_only):
            self._broken[owner.output_schema.label] = owner.result.name

    def _total(self, count: str) -> int:
        return sum(counts[count] for counts in self._changes.counts.values())


def _label(owner: Owner) -> tuple[str, bool]:
    return owner.output_schema.label, owner.output_schema.is_edge


def _is_registered(owner: Owner) -> bool:
    stored, mapping = owner.applied, owner.mapping
    assert mapping
    names = (mapping.name, mapping.table.source.name, mapping.table.name, False)
    return bool(stored and (stored.mapping_name, stored.source_name, stored.table_name, stored.is_withdrawn) == names)
