"""Nodes and edges from the Data document's Anchor_ and Link_ tables, by Vedana's naming rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ekg.errors import MappingError, did_you_mean
from ekg.model.values.scalars import to_string
from ekg.sources.grist.cells import CellError
from ekg.sources.grist.coverage import TableProfile, profile_of
from ekg.sources.grist.document import Column, Document, Table
from ekg.vedana.elements import Edge, Node
from ekg.vedana.model import DataModel, Link
from ekg.vedana.notices import Notices

_LINK_KEYS = ("from_node_id", "to_node_id", "edge_label")
_NEEDS = "it needs {}, which could not be read. Mend that one."
_NO_ROW = "a reference points to a row that is not there, so it makes no edge."


@dataclass
class Extract:
    """The extracted elements, in order: of duplicates, the first wins. Mappings are keyed by table_name."""

    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    with_input: set[str] = field(default_factory=set)
    """The mappings that have a table or a column to read."""
    failures: dict[str, str] = field(default_factory=dict)
    sentence_of: dict[str, str] = field(default_factory=dict)
    """By link table, the sentence that it is named for."""
    missing_anchors: dict[str, set[str]] = field(default_factory=dict)
    """For each anchor table that the document lacks, the link mappings that needed it."""
    profiles: dict[str, TableProfile] = field(default_factory=dict)
    """The profile of each table that was read."""

    def fail_dependent_links(self) -> None:
        """Fail the link mappings that need a lost anchor table. Call it after those tables are in `failures`."""
        for name in [name for name in self.missing_anchors if name in self.failures]:
            self.failures |= dict.fromkeys(self.missing_anchors[name], _NEEDS.format(name))


class Extraction:
    """`clean` is applied to ids."""

    def __init__(self, model: DataModel, notices: Notices, clean: Callable[[str], str]) -> None:
        self._model, self._notices, self._clean = model, notices, clean
        self._reading: list[str] = []
        self._extract = Extract()
        self._anchors: dict[str, tuple[Table, dict[int, str]]] = {}
        """By name, each anchor table that was read, with its rows' node ids."""

    def read(self, document: Document) -> Extract:
        extract, model = self._extract, self._model
        expected = [*(f"Anchor_{noun}" for noun in model.anchors), *(f"Link_{name}" for name in model.sentences)]
        sentences = {f"link_{link.anchor1}_{link.anchor2}".lower(): link.sentence for link in reversed(model.links)}
        sentences |= {f"link_{name}".lower(): name for name in model.sentences}
        for name in document.names:
            if name.startswith("Anchor_") and name in expected:
                with self._recording_failure([name]):
                    self._anchor(self._table(document, name))
            elif name.lower() in sentences:
                extract.sentence_of[name] = sentences[name.lower()]
            elif name.lower().startswith(("anchor_", "link_")):
                text = f"the data model has no row for this table, so it is left out.{did_you_mean(name, expected)}"
                self._notices.add("unmodelled_table", name, text)
        # Any link table's rows may name any sentence, so without one of them no link is known in full.
        for name in extract.sentence_of:
            with self._recording_failure([f"Link_{sentence}" for sentence in model.sentences]):
                self._link_table(self._table(document, name))
        for link in model.links:
            with self._recording_failure([f"Link_{link.sentence}"]):
                self._foreign_keys(link)
        return extract

    def _table(self, document: Document, name: str) -> Table:
        table = document.table(name)
        self._extract.profiles[name] = profile_of(table)
        return table

    @contextmanager
    def _recording_failure(self, mappings: list[str]) -> Iterator[None]:
        self._reading = mappings
        try:
            yield
        except MappingError as error:
            self._extract.failures = dict.fromkeys(mappings, str(error)) | self._extract.failures

    def _anchor(self, table: Table) -> None:
        noun = table.name.removeprefix("Anchor_")
        key = table.find(f"{noun}_id")
        cells = _require_valid(table, key, table.shown(key)) if key else [None] * len(table.row_ids)
        ids = {
            row: f"{noun}:{row}" if cell is None else self._text(cell)
            for row, cell in zip(table.row_ids, cells, strict=True)
        }
        keys = [
            f"{noun}_id",
            *(name for link in self._model.links for holder, name, *_ in _ends(link) if holder == noun),
        ]
        rows = self._attributes(table, self._model.anchors[noun], self._model.anchors[noun], keys)
        for (row, node_id), (attributes, fault) in zip(ids.items(), rows, strict=True):
            if node_id.strip() or any(attributes.values()):
                self._extract.nodes.append(Node(node_id, noun, attributes, table=table.name, row=row, fault=fault))
            else:
                self._notices.add("blank_key", table.name, "left out, as the id and every attribute are blank.", row)
        self._anchors[table.name] = table, ids
        self._extract.with_input.add(table.name)

    def _link_table(self, table: Table) -> None:
        starts, ends, labels = (self._referenced_ids(table, table.column(name), None) for name in _LINK_KEYS)
        sentences, own = self._model.sentences, self._extract.sentence_of[table.name]
        named = [name for name in sentences if name == own or [name] in labels]
        described = {name for sentence in named for name in sentences[sentence]}
        rows = self._attributes(table, sentences[own], described, _LINK_KEYS)
        for row, *keys, (attributes, fault) in zip(table.row_ids, starts, ends, labels, rows, strict=True):
            for name in [name for name, value in attributes.items() if isinstance(value, list)]:
                del attributes[name]
                self._notices.add("dropped_list", table.name, f'"{name}" is a list, which an edge does not keep.', row)
            if all(keys):
                self._extract.edges += (
                    Edge(start, end, label, dict(attributes), table=table.name, row=row, fault=fault)
                    for start in keys[0]
                    for end in keys[1]
                    for label in keys[2]
                )
            elif any(keys):
                self._notices.add("blank_key", table.name, f"left out, as {_LINK_KEYS[keys.index([])]} is blank.", row)
        self._extract.with_input.add(f"Link_{own}")

    def _foreign_keys(self, link: Link) -> None:
        for holder, name, other, holds_starts in _ends(link):
            if not (found := self._anchor_table(f"Anchor_{holder}")):
                continue
            table, ids = found
            if (column := table.find(name)) is None:
                text = f'there is no column "{name}" for {link.sentence}.{did_you_mean(name, table.cells)}'
                self._notices.add("missing_column", table.name, text)
                continue
            # A row that lost its id to an earlier one has no links either.
            first = {node_id: row for row, node_id in reversed(ids.items())}
            for (row, own), others in zip(ids.items(), self._referenced_ids(table, column, other), strict=True):
                for node_id in others if own.strip() and first[own] == row else ():
                    start, end = (node_id, own) if holds_starts else (own, node_id)
                    self._extract.edges.append(Edge(start, end, link.sentence, table=table.name, row=row))
            self._extract.with_input.add(f"Link_{link.sentence}")

    def _referenced_ids(self, table: Table, column: Column, noun: str | None) -> list[list[str]]:
        """The node ids that each row refers to.

        Text is an id itself. An integer is a row of the referenced table, or else of the anchor table of `noun`.
        """
        is_reference = (column.target or "") in {f"Anchor_{noun}" for noun in self._model.anchors}
        target = column.target if is_reference else noun and f"Anchor_{noun}"
        ids = (self._anchor_table(target) or (None, {}))[1] if target else None
        found: list[list[str]] = []
        cells = _require_valid(table, column, table.values(column) if is_reference else table.shown(column))
        for row, cell in zip(table.row_ids, cells, strict=True):
            found.append([])
            for item in cell if isinstance(cell, list) else [cell]:
                if ids is None or type(item) is not int:
                    found[-1] += filter(str.strip, ["" if item is None else self._text(item)])
                elif ids.get(item, "").strip():
                    found[-1].append(ids[item])
                elif item:
                    self._notices.add("dangling_link", table.name, _NO_ROW, row)
        return found

    def _anchor_table(self, name: str) -> tuple[Table, dict[int, str]] | None:
        if name in self._extract.failures:
            raise MappingError(_NEEDS.format(name))
        if name not in self._anchors:
            self._extract.missing_anchors.setdefault(name, set()).update(self._reading)
        return self._anchors.get(name)

    def _attributes(
        self, table: Table, expected: Collection[str], described: Collection[str], keys: Collection[str]
    ) -> Iterator[tuple[dict[str, Any], CellError | None]]:
        """Each row's described attributes that are not null, and why the row is unusable, if it is."""
        columns = {name: column for name in described if (column := table.find(name))}
        unused = [c.id for c in table.columns if c not in (*columns.values(), *map(table.find, keys))]
        for name in expected:
            if name not in columns:
                text = f'there is no column for the attribute "{name}".{did_you_mean(name, unused)}'
                self._notices.add("missing_attribute", table.name, text)
        if unused:
            text = f"the data model does not describe these columns, so they are left out: {', '.join(unused)}."
            self._notices.add("undescribed_column", table.name, text)
        cells = {name: table.shown(column) for name, column in columns.items()}
        for at in range(len(table.row_ids)):
            attributes, fault = {}, None
            for name, values in cells.items():
                value = values[at]
                if isinstance(value, list) and len(value) < 2:
                    value = value[0] if value else None
                if isinstance(value, CellError):
                    fault = fault or CellError(value.reason, name)
                elif value is not None:
                    attributes[name] = value
            yield attributes, fault

    def _text(self, cell: Any) -> str:
        return self._clean(to_string(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell))


def _ends(link: Link) -> list[tuple[str, str, str, bool]]:
    """Each foreign key: the anchor that holds it, its column, the other anchor, and whether it names edges' starts."""
    ends = [
        (link.anchor1, link.anchor1_link_column_name, link.anchor2, False),
        (link.anchor2, link.anchor2_link_column_name, link.anchor1, True),
    ]
    return [end for end in ends if end[1].strip()]


def _require_valid(table: Table, column: Column, cells: list[Any]) -> list[Any]:
    """A row whose key is unknown cannot be told from one that was deleted, so its table counts as unreadable."""
    for row, cell in zip(table.row_ids, cells, strict=True):
        if isinstance(cell, CellError):
            raise MappingError(f"{table.name}, row {row}, column {column.id}: {cell.reason}")
    return cells
