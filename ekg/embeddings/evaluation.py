"""Scores retrieval against a golden set, with the graph's links and without them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from ekg.embeddings.golden import Question
from ekg.embeddings.search import Hit, Node, Searcher

MIN_DEPTH = 10
_HITS_AT_ONCE = 1000


@dataclass(frozen=True)
class Scores:
    hit_rate: float
    recall: float
    mrr: float


@dataclass(frozen=True)
class Outcome:
    question: str
    answer: str
    retrieved: list[str]
    """The ids of the first k nodes."""
    recall: float
    rank: int | None
    """The rank of the first correct node."""


@dataclass(frozen=True)
class Evaluation:
    model: str
    k: int
    graph: Scores
    vectors_only: Scores
    questions: list[Outcome]


def evaluate(searcher: Searcher, questions: Sequence[Question], k: int, thresholds: bool = False) -> Evaluation:
    """Without `thresholds`, each attribute's embed_threshold and embed_top_n are left aside."""
    depth = max(k, MIN_DEPTH)
    linked, plain = [], []
    top, threshold = (None, None) if thresholds else (depth, -1)
    for start in range(0, len(questions), size := _HITS_AT_ONCE // depth or 1):
        page = questions[start : start + size]
        found = [searcher.hits(vector, top, threshold)[:depth] for vector in searcher.embed([q.text for q in page])]
        searcher.add_neighbours([hit for hits in found for hit in hits], depth)
        nodes = searcher.nodes(hit.id for hits in found for hit in hits if hit.from_id is None)
        for question, hits in zip(page, found, strict=True):
            ranking = {node.id: node for node in _through_links(question.text, hits, nodes)}
            linked.append(_score_question(question, list(ranking.values())[:depth], k))
            plain.append(_score_question(question, [nodes[hit.id] for hit in hits if hit.id in nodes], k))
    return Evaluation(searcher.model.identity, k, _scores(linked), _scores(plain), linked)


def _through_links(question: str, hits: Sequence[Hit], nodes: dict[str, Node]) -> Iterator[Node]:
    """Each hit, then its neighbours. A hit that the question names is its subject, not its answer, and comes last."""
    asked = _words(question)
    for hit in hits:
        own = [nodes[hit.id]] if hit.id in nodes else []
        around = [neighbour.node for neighbour in hit.neighbours]
        yield from around + own if _words(hit.text) in asked else own + around


def _score_question(question: Question, ranking: Sequence[Node], k: int) -> Outcome:
    items = _items(question.answer)
    matches = [_matched(items, node) for node in ranking]
    found = set().union(*matches[:k])
    rank = next((place for place, matched in enumerate(matches, 1) if matched), None)
    recall = len(found) / len(set(items)) if items else 0.0
    return Outcome(question.text, question.answer, [node.id for node in ranking[:k]], recall, rank)


def _matched(items: list[str], node: Node) -> set[str]:
    """The answer's items that are the node's id or one of its values. A value with commas spans several."""
    matched: set[str] = set()
    for parts in (_items(str(value)) for value in (node.id, *node.properties.values())):
        if any(items[start : start + len(parts)] == parts for start in range(len(items))):
            matched.update(parts)
    return matched


def _scores(outcomes: Sequence[Outcome]) -> Scores:
    return Scores(
        hit_rate=round(fmean(outcome.recall > 0 for outcome in outcomes), 6),
        recall=round(fmean(outcome.recall for outcome in outcomes), 6),
        mrr=round(fmean(1 / outcome.rank if outcome.rank else 0 for outcome in outcomes), 6),
    )


def _items(text: str) -> list[str]:
    items = (" ".join(part.split()).rstrip(".") for part in re.split(r"[,;\n]", _folded(text)))
    return [item for item in items if item]


def _words(text: str) -> str:
    """Spaced so that `in` finds whole words only."""
    return " ".join(["", *re.findall(r"\w+", _folded(text)), ""]).ljust(2)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
