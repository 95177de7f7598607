"""Finds what a read since the watermark has missed: deleted rows, changed ids, and rows with an earlier time."""

from __future__ import annotations

import pyarrow as pa

from ekg.sources.key_sums import MOST_BUCKETS
from ekg.store.applied import KeyTotal
from ekg.sync.capture.reader import Reader
from ekg.sync.job import Job

ROWS_PER_BUCKET = 32
MOST_UNLISTED = 10_000


class KeyCheck:
    """Make it before any row is read: where there is no snapshot, a later change must differ from its total."""

    def __init__(self, job: Job, key: int, reader: Reader) -> None:
        assert reader.key_sums
        self._job = job
        self._key = key
        self._reader = reader
        self._sums = reader.key_sums
        self._rows, self._sum = self._sums.total()

    def missed_ids(self, last: KeyTotal | None, most: int) -> list[str] | None:
        """The ids to read again, once the rows since the watermark are staged. None if there are more than `most`."""
        if last and ((last.rows, last.sum) == (self._rows, self._sum) or self._is_explained(last)):
            return []
        job, run = self._job, self._job.scratch.run
        mask = min(1 << (self._rows // ROWS_PER_BUCKET).bit_length(), MOST_BUCKETS) - 1
        source, ledger = self._sums.by_bucket(mask), job.ledger.sums_by_bucket(self._key, mask)
        run("keys.start")
        if buckets := [bucket for bucket in source.keys() | ledger.keys() if source.get(bucket) != ledger.get(bucket)]:
            for entries in job.ledger.in_buckets(self._key, mask, buckets):
                run("keys.add_listed", entries)
            for columns, key_hashes in self._sums.in_buckets(mask, buckets):
                ids = pa.array(self._reader.ids(columns), pa.string())
                run("keys.add_current", pa.table({"id": ids, "key_hash": pa.array(key_hashes, pa.int32())}))
        missed = [row["id"] for row in run("keys.missed", key=self._key, limit=most + 1)]
        return missed if len(missed) <= most else None

    def to_store(self, next_start: str | None) -> KeyTotal:
        """`next_start` is the least version that the next run will read again."""
        rows = self._job.scratch.run("keys.unlisted", key=self._key, start=next_start, limit=MOST_UNLISTED)
        return KeyTotal(self._rows, self._sum, [row["key_hash"] for row in rows])

    def _is_explained(self, last: KeyTotal) -> bool:
        """Whether the staged rows account for all of the difference: as edits and inserts, or as inserts alone."""
        job, run = self._job, self._job.scratch.run
        run("keys.start")
        for ids in job.scratch.stream("keys.staged_ids", job.ledger.batch_size, key=self._key):
            for entries in job.ledger.of_ids(ids, [self._key]):
                run("keys.add_listed", entries)
        came, went = run("keys.balance", key=self._key, unlisted=last.unlisted)
        rows, total = last.rows + came["rows"], last.sum + came["sum"]
        return (self._rows, self._sum) in ((rows - went["rows"], total - went["sum"]), (rows, total))
