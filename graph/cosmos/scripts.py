"""Builds the Gremlin for Cosmos DB, without the leading `g.`. Every script is idempotent, and every value is bound."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graph import gremlin
from graph.cosmos.values import MOVES_TO, PLACEHOLDER_FOR, Scalar, json_equal
from graph.gremlin import Raw, all_elements, bound, call, project
from graph.records import ID_PROPERTY

# The service allows 400 steps and 64 KB. It does not say whether bindings count, so here they do.
_STEPS = 400 - 3
_BYTES = 60_000
_PROPERTIES_PER_BRANCH = 300

_HAS_OUR_ID = f"has('{ID_PROPERTY}')"
_OUR_ID = f"coalesce(__.values('{ID_PROPERTY}'),__.constant(''))"
_END_IDS = {"from": f"outV().{_OUR_ID}", "to": f"inV().{_OUR_ID}"}


@dataclass(frozen=True)
class VertexKey:
    """Identifies a vertex. The same id may exist in several partitions."""

    partition: Scalar
    id: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VertexKey) and self.id == other.id and json_equal(self.partition, other.partition)


@dataclass(frozen=True)
class EdgeKey:
    """Identifies an edge. It is stored in its source's partition. `sink` is Cosmos DB's word for its target."""

    id: str
    label: str
    source: VertexKey
    sink: VertexKey


class Values(list[tuple[Any, ...]]):
    """The values of a multi-valued vertex property. Each is (value, meta-property name, its value, ...)."""


def fits(script: str) -> bool:
    return len(script) <= _BYTES


def pack_branches(branches: Sequence[str]) -> Iterator[list[str]]:
    """The branches in groups that each fit one request."""
    return gremlin.pack(branches, str, _STEPS, _BYTES)


def key_groups(keys: Sequence[VertexKey]) -> Iterator[list[VertexKey]]:
    """The keys in groups that each fit one request."""
    return gremlin.pack(keys, vertex, _STEPS, _BYTES)


def union(branches: Sequence[str]) -> str:
    """Only a traversal's first `V()` uses the index, so each branch is a traversal of its own."""
    return f"inject(0).union({','.join(f'__.{branch}' for branch in branches)}).count()"


def split_properties(props: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The properties in chunks that each fit one request. There is always at least one chunk."""
    chunks: list[dict[str, Any]] = [{}]
    used = 0
    for name, value in props.items():
        steps = len(value) if isinstance(value, Values) else 1
        if used and used + steps > _PROPERTIES_PER_BRANCH:
            chunks.append({})
            used = 0
        chunks[-1][name] = value
        used += steps
    return chunks


def vertex(key: VertexKey) -> str:
    return vertices_at([key])


def vertices_at(keys: Sequence[VertexKey]) -> str:
    return call("V", (Raw(f"[{bound(key.partition)},{bound(key.id)}]") for key in keys), bound)


def edge(key: EdgeKey) -> str:
    return gremlin.find_edge(vertex(key.source), key.label, key.id, bound)


def with_ids(step: str, ids: Iterable[str]) -> str:
    """The vertices (`V`) or edges (`E`) with these ids, in any partition."""
    return call(step, ids, bound)


def locate(key_name: str, ids: Sequence[str]) -> str:
    """Our vertices with these ids. Each comes with only our id, its partition and its move marker."""
    parts = {"id": "id()", "props": f"valueMap('{ID_PROPERTY}','{MOVES_TO}',{bound(key_name)})"}
    return f"{with_ids('V', ids)}.{_HAS_OUR_ID}.{project(parts)}"


def misplaced(key: VertexKey, key_name: str) -> str:
    """The vertex that was added under this key, if `key_name` is not the graph's partition key."""
    return f"V({bound(key.id)}).{_HAS_OUR_ID}.has({bound(key_name)},{bound(key.partition)})"


def add_vertex(key: VertexKey, label: str, key_name: str, props: Mapping[str, Any]) -> str:
    """An existing vertex is left as it is. The service accepts the partition key only straight after `addV`."""
    add = gremlin.add_vertex(label, {"id": key.id, key_name: key.partition}, bound) + set_properties(props)
    return gremlin.upsert(vertex(key), add, {}, bound)


def add_edge(key: EdgeKey, props: Mapping[str, Any]) -> str:
    """An existing edge is left as it is."""
    add = f"addE({bound(key.label)}).to(__.{vertex(key.sink)}){set_properties({'id': key.id, **props})}"
    return f"{vertex(key.source)}.coalesce({gremlin.find_edge('__', key.label, key.id, bound)},__.{add})"


def set_properties(props: Mapping[str, Any]) -> str:
    """Steps to append to an element. `None` drops a property."""
    steps = gremlin.set_properties({k: value for k, value in props.items() if not isinstance(value, Values)}, bound)
    for name, values in props.items():
        for position, value in enumerate(values if isinstance(values, Values) else ()):
            # The first value replaces all the old ones, so that running the script twice adds no duplicates.
            steps += "." + call("property", (*([Raw("list")] if position else []), name, *value), bound)
    return steps


def edges_at(keys: Sequence[VertexKey], step: str, key_name: str, placeholders: bool, limit: int) -> str:
    """Up to `limit` of the vertices' `outE` or `inE`, each with the partitions and our ids of its ends."""
    only = f".has('{PLACEHOLDER_FOR}')" if placeholders else ""
    return f"{vertices_at(keys)}.{step}(){only}.limit({limit}).{_project_edge(key_name)}"


def edges_from(sources: Sequence[str], label: str, ids: Sequence[str]) -> str:
    return f"{with_ids('V', dict.fromkeys(sources))}.outE({bound(label)}).{_has_our_id_in(ids)}"


def edges_by_our_id(ids: Sequence[str], key_name: str) -> str:
    """The edges with these ids of ours, whatever their item ids are, in the form that `edges_at` gives."""
    return f"E().{_has_our_id_in(ids)}.{_project_edge(key_name)}"


def id_range(label: str, edges: bool, start: str | None, stop: str | None, limit: int) -> str:
    """Up to `limit` of our ids from `start` to `stop`, unsorted: sorting would read the whole label for each page."""
    steps = [labelled(label, edges), _HAS_OUR_ID]
    for test, value in ("gte", start), ("lt", stop):
        if value is not None:
            steps.append(f"has('{ID_PROPERTY}',{test}({bound(value)}))")
    parts = {"id": f"values('{ID_PROPERTY}')"}
    if edges:
        parts |= _END_IDS | {"from_label": "outV().label()", "to_label": "inV().label()"}
    return ".".join([*steps, f"limit({limit})", project(parts)])


def other_labels(edges: bool, known: Sequence[str], limit: int) -> str:
    others = f".not(__.{call('hasLabel', known, bound)})" if known else ""
    return f"{all_elements(edges)}{others}.limit({limit}).label().dedup()"


def labelled(label: str, edges: bool) -> str:
    return f"{all_elements(edges)}.hasLabel({bound(label)})"


def _has_our_id_in(ids: Sequence[str]) -> str:
    return f"has('{ID_PROPERTY}',{call('within', ids, bound)})"


def _project_edge(key_name: str) -> str:
    partition = f"values({bound(key_name)})"
    return project({"edge": "identity()", "source": f"outV().{partition}", "sink": f"inV().{partition}", **_END_IDS})
