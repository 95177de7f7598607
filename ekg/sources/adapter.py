"""What a kind of server needs beyond plain SQL, whichever driver reaches it.

ODBC and JDBC learn which server they reach only after connecting. So this is a part that a ServerSession is given once
it knows its dialect, and not a subclass of it. dialects.py names the adapter of each dialect.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from typing import Any, NoReturn, cast, get_args

from ekg.errors import MappingError, SourceUnavailable
from ekg.model.mapping import Mapping
from ekg.sources.batches import Rows
from ekg.sources.coverage import Coverage, names_in, policies_by_table
from ekg.sources.session import Described, Field, Kind, Parser
from ekg.sources.threaded_session import ThreadedSession


class Adapter:
    """The defaults, which suit Oracle, H2 and unknown servers. Session documents the methods of the same names."""

    def __init__(self, session: ThreadedSession) -> None:
        self.session = session
        self.has_snapshot = bool(session.sql("begin"))

    def begin(self) -> None:
        """Start the read-only transaction, and the detection of stalls."""
        self.session.take_snapshot()
        self.session.start_probing()

    def kind(self, field: Field) -> Kind:
        return cast(Kind, field.driver_type) if field.driver_type in get_args(Kind) else "other"

    def select_item(self, field: Field) -> tuple[str, Parser | None]:
        return field.sql, None

    def field_overrides(self, mapping: Mapping, fields: dict[str, Field]) -> dict[str, Field]:
        return {}

    def bind_value(self, field: Field, value: Any) -> Any:
        return value

    def refine_types(self, described: Described, columns: str, relation: str) -> Described:
        """The driver's description of some columns, with more exact types from the server."""
        return described

    def describe_table(self, table: str) -> tuple[str, Described]:
        return "*", self.session.describe_all(table)

    def stream(self, statement: str, values: Sequence[Any]) -> Generator[tuple[Rows, int], None, None]:
        """A result that may be incomplete must end in an error, since the elements of absent rows are deleted."""
        return self.session.fetch_batches(statement, values)

    def summary(self, statement: str, values: Sequence[Any]) -> Rows:
        return [row for rows, _ in self.stream(statement, values) for row in rows]

    def check_for_reload(self) -> None:
        """Fail if a table was reloaded after the snapshot was taken, where the server would just show it empty.

        A statement locks the tables that it names until the transaction ends, so one check after it is enough.
        """

    def fail_for_reload(self) -> NoReturn:
        self.session.close()
        raise SourceUnavailable(
            f"a table of data source {self.session.source.name} was reloaded or altered after the run had begun. "
            "Run again."
        )

    def can_read_in_parts(self, relation: str) -> bool:
        return self.has_snapshot

    def coverage(self, relation: str) -> Coverage:
        """The row-level security policies on the tables that the SQL names, if the server can list them."""
        if not self.session.sql("all_policies"):
            return {}
        try:
            found = self.session.read_catalog("all_policies")
        except MappingError:
            # An older server has no such list, and no policies.
            if not self.session.is_open:
                raise
            return {}
        names = {name.lower() for name in names_in(relation)}
        return {"policies": policies_by_table(row for row in found if row[0].lower() in names)}

    def _describe_columns(self, table: str, names: Iterable[str]) -> tuple[str, Described]:
        columns = ", ".join(map(self.session.quote, names))
        return columns, self.session.describe_all(table, columns)
