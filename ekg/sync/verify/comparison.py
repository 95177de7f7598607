"""Compares the graph itself with what a fresh load would give, and readies the repair."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ekg.model.expressions import Expression
from ekg.model.mapping import Mapping
from ekg.model.results import MappingDrift, RunResult
from ekg.model.stamp import Stamp
from ekg.sync.apply.delete_stops import DeleteStop, coverage_stop, share_stop
from ekg.sync.apply.tags import Tags
from ekg.sync.apply.writer import GraphWriter
from ekg.sync.job import Job
from ekg.sync.listener import WriteListener
from ekg.sync.owners import Owner, Role
from ekg.sync.plan.change_set import EXAMPLES, WRITE_BATCH_SIZE, ChangeSet, batches
from ekg.sync.plan.planner import Planner
from graph.base import GraphTarget
from graph.records import ALL_LABELS, STAMP_LABEL, TAG_LABEL, TAGGED_AS, Batch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Doubts:
    """What is not known of the graph, and so limits or widens a repair."""

    maybe_restored: bool
    other_writers: list[Stamp]
    """Those whose ids the run database cannot list."""
    spares_strays: bool
    """Whether an element that the ledger lacks may be that of a writer with no stamp."""


class Comparison:
    """Made once every source has been read in full. It changes nothing until `start_repair`."""

    def __init__(
        self, job: Job, planner: Planner, target: GraphTarget, tags: Tags, listener: WriteListener, doubts: Doubts
    ) -> None:
        self._listener = listener
        self._job = job
        self._target = target
        self._run = job.scratch.run
        # Another program may since have taken up a property that we dropped. Only an old copy brings ours back.
        self.unwanted: dict[str, dict[str, str]] = defaultdict(dict)
        for owner in job.owners.ours + (job.owners.having(Role.WITHDRAWN) if doubts.maybe_restored else []):
            self.unwanted[owner.output_schema.label] |= owner.output_schema.types
        self.tag_faults = tags.drift(target)
        self._scan(planner)
        changes = self._plan_everything(planner)
        self._run("verify.compare_ids", tagged_as=TAGGED_AS, tag_label=TAG_LABEL)
        self._run("verify.find_missing")
        starts = self._id_starts(doubts.maybe_restored)[: 0 if doubts.spares_strays else None]
        self._run("verify.find_extra", starts, tagged_as=TAGGED_AS, tags=tags.ever_ours)
        self._run("verify.spare_copies")
        self._spare_others(doubts.other_writers)
        self._run("verify.add_extra")
        for owner in job.owners.having(Role.READ):
            self._compare_values(changes, owner)
        self.mappings = self._summary(changes)
        self._run("verify.unsettle_drift")
        self._run("verify.unsettle")

    def delete_stops(self) -> Iterator[DeleteStop]:
        for row in self._run("verify.count_strays", tagged_as=TAGGED_AS):
            owner = self._job.owners[row["key"]]
            yield from coverage_stop(self._job, owner, row["count"])
            yield from share_stop(self._job, owner, row["count"], row["total"], row["detached"])

    def count_strays(self, result: RunResult) -> None:
        """Count as deleted what `start_repair` deletes. The change set does not know of it."""
        for row in self._run("verify.strays_by_owner"):
            owner = self._job.owners[row["key"]]
            if owner.role is Role.FROZEN:
                continue
            owner.result.deleted += row["count"]
            # A withdrawn mapping has no part in a run, until an older copy of the graph brings its elements back.
            if owner.result not in result.mappings:
                result.mappings.append(owner.result)

    def start_repair(self, writer: GraphWriter, run_id: int) -> None:
        """Put the damaged entries in doubt, for the change set to settle, and delete what the ledger never had."""
        ledger, scratch = self._job.ledger, self._job.scratch
        with ledger.transaction():
            for row in self._run("verify.unsettled_keys"):
                ledger.open(row["key"], run_id)
            for entries in scratch.stream("verify.unsettled_entries", ledger.batch_size):
                ledger.put(run_id, entries)
        for edges in (True, False):
            for rows in scratch.stream("verify.strays", WRITE_BATCH_SIZE, edges=edges):
                for batch in batches(rows):
                    writer.delete(batch)

    def _scan(self, planner: Planner) -> None:
        owners = self._job.owners
        self._run("verify.create")
        labels = {
            (owner.output_schema.label, owner.output_schema.is_edge)
            for owner in owners
            if owner.role is not Role.FOREIGN
        }
        labels |= {(label, edges) for edges in (False, True) for label in self._target.labels(edges)}
        done = 0
        for label, edges in sorted((labels | {(TAGGED_AS, True)}) - {(TAG_LABEL, False), (STAMP_LABEL, False)}):
            for batch in self._target.scan(label, edges):
                ends = (batch.from_ids, batch.to_ids) if edges else ([None] * len(batch),) * 2
                rows = pa.table([pa.array(ids, pa.string()) for ids in (batch.ids, *ends)], ["id", "from_id", "to_id"])
                self._run(
                    "verify.see", rows, label=label, from_label=batch.kind.from_label, to_label=batch.kind.to_label
                )
                if ALL_LABELS in batch.columns:
                    every = pa.array(batch.columns[ALL_LABELS], pa.list_(pa.string()))
                    self._run("verify.see_labels", pa.table({"id": rows["id"], "labels": every}))
                done += len(batch)
                self._job.progress("Reading the graph", done, None)
        # After the scan: another tenant records an id before it writes it, and may have begun meanwhile.
        owners.refresh(self._job.applied.mappings())
        for owner in owners:
            planner.hold_whole(owner)
        self._run("plan.owners", owners.to_table())
        self._run("verify.merge_labels")
        self._run("verify.find_absent")
        self._run("verify.unsettle")

    def _id_starts(self, maybe_restored: bool) -> pa.Table:
        """How each mapping's ids begin, where that tells them from another program's."""
        owners = self._job.owners
        # A mapping that was not read, and that the ledger lacks, may have elements here that nothing can account for.
        unknown = {owner.output_schema.label for owner in owners.having(Role.FROZEN) if not owner.is_stored}
        frozen = [owner.output_schema for owner in owners.having(Role.FROZEN) if maybe_restored]
        unknown_ends = unknown | {output_schema.label for output_schema in frozen if not output_schema.is_edge}
        starts = {}
        for owner in owners.having(Role.READ, Role.RETIRED, Role.FROZEN, Role.WITHDRAWN):
            output_schema, start = owner.output_schema, owner.output_schema.id_prefix
            ends = {output_schema.from_label, output_schema.to_label} if output_schema.is_edge else set()
            if output_schema.label in unknown or (unknown_ends and ends & {*unknown_ends, None}):
                continue
            if not (start or self._target.marks_own) and owner.role is Role.READ and owner.mapping:
                start = _first_text(owner.mapping)
            if start or self._target.marks_own:
                starts[owner.key] = start
        return pa.table({"key": pa.array(starts, pa.int32()), "start": pa.array(starts.values(), pa.string())})

    def _spare_others(self, stamps: list[Stamp]) -> None:
        """Where our prefix begins with another writer's, an id is ours if it goes on as the mapping's ids do."""
        prefix = self._job.settings.ekg_id_prefix
        texts = defaultdict(list)
        for owner in self._job.owners.having(Role.READ):
            if owner.mapping and (text := _first_text(owner.mapping)):
                texts[owner.output_schema.label].append(prefix + text)
        claims = {
            (item.output_schema.label, item.output_schema.id_prefix) for stamp in stamps for item in stamp.mappings
        }
        rows = [
            {"label": label, "start": start, "ours": texts[label] if len(start) < len(prefix) else []}
            for label, start in claims
        ]
        schema = pa.schema({"label": pa.string(), "start": pa.string(), "ours": pa.list_(pa.string())})
        table = pa.Table.from_pylist(rows, schema)
        for row in self._run("verify.count_unclear", table, prefix=prefix):
            log.warning(
                "%s %s elements have no row here, and are left since they may be another tenant's. Give every tenant "
                "of this graph an EKG_ID_PREFIX that no other's begins with.",
                *(f"{row['count']:,}", row["label"]),
            )
        self._run("verify.spare_others", table)

    def _plan_everything(self, planner: Planner) -> ChangeSet:
        """A plan that writes every element is the list of what the graph should hold."""
        before = {owner: owner.rewrite for owner in self._job.owners.ours}
        for owner in before:
            owner.rewrite = True
        changes = planner.plan()
        for owner, rewrite in before.items():
            owner.rewrite = rewrite
        return changes

    def _compare_values(self, changes: ChangeSet, owner: Owner) -> None:
        if self._target.is_empty(owner.output_schema.label, owner.output_schema.is_edge):
            return
        done, total = 0, changes.counts[owner.key]["written"]
        for item in changes.writes(owner, WRITE_BATCH_SIZE, self.unwanted[owner.output_schema.label]):
            parts = item.batch.split(self._target.batch_size)
            if faults := dict(fault for part in parts for fault in self._differences(part, owner)):
                rows = pa.table({"id": list(faults), "fault": list(faults.values())})
                self._run("verify.add_differing", rows, key=owner.key)
            done += len(item.batch)
            self._job.progress(f"Comparing {owner.result.name}", done, total)

    def _differences(self, batch: Batch, owner: Owner) -> Iterator[tuple[str, str]]:
        assert owner.mapping
        unwatched = owner.mapping.unwatched
        stale = self._listener.differences(batch, owner.output_schema.properties)
        position = {element_id: at for at, element_id in enumerate(batch.ids)}
        for record in self._target.fetch(batch):
            wrong = set(stale.get(record.id, ()))
            for name, values in batch.columns.items():
                value = values[position[record.id]]
                expected = None if value is None else self._target.stored_form(value, batch.types[name])
                if not _same(expected, record.props.get(name)):
                    wrong.add(name)
            if wrong:
                yield record.id, "outside_hash_columns" if wrong <= unwatched else "differing"

    def _summary(self, changes: ChangeSet) -> list[MappingDrift]:
        owners = self._job.owners
        drifts = {r.mapping_id: MappingDrift(r.mapping_id, r.name, r.status, r.error) for r in owners.results}
        for owner in owners.ours:
            drifts[owner.result.mapping_id].checked += changes.counts[owner.key]["written"]
            drifts[owner.result.mapping_id].rejected += changes.counts[owner.key]["rejected"]
        frozen = {owner.key: drifts[owner.result.mapping_id] for owner in owners.having(Role.FROZEN)}
        for row in self._run("verify.count_kept"):
            if row["key"] in frozen:
                frozen[row["key"]].paused += row["count"]
        for row in self._run("verify.strays_by_owner"):
            if row["key"] in frozen:
                frozen[row["key"]].until_read += row["count"]
        for row in self._run("verify.summary", count=EXAMPLES):
            result = owners[row["key"]].result
            drift = drifts.setdefault(result.mapping_id, MappingDrift(result.mapping_id, result.name, result.status))
            drift.add(row["fault"], row["count"], row["ids"])
            drift.until_sweep += row["until_sweep"]
        tags = MappingDrift("", TAG_LABEL, checked=len(self._job.definitions.tags))
        for tag_id, fault in self.tag_faults.items():
            tags.add(fault, 1, [tag_id])
        return [*drifts.values(), *([tags] if tags.checked or tags.faults else []), *self._listener.drift()]


def _first_text(mapping: Mapping) -> str:
    """The constant text that each of its ids begins with."""
    first = (Expression(mapping.id_column_expr).template or ("",))[0]
    return first if isinstance(first, str) else ""


def _same(ours: Any, theirs: Any) -> bool:
    """Equal, where NaN equals NaN and True does not equal 1."""
    if isinstance(ours, list):
        return isinstance(theirs, list) and len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if ours == theirs:
        return isinstance(ours, bool) == isinstance(theirs, bool)
    return bool(ours != ours and theirs != theirs)
