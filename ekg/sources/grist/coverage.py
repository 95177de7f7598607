"""What is remembered of a Grist table, and how a later read shows that rows may be hidden and not deleted."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import Any

from ekg.sources.grist.cells import CellError
from ekg.sources.grist.document import Table

TableProfile = dict[str, Any]
_HIDDEN = "and the API key may not read the whole document, so an access rule may be hiding {}. Use a key that may."


def profile_of(table: Table, deciding: Collection[str] = ()) -> TableProfile:
    """The table's row ids and column ids, and for each of the `deciding` columns the rows whose cell is an error."""
    faulty = {
        column.id: _ranges(
            row for row, v in zip(table.row_ids, table.values(column), strict=True) if type(v) is CellError
        )
        for column in table.columns
        if column.id in deciding
    }
    return {"rows": _ranges(table.row_ids), "columns": [column.id for column in table.columns], "faulty": faulty}


def hidden_loss(name: str, before: TableProfile, now: TableProfile | None, with_columns: bool = False) -> str | None:
    """What is gone since the last run. Ask only for an API key that access rules apply to.

    Grist silently leaves out what the rules hide, and does not show the rules.
    """
    if now is None:
        return f"the table {name} is gone, {_HIDDEN.format('it')}"
    if gone := _ids(before["rows"]) - _ids(now["rows"]):
        return f"{name} has lost {len(gone):,} of its rows, {_HIDDEN.format('them')}"
    if with_columns and (columns := [column for column in before["columns"] if column not in now["columns"]]):
        return f'{name} has lost the column "{columns[0]}", {_HIDDEN.format("it")}'
    return None


def emptied_loss(name: str, before: int, now: int) -> str | None:
    """A program that refills a table through the API empties it in one call, and may fail in the next."""
    return f"{name} had {before:,} rows and now has none, as after a failed import." if before > 1 and not now else None


def cell_error_loss(name: str, before: TableProfile, now: TableProfile) -> str | None:
    """A row whose id or filter can no longer be computed would look deleted. New rows are ignored."""
    for column in sorted(before["faulty"].keys() & now["faulty"].keys()):
        rows = _ids(now["faulty"][column]) - _ids(before["faulty"][column])
        if rows and (rows := rows & _ids(before["rows"])):
            return (
                f'{name}, row {min(rows)}: the cell of "{column}" is an error, hidden or not yet computed, and the '
                "mapping needs it to tell which element the row is, or whether it is one. Mend it in Grist."
            )
    return None


def row_count(profile: TableProfile) -> int:
    return sum(last - first + 1 for first, last in profile["rows"])


def _ranges(ids: Iterable[int]) -> list[list[int]]:
    runs = ([row for _, row in run] for _, run in groupby(enumerate(ids), key=lambda pair: pair[1] - pair[0]))
    return [[run[0], run[-1]] for run in runs]


def _ids(ranges: list[list[int]]) -> set[int]:
    return {row for first, last in ranges for row in range(first, last + 1)}
