"""Reads each mapping by the strategy that suits it, and judges whether its source may be holding rows back."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from hashlib import sha256

from ekg.db.retry import with_retries
from ekg.errors import CONFIRM_DELETES, MappingError, SourceUnavailable
from ekg.sources.factory import SourceConnectionFactory
from ekg.store.applied import Checkpoint
from ekg.store.runs import utc_now
from ekg.sync.capture.checksum import ChecksumCapture
from ekg.sync.capture.scan import ScanCapture
from ekg.sync.capture.watermark import WatermarkCapture
from ekg.sync.capture_result import Capture, Captures, Extent
from ekg.sync.context import RunContext
from ekg.sync.owners import Owner, Role
from ekg.sync.plan.staging import MOST_IDS, Staging
from ekg.sync.reader import Reader

log = logging.getLogger(__name__)


class Capturer:
    def __init__(self, context: RunContext, sources: SourceConnectionFactory, staging: Staging) -> None:
        self._context = context
        self._sources = sources
        self._staging = staging
        self._readers: dict[int, Reader] = {}

    def capture(self, captures: Captures, sweep: bool) -> Captures:
        """Add a read of each mapping: of as little as will show what changed, or with `sweep` of all rows."""
        for owner in captures.owners.having(Role.READ):
            captures = self._attempt(captures, owner, partial(self._read, captures, owner, sweep))
        return captures

    def capture_ids(self, captures: Captures, ids: Mapping[int, Collection[str]]) -> Captures:
        """Also read all rows of these ids, by their owners' keys, whatever the watermark or the checksums say."""
        for key, wanted in ids.items():
            owner = captures.owners[key]
            captures = self._attempt(captures, owner, partial(self._read_ids, captures, owner, wanted))
        return captures

    def release(self) -> None:
        """End the sources' snapshots."""
        self._readers.clear()
        self._sources.close()

    def _attempt(self, captures: Captures, owner: Owner, read: Callable[[], Capture]) -> Captures:
        def once() -> Capture:
            try:
                return read()
            except SourceUnavailable:
                self._readers.clear()
                raise

        assert owner.mapping
        try:
            with self._context.timed(owner):
                return captures.with_capture(owner, with_retries(lambda e: isinstance(e, SourceUnavailable))(once))
        except MappingError as error:
            log.debug("mapping %s failed", owner.name, exc_info=True)
            self._staging.remove(owner.key)
            return captures.with_error(owner, owner.mapping.worded(str(error)))

    def _strategy(self, owner: Owner) -> ScanCapture:
        context, mapping, settings = self._context, owner.mapping, self._context.settings
        assert mapping
        if owner.key not in self._readers:
            relation = self._sources.relation(mapping, context.definitions.scope)
            can_sum = mapping.change_mode == "hash" and settings.ekg_source_checksums and relation.session.has_checksums
            self._readers[owner.key] = Reader(
                mapping, relation, settings.ekg_id_prefix, can_sum, context.key, context.erased
            )
        reader = self._readers[owner.key]
        by_content = ChecksumCapture if reader.with_checksums else ScanCapture
        chosen = WatermarkCapture if mapping.change_mode == "timestamp" else by_content
        return chosen(context, owner, reader, self._staging)

    def _read(self, captures: Captures, owner: Owner, sweep: bool) -> Capture:
        context, strategy = self._context, self._strategy(owner)
        reader, mapping = strategy.reader, strategy.reader.mapping
        self._staging.remove(owner.key)
        snapshot = context.definitions.scope.gsr_sdts if reader.uses_snapshot else None
        prefix = context.settings.ekg_id_prefix
        definition_hash = mapping.definition_hash(prefix, snapshot, reader.watermark_type, context.key.id)
        stored = context.applied.checkpoint(owner.key) if owner.is_stored else None
        last = (
            stored if stored and stored.definition_hash == definition_hash else Checkpoint(definition_hash, utc_now())
        )

        table = mapping.table
        name = sha256(repr((table.source.name, table.name, table.override_query)).encode()).hexdigest()[:16]
        previous = stored or self._checkpoint_before_edit(captures, owner)
        before, now = previous.coverage if previous else {}, reader.coverage()
        loss = None if context.allow_mass_delete else reader.session.coverage_loss(before.get(name, {}), now)
        # With nothing to compare with, as after the run database was lost, a possible loss stops only deletes.
        if loss and before.get(name) and reader.session.loss_fails_mapping:
            raise MappingError(f"{loss} {CONFIRM_DELETES}")

        capture = strategy.read(last, sweep)
        # A read that cannot see a delete leaves the question to the next one that can.
        is_undecided = loss and capture.extent is Extent.WINDOW and not reader.key_sums
        checkpoint = replace(capture.checkpoint, coverage=before if is_undecided else {name: now})
        return replace(capture, checkpoint=checkpoint, stored_checkpoint=stored, coverage_loss=loss)

    def _read_ids(self, captures: Captures, owner: Owner, ids: Collection[str]) -> Capture:
        is_same_snapshot, capture = owner.key in self._readers, captures.by_key[owner.key]
        more = self._strategy(owner).read_ids(capture, ids, is_same_snapshot) if len(ids) <= MOST_IDS else None
        return more or self._read(captures, owner, sweep=True)

    def _checkpoint_before_edit(self, captures: Captures, owner: Owner) -> Checkpoint | None:
        earlier = [other for other in captures.owners.ours if other.successor == owner.key and other.is_stored]
        return next(filter(None, (self._context.applied.checkpoint(other.key) for other in reversed(earlier))), None)
