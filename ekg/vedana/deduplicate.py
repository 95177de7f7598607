"""From extracted nodes and edges to the rows of each mapping: the first of an id wins, and links get their reverse."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from ekg.errors import did_you_mean
from ekg.model.refusal import Refusal
from ekg.sources.grist.cells import CellError
from ekg.vedana.elements import Edge, Node
from ekg.vedana.extraction import Extract
from ekg.vedana.model import FROM, ID, KEY, TO, DataModel
from ekg.vedana.notices import Notices
from ekg.vedana.values import storable
from graph.records import link_id

# If columns were mixed up, every row has a different label, so only this many are named in messages.
_MAX_LABELS_NAMED = 20
_ANOTHER_LABEL = CellError("the edge_label is no sentence in Links. Add it there, or correct the cell.", "edge_label")


class Deduplicated:
    """Mappings are keyed by table_name. An edge to an unknown node is kept, so that it waits for that node."""

    def __init__(self, model: DataModel, extract: Extract, notices: Notices) -> None:
        self._model, self._extract, self._notices = model, extract, notices
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._types: dict[str, str] = {}
        self._edge_keys: set[tuple[str, str, str]] = set()
        self._label_faults: dict[str, CellError] = {}
        self.duplicates: Counter[str] = Counter()
        for node in extract.nodes:
            self._add_node(node)
        kept = [edge for edge in extract.edges if self._add_edge(edge)]
        # After all rows, so that a row for the other direction keeps its own attributes.
        for edge in [edge for edge in kept if not self._has_direction(edge)]:
            if self._is_first(reverse := replace(edge, from_node_id=edge.to_node_id, to_node_id=edge.from_node_id)):
                self._rows[f"Link_{edge.edge_label}"].append(reverse)

    def count(self, mapping: str) -> int:
        return len(self._rows[mapping])

    def columns(self, mapping: str, prefix: str) -> dict[str, list[Any]]:
        """The rows that a mapping reads. One that is to be rejected holds a CellError."""
        kind, _, label = mapping.partition("_")
        rows = self._rows[mapping]
        if kind == "Anchor":
            keys = {ID: [row.node_id.strip() and row.node_id for row in rows]}
            keys[KEY] = [row.fault or prefix + row.node_id for row in rows]
        else:
            keys = {ID: [link_id(row.from_node_id, row.edge_label, row.to_node_id) for row in rows]}
            keys |= {FROM: [row.from_node_id for row in rows], TO: [row.fault or row.to_node_id for row in rows]}
        described = (self._model.anchors if kind == "Anchor" else self._model.sentences)[label]
        return keys | {name: [_value(row.attributes.get(name)) for row in rows] for name in described}

    def _add_node(self, node: Node) -> None:
        noun, mapping = node.node_type, f"Anchor_{node.node_type}"
        if noun not in self._model.anchors:
            text = f'"{noun}" is not in Anchors, so its nodes are left out.{did_you_mean(noun, self._model.anchors)}'
            self._notices.add("unknown_owner", node.table, text, node.row)
        elif not node.node_id.strip():
            reason = f"the id of row {node.row} of {node.table} is blank. Fill it in, or delete the row."
            self._rows[mapping].append(replace(node, fault=CellError(reason, f"{noun}_id")))
        elif node.node_id in self._types:
            self.duplicates[mapping] += 1
            text = f"left out, as an earlier {self._types[node.node_id]} has the same id."
            self._notices.add("duplicate", node.table, text, node.row)
        else:
            self._types[node.node_id] = noun
            self._keep(node, mapping, self._model.anchors[noun])

    def _add_edge(self, edge: Edge) -> bool:
        label, mapping = edge.edge_label, f"Link_{edge.edge_label}"
        if label not in self._model.sentences:
            self._reject_label(edge)
            return False
        if not self._is_first(edge):
            self.duplicates[mapping] += 1
            text = f"left out, as an earlier row makes the same {label} edge."
            self._notices.add("duplicate", edge.table, text, edge.row)
            return False
        self._keep(edge, mapping, self._model.sentences[label])
        is_known = edge.from_node_id in self._types and edge.to_node_id in self._types
        if not (is_known or any(name.startswith("Anchor_") for name in self._extract.failures)):
            text = f"an end of the {label} edge is no node, so the edge waits for it."
            self._notices.add("dangling_link", edge.table, text, edge.row)
        return True

    def _reject_label(self, edge: Edge) -> None:
        label = edge.edge_label
        if label not in self._label_faults and len(self._label_faults) < _MAX_LABELS_NAMED:
            fix = did_you_mean(label, self._model.sentences) or " Add it there, or correct the cell."
            self._label_faults[label] = CellError(
                f'the edge_label "{label}" is no sentence in Links.{fix}', "edge_label"
            )
        fault = self._label_faults.get(label, _ANOTHER_LABEL)
        self._notices.add("unknown_edge_label", edge.table, fault.reason, edge.row)
        if sentence := self._extract.sentence_of.get(edge.table):
            self._rows[f"Link_{sentence}"].append(replace(edge, fault=fault))

    def _is_first(self, edge: Edge) -> bool:
        before = len(self._edge_keys)
        self._edge_keys.add((edge.from_node_id, edge.edge_label, edge.to_node_id))
        return len(self._edge_keys) > before

    def _has_direction(self, edge: Edge) -> bool:
        """Several rows of Links may share a sentence. The one for the edge's anchors counts."""
        ends = {self._types.get(edge.from_node_id), self._types.get(edge.to_node_id)}
        links = [link for link in self._model.links if link.sentence == edge.edge_label]
        fitting = [link for link in links if {link.anchor1, link.anchor2} == ends]
        if not fitting and None not in ends:
            text = f"the {edge.edge_label} edge joins other anchors than Links says. It is loaded all the same."
            self._notices.add("other_anchors", edge.table, text, edge.row)
        return all(link.has_direction for link in fitting or links)

    def _keep(self, element: Node | Edge, mapping: str, described: dict[str, Any]) -> None:
        self._rows[mapping].append(element)
        for name in element.attributes:
            if name not in described:
                text = f'"{name}" is left out, as the data model does not describe it for {mapping.partition("_")[2]}.'
                self._notices.add("undescribed_column", element.table, text)


def _value(value: Any) -> Any:
    try:
        return storable(value)
    except Refusal as refusal:
        return CellError(str(refusal))
