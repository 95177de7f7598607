"""Lays out the model with Graphviz. It is given only sizes, so users' text needs no escaping for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from unicodedata import east_asian_width

import pygraphviz

from ekg.commands.report.data import Link

MAX_LINKS = 400
"""Past this many labels, or edge labels between them, the layout is slow and no one could read it."""

_PAGE_WIDTH = 1240
_LEGIBLE_WIDTH = 1500
_BOX_HEIGHT, _CAPTION_HEIGHT, _POINTS = 44, 26, 72
_LONGEST = 32
_RANKS = {"nodesep": 0.25, "ranksep": 0.3, "nslimit": 5}
_MAP = {"overlap": "vpsc", "sep": "+14,16", "esep": "+5", "splines": True, "start": 1, "pack": 20}

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    number: int
    label: str | None
    text: str
    count: int | None
    """None if no mapping makes the label."""
    neighbours: list[int]
    centre: Point
    width: float
    height: float = _BOX_HEIGHT


@dataclass(frozen=True)
class Arrow:
    link: Link
    text: str
    count: int
    ends: tuple[int, int]
    path: str
    caption: Point | None


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]
    has_captions: bool
    """Whether the edges have captions."""


def draw(nodes: dict[str, int], edges: dict[Link, int]) -> Diagram | None:
    """A layered layout if that fits the page. A larger model gets a force-directed one, without edge captions."""
    if not (nodes or edges) or max(len(nodes), len(edges)) > MAX_LINKS:
        return None
    if len(edges) <= 60:
        diagrams = (_lay_out(nodes, edges, "dot", _RANKS | {"rankdir": direction}) for direction in ("LR", "TB"))
        best = min(diagrams, key=lambda diagram: (max(diagram.width, _PAGE_WIDTH), diagram.height))
        if best.width <= _LEGIBLE_WIDTH and best.height <= _LEGIBLE_WIDTH:
            return best
    return _lay_out(nodes, edges, "neato", _MAP)


def _lay_out(nodes: dict[str, int], edges: dict[Link, int], engine: str, options: dict[str, Any]) -> Diagram:
    has_captions = engine == "dot"
    labels = dict.fromkeys([*nodes, *(end for link in edges for end in (link.source, link.target))])
    numbers = {label: number for number, label in enumerate(labels)}
    graph = pygraphviz.AGraph(directed=True, strict=False, **options)
    graph.node_attr.update(shape="box", fixedsize=True, label="", height=_BOX_HEIGHT / _POINTS)
    graph.edge_attr.update(arrowsize=0.8, len=2.4)
    for label, number in numbers.items():
        graph.add_node(number, width=max(_width(_short(label), 8.6) + 22, 88) / _POINTS)
    for key, (link, count) in enumerate(edges.items()):
        width = round(max(_width(_short(link.label), 7.2), _width(f"{count:,}", 6.5))) + 6
        room = f'<<TABLE FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{_CAPTION_HEIGHT}"><TR><TD></TD></TR></TABLE>>'
        graph.add_edge(numbers[link.source], numbers[link.target], key=key, label=room if has_captions else "")
    if has_captions:
        # Put unconnected labels in the last rank, out of the edges' way.
        graph.add_subgraph([number for number in numbers.values() if not graph.degree(number)], rank="max")
    graph.layout(engine)
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.removeprefix("e,").split(","))
        return round(x - left, 1), round(top - y, 1)

    boxes, arrows = [], []
    for label, number in numbers.items():
        placed = graph.get_node(number).attr
        size = round(float(placed["width"]) * _POINTS)
        near = sorted({numbers[end] for a, _, b in edges if label in (a, b) for end in (a, b)})
        boxes.append(Box(number, label, _short(label), nodes.get(label or ""), near, point(placed["pos"]), size))
    for key, (link, count) in enumerate(edges.items()):
        ends = numbers[link.source], numbers[link.target]
        placed = graph.get_edge(*ends, key=key).attr
        tip, start, *curve = (f"{x},{y}" for x, y in map(point, placed["pos"].split()))
        path = f"M{start}C{' '.join(curve)}L{tip}"
        caption = point(placed["lp"]) if has_captions else None
        arrows.append(Arrow(link, _short(link.label), count, ends, path, caption))
    return Diagram(right - left, top - bottom, boxes, arrows, has_captions)


def _short(label: str | None) -> str:
    text = "any node" if label is None else label
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _width(text: str, per_letter: float) -> float:
    """An estimate, since the reader's fonts are not known."""
    return per_letter * sum(1.7 if east_asian_width(char) in "WF" else 1 for char in text)
