"""How ids, property names and values are stored in Cosmos DB's JSON items."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from hashlib import sha256
from typing import Any

from graph.errors import GraphError, GraphRefused
from graph.records import ID_PROPERTY

Scalar = str | int | float | bool

MOVES_TO = "_ekg_moves_to"
PLACEHOLDER_FOR = "_ekg_stands_for"

_ID_BYTES = 1023
_KEY_BYTES = 2048
_ITEM_BYTES = 2 * 1024 * 1024
_MAX_EXACT_INTEGER = 2**53

# The escape character is ~ instead of %, since the service puts ids in URLs.
_FORBIDDEN = re.compile(r"[/\\?#~\x00-\x1f\x7f]| \Z")

_INTERNAL = (ID_PROPERTY, MOVES_TO, PLACEHOLDER_FOR)
_SYSTEM = ("id", "label", "_rid", "_self", "_etag", "_ts", "_attachments")
_EDGE_FIELDS = ("_isEdge", "_sink", "_sinkLabel", "_sinkPartition", "_vertexId", "_vertexLabel")
RESERVED = frozenset((*_INTERNAL, *_SYSTEM, *_EDGE_FIELDS))


def item_id(element_id: str) -> str:
    """The id with `~` and two hex digits in place of each character that Cosmos DB forbids, and of `~` itself."""
    return _FORBIDDEN.sub(lambda found: f"~{ord(found[0]):02X}", element_id)


def placeholder_id(edge_id: str) -> str:
    """The id of an edge's placeholder during a move. It cannot collide with any result of `item_id`."""
    return f"~moving~{sha256(edge_id.encode()).hexdigest()}"


def default_partition(node_id: str) -> str:
    """The partition of a vertex with no value for the key. Each gets its own, so that none fills up or runs hot."""
    return f"ekg-{sha256(node_id.encode()).hexdigest()[:16]}"


def stored(value: Any) -> Scalar:
    """The string, number or boolean that holds the value. Numbers are doubles there, so 3.0 is 3."""
    match value:
        case str() | bool():
            return value
        case int():
            return value if abs(value) <= _MAX_EXACT_INTEGER else str(value)
        case float() if math.isfinite(value):
            return int(value) if value.is_integer() and abs(value) <= _MAX_EXACT_INTEGER else value
        case datetime():
            # Always the same width, so that the texts sort in time order.
            return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC).isoformat(timespec="microseconds")
        case date():
            return value.isoformat()
        case list():
            return json.dumps([item if item is None else stored(item) for item in value], ensure_ascii=False)
    raise GraphRefused(
        "Cosmos DB cannot hold a value: it is NaN, is infinite or has no data type. Convert it with transform_expr."
    )


def json_equal(one: object, other: object) -> bool:
    """Equal in JSON, where true is not 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def check_item(element_id: str, props: Mapping[str, Scalar | None], partition: Scalar | None) -> None:
    """Raise GraphRefused for an element that the service would reject, before any of its batch is sent."""
    try:
        sizes = [len(text.encode()) for text in (item_id(element_id), json.dumps(props, ensure_ascii=False))]
    except UnicodeError:
        raise GraphRefused("An id or a value is not valid Unicode. Correct it in the source.") from None
    if not 0 < sizes[0] <= _ID_BYTES:
        raise GraphRefused(
            f"Cosmos DB takes ids of 1 to {_ID_BYTES} bytes, and each of / \\ ? # ~ counts as 3. Shorten the id."
        )
    if sizes[1] > _ITEM_BYTES:
        raise GraphRefused("Cosmos DB takes at most 2 MB in a vertex or an edge. Cut the values with transform_expr.")
    if len(str(partition).encode()) > _KEY_BYTES:
        raise GraphRefused(f"Cosmos DB takes at most {_KEY_BYTES} bytes in a partition key. Shorten the value.")


class PropertyNames:
    """Escapes reserved property names with a trailing underscore: `id` is stored as `id_`, and `id_` as `id__`."""

    def __init__(self, *also_reserved: str) -> None:
        reserved = "|".join(map(re.escape, (*RESERVED, *also_reserved)))
        self._pattern = re.compile(f"(?:{reserved})_*")

    def stored(self, name: str) -> str:
        if not name:
            raise GraphError("A property has an empty name. Give it one in target_property.")
        return f"{name}_" if self._pattern.fullmatch(name) else name

    def original(self, props: Mapping[str, Any]) -> dict[str, Any]:
        """The properties under their unescaped names, without our internal ones."""
        return {
            name[:-1] if self._pattern.fullmatch(name[:-1]) and name.endswith("_") else name: value
            for name, value in props.items()
            if name not in _INTERNAL
        }
