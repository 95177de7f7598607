"""The scratch tables in which a timestamp mapping's keys are compared with the ledger's."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from ekg.store.ledger import Ledger, id_table
from ekg.sync.plan.scratch import Scratch


class KeyTables:
    def __init__(self, scratch: Scratch, key: int) -> None:
        self._scratch = scratch
        self._key = key

    def balance(self, ledger: Ledger, unlisted: list[int]) -> list[dict[str, int]]:
        """The `rows` and `sum` of the staged rows that the last total lacks, then of the entries they may replace."""
        self._scratch.run("keys.start")
        for ids in self._scratch.stream("keys.staged_ids", ledger.batch_size, key=self._key):
            for entries in ledger.of_ids(ids, [self._key]):
                self._scratch.run("keys.add_listed", entries)
        return self._scratch.run("keys.balance", key=self._key, unlisted=unlisted)

    def differing(
        self, listed: Iterable[pa.RecordBatch], current: Iterable[tuple[list[str | None], list[int]]], limit: int
    ) -> list[str]:
        """The ids whose key hashes differ between the ledger and the source, and that no staged row settles."""
        run = self._scratch.run
        run("keys.start")
        for entries in listed:
            run("keys.add_listed", entries)
        for ids, hashes in current:
            run("keys.add_current", id_table(ids).append_column("hash", pa.array(hashes, pa.int64())))
        return [row["id"] for row in run("keys.missed", key=self._key, limit=limit)]

    def unlisted(self, start: str | None, limit: int) -> list[int]:
        """The key hashes of the staged rows from the version `start` on that will have no ledger entry."""
        return [row["key_hash"] for row in self._scratch.run("keys.unlisted", key=self._key, start=start, limit=limit)]
