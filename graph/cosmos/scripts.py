"""The Gremlin that Cosmos DB gets. Every script is safe to repeat, and every value travels as a binding."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graph import gremlin
from graph.cosmos.values import MOVES_TO, STANDS_FOR, Scalar, same
from graph.gremlin import Spell, Verbatim, call, every, project
from graph.records import ID_PROPERTY

Script = Callable[[Spell], str]
"""Steps with no `g.` in front."""

# The service allows 400 steps and 64 KB. It does not say whether bindings count, so here they do.
_STEPS = 400 - 3
_BYTES = 60_000
_PROPERTIES_PER_BRANCH = 300

_OURS = f"has('{ID_PROPERTY}')"
_OUR_ID = f"coalesce(__.values('{ID_PROPERTY}'),__.constant(''))"


@dataclass(frozen=True, eq=False)
class Key:
    """Where a vertex is. An id alone may be in several partitions."""

    partition: Scalar
    id: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self.id == other.id and same(self.partition, other.partition)

    def __hash__(self) -> int:
        return hash((self.partition, self.id))


@dataclass(frozen=True)
class Link:
    """An edge. It lives in the partition of its source."""

    id: str
    label: str
    source: Key
    sink: Key


class Values(list[tuple[Any, ...]]):
    """All values of a vertex property, each followed by the names and values of its own properties."""


def fits(script: Script) -> bool:
    return len(script(_measured).encode()) <= _BYTES


def packed(branches: Sequence[Script]) -> Iterator[list[Script]]:
    return gremlin.pack(branches, lambda branch: f"__.{branch(_measured)}", _STEPS, _BYTES)


def key_groups(keys: Sequence[Key]) -> Iterator[list[Key]]:
    """As many keys as one request can take."""
    return gremlin.pack(keys, lambda key: vertex(key)(_measured), _STEPS, _BYTES)


def together(branches: Sequence[Script]) -> Script:
    """Only a traversal's first `V()` uses the index, so each branch is a traversal of its own."""
    return lambda spell: f"inject(0).union({','.join(f'__.{branch(spell)}' for branch in branches)}).count()"


def ping(spell: Spell) -> str:
    return "V().limit(1).count()"


def shares(props: Mapping[str, Any]) -> list[dict[str, Any]]:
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


def vertex(key: Key) -> Script:
    return lambda spell: f"V([{spell(key.partition)},{spell(key.id)}])"


def vertices_at(keys: Sequence[Key]) -> Script:
    return lambda spell: call("V", (Verbatim(f"[{spell(key.partition)},{spell(key.id)}]") for key in keys), spell)


def unconnected(keys: Sequence[Key]) -> Script:
    return lambda spell: f"{vertices_at(keys)(spell)}.not(__.bothE())"


def edge(link: Link) -> Script:
    return lambda spell: gremlin.find_edge(vertex(link.source)(spell), link.label, link.id, spell)


def with_ids(step: str, ids: Sequence[str]) -> Script:
    """The vertices (`V`) or edges (`E`) of these ids, in any partition."""
    return lambda spell: call(step, ids, spell)


def places(key_name: str, ids: Sequence[str]) -> Script:
    """Our vertices of these ids, with only the properties that say who and where each is."""

    def script(spell: Spell) -> str:
        parts = {"id": "id()", "props": f"valueMap('{ID_PROPERTY}','{MOVES_TO}',{spell(key_name)})"}
        return f"{call('V', ids, spell)}.{_OURS}.{project(parts)}"

    return script


def misplaced(key: Key, key_name: str) -> Script:
    """The vertex that was added under this key, if `key_name` is not the graph's partition key."""
    return lambda spell: f"V({spell(key.id)}).{_OURS}.has({spell(key_name)},{spell(key.partition)})"


def add_vertex(key: Key, label: str, key_name: str, props: Mapping[str, Any]) -> Script:
    """A vertex that is there stays as it is. The service refuses the key anywhere but straight after `addV`."""

    def script(spell: Spell) -> str:
        add = gremlin.add_vertex(label, {"id": key.id, key_name: key.partition}, spell) + _set(props, spell)
        return gremlin.upsert(vertex(key)(spell), add, {}, spell)

    return script


