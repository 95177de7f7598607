"""The pgvector store with the four tables that Vedana's chat searches.

`nodes` and `edges` follow the graph batch by batch. The two rag_ tables are copied from the store as a run ends.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import orjson
import pyarrow as pa

from ekg.embeddings.embedder import Vector
from ekg.embeddings.pgvector import HNSW_MAX_DIMENSIONS, PgvectorStore
from ekg.embeddings.sql import keys_of, strings
from ekg.embeddings.store import Label, Model, Text
from ekg.errors import EkgError
from graph.records import Batch

# Endpoints do not repeat a vector to the last digit. Two models' vectors for one text are next to unrelated.
_SAME_MODEL = 0.99

log = logging.getLogger(__name__)


class VedanaStore(PgvectorStore):
    keeps_elements = True

    def _create(self) -> None:
        super()._create()
        self._database.run("chat.create", dimension=self.settings.embeddings_dim or 1024)

    def census(self) -> dict[str, int]:
        return super().census() | next(iter(self._read("chat.census")), {})

    def write(self, batch: Batch, attributes: Collection[str], texts: Sequence[Text]) -> None:
        super().write(batch, attributes, texts)
        self._run("chat.write", batch, _with_attributes(batch))

    def mark(self, batch: Batch, attribute: str, texts: Sequence[Text]) -> None:
        """The chat's tables have no such mark."""
        super().write(batch, [attribute], texts)

    def delete(self, batch: Batch) -> None:
        super().delete(batch)
        self._run("chat.delete", batch, keys_of(batch))

    def differences(self, batch: Batch) -> Iterator[tuple[str, str]]:
        for row in self._run("chat.differing", batch, _with_attributes(batch)):
            yield row["id"], row["name"]

    def prune(self, labels: Mapping[str, Label], alive: Iterable[tuple[str, Batch]]) -> None:
        with self._database.transaction():
            super().prune(labels, alive)
            self._database.run("chat.analyze")
            for label in _filled(labels):
                self._database.run("chat.prune", label=label, names=sorted(labels[label].properties))

    def sample(self, count: int, classified: bool) -> list[str]:
        """Texts that the rag_ tables have come first: they show whether those vectors are the new model's."""
        rows = self._database.run("chat.sample", count=count, classified=classified)
        return [row["text"] for row in rows] or super().sample(count, classified)

    def _start_model(self, model: Model, sample: Mapping[str, Vector], is_full: bool) -> None:
        self._resize_tables(model.dimension, may_drop=is_full)
        self.add(sample)
        theirs = self._database.run("chat.vectors_of", strings(text=list(sample)))
        if theirs and all(_cosine(sample[r["text"]], orjson.loads(r["embedding"])) > _SAME_MODEL for r in theirs):
            log.info("The rag_ tables hold vectors of this model, so those are kept.")
            self._database.run("chat.inherit")
        else:
            self._database.run("chat.clear")

    def settle(self, labels: Mapping[str, Label]) -> None:
        super().settle(labels)
        with self._database.transaction():
            if model := self.model():
                self._resize_tables(model.dimension, may_drop=False)
            self._database.run("chat.copy_vectors", labels=_filled(labels))
        if max(row["dimension"] for row in self._database.run("chat.dimensions")) <= HNSW_MAX_DIMENSIONS:
            self._database.run("chat.index")
        else:
            log.warning("pgvector indexes at most 2000 dimensions, so the rag_ tables have no HNSW index.")

    def _index(self) -> None:
        """No index here: the rag_ tables have one, and a second over the same vectors would double a load's time."""

    def _resize_tables(self, dimension: int, may_drop: bool) -> None:
        """The chat must be set to the same dimension, so tables that hold rows are resized only if `may_drop`."""
        misfits = [row for row in self._database.run("chat.dimensions") if row["dimension"] != dimension]
        for row in misfits:
            if row["has_rows"] and not may_drop:
                raise EkgError(
                    f"{row['name']} holds vectors of {row['dimension']} dimensions, and the model gives {dimension}. "
                    "Set EMBEDDINGS_MODEL and EMBEDDINGS_DIM as the chat has them. Or run once with --mode full, "
                    "which resizes the rag_ tables and embeds every text again, and give the chat the new values."
                )
        if misfits:
            self._database.run("chat.resize", dimension=dimension)

    def _run(self, family: str, batch: Batch, rows: pa.Table) -> list[dict[str, Any]]:
        kind = batch.kind
        name = f"{family}_{'edges' if kind.is_edge else 'nodes'}"
        return self._read(name, rows, names=list(batch.columns), **asdict(kind))


def _filled(labels: Mapping[str, Label]) -> list[str]:
    """Only rows of these labels may be deleted. Vedana's rows of another label stay until its mapping has been read."""
    return [name for name, label in labels.items() if label.is_filled]


def _with_attributes(batch: Batch) -> pa.Table:
    """A null in `attributes` removes that key. A node's `id` is its key, and not an attribute."""
    columns = {name: values for name, values in batch.columns.items() if name != "id" or batch.kind.is_edge}
    documents = [
        orjson.dumps({name: _storable(values[at]) for name, values in columns.items()}).decode()
        for at in range(len(batch))
    ]
    return keys_of(batch).append_column("attributes", pa.array(documents, pa.string()))


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_storable, value))
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _cosine(a: Vector, b: Vector) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b) or 1)
