"""Captures a timestamp mapping: the rows since its watermark, and those that a check of the keys finds missed."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from ekg.model.watermark import HighWater, overlap_needed, window_start
from ekg.store.applied import Checkpoint
from ekg.store.runs import utc_now
from ekg.sync.capture.key_check import KeyCheck
from ekg.sync.capture.scan import ScanCapture
from ekg.sync.capture_result import Capture, Extent
from ekg.sync.plan.staging import MOST_IDS

log = logging.getLogger(__name__)


class WatermarkCapture(ScanCapture):
    def read(self, last: Checkpoint, sweep: bool) -> Capture:
        reader, key = self.reader, self._owner.key
        now, open_since = utc_now(), reader.clock.open_since(last.open_since)
        bound = reader.clock.bound(open_since)
        keys = KeyCheck(self._context.ledger, key, reader, self._staging.keys(key)) if reader.key_sums else None
        seen = HighWater(reader.clock, bound)
        may_skip = last.watermark is not None and not (sweep or self._is_sweep_due(last))
        extent = Extent.WINDOW if may_skip and self._read_window(last, seen, keys) else Extent.WHOLE
        if extent is Extent.WHOLE:
            self._staging.remove(key)
            seen = HighWater(reader.clock, bound)
            self._stage_all(seen)
        self._warn(seen)
        swept_at = now if extent is Extent.WHOLE else last.swept_at
        watermark = seen.greatest if seen.is_ordered else None
        checkpoint = Checkpoint(last.definition_hash, swept_at, watermark, open_since, settled_at=bound)
        if keys and watermark is not None:
            checkpoint = replace(checkpoint, keys=keys.to_store(self._window_start(checkpoint)))
        return Capture(extent, checkpoint, window_start=self._window_start(last))

    def read_ids(self, capture: Capture, ids: Collection[str], is_same_snapshot: bool) -> Capture:
        self._stage_ids(ids)
        # The total of the keys is true only of the snapshot that it was taken in.
        return capture if is_same_snapshot else replace(capture, checkpoint=replace(capture.checkpoint, keys=None))

    def _overlap(self, last: Checkpoint) -> float | None:
        overlap, checks_keys = self._context.settings.ekg_watermark_overlap, self.reader.key_sums is not None
        return overlap_needed(last.watermark, overlap, last.settled_at, self.reader.clock.zone_offset, checks_keys)

    def _window_start(self, last: Checkpoint) -> str | None:
        return None if last.watermark is None else window_start(last.watermark, self._overlap(last))[1]

    def _is_sweep_due(self, last: Checkpoint) -> bool:
        settings = self._context.settings
        is_wanted = self.reader.key_sums is not None or "ekg_sweep_interval" in settings.model_fields_set
        return is_wanted and utc_now() - last.swept_at >= timedelta(seconds=settings.ekg_sweep_interval)

    def _read_window(self, last: Checkpoint, seen: HighWater, keys: KeyCheck | None) -> bool:
        """False if the whole table must be read."""
        if (unsettled := self._unsettled()) is None:
            return False
        seen.start_from(last.watermark)
        self._stage(self.reader.since(last.watermark, self._overlap(last), seen))
        if not seen.is_ordered or (missed := keys.missed_ids(last.keys, MOST_IDS) if keys else []) is None:
            return False
        self._stage_ids(unsettled.union(missed))
        return True

    def _warn(self, seen: HighWater) -> None:
        name, column = self._owner.name, self.reader.mapping.watermark_column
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