def add_edge(link: Link, props: Mapping[str, Any]) -> Script:
    """An edge that is there stays as it is."""

    def script(spell: Spell) -> str:
        label = spell(link.label)
        add = f"addE({label}).to(__.{vertex(link.sink)(spell)}){_set({'id': link.id, **props}, spell)}"
        return f"{vertex(link.source)(spell)}.coalesce(__.outE({label}).hasId({spell(link.id)}),__.{add})"

    return script


def update(element: Script, props: Mapping[str, Any]) -> Script:
    return lambda spell: element(spell) + _set(props, spell)


def drop(elements: Script) -> Script:
    return lambda spell: f"{elements(spell)}.drop()"


def detach(keys: Sequence[Key], limit: int) -> Script:
    return lambda spell: gremlin.detach(vertices_at(keys)(spell), limit)


def edges_at(keys: Sequence[Key], step: str, key_name: str, stand_ins: bool, limit: int) -> Script:
    """Some `outE` or `inE` of the vertices, each with the partitions and our ids of its ends."""

    def script(spell: Spell) -> str:
        only = f".has('{STANDS_FOR}')" if stand_ins else ""
        return f"{vertices_at(keys)(spell)}.{step}(){only}.limit({limit}).{_placed(key_name, spell)}"

    return script


def edges_from(sources: Sequence[str], label: str, ids: Sequence[str]) -> Script:
    return lambda spell: f"{call('V', dict.fromkeys(sources), spell)}.outE({spell(label)}).{_among(ids, spell)}"


def edges_known_as(ids: Sequence[str], key_name: str) -> Script:
    """The edges with these ids of ours, whatever their own ids are, in the form that `edges_at` gives."""
    return lambda spell: f"E().{_among(ids, spell)}.{_placed(key_name, spell)}"


def id_range(label: str, edges: bool, start: str | None, stop: str | None, limit: int) -> Script:
    """Some of our ids from `start` up to `stop`, in any order: sorting would read the whole label for each page."""

    def script(spell: Spell) -> str:
        steps = [_labelled(label, edges, spell), _OURS]
        for test, bound in ("gte", start), ("lt", stop):
            if bound is not None:
                steps.append(f"has('{ID_PROPERTY}',{test}({spell(bound)}))")
        parts = {"id": f"values('{ID_PROPERTY}')"}
        if edges:
            parts |= {"from": f"outV().{_OUR_ID}", "to": f"inV().{_OUR_ID}"}
            parts |= {"from_label": "outV().label()", "to_label": "inV().label()"}
        return ".".join([*steps, f"limit({limit})", project(parts)])

    return script


def other_labels(edges: bool, known: Sequence[str], limit: int) -> Script:
    def script(spell: Spell) -> str:
        others = f".not(__.{call('hasLabel', known, spell)})" if known else ""
        return f"{every(edges)}{others}.limit({limit}).label().dedup()"

    return script


def one_of(label: str, edges: bool) -> Script:
    return lambda spell: f"{_labelled(label, edges, spell)}.limit(1).id()"


def _labelled(label: str, edges: bool, spell: Spell) -> str:
    return f"{every(edges)}.hasLabel({spell(label)})"


def _among(ids: Sequence[str], spell: Spell) -> str:
    return f"has('{ID_PROPERTY}',{call('within', ids, spell)})"


def _placed(key_name: str, spell: Spell) -> str:
    partition = f"values({spell(key_name)})"
    ends = {"from": f"outV().{_OUR_ID}", "to": f"inV().{_OUR_ID}"}
    return project({"edge": "identity()", "source": f"outV().{partition}", "sink": f"inV().{partition}", **ends})


def _set(props: Mapping[str, Any], spell: Spell) -> str:
    steps = gremlin.set_properties({k: value for k, value in props.items() if not isinstance(value, Values)}, spell)
    for name, values in props.items():
        for position, value in enumerate(values if isinstance(values, Values) else ()):
            # The first value replaces all that were there, so that a repeat adds none.
            steps += "." + call("property", (*([Verbatim("list")] if position else []), name, *value), spell)
    return steps


def _measured(value: Any) -> str:
    """A `Spell` that gives as many bytes as the value takes in a request."""
    return value if isinstance(value, Verbatim) else "_" * len(json.dumps(value))
