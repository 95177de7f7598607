"""The Grist tables that Vedana copies to PostgreSQL: the seven of the data model, and the golden questions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ekg.errors import MappingError
from ekg.model.refusal import Refusal
from ekg.model.values import scalars
from ekg.sources.grist.cells import CellError
from ekg.sources.grist.document import Table
from ekg.vedana.notices import Notices

Row = dict[str, Any]

_ATTRIBUTE = ("description", "data_example", "embeddable", "query", "dtype", "embed_threshold", "embed_top_n")
_LINK = ("description", "query", "anchor1_link_column_name", "anchor2_link_column_name", "has_direction")
_TYPED: dict[str, tuple[Callable[[Any], Any], Any, str]] = {
    "embeddable": (scalars.to_bool, False, "true or false"),
    "has_direction": (scalars.to_bool, False, "true or false"),
    "embed_threshold": (scalars.to_double, None, "a number such as 0.8"),
    "embed_top_n": (lambda value: scalars.to_integer("Int", value), None, "a whole number"),
}
"""For each column that is not text: its conversion, the value of a blank cell, and its description for errors."""


@dataclass(frozen=True)
class Sheet:
    stored_as: str
    keys: tuple[str, ...]
    others: tuple[str, ...]
    needs_first: bool = False
    """Whether a row is dropped too when the first of `others` is blank."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.keys, *self.others)

    def read(self, table: Table, notices: Notices) -> list[Row]:
        """The rows, with references as they are shown. Of rows with one key, the first counts."""
        columns = {name: _shown(table, name) for name in self.columns}
        needed = self.columns[: len(self.keys) + self.needs_first]
        rows: dict[tuple[str, ...], Row] = {}
        for at, row_id in enumerate(table.row_ids):
            cells = {name: values[at] for name, values in columns.items()}
            if blank := [name for name in needed if _is_blank(cells[name])]:
                if len(blank) < len(needed):
                    notices.add("blank_key", table.name, f"left out, as {blank[0]} is blank.", row_id)
                continue
            row = {name: _converted(cell, name, f"{table.name}, row {row_id}") for name, cell in cells.items()}
            if rows.setdefault(tuple(row[key] for key in self.keys), row) is not row:
                text = f"left out, as an earlier row has the same {' and '.join(self.keys)}."
                notices.add("duplicate", table.name, text, row_id)
        return list(rows.values())


MODEL = {
    "Anchors": Sheet("dm_anchors", ("noun",), ("description", "id_example", "query")),
    "Anchor_attributes": Sheet("dm_anchor_attributes", ("anchor", "attribute_name"), _ATTRIBUTE),
    "Links": Sheet("dm_links", ("anchor1", "anchor2", "sentence"), _LINK),
    "Link_attributes": Sheet("dm_link_attributes", ("link", "attribute_name"), _ATTRIBUTE),
    "Queries": Sheet("dm_queries", ("query_name",), ("query_example",), needs_first=True),
    "Prompts": Sheet("dm_prompts", ("name",), ("text",), needs_first=True),
    "ConversationLifecycle": Sheet("dm_conversation_lifecycle", ("event",), ("text",), needs_first=True),
}
GOLDEN = Sheet(
    "eval_gds",
    ("gds_question",),
    ("gds_answer", "question_scenario", "question_comment", "question_context"),
    needs_first=True,
)


def _shown(table: Table, name: str) -> list[Any]:
    # Vedana reads these tables as CSV, whose headers are labels.
    column = next((column for column in table.columns if column.label == name), None) or table.column(name)
    values = table.shown(column)
    return [value or None for value in values] if column.target else values


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _converted(cell: Any, name: str, place: str) -> Any:
    if isinstance(cell, CellError):
        raise MappingError(f"{place}, column {name}: {cell.reason}")
    if name not in _TYPED:
        items = cell if isinstance(cell, list) else [cell]
        return ", ".join(scalars.to_string(item) for item in items if item is not None).replace("\0", "")
    convert, blank, wanted = _TYPED[name]
    try:
        return blank if _is_blank(cell) else convert(cell)
    except Refusal:
        raise MappingError(f"{place}: {name} is not {wanted}. Correct it in Grist.") from None
