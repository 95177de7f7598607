"""Vertices and edges as Cosmos DB holds them, and the writes that make and change them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from graph.cosmos import scripts
from graph.cosmos.client import WRONG_KEY, Server
from graph.cosmos.scripts import Key, Link, Script, Values
from graph.cosmos.values import MOVES_TO, item_id
from graph.errors import GraphConfigError, GraphError
from graph.records import ID_PROPERTY

Props = Mapping[str, Any]


@dataclass(frozen=True)
class Vertex:
    """`values` holds every property but the partition key, under its stored name."""

    key: Key
    label: str
    values: Mapping[str, Values]

    @cached_property
    def props(self) -> dict[str, Any]:
        """A property with several values is a list of them."""
        return {name: all_[0][0] if len(all_) == 1 else [one[0] for one in all_] for name, all_ in self.values.items()}


class Items:
    """Each write is safe to repeat. The elements of one call must not depend on each other."""

    def __init__(self, server: Server, key_name: str) -> None:
        self.server = server
        self.key_name = key_name
        self._key_is_proven = False

    def vertices(self, node_ids: Iterable[str]) -> list[Vertex]:
        """Every vertex with one of these ids, in any partition, whoever wrote it."""
        ids = [item_id(node_id) for node_id in dict.fromkeys(node_ids)]
        return [self._vertex(item) for item in self.server.each(partial(scripts.with_ids, "V"), ids)]

    def at(self, keys: Sequence[Key]) -> list[Vertex]:
        groups = scripts.key_groups(keys)
        return [self._vertex(item) for group in groups for item in self.server.each(scripts.vertices_at, group)]

    def places(self, node_ids: Iterable[str]) -> tuple[dict[str, Key], list[str]]:
        """Where each of our vertices is, by its id, and the ids of those that are moving."""
        ids = [item_id(node_id) for node_id in dict.fromkeys(node_ids)]
        keys: dict[str, Key] = {}
        moving: list[str] = []
        for row in self.server.each(partial(scripts.places, self.key_name), ids):
            props = row["props"]
            if self.key_name not in props:
                raise GraphConfigError(WRONG_KEY)
            keys[props[ID_PROPERTY][0]] = Key(props[self.key_name][0], row["id"])
            moving += props[ID_PROPERTY] if MOVES_TO in props else []
        return keys, moving

    def add_vertices(self, vertices: Sequence[tuple[Key, str, Props]]) -> None:
        """Add those that are not there, given each one's key, label and properties."""
        adds, rest = [], []
        for key, label, props in vertices:
            first, *others = scripts.shares(props)
            adds.append(scripts.add_vertex(key, label, self.key_name, first))
            rest += [(scripts.vertex(key), share) for share in others]
        if adds and not self._key_is_proven:
            self._prove_key(vertices[0][0], adds.pop(0))
        self._apply_all(adds)
        self.update(rest)

    def add_edges(self, edges: Sequence[tuple[Link, Props]]) -> None:
        """Add those that are not there."""
        shared = [(link, scripts.shares(props)) for link, props in edges]
        self._apply_all([scripts.add_edge(link, shares[0]) for link, shares in shared])
        self.update([(scripts.edge(link), share) for link, shares in shared for share in shares[1:]])

    def update(self, changes: Sequence[tuple[Script, Props]]) -> None:
        """Set the properties of each element. `None` removes one."""
        shared = [(element, scripts.shares(props)) for element, props in changes if props]
        # In rounds, since two changes to one item in one request would race.
        for turn in range(max((len(shares) for _, shares in shared), default=0)):
            self._apply_all([scripts.update(element, shares[turn]) for element, shares in shared if turn < len(shares)])

    def drop_edges(self, links: Iterable[Link]) -> None:
        self.server.apply([scripts.drop(scripts.edge(link)) for link in links])

    def drop_vertices(self, keys: Sequence[Key]) -> None:
        """Their edges go first, a page at a time: a hub's would not all go within one request's time."""
        for group in scripts.key_groups(keys):
            while True:
                (count,), limit = self.server.page(partial(scripts.detach, group))
                if count < limit:
                    break
            self.server.each(lambda some: scripts.drop(scripts.vertices_at(some)), group)

    def drop_unconnected(self, keys: Sequence[Key]) -> None:
        """Drop those of the vertices that have no edge."""
        for group in scripts.key_groups(keys):
            self.server.each(lambda some: scripts.drop(scripts.unconnected(some)), group)

    def _apply_all(self, branches: Sequence[Script]) -> None:
        if self.server.apply(branches) < len(branches):
            raise GraphError(
                "An element left the graph while it was being written. "
                "Run again; `verify --repair` restores one that another program deleted."
            )

    def _prove_key(self, key: Key, add: Script) -> None:
        """The service takes a vertex that has the true key among its other properties, but then cannot find it."""
        self.server.apply([add])
        if not self.server.run(scripts.vertex(key)):
            self.server.run(scripts.drop(scripts.misplaced(key, self.key_name)))
            raise GraphConfigError(WRONG_KEY)
        self._key_is_proven = True

    def _vertex(self, item: Props) -> Vertex:
        values = {
            name: Values(
                (one["value"], *(x for pair in one.get("properties", {}).items() for x in pair)) for one in all_
            )
            for name, all_ in item.get("properties", {}).items()
        }
        if self.key_name not in values:
            raise GraphConfigError(WRONG_KEY)
        return Vertex(Key(values.pop(self.key_name)[0][0], item["id"]), item["label"], values)


def ours(vertices: Iterable[Vertex]) -> dict[str, Vertex]:
    """Those that carry an id of ours, by that id."""
    return {vertex.props[ID_PROPERTY]: vertex for vertex in vertices if ID_PROPERTY in vertex.props}


def placed_edge(row: Props) -> tuple[Link, dict[str, Any]]:
    """The edge and its properties, from a row of `edges_at`."""
    edge = row["edge"]
    link = Link(edge["id"], edge["label"], Key(row["source"], edge["outV"]), Key(row["sink"], edge["inV"]))
    return link, edge.get("properties", {})
