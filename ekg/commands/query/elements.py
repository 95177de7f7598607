"""The nodes, edges and paths in an answer. Targets give them as dictionaries with reserved keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graph.records import ID_PROPERTY

_RESERVED = {"_ID", "_LABEL", "_SRC", "_DST", ID_PROPERTY}


@dataclass(frozen=True)
class Node:
    id: str | None
    """None if another program made it."""
    label: str
    properties: dict[str, Any]


@dataclass(frozen=True)
class Edge:
    id: str | None
    label: str
    source: str | None
    """`source` and `target` are its nodes' ids, or None if that node is not in the same row."""
    target: str | None
    properties: dict[str, Any]


@dataclass(frozen=True)
class Path:
    nodes: list[Node]
    edges: list[Edge]
    forward: list[bool]
    """Whether each edge points the way that the path goes."""


def typed_row(row: tuple[Any, ...]) -> tuple[Any, ...]:
    ids = {str(node.get("_ID")): node.get(ID_PROPERTY) for node in _nodes(row)}
    return tuple(_typed(value, ids) for value in row)


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "_LABEL" in value:
        if "_SRC" not in value:
            yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nodes(item)


def _typed(value: Any, ids: dict[str, str | None]) -> Any:
    match value:
        case {"_NODES": list(nodes), "_RELS": list(edges)}:
            # LadybugDB gives a variable-length edge in this form too, without its outer nodes. Neo4j gives a list.
            if len(nodes) != len(edges) + 1:
                return _typed(edges, ids)
            forward = [edge["_SRC"] == node["_ID"] for node, edge in zip(nodes, edges, strict=False)]
            return Path(_typed(nodes, ids), _typed(edges, ids), forward)
        case {"_LABEL": str(label)}:
            # LadybugDB fills in the columns of every other table that the pattern could have matched.
            properties = {name: value[name] for name in sorted(value.keys() - _RESERVED) if value[name] is not None}
            if "_SRC" not in value:
                return Node(value.get(ID_PROPERTY), label, properties)
            source, target = (ids.get(str(value[end])) for end in ("_SRC", "_DST"))
            return Edge(value.get(ID_PROPERTY), label, source, target, properties)
        case dict():
            return {name: _typed(item, ids) for name, item in value.items()}
        case list():
            return [_typed(item, ids) for item in value]
    return value
