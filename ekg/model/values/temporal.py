"""Times that hold more than Python's own types can. Expressions see the plain value, and `String` gets all of it."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Self


class Interval(timedelta):
    """A SQL interval, whose months, days and clock time are separate amounts."""

    parts: tuple[int, int, int] | None = None
    """Months, days and microseconds."""

    @classmethod
    def of(cls, months: int, days: int, microseconds: int, days_per_year: int) -> Self:
        years = int(months / 12)
        interval = cls(days=years * days_per_year + (months - 12 * years) * 30 + days, microseconds=microseconds)
        interval.parts = months, days, microseconds
        return interval

    def __repr__(self) -> str:
        return f"Interval{self.parts}" if self.parts else super().__repr__()


class NanoDatetime(datetime):
    """A time with digits past the microsecond. One that is computed from it has none."""

    finer_digits = ""

    @classmethod
    def of(cls, moment: datetime, finer_digits: str) -> Self:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        fine = cls.combine(moment, moment.timetz())
        fine.finer_digits = finer_digits
        return fine

    def __repr__(self) -> str:
        return super().__repr__() + self.finer_digits


def iso_duration(span: timedelta) -> str:
    """ISO 8601. The sign stands in front, unless the parts of an interval differ in it."""
    if isinstance(span, Interval) and span.parts:
        months, days, microseconds = span.parts
    else:
        sign, whole = -1 if span.days < 0 else 1, abs(span)
        months, days, microseconds = 0, sign * whole.days, sign * (whole.seconds * 10**6 + whole.microseconds)
    is_negative = max(months, days, microseconds) <= 0 > min(months, days, microseconds)
    if is_negative:
        months, days, microseconds = -months, -days, -microseconds
    seconds = "{}.{:06}".format(*divmod(abs(microseconds), 10**6)).rstrip("0").rstrip(".")
    return f"{'-' * is_negative}P{f'{months}M' if months else ''}{days}DT{'-' * (microseconds < 0)}{seconds}S"
