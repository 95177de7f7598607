"""One mapping's checksums by bucket: which buckets must be read, and what to store for the next run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from ekg.sources.checksums import SUMS, Checksums
from ekg.store.applied import Total
from ekg.sync.plan.scratch import Scratch

# A bucket costs about half as much as a fetched row. For a scattered change of 1%, the sum of the two is least here.
ROWS_PER_BUCKET = 8
MOST_BUCKETS = 2**22

_COUNTS = ("duplicates", "conflicts", "no_endpoint")
_STORED = pa.schema([*SUMS, *((name, pa.int64()) for name in _COUNTS), ("has_rejects", pa.bool_())])
_BUCKETS_PER_PART = 30_000


def buckets_for(rows: int) -> int:
    return min(1 << (rows // ROWS_PER_BUCKET).bit_length(), MOST_BUCKETS)


class Buckets:
    """Compares the source's sums with those of the `last` run. `fetch` gives that run's sums by bucket."""

    def __init__(
        self, scratch: Scratch, key: int, source: Checksums, last: Total | None, fetch: Callable[[], Iterator[bytes]]
    ) -> None:
        self._scratch = scratch
        self._key = key
        self._fetch = fetch
        self.source = source
        rows, total = source.total()
        wanted = buckets_for(rows) if source.has_buckets else 1
        if last and (last.signature != source.signature or not wanted / 4 <= last.buckets <= wanted * 4):
            last = None
        self._last = last
        self._total = Total(source.signature, last.buckets if last else wanted, str(total), rows)
        self._is_same = bool(last and (last.sum, last.rows) == (str(total), rows))
        self._is_loaded = False
        self.mask = self._total.buckets - 1
        self.read: list[int] = []
        """The buckets whose rows have been staged, unless all have."""
        self.dirty: list[int] | None = []
        """The buckets to read. None if the whole table is cheaper."""
        scratch.run("buckets.forget", key=key)
        if last and self._is_same and not last.has_rejects:
            scratch.run("buckets.as_one", key=key, rows=rows, **{name: getattr(last, name) for name in _COUNTS})
        else:
            self._load()
            (found,) = (
                scratch.run("buckets.dirty", key=key, most=self._total.buckets // 2) if last else [{"buckets": None}]
            )
            self.dirty = found["buckets"]

    def holding(self, ids: pa.Table) -> list[int]:
        """The buckets, not yet read, in which the ledger has these ids."""
        self._load()
        return self._scratch.run("buckets.holding", ids, key=self._key, mask=self.mask)[0]["buckets"] or []

    def mark_read(self, buckets: list[int] | None) -> None:
        """None stands for all."""
        self.read += buckets or ()
        table = pa.table({"bucket": pa.array(buckets or (), pa.int32())})
        self._scratch.run("buckets.mark_read", table, key=self._key, everything=buckets is None)

    def to_store(self) -> tuple[Total | None, Iterator[bytes] | None]:
        """The total, and the sums with each bucket's counts unless the stored ones stand. The plan must be final."""
        if not self._is_loaded:
            return self._last, None
        self._scratch.run("buckets.start")
        self._scratch.run("plan.count_buckets", key=self._key, mask=self.mask)
        parts = map(_packed, self._scratch.stream("buckets.counted", _BUCKETS_PER_PART))
        return replace(self._total, **self._scratch.run("buckets.totals")[0]), parts

    def _load(self) -> None:
        if self._is_loaded:
            return
        run = self._scratch.run
        run("buckets.forget", key=self._key)
        run("buckets.start")
        for part in self._fetch() if self._last else ():
            run("buckets.add_old", pa.ipc.open_stream(part).read_all())
        for sums in () if self._is_same else self.source.by_bucket(self.mask):
            run("buckets.add_new", sums)
        run("buckets.keep" if self._is_same else "buckets.compare", key=self._key)
        run("buckets.start")
        self._is_loaded = True


def _packed(sums: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, _STORED, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(sums.cast(_STORED))
    return bytes(sink.getvalue())
