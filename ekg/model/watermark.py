"""Watermarks: how they order rows, how far they may move, and how they are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from ekg.model.values.temporal import NanoDatetime

_NUMBER_OFFSET = Decimal(10) ** 19
# The offset of the time zone that is furthest behind UTC.
_WESTMOST = timedelta(hours=-12)
_PARSERS: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "bytes": bytes.fromhex,
}


@dataclass(frozen=True)
class SourceClock:
    """A source's current time and open transactions, read just before its snapshot is taken."""

    now: datetime
    oldest_open: datetime | None = None
    """The start of the oldest open transaction that the source shows."""
    hidden: tuple[str, ...] = ()
    """Names of open transactions whose start this login may not see."""
    zone_offset: timedelta = timedelta()
    least_open_version: bytes | None = None
    """SQL Server's lowest rowversion that an open transaction has, or that the next one will get."""

    def open_since(self, before: dict[str, datetime]) -> dict[str, datetime]:
        """The earliest time at which each hidden transaction can have begun. `before` is the last run's result.

        A transaction that the last run did not see began after that run, whose time is kept under the key "".
        """
        unknown = before.get("", datetime(1, 1, 2, tzinfo=UTC))
        return {name: before.get(name, unknown) for name in self.hidden} | {"": self.now}

    def bound(self, open_since: dict[str, datetime]) -> datetime:
        """The time before which no new row can appear any more, since every older transaction has ended."""
        return min(self.oldest_open or self.now, *open_since.values())


def moment(value: object) -> datetime | None:
    """The time that a watermark value stands for, if it is one. A time without a zone is UTC."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value) if value[4:5] == "-" else None
        except ValueError:
            return None
    if isinstance(value, datetime):
        return datetime.combine(value, value.time(), UTC) if value.tzinfo is None else value  # quicker than replace()
    return datetime.combine(value, time(), UTC) if isinstance(value, date) else None


def naive_utc(when: datetime) -> datetime:
    return when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when


def version_key(value: object) -> str | None:
    """Text that sorts as the watermark values of one column do."""
    if value is None:
        return None
    if (when := moment(value)) is not None:
        with suppress(OverflowError):
            when = when.astimezone(UTC)
        return when.isoformat(" ", "microseconds")[:26]
    if isinstance(value, int | float | Decimal):
        with suppress(InvalidOperation):
            return f"{Decimal(value) + _NUMBER_OFFSET:029.8f}"
    if isinstance(value, bytes | memoryview):
        return bytes(value).hex()
    return str(value).encode(errors="backslashreplace").decode().replace("\0", "")


def overlap_needed(
    watermark: Any, overlap: float, settled_at: datetime | None, zone_offset: timedelta, checks_keys: bool
) -> float | None:
    """How far before the watermark to start reading. None if it is so old that only later rows can be new.

    `settled_at` is the last run's `SourceClock.bound`. `checks_keys` says that the key check finds any row this misses.
    """
    when = moment(watermark)
    if settled_at is None:
        return overlap
    if when is None:
        when = _epoch_time(watermark) if checks_keys else None
        return None if when and (settled_at - when).total_seconds() > overlap else overlap
    has_zone = bool(
        getattr(datetime.fromisoformat(watermark) if isinstance(watermark, str) else watermark, "tzinfo", 0)
    )
    # Local time goes back in autumn, so rows that came since the last run may be stamped before the watermark.
    passed = settled_at - when + (timedelta() if has_zone else min(zone_offset, timedelta()))
    if passed < timedelta():
        return overlap - passed.total_seconds()
    # An edit on the same day keeps its date. A program may also stamp rows in a zone other than the server's.
    is_day = not has_zone and when.time() == time()
    if is_day or not (has_zone or checks_keys):
        passed += _WESTMOST - timedelta(days=is_day)
    return None if passed.total_seconds() > overlap else overlap


def _epoch_time(value: object) -> datetime | None:
    """The number as a time, if it looks like the seconds or milliseconds since 1970 of a time after 2001."""
    for unit in (1, 1000) if isinstance(value, int | float | Decimal) else ():
        if 10**9 <= (seconds := float(value) / unit) < 10**10:  # type: ignore[arg-type]
            return datetime.fromtimestamp(seconds, UTC)
    return None


def window_start(watermark: Any, overlap: float | None) -> tuple[Any, str | None]:
    """The lower bound to send to the source, and the least `version_key` of the rows to keep from its answer.

    If `overlap` is None, rows that are exactly at the watermark are not kept.
    """
    if overlap is None:
        return window_start(watermark, 0)[0], f"{version_key(watermark)}+"
    if isinstance(watermark, bytes):
        return watermark, version_key(watermark)
    when = moment(watermark)
    if when is None:
        start = watermark - type(watermark)(overlap)
        return start, version_key(start)
    back = min(timedelta(seconds=overlap), max(when - datetime(1, 1, 3, tzinfo=UTC), timedelta()))
    if isinstance(watermark, datetime):
        start = watermark - back
    elif isinstance(watermark, date):
        start = (when - back).date()
    else:
        # Text is compared character by character, and only its date has a fixed format. The extra day covers zone
        # offsets.
        day = date.fromordinal(max((when - back).toordinal() - 1, 1))
        return day.isoformat(), version_key(when - back)
    return start, version_key(start)


def encode(value: Any) -> tuple[str | None, str | None]:
    """A watermark's exact value as text, and its type."""
    if value is None:
        return None, None
    return (value.hex() if isinstance(value, bytes) else str(value)), type(value).__name__


