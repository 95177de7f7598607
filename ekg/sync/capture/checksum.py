"""Captures a hash mapping by the source's own checksums: only the buckets whose sums changed are read."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ekg.store.applied import Checkpoint, Total
from ekg.sync.capture.scan import ScanCapture
from ekg.sync.capture_result import BucketsRead, Capture, Extent

# A bucket costs about half as much as a fetched row. For a scattered change of 1%, the sum of the two is least here.
ROWS_PER_BUCKET = 8
MOST_BUCKETS = 2**22


def buckets_for(rows: int) -> int:
    return min(1 << (rows // ROWS_PER_BUCKET).bit_length(), MOST_BUCKETS)


class ChecksumCapture(ScanCapture):
    def read(self, last: Checkpoint, sweep: bool) -> Capture:
        owner, source, table = self._owner, self.reader.checksums(), self._staging.buckets(self._owner.key)
        rows, checksum = source.total()
        wanted = buckets_for(rows) if source.has_buckets else 1
        old = None if sweep or (owner.applied and owner.applied.has_doubts) else last.total
        if old and (old.signature != source.signature or not wanted / 4 <= old.buckets <= wanted * 4):
            old = None
        total = Total(source.signature, old.buckets if old else wanted, str(checksum), rows)
        is_same = old is not None and (old.sum, old.rows) == (total.sum, rows)
        if old and is_same and not old.has_rejects:
            table.set_unchanged(old)
            return Capture(Extent.BUCKETS, last)

        buckets = BucketsRead(total.buckets - 1)
        stored = self._context.applied.checksums(owner.key) if old else ()
        table.compare(stored, None if is_same else source.by_bucket(buckets.mask))
        capture = Capture(Extent.BUCKETS, replace(last, total=total), buckets=buckets)
        if old and (dirty := table.dirty(most=total.buckets // 2)) is not None:
            return self._read_buckets(capture, buckets, dirty)
        self._stage_all()
        table.mark_read(None)
        return replace(capture, extent=Extent.WHOLE)

    def read_ids(self, capture: Capture, ids: Collection[str], is_same_snapshot: bool) -> Capture | None:
        # Sums are true only of the snapshot that they were taken in.
        if not (is_same_snapshot and capture.checkpoint.total):
            return None
        table = self._staging.buckets(self._owner.key)
        if capture.buckets is None:
            table.compare(self._context.applied.checksums(self._owner.key), None)
        buckets = capture.buckets or BucketsRead(capture.checkpoint.total.buckets - 1)
        numbers = table.holding(ids, buckets.mask)
        return self._read_buckets(capture, buckets, numbers) if numbers else None

    def _read_buckets(self, capture: Capture, buckets: BucketsRead, numbers: list[int]) -> Capture:
        if numbers:
            self._stage(self.reader.read([[self.reader.checksums().in_buckets(buckets.mask, numbers)]]))
            self._staging.buckets(self._owner.key).mark_read(numbers)
        return replace(capture, buckets=BucketsRead(buckets.mask, buckets.numbers.union(numbers)))
