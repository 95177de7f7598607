"""The scratch table of one mapping's checksums by bucket: which differ from the stored ones, and which were read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from ekg.sources.checksums import SUMS
from ekg.store.applied import ChecksumTotal
from ekg.store.ledger import id_table
from ekg.sync.plan.scratch import Scratch

_COUNTS = ("duplicates", "conflicts", "no_endpoint", "further_items")
_STORED = pa.schema([*SUMS, *((name, pa.int64()) for name in _COUNTS), ("has_rejects", pa.bool_())])
_BUCKETS_PER_PART = 30_000


def mask_of(total: ChecksumTotal) -> int:
    """The bits of a key hash that give its bucket."""
    return total.buckets - 1


class BucketTable:
    def __init__(self, scratch: Scratch, key: int) -> None:
        self._scratch = scratch
        self._key = key

    def compare(self, stored: Iterable[bytes], current: Iterable[pa.RecordBatch] | None, salt: str = "") -> None:
        """Fill the table. `current` is None if the source's sums are known to be the stored ones. `salt` keys them."""
        run = self._scratch.run
        # The stored sums are loaded while the source computes its own.
        with ThreadPoolExecutor(1) as thread:
            loaded = thread.submit(self._load, stored)
            for sums in current or ():
                loaded.result()
                run("buckets.add_new", sums, salt=salt)
            loaded.result()
        run("buckets.keep" if current is None else "buckets.compare", key=self._key)
        run("buckets.start")

    def dirty(self, most: int) -> list[int] | None:
        """The buckets that have changed or have rejects. None if there are more than `most`."""
        found: list[int] | None = self._scratch.run("buckets.dirty", key=self._key, most=most)[0]["buckets"]
        return found

    def holding(self, ids: Collection[str], mask: int) -> list[int]:
        """The buckets, not yet read, in which the ledger has these ids."""
        return self._scratch.run("buckets.holding", id_table(ids), key=self._key, mask=mask)[0]["buckets"] or []

    def mark_read(self, numbers: list[int] | None) -> None:
        """None stands for all."""
        table = pa.table({"bucket": pa.array(numbers or (), pa.int32())})
        self._scratch.run("buckets.mark_read", table, key=self._key, everything=numbers is None)

    def to_store(self, total: ChecksumTotal, has_items: bool) -> tuple[ChecksumTotal, Iterator[bytes]]:
        """The total and the sums by bucket, each with the counts of the last plan."""
        self._scratch.run("buckets.start")
        self._scratch.run("plan.count_buckets", key=self._key, mask=mask_of(total), has_items=has_items)
        parts = map(_packed, self._scratch.stream("buckets.counted", _BUCKETS_PER_PART))
        return replace(total, **self._scratch.run("buckets.totals")[0]), parts

    def _load(self, stored: Iterable[bytes]) -> None:
        self._scratch.run("buckets.forget", key=self._key)
        self._scratch.run("buckets.start")
        for part in stored:
            self._scratch.run("buckets.add_old", pa.ipc.open_stream(part).read_all())


def _packed(sums: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, _STORED, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(sums.cast(_STORED))
    return bytes(sink.getvalue())
