"""SQL Server's snapshot, and its column types."""

from __future__ import annotations

import logging
from collections.abc import Generator, Sequence
from datetime import datetime
from typing import Any

from ekg.model.watermark import naive_utc
from ekg.sources.adapter import Adapter
from ekg.sources.session import Described, Field, Rows

log = logging.getLogger(__name__)

_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "integer"),
    **dict.fromkeys(("char", "varchar", "nchar", "nvarchar"), "text"),
    **dict.fromkeys(("binary", "varbinary"), "binary"),
    **dict.fromkeys(("datetime", "smalldatetime"), "milliseconds"),
    "uniqueidentifier": "uuid",
}


class MsSqlAdapter(Adapter):
    def begin(self) -> None:
        session = self.session
        if session.sql("allows_snapshot") and not session.query_before_snapshot("allows_snapshot"):
            self.has_snapshot = False
        if self.has_snapshot:
            session.take_snapshot()
        elif not session.query_before_snapshot("reads_versions"):
            log.warning(
                "Data source %s allows no snapshot, so writers of a table wait while it is read. "
                "Set ALLOW_SNAPSHOT_ISOLATION ON for its database.",
                session.source.name,
            )
            session.run_script("begin_locking")
        # The driver keeps a transaction open, and one that has begun cannot change to SNAPSHOT (error 3951).
        session.roll_back()
        session.start_probing()

    def bind_value(self, field: Field, value: Any) -> Any:
        """The type `datetime` refuses a literal with more than three fractional digits."""
        if field.driver_type == "milliseconds" and isinstance(value, datetime):
            return naive_utc(value).isoformat(timespec="milliseconds")
        return value

    def refine_types(self, described: Described, columns: str, relation: str) -> Described:
        """pymssql gives floats and integers one type, and no driver tells the time types apart."""
        statement = self.session.sql("describe", columns=columns, relation=relation)
        types = [(name or "").partition("(")[0] for (name,) in self.session.read_catalog("column_types", statement)]
        return [(name, _TYPES.get(own, "other")) for (name, _), own in zip(described, types, strict=False)]

    def stream(self, statement: str, values: Sequence[Any]) -> Generator[tuple[Rows, int], None, None]:
        has_failed = False
        try:
            yield from super().stream(statement, values)
        except self.session.errors:
            has_failed = True
            raise
        finally:
            # After an error the server may have left no transaction open. Without a snapshot, this frees the writers.
            if self.session.is_open and (has_failed or not self.has_snapshot):
                self.session.roll_back()
