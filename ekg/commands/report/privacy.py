"""Where classified columns end up, and in what form each graph holds them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ekg.commands.report.graphs import Graph
from ekg.model.classification import Classes, Classification, is_protected
from ekg.model.id_groups import id_uses
from ekg.model.mapping import Mapping
from ekg.model.output_schema import OutputSchema

CLEAR = "in the clear"
_FORMS = {"": CLEAR, "hash": "hashed", "redact": "redacted", "drop": "dropped", "transform": "transformed"}
_IDS = {"id_column_expr": "the id", "from_id_column_expr": "its start", "to_id_column_expr": "its end"}
_LITERAL = re.compile(r"""'(?:[^'\\]|''|\\.)*'|(\$\w*\$).*?\1|(?<![\w"])\d[\w.]*""", re.DOTALL)


@dataclass(frozen=True)
class Exposure:
    """A property, an id or an edge's end that has a class."""

    mapping_id: str
    place: str
    """The property's name, or the id's setting."""
    privacy_class: str | None
    security_class: str | None
    column: str | None = None
    """The column that it has its classes from, unless it states them."""
    is_id: bool = False
    is_token: bool = False
    """The mapping now makes it with token(), so only elements from before that can expose it."""

    @property
    def title(self) -> str:
        return _IDS[self.place] if self.is_id else self.place

    @property
    def classes(self) -> str:
        return " · ".join(filter(None, (self.privacy_class, self.security_class)))

    @property
    def is_personal(self) -> bool:
        return is_protected(self.privacy_class)

    def form_in(self, schema: OutputSchema) -> str | None:
        """How elements that were written like this hold it. None if they lack it."""
        if self.is_id:
            return _FORMS["hash"] if self.place in schema.masked_ids or (self.is_token and schema.key_id) else CLEAR
        masks = (item.mask or "" for item in schema.properties if item.name == self.place)
        return next((_FORMS[mask.partition(":")[0]] for mask in masks), None)


class Holding(NamedTuple):
    """How one graph holds an exposure."""

    forms: tuple[str, ...]
    outdated: int
    """How many elements still have it in the clear, from before it was masked."""


Rows = dict[tuple[str, tuple[Holding, ...]], list[Exposure]]
"""A mapping's exposures, by their classes and by how each graph holds them."""


def exposures(mappings: Sequence[Mapping], graphs: Sequence[Graph]) -> list[Exposure]:
    """Those of today's mappings, and those that a graph still has from earlier ones."""
    found = [
        item
        for item in _defined(mappings)
        if not item.is_token or any(_holding(item, graph).outdated for graph in graphs)
    ]
    known = {(item.mapping_id, item.place) for item in found if not item.is_id}
    earlier = (
        Exposure(mapping_id, item.name, item.privacy_class, item.security_class)
        for graph in graphs
        for mapping_id, versions in graph.written.items()
        for version in versions
        for item in version.output_schema.properties
        if version.elements and (item.companions or item.mask) and (mapping_id, item.name) not in known
    )
    return [*found, *dict.fromkeys(earlier)]


def table_rows(found: Sequence[Exposure], graphs: Sequence[Graph]) -> dict[str, Rows]:
    """By mapping id."""
    rows: dict[str, Rows] = defaultdict(dict)
    for item in sorted(found, key=lambda item: item.classes):
        holdings = tuple(_holding(item, graph) for graph in graphs)
        rows[item.mapping_id].setdefault((item.classes, holdings), []).append(item)
    return dict(rows)


def shown_filters(mappings: Sequence[Mapping]) -> dict[str, str]:
    """Each row_filter by mapping id. One that reads a protected column loses its literals, which may be values."""
    classification = Classification(mappings)
    return {
        m.mapping_id: _LITERAL.sub("…", m.row_filter) if classification.of_column(m, m.row_filter) else m.row_filter
        for m in mappings
        if m.row_filter
    }


def _holding(item: Exposure, graph: Graph) -> Holding:
    versions = graph.written.get(item.mapping_id, [])
    held = [(form, v.elements) for v in versions if v.elements and (form := item.form_in(v.output_schema))]
    schemas = filter(None, [graph.due.get(item.mapping_id), *(version.output_schema for version in versions)])
    is_masked = item.is_token or any(item.form_in(schema) not in (None, CLEAR) for schema in schemas)
    outdated = sum(count for form, count in held if form == CLEAR and is_masked)
    return Holding(tuple(sorted({form for form, _ in held if not (outdated and form == CLEAR)})), outdated)


def _defined(mappings: Sequence[Mapping]) -> Iterator[Exposure]:
    classification = Classification(mappings)
    for mapping in mappings:
        key = mapping.mapping_id
        for item in mapping.attributes:
            if item.privacy_class or item.security_class:
                yield Exposure(key, item.target_property, item.privacy_class, item.security_class)
        for use in id_uses(mapping):
            clear = {name for part in use.parts for name in part.clear_columns}
            for column in sorted({name for part in use.parts for name in part.columns}):
                if classes := classification.of_column(mapping, column):
                    yield Exposure(key, use.setting, *_names(classes), column, is_id=True, is_token=column not in clear)
        for item in mapping.attributes:
            for column, classes in classification.inherited(mapping.table, item):
                yield Exposure(key, item.target_property, *_names(classes), column)


def _names(classes: Classes) -> tuple[str | None, str | None]:
    return ", ".join(sorted(classes.privacy)) or None, ", ".join(sorted(classes.security)) or None
