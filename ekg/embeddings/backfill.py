"""Makes the vectors that a store lacks."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from ekg.embeddings.embedder import Embedder, TextRefused, Vector
from ekg.embeddings.store import Model, VectorStore
from ekg.errors import EkgError

if TYPE_CHECKING:
    from ekg.model.results import EmbeddingResult
    from ekg.sync.context import RunContext

_SAMPLE = 16
# If more texts than this are refused, the fault is not in the texts.
_MAX_REFUSED = 16
# A refused text longer than this may be past the model's limit, so its first half is tried.
_LONG = 1000
# A page is stored before the next one is embedded, so this is the most work that a crash can lose.
_PAGE_CHARACTERS = 1_000_000

log = logging.getLogger(__name__)


def may_send_classified(embedder: Embedder) -> bool:
    return not embedder.is_remote or embedder.settings.ekg_embed_classified


def embed_pending(
    context: RunContext, store: VectorStore, embedder: Embedder, result: EmbeddingResult, is_full: bool
) -> None:
    """The old model's vectors are dropped only once the new one has answered."""
    classified, model = may_send_classified(embedder), store.model()
    size = context.settings.embeddings_max_batch_size
    refusals: list[str] = []
    if model is None or model.identity != embedder.identity:
        if not (sample := store.sample(min(_SAMPLE, size), classified)):
            return
        if not (vectors := _embed(embedder, sample, None, refusals)):
            raise EkgError(refusals[0])
        if model:
            log.warning(
                "The model was %s and is now %s, so its vectors are replaced.", model.identity, embedder.identity
            )
        model = Model(embedder.identity, len(next(iter(vectors.values()))))
        context.ledger.check_lock()
        store.restart(model, vectors, is_full)
        result.embedded += len(vectors)
        refusals.clear()
    pending = store.pending(classified)
    while page := list(_page(islice(pending, size))):
        vectors = _embed(embedder, page, model.dimension, refusals)
        context.ledger.check_lock()
        if vectors:
            store.add(vectors)
        result.embedded += len(vectors)
        context.progress("Embedding", result.embedded, None)
    if refusals:
        raise EkgError(f"{refusals[0]} Texts refused: {len(refusals)}. They stay pending, and the rest were embedded.")


def embed_checked(embedder: Embedder, texts: Sequence[str], dimension: int | None) -> list[Vector]:
    """The texts' vectors, if a store can compare them. `dimension` is that of the store's other vectors."""
    vectors = embedder.embed(texts)
    lengths = set(map(len, vectors))
    if len(vectors) != len(texts) or len(lengths) != 1 or not all(0 < math.hypot(*v) < 1e18 for v in vectors):
        raise EkgError(f"The embedder {embedder.identity} did not give one usable vector for each text. Check it.")
    if (wanted := embedder.dimension or dimension) not in (None, length := lengths.pop()):
        raise EkgError(
            f"The embedder {embedder.identity} gives vectors of {length} dimensions, and not {wanted}. "
            f"Set EMBEDDINGS_DIM={length} to embed every text at that length, or name another EMBEDDINGS_MODEL."
        )
    return vectors


def _page(texts: Iterable[str]) -> Iterator[str]:
    room = _PAGE_CHARACTERS
    for text in texts:
        yield text
        if (room := room - len(text)) <= 0:
            return


def _embed(embedder: Embedder, texts: list[str], dimension: int | None, refusals: list[str]) -> dict[str, Vector]:
    """Halve a refused batch until the texts at fault stand alone, and leave those out."""
    try:
        return dict(zip(texts, embed_checked(embedder, texts, dimension), strict=True))
    except TextRefused as error:
        reason = str(error)
    if len(texts) > 1:
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
        return _embed(embedder, halves[0], dimension, refusals) | _embed(embedder, halves[1], dimension, refusals)
    if len(texts[0]) > _LONG:
        start = texts[0].strip()[: len(texts[0]) // 2]
        return dict(zip(texts, _embed(embedder, [start], dimension, refusals).values(), strict=False))
    refusals.append(reason)
    if len(refusals) > _MAX_REFUSED:
        raise EkgError(reason)
    return {}
