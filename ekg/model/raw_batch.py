"""Source rows as a driver gives them, before they are shaped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Columns = dict[str, list[Any]]
"""Raw values, by the name or the SQL that the mapping uses for them."""
Faults = dict[int, tuple[str, str]]
"""The column and the reason, by row."""
DELETE_FLAG = "\0delete flag"
"""Takes the place of a target_property where a source gives its own reading of the delete flag's text."""


def override_key(target_property: str) -> str:
    """Where Columns holds a source's own reading of an attribute's text, if it has one. No column is named so."""
    return f"\0{target_property}"


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


@dataclass(frozen=True)
class RawBatch:
    columns: Columns
    passes_filter: Sequence[object] | None = None
    """Row by row, where the read also gives the rows that fail row_filter."""
    key_hashes: Sequence[int] | None = None
    errors: Faults = field(default_factory=dict)
    """The cells that hold an error in place of a value, as a failed formula does. They are NULL in `columns`."""
