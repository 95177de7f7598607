"""Nodes and edges on their way to the graph, with the names that Vedana's tables give their parts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ekg.sources.grist.cells import CellError

CUSTOM = "EKG_VEDANA_SOURCE"


@dataclass(slots=True, kw_only=True)
class _Element:
    table: str = CUSTOM
    row: int | None = None
    fault: CellError | None = None
    """Why the row will be rejected, if one of its cells is unusable."""


@dataclass(slots=True)
class Node(_Element):
    node_id: str
    node_type: str
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Edge(_Element):
    from_node_id: str
    to_node_id: str
    edge_label: str
    attributes: dict[str, Any] = field(default_factory=dict)
