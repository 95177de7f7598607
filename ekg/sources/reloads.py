"""Notices a table that was reloaded after the snapshot was taken. The snapshot would show it empty, with no error.

A statement locks the relations that it reads until the transaction ends. So only what came before the lock matters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ekg.sources.batches import Rows

Ask = Callable[..., Rows]
"""Gives the answer to a section of queries.ini, with these values."""


class ReloadCheck:
    """For a server that itself refuses to read such a table."""

    def finds_reload(self) -> bool:
        """Call it after each statement that may have locked another relation."""
        return False

    def finds_reload_in_read(self) -> bool:
        """Call it after rows were read."""
        return False


class PostgresReloadCheck(ReloadCheck):
    """Looks for catalog rows that the snapshot lacks, or sees in an outdated version."""

    def __init__(self, ask: Ask, checked: Iterable[str]) -> None:
        self._ask = ask
        self.checked = set(checked)
        """The OIDs of the relations that were as the snapshot has them, and have been locked since."""

    def finds_reload(self) -> bool:
        new = {oid for (oid,) in self._ask("locked")} - self.checked
        if new and self._ask("outdated", ",".join(new)):
            return True
        self.checked |= new
        return False

    # A function locks its tables only when it runs.
    finds_reload_in_read = finds_reload


class MySqlReloadCheck(ReloadCheck):
    """InnoDB refuses a table that is newer than the snapshot, but not an older one that has taken another's name.

    No catalog tells a login with only SELECT of that, so any such statement on the server counts.
    """

    def __init__(self, ask: Ask) -> None:
        """Make it before the snapshot."""
        self._ask = ask
        self._before = self._counts()

    def finds_reload(self) -> bool:
        return self._counts() != self._before

    def _counts(self) -> list[int]:
        return [int(count) for _, count in self._ask("swap_counts")]
