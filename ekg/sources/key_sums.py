"""A count and a sum of a timestamp mapping's keys, which show the changes that its watermark cannot.

A row's bucket is a 31-bit hash of its key columns and its watermark. A slot is the buckets with the same low bits.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from hashlib import blake2b
from itertools import compress
from typing import Any

from ekg.model.values import plain_column
from ekg.shape.shaper import Columns
from ekg.sources.relation import Condition, Relation
from ekg.sources.session import Field

MOST_SLOTS = 2**16


class KeySums:
    """The server does the work where its dialect has `source.key_bucket`. Otherwise these columns alone are fetched."""

    def __init__(self, relation: Relation, fields: dict[str, Field]) -> None:
        self._relation = relation
        self._fields = fields
        session = relation.session
        columns = ", ".join(session.sql("key_part", column=session.hashed(field)) for field in fields.values())
        sql = session.sql("key_bucket", columns=columns)
        self.bucket = Field(sql, None, is_column=False) if sql else None

    def buckets(self, columns: Columns) -> list[int]:
        """What stands in for `bucket` where the server has none."""
        rows = zip(*(plain_column(columns[name]) for name in self._fields), strict=True)
        return [int.from_bytes(blake2b(ascii(row).encode(), digest_size=4).digest()) >> 1 for row in rows]

    def total(self) -> tuple[int, int]:
        """The number of rows, and the sum of their buckets."""
        if self.bucket is None:
            rows, sums = self._summed_here
            return rows.total(), sums.total()
        ((count, total),) = self._relation.session.summary(
            *self._relation.over_all("key_total", bucket=self.bucket.sql)
        )
        return int(count), int(total)

    def by_slot(self, mask: int) -> dict[int, tuple[int, int]]:
        """The same for each slot that has rows."""
        if self.bucket is None:
            rows, sums = Counter[int](), Counter[int]()
            for slot, count in self._summed_here[0].items():
                rows[slot & mask] += count
                sums[slot & mask] += self._summed_here[1][slot]
            return {slot: (count, sums[slot]) for slot, count in rows.items()}
        statement = self._relation.over_all("key_slots", bucket=self.bucket.sql, mask=mask)
        return {
            int(slot): (int(count), int(total)) for slot, count, total in self._relation.session.summary(*statement)
        }

    def in_slots(self, mask: int, slots: Collection[int]) -> Iterator[tuple[Columns, list[int]]]:
        """The key columns of the rows in these slots, with their buckets."""
        if self.bucket is None:
            wanted = set(slots)
            for columns in self._read(self._fields, []):
                buckets = self.buckets(columns)
                if any(keep := [(bucket & mask) in wanted for bucket in buckets]):
                    yield {n: list(compress(values, keep)) for n, values in columns.items()}, [*compress(buckets, keep)]
            return
        listed = ", ".join(map(str, slots))
        sql = self._relation.session.sql("key_in_slots", bucket=self.bucket.sql, mask=mask, slots=listed)
        for columns in self._read(self._fields | {"": self.bucket}, [Condition(sql)]):
            yield columns, columns.pop("")

    @cached_property
    def _summed_here(self) -> tuple[Counter[int], Counter[int]]:
        rows, sums = Counter[int](), Counter[int]()
        for columns in self._read(self._fields, []):
            for bucket in self.buckets(columns):
                rows[bucket % MOST_SLOTS] += 1
                sums[bucket % MOST_SLOTS] += bucket
        return rows, sums

    def _read(self, fields: dict[str, Field], conditions: Sequence[Condition]) -> Iterator[dict[str, list[Any]]]:
        with closing(self._relation.read(list(fields.values()), conditions, filtered=True)) as batches:
            for batch in batches:
                yield dict(zip(fields, batch, strict=True))
