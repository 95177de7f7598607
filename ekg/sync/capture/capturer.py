"""Reads from each source as little as will show what changed."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import partial
from hashlib import sha256
from typing import Any

from ekg.db.retry import with_retries
from ekg.errors import MappingError, SourceUnavailable
from ekg.model.watermark import HighWater, overlap_needed, window_start
from ekg.sources.factory import SourceConnectionFactory
from ekg.store.applied import Checkpoint, Total
from ekg.store.runs import utc_now
from ekg.sync.apply.delete_stops import CONFIRM
from ekg.sync.capture.key_check import KeyCheck
from ekg.sync.capture.reader import Chunks, Reader
from ekg.sync.job import Job, timed
from ekg.sync.owners import Owner, Role
from ekg.sync.plan.buckets import Buckets
from ekg.sync.plan.scratch import id_table

# Past this many ids, one scan of the table costs less than asking for each, and needs less memory.
MAX_ASKED = 100_000

log = logging.getLogger(__name__)


class Detector:
    """Stages source rows in the scratch space. A mapping that cannot be read is frozen, and its result says why."""

    def __init__(self, job: Job, sources: SourceConnectionFactory) -> None:
        self._job = job
        self._sources = sources
        self._readers: dict[int, Reader] = {}

    def read_all(self, sweep: bool) -> None:
        for owner in self._job.owners.having(Role.READ):
            self._attempt(owner, partial(self._read, owner, sweep))

    def read_again(self, owner: Owner, ids: Collection[str]) -> None:
        """Read all rows of these ids, whatever the watermark or the checksums say."""
        self._attempt(owner, partial(self._read_again, owner, ids))

    def release(self) -> None:
        """End the sources' snapshots."""
        self._readers.clear()
        self._sources.close()

    def _attempt(self, owner: Owner, step: Callable[[], None]) -> None:
        def once() -> None:
            try:
                step()
            except SourceUnavailable:
                self._readers.clear()
                raise

        try:
            with timed(owner.result):
                with_retries(lambda error: isinstance(error, SourceUnavailable))(once)
        except MappingError as error:
            log.debug("mapping %s failed", owner.result.name, exc_info=True)
            message = owner.mapping.worded(str(error)) if owner.mapping else str(error)
            owner.result.status, owner.result.error = "failed", message
            self._job.owners.freeze(owner.result)
            self._job.scratch.run("plan.unstage", key=owner.key)

    def _reader(self, owner: Owner) -> Reader:
        if owner.key not in self._readers:
            assert owner.mapping
            scope, prefix = self._job.definitions.scope, self._job.settings.ekg_id_prefix
            self._readers[owner.key] = self._sources.reader(owner.mapping, scope, prefix)
        return self._readers[owner.key]

    def _read(self, owner: Owner, sweep: bool) -> None:
        assert owner.mapping
        job, reader = self._job, self._reader(owner)
        job.scratch.run("plan.unstage", key=owner.key)
        snapshot = job.definitions.scope.gsr_sdts if reader.uses_snapshot else None
        definition_hash = owner.mapping.definition_hash(job.settings.ekg_id_prefix, snapshot, reader.watermark_type)
        stored = owner.stored_checkpoint = job.applied.checkpoint(owner.key) if owner.is_stored else None
        last = stored if stored and stored.definition_hash == definition_hash else None
        before, coverage = self._judge_coverage(owner, reader)
        if owner.mapping.change_mode == "timestamp":
            checkpoint = self._read_by_time(owner, reader, definition_hash, last, sweep)
        else:
            self._read_by_sum(owner, reader, None if sweep or not last else last.total)
            checkpoint = last or Checkpoint(definition_hash, utc_now())
        # A read that cannot see a delete leaves the question to the next one that can.
        is_undecided = owner.coverage_loss and owner.is_window and not reader.key_sums
        owner.checkpoint = replace(checkpoint, coverage=before if is_undecided else coverage)

    def _judge_coverage(self, owner: Owner, reader: Reader) -> tuple[dict[str, Any], dict[str, Any]]:
        """Have the source say whether this read may be short. Give the stored coverage, and today's."""
        assert owner.mapping
        job, table = self._job, owner.mapping.table
        name = sha256(repr((table.source.name, table.name, table.override_query)).encode()).hexdigest()[:16]
        earlier = [other for other in job.owners.ours if other.successor == owner.key and other.is_stored]
        checkpoints = [owner.stored_checkpoint, *(job.applied.checkpoint(other.key) for other in reversed(earlier))]
        before = next((checkpoint.coverage for checkpoint in checkpoints if checkpoint), {})
        now = reader.coverage()
        known = before.get(name, {})
        owner.coverage_loss = None if job.allow_mass_delete else reader.session.coverage_loss(known, now)
        # With nothing to compare with, as after the run database was lost, a doubt stops only deletes.
        if owner.coverage_loss and known and reader.session.loss_fails_mapping:
            raise MappingError(f"{owner.coverage_loss} {CONFIRM}")
        return before, {name: now}

    def _read_again(self, owner: Owner, ids: Collection[str]) -> None:
        # Sums are true only of the snapshot that they were taken in.
        if len(ids) > MAX_ASKED or (owner.buckets and owner.key not in self._readers):
            self._read(owner, sweep=True)
        elif not owner.buckets:
            if owner.checkpoint and owner.key not in self._readers:
                owner.checkpoint = replace(owner.checkpoint, keys=None)
            self._ask(owner, ids)
        elif buckets := owner.buckets.holding(id_table(list(ids))):
            self._read_buckets(owner, owner.buckets, buckets)
        else:
            self._read(owner, sweep=True)

    def _read_by_sum(self, owner: Owner, reader: Reader, last: Total | None) -> None:
        assert owner.mapping
        is_wanted = owner.mapping.change_mode == "hash" and self._job.settings.ekg_source_checksums
        checksums = reader.checksums() if is_wanted else None
        in_doubt = owner.applied and owner.applied.has_doubts
        fetch = partial(self._job.applied.checksums, owner.key)
        buckets = (
            Buckets(self._job.scratch, owner.key, checksums, None if in_doubt else last, fetch) if checksums else None
        )
        owner.buckets, owner.is_complete = buckets, buckets is None or buckets.dirty is None
        if buckets and buckets.dirty is not None:
            self._read_buckets(owner, buckets, buckets.dirty)
        else:
            self._stage(owner, self._scan(owner, None))
            if buckets:
                buckets.mark_read(None)

    def _read_buckets(self, owner: Owner, buckets: Buckets, numbers: list[int]) -> None:
        if numbers:
            self._stage(owner, self._reader(owner).read([[buckets.source.in_buckets(buckets.mask, numbers)]]))
            buckets.mark_read(numbers)

    def _scan(self, owner: Owner, seen: HighWater | None) -> Chunks:
        """All of a mapping's rows. Workers read its partitions, if they can be given the same snapshot."""
        assert owner.mapping
        job, reader = self._job, self._reader(owner)
        parts = reader.partitions()
        snapshot = reader.share_snapshot() if job.workers.are_used and len(parts) > 1 else None
        if snapshot is None:
            yield from reader.read(parts, seen)
            return
        read = partial(job.worker_context.read, owner.mapping, job.definitions.scope, snapshot)
        tasks = (partial(read, part, bool(owner.buckets), seen and HighWater(seen.clock, seen.bound)) for part in parts)
        with closing(job.workers.in_order(tasks)) as results:
            for chunks, seen_there in results:
                if seen and seen_there:
                    seen.merge(seen_there)
                yield from chunks

    def _read_by_time(
        self, owner: Owner, reader: Reader, definition_hash: str, last: Checkpoint | None, sweep: bool
    ) -> Checkpoint:
        now, open_since = utc_now(), reader.clock.open_since(last.open_since if last else {})
        bound = reader.clock.bound(open_since)
        keys = KeyCheck(self._job, owner.key, reader) if reader.key_sums else None
        seen = HighWater(reader.clock, bound)
        owner.is_window = False
        if last and last.watermark is not None:
            overlap = self._overlap(reader, last)
            owner.window_start = window_start(last.watermark, overlap)[1]
            if not (sweep or self._is_sweep_due(last, keys is not None)):
                owner.is_window = self._read_window(owner, last, overlap, seen, keys)
        owner.is_complete = not owner.is_window
        if owner.is_complete:
            self._job.scratch.run("plan.unstage", key=owner.key)
            seen = HighWater(reader.clock, bound)
            self._stage(owner, self._scan(owner, seen))
        _warn_of_watermarks(owner, seen)
        swept_at = last.swept_at if last and owner.is_window else now
        checkpoint = Checkpoint(
            definition_hash, swept_at, seen.greatest if seen.is_ordered else None, open_since, settled_at=bound
        )
        if keys is None or checkpoint.watermark is None:
            return checkpoint
        return replace(
            checkpoint, keys=keys.to_store(window_start(checkpoint.watermark, self._overlap(reader, checkpoint))[1])
        )

    def _overlap(self, reader: Reader, last: Checkpoint) -> float | None:
        overlap, checks_keys = self._job.settings.ekg_watermark_overlap, reader.key_sums is not None
        return overlap_needed(last.watermark, overlap, last.settled_at, reader.clock.zone_offset, checks_keys)

    def _is_sweep_due(self, last: Checkpoint, checks_keys: bool) -> bool:
        settings = self._job.settings
        is_wanted = checks_keys or "ekg_sweep_interval" in settings.model_fields_set
        return is_wanted and utc_now() - last.swept_at >= timedelta(seconds=settings.ekg_sweep_interval)

    def _read_window(
        self, owner: Owner, last: Checkpoint, overlap: float | None, seen: HighWater, keys: KeyCheck | None
    ) -> bool:
        """Read the rows since the watermark, and those that it missed. False if the whole table must be read."""
        if (unsettled := self._unsettled(owner)) is None:
            return False
        seen.start_from(last.watermark)
        self._stage(owner, self._reader(owner).since(last.watermark, overlap, seen))
        if not seen.is_ordered or (missed := keys.missed_ids(last.keys, MAX_ASKED) if keys else []) is None:
            return False
        self._ask(owner, unsettled.union(missed))
        return True

    def _unsettled(self, owner: Owner) -> set[str | None] | None:
        """The ids in doubt or rejected, which every run reads again. None if they are too many."""
        ledger = self._job.ledger
        ids = set(ledger.rejected_ids(owner.key, MAX_ASKED + 1))
        if owner.applied and owner.applied.has_doubts:
            ids.update(ledger.doubts(owner.key, MAX_ASKED + 1))
        return None if len(ids) > MAX_ASKED else ids

    def _ask(self, owner: Owner, ids: Collection[str | None]) -> None:
        if ids:
            table = id_table(list(ids))
            self._job.scratch.run("plan.unstage_ids", table, key=owner.key)
            self._job.scratch.run("plan.ask", table, key=owner.key)
            named = {element_id for element_id in ids if element_id is not None}
            self._stage(owner, self._reader(owner).rows_of(named, idless=len(named) < len(ids)))

    def _stage(self, owner: Owner, chunks: Chunks) -> None:
        done = 0
        with closing(chunks):
            for chunk in chunks:
                self._job.scratch.stage(owner.key, chunk)
                done += len(chunk)
                self._job.progress(f"Reading {owner.result.name}", done, None)


def _warn_of_watermarks(owner: Owner, seen: HighWater) -> None:
    assert owner.mapping
    name, column = owner.result.name, owner.mapping.watermark_column
    if seen.future:
        log.warning(
            "mapping %s: %d rows have a future time in %s. They are loaded, and the watermark ignores them.",
            *(name, seen.future, column),
        )
    if not seen.is_ordered:
        log.warning(
            "mapping %s: %s does not hold only times or only numbers, so each run reads the whole table. "
            "Mend its values, or set change_mode to hash.",
            *(name, column),
        )
