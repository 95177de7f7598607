"""A run's working space. Ids and digests go to a DuckDB that spills to disk; values go to a file with no name."""

from __future__ import annotations

import logging
import pickle
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from ekg.db.registry import SqlRegistry
from ekg.errors import EkgError
from ekg.model.chunk import Chunk

MEMORY_MB = 96
MOST_MEMORY_MB = 8192
BATCH_BYTES = 16 * 2**20
"""The most bytes of values that go to the graph at a time."""
_CHUNK_BITS = 20
# DuckDB raises this under several classes. Failing to "offload" a block means a full disk.
_LACKS_MEMORY = re.compile(r"(allocate|pin) (block|data)|Out of Memory(?!.*offload)")

T = TypeVar("T")

log = logging.getLogger(__name__)


class Scratch:
    """Runs the `plan.*` and `verify.*` statements. A staged row is known by its `seq`."""

    def __init__(self, registry: SqlRegistry) -> None:
        self._registry = registry
        # DuckDB would make the folder for everyone to read.
        self._spill = TemporaryDirectory(prefix="ekg-etl-")
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "memory_limit": f"{MEMORY_MB}MB",
                "preserve_insertion_order": False,
                "threads": 2,
                "temp_directory": self._spill.name,
            }
        )
        self._values = TemporaryFile()  # noqa: SIM115
        self._memory_mb = MEMORY_MB
        self._offsets: list[int] = []
        self.run("plan.create")

    def run(self, name: str, batch: pa.Table | pa.RecordBatch | None = None, /, **params: Any) -> list[dict[str, Any]]:
        if batch is not None:
            self._connection.register("batch", batch)
        *steps, last = self._connection.extract_statements(self._registry.get(name))
        for step in steps:
            self._with_room(partial(self._connection.execute, step))
        result = self._with_room(partial(self._connection.execute, last, params))
        names = [column[0] for column in result.description or ()]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def stream(self, name: str, size: int, /, **params: Any) -> Iterator[pa.Table]:
        """A result in tables of at most `size` rows. Other statements may run meanwhile."""
        with self._connection.cursor() as cursor:

            def start() -> tuple[pa.RecordBatchReader, pa.RecordBatch | None]:
                reader = cursor.sql(self._registry.get(name), params=params).to_arrow_reader(size)
                return reader, next(reader, None)

            reader, rows = self._with_room(start)
            while rows is not None:
                yield pa.Table.from_batches([rows])
                rows = next(reader, None)

    def stage(self, key: int, chunk: Chunk) -> None:
        first = len(self._offsets) << _CHUNK_BITS
        self._offsets.append(self._values.seek(0, 2))
        pickle.dump(chunk, self._values, pickle.HIGHEST_PROTOCOL)
        self.run("plan.stage", chunk.keys.add_column(0, "seq", pa.arange(first, first + len(chunk))), key=key)

    def gather(self, seqs: Sequence[int]) -> Iterator[Chunk]:
        """The staged rows of one mapping with these numbers, which ascend, in chunks of at most BATCH_BYTES.

        A larger row is a chunk by itself.
        """
        parts: list[Chunk] = []
        room = BATCH_BYTES
        for chunk in self._stored(seqs):
            ends, start = list(accumulate(chunk.keys["size"].to_pylist(), initial=0)), 0
            while start < len(chunk):
                end = max(bisect_right(ends, ends[start] + room) - 1, start + (not parts))
                if end > start:
                    parts.append(chunk if end - start == len(chunk) else chunk.slice(start, end))
                    room -= ends[end] - ends[start]
                if (start := end) < len(chunk):
                    yield _joined(parts)
                    parts, room = [], BATCH_BYTES
        if parts:
            yield _joined(parts)

    def _stored(self, seqs: Sequence[int]) -> Iterator[Chunk]:
        start = 0
        while start < len(seqs):
            number = seqs[start] >> _CHUNK_BITS
            first = number << _CHUNK_BITS
            end = bisect_left(seqs, first + (1 << _CHUNK_BITS), start)
            self._values.seek(self._offsets[number])
            chunk: Chunk = pickle.load(self._values)
            yield chunk.take([seq - first for seq in seqs[start:end]]) if end - start < len(chunk) else chunk
            start = end

    def _with_room(self, act: Callable[[], T]) -> T:
        """A join that spills still needs some memory for each of its parts, so the limit gives way when it must."""
        while True:
            try:
                return act()
            except (duckdb.OperationalError, OSError) as error:
                reason = str(error).partition("\n")[0]
                if not _LACKS_MEMORY.search(reason) or self._memory_mb >= MOST_MEMORY_MB:
                    raise EkgError(
                        f"The run is out of working space: {reason}. Point TMPDIR at a larger disk, or use --only."
                    ) from error
            self._memory_mb += self._memory_mb // 2
            log.debug("The plan now has %d MB of memory.", self._memory_mb)
            with self._connection.cursor() as cursor:
                cursor.execute(self._registry.get("plan.limit_memory"), {"limit": f"{self._memory_mb}MB"})

    def close(self) -> None:
        self._connection.close()
        self._values.close()
        self._spill.cleanup()


def _joined(parts: list[Chunk]) -> Chunk:
    columns = {name: [value for part in parts for value in part.columns[name]] for name in parts[0].columns}
    return Chunk(pa.concat_tables(part.keys for part in parts), columns)


def id_table(ids: Sequence[str | None]) -> pa.Table:
    return pa.table({"id": pa.array(ids, pa.string())})
