"""Warns of what makes a timestamp mapping slow, or lets it miss a row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ekg.commands.check.sample import Sample
from ekg.db.registry import UnknownQuery
from ekg.model.mapping import Mapping
from ekg.sources.session import Session


def watermark_warnings(mapping: Mapping, sample: Sample) -> Iterator[str]:
    column, seen, session = f'"{mapping.watermark_column}"', sample.watermarks, sample.reader.session
    if not seen.is_ordered:
        yield (
            f"the watermark {column} does not hold only times or only numbers, so each run reads the whole table. "
            "Mend its values, or set change_mode to hash."
        )
        return
    if _lacks_index(mapping, session):
        yield (
            f"no index of {mapping.table.name} starts with the watermark {column}, so each run scans the table. "
            "Create one on that column."
        )
    if seen.future:
        yield f"{column} is in the future in {seen.future} of the rows tried, so each run reads those. Mend them."
    if not mapping.detect_deletes and (not _shows_transactions(session) or seen.forms & {"number", "binary"}):
        yield (
            f"the source does not tell how far back an open transaction may still commit in {column}. Keep "
            "EKG_WATERMARK_OVERLAP above the longest one, or set detect_deletes to true."
        )


def _lacks_index(mapping: Mapping, session: Session) -> bool:
    """False if we cannot tell: for a query, a view, an expression, or a source that has no `leads_index` query."""
    table = mapping.table
    if not table.override_query:
        with suppress(UnknownQuery):
            names = (table.schema_name or "", table.table_name, (mapping.watermark_column or "").strip('"'))
            return any(not leads for (leads,) in session.summary(session.sql("leads_index"), names))
    return False


def _shows_transactions(session: Session) -> bool:
    try:
        return bool(session.summary(session.sql("shows_transactions"))[0][0])
    except UnknownQuery:
        return session.sees_transactions