def decode(text: str | None, type_name: str | None) -> Any:
    return None if text is None or type_name is None else _PARSERS[type_name](text)


@dataclass
class HighWater:
    """Finds the next watermark among the values that a scan sees: the greatest that is safely in the past."""

    clock: SourceClock
    bound: datetime
    greatest: Any = None
    future: int = 0
    """Rows stamped more than a day ahead of the source's clock."""
    forms: set[str] = field(default_factory=set)

    def see(self, values: Iterable[Any]) -> None:
        # A column without a zone may hold the server's local time, so its bound is the earlier of the two readings.
        local_bound = self.bound + min(self.clock.zone_offset, timedelta())
        tomorrow = self.clock.now + timedelta(days=1)
        safe = []
        for value in values:
            if (when := moment(value)) is not None:
                self.forms.add("time as text" if isinstance(value, str) else "time")
                self.future += when > tomorrow
                if when <= (self.bound if getattr(value, "tzinfo", None) else local_bound):
                    safe.append(datetime.combine(value, value.timetz()) if type(value) is NanoDatetime else value)
            elif type(value) in (int, float, Decimal) and Decimal(value).is_finite():
                self.forms.add("number")
                safe.append(value)
            elif isinstance(value, bytes | memoryview):
                self.forms.add("binary")
                least_open = self.clock.least_open_version
                if least_open is None or len(value) != len(least_open) or bytes(value) < least_open:
                    safe.append(bytes(value))
            elif value is not None:
                self.forms.add("other")
        self._raise_to(safe)

    def start_from(self, watermark: Any) -> None:
        """Go on from the last run's watermark. Values of another form then show as not ordered."""
        self.see([watermark])
        self.greatest = watermark

    def merge(self, other: HighWater) -> None:
        self.future += other.future
        self.forms |= other.forms
        self._raise_to([] if other.greatest is None else [other.greatest])

    @property
    def is_ordered(self) -> bool:
        """Whether the source compares these values as we do. A time column may also hold `infinity` or BC dates."""
        return self.forms == {"time", "other"} or (len(self.forms) <= 1 and "other" not in self.forms)

    def _raise_to(self, values: list[Any]) -> None:
        if values and self.is_ordered:
            values += [] if self.greatest is None else [self.greatest]
            # Compare as UTC times, since text has many formats, and Python will not compare naive times with aware
            # ones.
            self.greatest = max(values, key=moment if self.forms & {"time", "time as text"} else None)  # type: ignore[arg-type]
