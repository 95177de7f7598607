"""A Grist document's tables, wherever it is kept."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ekg.errors import MappingError, did_you_mean
from ekg.sources.grist.cells import value_of

MAX_ROWS = 1_000_000
"""In one table, which is held in memory. Grist's hosted plans stop at 150,000 in a document."""


@dataclass(frozen=True)
class Column:
    ref: int
    id: str
    label: str
    type: str
    display_ref: int
    """The helper column that holds what a reference shows, or 0."""

    @property
    def is_helper(self) -> bool:
        return self.id == "manualSort" or self.id.startswith("gristHelper_")

    @property
    def target(self) -> str | None:
        """The table that a Ref or RefList points to."""
        kind, _, table = self.type.partition(":")
        return table if kind in ("Ref", "RefList") else None


@dataclass(frozen=True)
class Table:
    """Rows are in the order of their ids. `cells` is by column id, in the API's encoding."""

    name: str
    all_columns: list[Column]
    row_ids: list[int]
    cells: dict[str, list[Any]]

    @property
    def columns(self) -> list[Column]:
        return [column for column in self.all_columns if not column.is_helper]

    def find(self, name: str) -> Column | None:
        """The column with this id, else the first with this label."""
        found = [c for c in self.columns if c.id == name] or [c for c in self.columns if c.label == name]
        return found[0] if found else None

    def column(self, name: str) -> Column:
        if (column := self.find(name)) is None:
            raise MappingError(f'{self.name} has no column "{name}".{hint(name, (c.id for c in self.columns))}')
        return column

    def values(self, column: Column, with_dates: bool = False) -> list[Any]:
        return [value_of(cell, column.type, with_dates) for cell in self.cells[column.id]]

    def shown(self, column: Column) -> list[Any]:
        """The values as Grist displays them: a reference gives its display text, and not its row id."""
        helper = next((c for c in self.all_columns if column.target and c.ref == column.display_ref), column)
        return self.values(helper)


class Document(ABC):
    """Every failure is a MappingError. The caller closes it."""

    title: str
    """How messages name it."""
    names: list[str]
    """The ids of its tables, in its own order."""

    def table(self, name: str) -> Table:
        if name not in self.names:
            raise MappingError(f'table "{name}" is not in {self.title}.{hint(name, self.names)}')
        return self._read(name)

    def is_restricted(self) -> bool:
        """Whether access rules may be hiding tables, rows or columns."""
        return False

    def close(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _read(self, name: str) -> Table: ...

    def _check_size(self, name: str, rows: int) -> None:
        if rows > MAX_ROWS:
            raise MappingError(f"table {name} in {self.title} has over {MAX_ROWS:,} rows. Move it to a SQL database.")


def hint(name: str, names: Iterable[str]) -> str:
    known = list(names)
    return did_you_mean(name, known) or f" It has {', '.join(known) or 'none'}."
