"""What follows the graph through a run."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ekg.model.output_schema import Property
from ekg.model.results import EmbeddingResult, MappingDrift
from ekg.sync.owners import Owner
from graph.records import Batch


class WriteListener:
    """Told of each write and delete before the ledger confirms it, so doubts are settled for it too.

    This one keeps nothing. That of `ekg.embeddings` keeps the vector store.
    """

    result: EmbeddingResult | None = None

    def join_run(self) -> None:
        """The run has been recorded."""

    def unfilled(self) -> list[Owner]:
        """The mappings that this run must write whole, because the listener lacks them."""
        return []

    def write(self, batch: Batch, properties: Sequence[Property], refused: Collection[str]) -> None:
        """The graph has taken the batch, except for the `refused` ids."""

    def delete(self, batch: Batch) -> None:
        """The graph has lost these elements."""

    def finish(self, is_full: bool, is_repair: bool) -> None:
        """The graph is written."""

    def differences(self, batch: Batch, properties: Sequence[Property]) -> dict[str, set[str]]:
        """By id, the properties that it has otherwise than the batch."""
        return {}

    def drift(self) -> list[MappingDrift]:
        """Its faults that are no one element's."""
        return []
