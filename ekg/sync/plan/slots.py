"""One mapping's checksums by slot: which slots must be read, and what to store for the next run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from ekg.sources.checksums import SUMS, Checksums
from ekg.store.applied import Total
from ekg.sync.plan.scratch import Scratch

# A slot costs about half as much as a fetched row. For a scattered change of 1%, the sum of the two is least here.
ROWS_PER_SLOT = 8
MOST_SLOTS = 2**22

_COUNTS = ("duplicates", "conflicts", "no_endpoint")
_STORED = pa.schema([*SUMS, *((name, pa.int64()) for name in _COUNTS), ("has_rejects", pa.bool_())])
_SLOTS_PER_PART = 30_000


def slots_for(rows: int) -> int:
    return min(1 << (rows // ROWS_PER_SLOT).bit_length(), MOST_SLOTS)


class Slots:
    """Compares the source's sums with those of the `last` run. `fetch` gives that run's sums by slot."""

    def __init__(
        self, scratch: Scratch, key: int, source: Checksums, last: Total | None, fetch: Callable[[], Iterator[bytes]]
    ) -> None:
        self._scratch = scratch
        self._key = key
        self._fetch = fetch
        self.source = source
        rows, total = source.total()
        wanted = slots_for(rows) if source.has_slots else 1
        if last and (last.signature != source.signature or not wanted / 4 <= last.slots <= wanted * 4):
            last = None
        self._last = last
        self._total = Total(source.signature, last.slots if last else wanted, str(total), rows)
        self._is_same = bool(last and (last.sum, last.rows) == (str(total), rows))
        self._is_loaded = False
        self.mask = self._total.slots - 1
        self.read: list[int] = []
        """The slots whose rows have been staged, unless all have."""
        self.dirty: list[int] | None = []
        """The slots to read. None if the whole table is cheaper."""
        scratch.run("slots.forget", key=key)
        if last and self._is_same and not last.has_rejects:
            scratch.run("slots.as_one", key=key, rows=rows, **{name: getattr(last, name) for name in _COUNTS})
        else:
            self._load()
            (found,) = scratch.run("slots.dirty", key=key, most=self._total.slots // 2) if last else [{"slots": None}]
            self.dirty = found["slots"]

    def holding(self, ids: pa.Table) -> list[int]:
        """The slots, not yet read, in which the ledger has these ids."""
        self._load()
        return self._scratch.run("slots.holding", ids, key=self._key, mask=self.mask)[0]["slots"] or []

    def mark_read(self, slots: list[int] | None) -> None:
        """None stands for all."""
        self.read += slots or ()
        table = pa.table({"slot": pa.array(slots or (), pa.int32())})
        self._scratch.run("slots.mark_read", table, key=self._key, everything=slots is None)

    def to_store(self) -> tuple[Total | None, Iterator[bytes] | None]:
        """The total, and the sums with each slot's counts unless the stored ones stand. The plan must be final."""
        if not self._is_loaded:
            return self._last, None
        self._scratch.run("slots.start")
        self._scratch.run("plan.count_slots", key=self._key, mask=self.mask)
        parts = map(_packed, self._scratch.stream("slots.counted", _SLOTS_PER_PART))
        return replace(self._total, **self._scratch.run("slots.totals")[0]), parts

    def _load(self) -> None:
        if self._is_loaded:
            return
        run = self._scratch.run
        run("slots.forget", key=self._key)
        run("slots.start")
        for part in self._fetch() if self._last else ():
            run("slots.add_old", pa.ipc.open_stream(part).read_all())
        for sums in () if self._is_same else self.source.by_slot(self.mask):
            run("slots.add_new", sums)
        run("slots.keep" if self._is_same else "slots.compare", key=self._key)
        run("slots.start")
        self._is_loaded = True


def _packed(sums: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, _STORED, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(sums.cast(_STORED))
    return bytes(sink.getvalue())
