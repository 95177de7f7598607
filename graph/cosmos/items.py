"""Reads and writes Cosmos DB's items, which is its word for stored vertices and edges."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

from graph import gremlin
from graph.cosmos import scripts
from graph.cosmos.client import WRONG_PARTITION_KEY, CosmosClient
from graph.cosmos.scripts import EdgeKey, Values, VertexKey
from graph.cosmos.values import MOVES_TO, item_id
from graph.errors import GraphConfigError, GraphError
from graph.records import ID_PROPERTY

Props = Mapping[str, Any]


@dataclass(frozen=True)
class Vertex:
    """`values` holds every property but the partition key, under its stored name."""

    key: VertexKey
    label: str
    values: Mapping[str, Values]

    @cached_property
    def props(self) -> dict[str, Any]:
        """A property with several values is a list of them."""
        return {
            name: entries[0][0] if len(entries) == 1 else [entry[0] for entry in entries]
            for name, entries in self.values.items()
        }


class Items:
    """Every write is idempotent. The elements given to one call must not depend on each other."""

    def __init__(self, client: CosmosClient, key_name: str) -> None:
        self.client = client
        self.key_name = key_name
        self._key_is_checked = False

    def vertices(self, node_ids: Iterable[str]) -> list[Vertex]:
        """Every vertex with one of these ids, in any partition, whoever wrote it."""
        ids = [item_id(node_id) for node_id in dict.fromkeys(node_ids)]
        return [self._vertex(item) for item in self.client.run_in_parts(partial(scripts.with_ids, "V"), ids)]

    def at(self, keys: Sequence[VertexKey]) -> list[Vertex]:
        groups = scripts.key_groups(keys)
        return [self._vertex(item) for group in groups for item in self.client.run_in_parts(scripts.vertices_at, group)]

    def locate(self, node_ids: Iterable[str]) -> tuple[dict[str, VertexKey], list[str]]:
        """The key of each of our vertices by its id, and the ids of those that are moving to another partition."""
        ids = [item_id(node_id) for node_id in dict.fromkeys(node_ids)]
        keys: dict[str, VertexKey] = {}
        moving: list[str] = []
        for row in self.client.run_in_parts(partial(scripts.locate, self.key_name), ids):
            props = row["props"]
            if self.key_name not in props:
                raise GraphConfigError(WRONG_PARTITION_KEY)
            keys[props[ID_PROPERTY][0]] = VertexKey(props[self.key_name][0], row["id"])
            moving += props[ID_PROPERTY] if MOVES_TO in props else []
        return keys, moving

    def add_vertices(self, vertices: Sequence[tuple[VertexKey, str, Props]]) -> None:
        """Add the vertices that do not exist yet. Each is given as (key, label, properties)."""
        adds, rest = [], []
        for key, label, props in vertices:
            first, *others = scripts.split_properties(props)
            adds.append(scripts.add_vertex(key, label, self.key_name, first))
            rest += [(scripts.vertex(key), chunk) for chunk in others]
        if adds and not self._key_is_checked:
            self._check_partition_key(vertices[0][0], adds.pop(0))
        self._apply_all(adds)
        self.update(rest)

    def add_edges(self, edges: Sequence[tuple[EdgeKey, Props]]) -> None:
        """Add the edges that do not exist yet."""
        chunked = [(key, scripts.split_properties(props)) for key, props in edges]
        self._apply_all([scripts.add_edge(key, chunks[0]) for key, chunks in chunked])
        self.update([(scripts.edge(key), chunk) for key, chunks in chunked for chunk in chunks[1:]])

    def update(self, changes: Sequence[tuple[str, Props]]) -> None:
        """Set properties. Each change is (script that finds the element, properties), and `None` removes a property."""
        chunked = [(element, scripts.split_properties(props)) for element, props in changes if props]
        # In rounds, since two changes to one item in one request would race.
        for turn in range(max((len(chunks) for _, chunks in chunked), default=0)):
            self._apply_all(
                [element + scripts.set_properties(chunks[turn]) for element, chunks in chunked if turn < len(chunks)]
            )

    def drop_edges(self, keys: Iterable[EdgeKey]) -> None:
        self.client.run_branches([f"{scripts.edge(key)}.drop()" for key in keys])

    def drop_vertices(self, keys: Sequence[VertexKey]) -> None:
        """Drops their edges first, a page at a time: dropping all of a hub's edges in one request would time out."""
        for group in scripts.key_groups(keys):
            while True:
                (count,), limit = self.client.run_page(partial(gremlin.detach, scripts.vertices_at(group)))
                if count < limit:
                    break
            self.client.run_in_parts(lambda some: f"{scripts.vertices_at(some)}.drop()", group)

    def drop_unconnected(self, keys: Sequence[VertexKey]) -> None:
        """Drop those of the vertices that have no edge."""
        for group in scripts.key_groups(keys):
            self.client.run_in_parts(lambda some: f"{scripts.vertices_at(some)}.not(__.bothE()).drop()", group)

    def _apply_all(self, branches: Sequence[str]) -> None:
        if self.client.run_branches(branches) < len(branches):
            raise GraphError(
                "An element left the graph while it was being written. "
                "Run again; `verify --repair` restores one that another program deleted."
            )

    def _check_partition_key(self, key: VertexKey, add: str) -> None:
        """Add one vertex and read it back. With a wrong key name the add can succeed, but the read finds nothing."""
        self.client.run_branches([add])
        if not self.client.run(scripts.vertex(key)):
            self.client.run(f"{scripts.misplaced(key, self.key_name)}.drop()")
            raise GraphConfigError(WRONG_PARTITION_KEY)
        self._key_is_checked = True

    def _vertex(self, item: Props) -> Vertex:
        values = {
            name: Values((entry["value"], *chain(*entry.get("properties", {}).items())) for entry in entries)
            for name, entries in item.get("properties", {}).items()
        }
        if self.key_name not in values:
            raise GraphConfigError(WRONG_PARTITION_KEY)
        return Vertex(VertexKey(values.pop(self.key_name)[0][0], item["id"]), item["label"], values)


def by_our_id(vertices: Iterable[Vertex]) -> dict[str, Vertex]:
    """Those that carry an id of ours, by that id."""
    return {vertex.props[ID_PROPERTY]: vertex for vertex in vertices if ID_PROPERTY in vertex.props}


def parse_edge(row: Props) -> tuple[EdgeKey, dict[str, Any]]:
    """The edge and its properties, from a row of `edges_at`."""
    edge = row["edge"]
    source, sink = VertexKey(row["source"], edge["outV"]), VertexKey(row["sink"], edge["inV"])
    return EdgeKey(edge["id"], edge["label"], source, sink), edge.get("properties", {})
