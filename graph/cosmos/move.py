"""Moves vertices to other partitions, with all their properties and edges, whoever wrote them.

Cosmos DB can change neither a partition key nor an edge's ends, and has no transactions. So the graph itself records
the move: the old vertex is marked first and dropped last, and nothing is dropped before its copy exists. Whoever
finds a marked vertex can finish the move, from wherever it stopped.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from graph.cosmos import scripts
from graph.cosmos.items import Items, Vertex, parse_edge
from graph.cosmos.scripts import EdgeKey, VertexKey
from graph.cosmos.values import MOVES_TO, PLACEHOLDER_FOR, placeholder_id
from graph.errors import GraphError

Edges = list[tuple[EdgeKey, dict[str, Any]]]

_MAX_ROUNDS = 10


def finish(items: Items, marked: Sequence[Vertex]) -> None:
    """Complete the move of vertices that have the `MOVES_TO` property.

    Other programs may write to the old vertices meanwhile, so each is read again just before it is dropped.
    """
    new_keys = {vertex.key: VertexKey(vertex.props[MOVES_TO], vertex.key.id) for vertex in marked}
    is_resumed = bool(items.at(list(new_keys.values())))
    items.add_vertices([(new_keys[v.key], v.label, _without(MOVES_TO, v.values)) for v in marked])
    copied: dict[VertexKey, Vertex] = {}
    for _ in range(_MAX_ROUNDS):
        if is_resumed or copied:
            _refresh_copies(items, marked, copied, new_keys)
        _move_edges(items, {vertex.key: new_keys[vertex.key] for vertex in marked}, is_resumed)
        copied = {vertex.key: vertex for vertex in marked}
        items.drop_unconnected([vertex.key for vertex in items.at(list(copied)) if vertex == copied[vertex.key]])
        if not (marked := items.at(list(copied))):
            return
    raise GraphError(
        "Another program keeps writing to a vertex that must move to another partition. Run again when it has stopped."
    )


def _refresh_copies(
    items: Items,
    vertices: Sequence[Vertex],
    copied: Mapping[VertexKey, Vertex],
    new_keys: Mapping[VertexKey, VertexKey],
) -> None:
    """Write the values to the copies again, since the old vertices may have changed after they were copied."""
    changes = []
    for vertex in vertices:
        removed = dict.fromkeys(copied[vertex.key].values) if vertex.key in copied else {}
        changes.append((scripts.vertex(new_keys[vertex.key]), _without(MOVES_TO, {**removed, **vertex.values})))
    items.update(changes)


def _move_edges(items: Items, new_keys: Mapping[VertexKey, VertexKey], is_resumed: bool) -> None:
    swap = partial(_replace, items, is_resumed=is_resumed)
    for edges in _pages(items, list(new_keys), "outE"):
        swap(edges, [(replace(key, source=new_keys[key.source]), props) for key, props in edges])

    # An incoming edge stays in its partition, where ids are unique, so its copy cannot have the same id. It is first
    # replaced by a placeholder edge with another id, which is then replaced by the final edge.
    for edges in _pages(items, list(new_keys), "inE"):
        placeholders = [
            (replace(key, id=placeholder_id(key.id), sink=new_keys[key.sink]), {PLACEHOLDER_FOR: key.id, **props})
            for key, props in edges
        ]
        swap(edges, placeholders)
    for edges in _pages(items, list(new_keys.values()), "inE", placeholders=True):
        swap(
            edges, [(replace(key, id=props[PLACEHOLDER_FOR]), _without(PLACEHOLDER_FOR, props)) for key, props in edges]
        )


def _replace(items: Items, edges: Edges, copies: Edges, is_resumed: bool) -> None:
    items.add_edges(copies)
    # An interrupted move may have left a copy, and another program may have written to the edge since.
    items.update([(scripts.edge(key), props) for key, props in copies if is_resumed])
    items.drop_edges(key for key, _ in edges)


def _pages(items: Items, keys: Sequence[VertexKey], step: str, placeholders: bool = False) -> Iterator[Edges]:
    """The vertices' edges, in pages. The caller must drop each page's edges before it asks for the next page."""
    for group in scripts.key_groups(keys):
        while True:
            rows, limit = items.client.run_page(partial(scripts.edges_at, group, step, items.key_name, placeholders))
            yield [parse_edge(row) for row in rows]
            if len(rows) < limit:
                break


def _without(name: str, props: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in props.items() if key != name}
