"""How an answer's values are written in a table, in CSV and in JSON."""

from __future__ import annotations

import json
import math
from datetime import date, time
from decimal import Decimal
from typing import Any

from ekg.commands.query.elements import Edge, Node, Path

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(value: Any) -> str:
    """Text as it is, and anything else much as Cypher spells it."""
    return value if isinstance(value, str) else _literal(value)


def as_cell(value: Any) -> str:
    """A CSV cell. Text that looks like a formula gets an apostrophe before it, and NULL is empty."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA) or value.lstrip().startswith(_FORMULA) else value
    return "" if value is None else _literal(value)


def as_json(value: Any) -> Any:
    """What JSON can hold. Nodes and edges have the keys of a JSON Lines export."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case Decimal() if value.is_finite():
            return int(value) if value == int(value) else float(value)
        case Node() | Edge() | Path():
            return {"type": type(value).__name__.lower(), **as_json(vars(value))}
        case dict():
            return {as_text(name): as_json(item) for name, item in value.items()}
        case list() | tuple() if not hasattr(value, "iso_format"):
            return list(map(as_json, value))
    return _literal(value)


def _literal(value: Any) -> str:
    match value:
        case None | bool() | float() | str():
            return json.dumps(value, ensure_ascii=False)
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray():
            return value.hex()
        case Node():
            return f"({_inside(value)})"
        case Edge():
            return f"[{_inside(value)}]"
        case Path():
            return _path(value)
        case dict():
            return "{" + ", ".join(f"{as_text(name)}: {_literal(item)}" for name, item in value.items()) + "}"
        case list():
            return f"[{', '.join(map(_literal, value))}]"
    return str(value)


def _inside(element: Node | Edge) -> str:
    properties = f" {_literal(element.properties)}" if element.properties else ""
    return f"{element.id or ''}:{element.label}{properties}"


def _path(path: Path) -> str:
    """Properties are left out, to keep the path readable."""
    first, *others = (f"({node.id or ''}:{node.label})" for node in path.nodes)
    steps = zip(path.edges, path.forward, others, strict=True)
    return first + "".join(
        f"-[:{edge.label}]->{node}" if forward else f"<-[:{edge.label}]-{node}" for edge, forward, node in steps
    )
