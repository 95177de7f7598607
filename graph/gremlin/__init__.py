"""Gremlin text, built by pure functions from steps that both Neptune and Cosmos DB have.

A user's value enters a script only through a `Render` function: `literal` escapes it, and `bound` makes it a binding.
A builder returns steps without the leading `g.`, so that they can also be nested in another step.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

T = TypeVar("T")
Render = Callable[[Any], str]

_NEEDS_ESCAPE = re.compile(r"[\\'\x00-\x1f\x7f-\x9f\u2028\u2029]")
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_SUFFIXES = {"Byte": "b", "Short": "s", "Int": "", "Long": "L", "Float": "f", "Double": "d"}
_VALUE = re.compile(r"'[^'\\]*(?:\\.[^'\\]*)*'|\x00[^\x00]*\x00")


class Raw(str):
    """Text that is already Gremlin. A `Render` returns it unchanged."""


def bound(value: Any) -> str:
    """A `Render` that marks the value for `extract_bindings`: its JSON between two NULs, which JSON never contains."""
    return value if isinstance(value, Raw) else f"\0{json.dumps(value)}\0"


def extract_bindings(script: str) -> tuple[str, dict[str, Any]]:
    """The script with a name in place of each `bound` value, and the values by name. Equal values share a name."""
    parts = script.split("\0")
    names: dict[str, str] = {}
    parts[1::2] = [names.setdefault(text, f"p{len(names)}") for text in parts[1::2]]
    return "".join(parts), {name: json.loads(text) for text, name in names.items()}


def quote(text: str) -> str:
    """A single-quoted string literal. `$` is not escaped: it is not special there, and the grammar has no `\\$`."""
    return "'" + _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}", text) + "'"


def literal(value: Any, data_type: str = "") -> str:
    """Text, a boolean, a finite number or a time. A number has 64 bits unless `data_type` names a narrower type."""
    match value:
        case Raw():
            return value
        case str():
            return quote(value)
        case bool():
            return str(value).lower()
        case int() | float():
            return f"{value!r}{_SUFFIXES.get(data_type, 'L' if isinstance(value, int) else 'd')}"
        case datetime():
            return f"datetime('{value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec='milliseconds')}Z')"
    raise TypeError(f"Gremlin has no literal for a {type(value).__name__}.")


def call(step: str, values: Iterable[Any], render: Render) -> str:
    """One step with these arguments. It needs at least one, since `V()` and `properties()` would match everything."""
    arguments = ",".join(map(render, values))
    if not arguments:
        raise ValueError(f"{step}() needs an argument.")
    return f"{step}({arguments})"


def add_vertex(label: str, fixed: Mapping[Any, Any], render: Render) -> str:
    """`fixed` holds what can be set only on a new vertex: its id and any partition key."""
    return f"addV({render(label)}){set_properties(fixed, render)}"


def find_edge(source: str, label: str, edge_id: str, render: Render) -> str:
    return f"{source}.outE({render(label)}).hasId({render(edge_id)})"


def upsert(find: str, add: str, props: Mapping[str, Any], render: Render, single: bool = False) -> str:
    """Find or add an element, then set its properties. It yields exactly one element, so upserts can be chained."""
    return f"{find}.fold().coalesce(unfold(),{add}){set_properties(props, render, single)}"


def set_properties(props: Mapping[Any, Any], render: Render, single: bool = False) -> str:
    """Steps to append to an element. `None` drops a property. `single` overrides a vertex's `set` cardinality."""
    cardinality = "single," if single else ""
    steps = [f".property({cardinality}{render(k)},{render(v)})" for k, v in props.items() if v is not None]
    if gone := [name for name, value in props.items() if value is None]:
        steps.append(f".sideEffect({call('properties', gone, render)}.drop())")
    return "".join(steps)


def detach(vertices: str, limit: int) -> str:
    """Drop at most `limit` edges of these vertices, and return how many were dropped."""
    return f"{vertices}.bothE().dedup().limit({limit}).sideEffect(drop()).count()"


def project(parts: Mapping[str, str]) -> str:
    """Steps that turn each element into a map. `parts` has the map's keys, each with the steps that give its value."""
    return call("project", parts, quote) + "".join(f".by(__.{steps})" for steps in parts.values())


def all_elements(edges: bool) -> str:
    return "E()" if edges else "V()"


def pack(items: Iterable[T], text: Callable[[T], str], steps: int, size: int) -> Iterator[list[T]]:
    """Group the items so that each group's text is within `steps` and `size` bytes. An oversized item goes alone."""
    group: list[T] = []
    used_steps = used_size = 0
    for item in items:
        script = text(item)
        its_steps = _VALUE.sub("", script).count("(")  # An upper bound, nested steps included.
        its_size = len(script.encode()) + 1
        if group and (used_steps + its_steps > steps or used_size + its_size > size):
            yield group
            group, used_steps, used_size = [], 0, 0
        group.append(item)
        used_steps, used_size = used_steps + its_steps, used_size + its_size
    if group:
        yield group
