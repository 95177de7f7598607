"""The Gremlin that Cosmos DB gets. Every script is safe to repeat, and every value travels as a binding."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graph import gremlin
from graph.cosmos.values import MOVES_TO, PLACEHOLDER_FOR, Scalar, json_equal
from graph.gremlin import Raw, Render, all_elements, call, project
from graph.records import ID_PROPERTY

Script = Callable[[Render], str]
"""Steps with no `g.` in front."""

# The service allows 400 steps and 64 KB. It does not say whether bindings count, so here they do.
_STEPS = 400 - 3
_BYTES = 60_000
_PROPERTIES_PER_BRANCH = 300

_HAS_OUR_ID = f"has('{ID_PROPERTY}')"
_OUR_ID = f"coalesce(__.values('{ID_PROPERTY}'),__.constant(''))"


@dataclass(frozen=True, eq=False)
class VertexKey:
    """Where a vertex is. An id alone may be in several partitions."""

    partition: Scalar
    id: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VertexKey) and self.id == other.id and json_equal(self.partition, other.partition)

    def __hash__(self) -> int:
        return hash((self.partition, self.id))


@dataclass(frozen=True)
class EdgeKey:
    """An edge. It lives in the partition of its source."""

    id: str
    label: str
    source: VertexKey
    sink: VertexKey


class Values(list[tuple[Any, ...]]):
    """All values of a vertex property, each followed by the names and values of its own properties."""


def fits(script: Script) -> bool:
    return len(script(_padding).encode()) <= _BYTES


def pack_branches(branches: Sequence[Script]) -> Iterator[list[Script]]:
    return gremlin.pack(branches, lambda branch: f"__.{branch(_padding)}", _STEPS, _BYTES)


def key_groups(keys: Sequence[VertexKey]) -> Iterator[list[VertexKey]]:
    """As many keys as one request can take."""
    return gremlin.pack(keys, lambda key: vertex(key)(_padding), _STEPS, _BYTES)


def union(branches: Sequence[Script]) -> Script:
    """Only a traversal's first `V()` uses the index, so each branch is a traversal of its own."""
    return lambda render: f"inject(0).union({','.join(f'__.{branch(render)}' for branch in branches)}).count()"


def ping(render: Render) -> str:
    return "V().limit(1).count()"


def split_properties(props: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The properties in shares that each fit one request. There is one at least."""
    found: list[dict[str, Any]] = [{}]
    used = 0
    for name, value in props.items():
        steps = len(value) if isinstance(value, Values) else 1
        if used and used + steps > _PROPERTIES_PER_BRANCH:
            found.append({})
            used = 0
        found[-1][name] = value
        used += steps
    return found


def vertex(key: VertexKey) -> Script:
    return lambda render: f"V([{render(key.partition)},{render(key.id)}])"


def vertices_at(keys: Sequence[VertexKey]) -> Script:
    return lambda render: call("V", (Raw(f"[{render(key.partition)},{render(key.id)}]") for key in keys), render)


def unconnected(keys: Sequence[VertexKey]) -> Script:
    return lambda render: f"{vertices_at(keys)(render)}.not(__.bothE())"


def edge(edge_key: EdgeKey) -> Script:
    return lambda render: gremlin.find_edge(vertex(edge_key.source)(render), edge_key.label, edge_key.id, render)


def with_ids(step: str, ids: Sequence[str]) -> Script:
    """The vertices (`V`) or edges (`E`) of these ids, in any partition."""
    return lambda render: call(step, ids, render)


def locate(key_name: str, ids: Sequence[str]) -> Script:
    """Our vertices of these ids, with only the properties that say who and where each is."""

    def script(render: Render) -> str:
        parts = {"id": "id()", "props": f"valueMap('{ID_PROPERTY}','{MOVES_TO}',{render(key_name)})"}
        return f"{call('V', ids, render)}.{_HAS_OUR_ID}.{project(parts)}"

    return script


def misplaced(key: VertexKey, key_name: str) -> Script:
    """The vertex that was added under this key, if `key_name` is not the graph's partition key."""
    return lambda render: f"V({render(key.id)}).{_HAS_OUR_ID}.has({render(key_name)},{render(key.partition)})"


def add_vertex(key: VertexKey, label: str, key_name: str, props: Mapping[str, Any]) -> Script:
    """A vertex that is there stays as it is. The service refuses the key anywhere but straight after `addV`."""

    def script(render: Render) -> str:
        add = gremlin.add_vertex(label, {"id": key.id, key_name: key.partition}, render) + _set(props, render)
        return gremlin.upsert(vertex(key)(render), add, {}, render)

    return script


def add_edge(edge_key: EdgeKey, props: Mapping[str, Any]) -> Script:
    """An edge that is there stays as it is."""

    def script(render: Render) -> str:
        label = render(edge_key.label)
        add = f"addE({label}).to(__.{vertex(edge_key.sink)(render)}){_set({'id': edge_key.id, **props}, render)}"
        return f"{vertex(edge_key.source)(render)}.coalesce(__.outE({label}).hasId({render(edge_key.id)}),__.{add})"

    return script


def update(element: Script, props: Mapping[str, Any]) -> Script:
    return lambda render: element(render) + _set(props, render)


def drop(elements: Script) -> Script:
    return lambda render: f"{elements(render)}.drop()"


def detach(keys: Sequence[VertexKey], limit: int) -> Script:
    return lambda render: gremlin.detach(vertices_at(keys)(render), limit)


def edges_at(keys: Sequence[VertexKey], step: str, key_name: str, placeholders: bool, limit: int) -> Script:
    """Some `outE` or `inE` of the vertices, each with the partitions and our ids of its ends."""

    def script(render: Render) -> str:
        only = f".has('{PLACEHOLDER_FOR}')" if placeholders else ""
        return f"{vertices_at(keys)(render)}.{step}(){only}.limit({limit}).{_project_edge(key_name, render)}"

    return script


def edges_from(sources: Sequence[str], label: str, ids: Sequence[str]) -> Script:
    return lambda render: (
        f"{call('V', dict.fromkeys(sources), render)}.outE({render(label)}).{_has_our_id_in(ids, render)}"
    )


def edges_by_our_id(ids: Sequence[str], key_name: str) -> Script:
    """The edges with these ids of ours, whatever their own ids are, in the form that `edges_at` gives."""
    return lambda render: f"E().{_has_our_id_in(ids, render)}.{_project_edge(key_name, render)}"


def id_range(label: str, edges: bool, start: str | None, stop: str | None, limit: int) -> Script:
    """Some of our ids from `start` up to `stop`, in any order: sorting would read the whole label for each page."""

    def script(render: Render) -> str:
        steps = [_labelled(label, edges, render), _HAS_OUR_ID]
        for test, bound in ("gte", start), ("lt", stop):
            if bound is not None:
                steps.append(f"has('{ID_PROPERTY}',{test}({render(bound)}))")
        parts = {"id": f"values('{ID_PROPERTY}')"}
        if edges:
            parts |= {"from": f"outV().{_OUR_ID}", "to": f"inV().{_OUR_ID}"}
            parts |= {"from_label": "outV().label()", "to_label": "inV().label()"}
        return ".".join([*steps, f"limit({limit})", project(parts)])

    return script


def other_labels(edges: bool, known: Sequence[str], limit: int) -> Script:
    def script(render: Render) -> str:
        others = f".not(__.{call('hasLabel', known, render)})" if known else ""
        return f"{all_elements(edges)}{others}.limit({limit}).label().dedup()"

    return script


def any_element(label: str, edges: bool) -> Script:
    return lambda render: f"{_labelled(label, edges, render)}.limit(1).id()"


def _labelled(label: str, edges: bool, render: Render) -> str:
    return f"{all_elements(edges)}.hasLabel({render(label)})"


def _has_our_id_in(ids: Sequence[str], render: Render) -> str:
    return f"has('{ID_PROPERTY}',{call('within', ids, render)})"


def _project_edge(key_name: str, render: Render) -> str:
    partition = f"values({render(key_name)})"
    ends = {"from": f"outV().{_OUR_ID}", "to": f"inV().{_OUR_ID}"}
    return project({"edge": "identity()", "source": f"outV().{partition}", "sink": f"inV().{partition}", **ends})


def _set(props: Mapping[str, Any], render: Render) -> str:
    steps = gremlin.set_properties({k: value for k, value in props.items() if not isinstance(value, Values)}, render)
    for name, values in props.items():
        for position, value in enumerate(values if isinstance(values, Values) else ()):
            # The first value replaces all that were there, so that a repeat adds none.
            steps += "." + call("property", (*([Raw("list")] if position else []), name, *value), render)
    return steps


def _padding(value: Any) -> str:
    """A `Render` that gives as many bytes as the value takes in a request."""
    return value if isinstance(value, Raw) else "_" * len(json.dumps(value))
