"""Rejects one bad value while the rest of its column is processed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Reasons = dict[int, str]
"""Why rows were refused, by their index in the batch. No reason holds a row's value."""


class Refusal(Exception):
    """A value cannot be used. The message is the reason, and never holds the value."""


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that its source could not read. Every type refuses it."""

    reason: str


def collect(
    results: Iterator[T], explain: Callable[[Exception], str] = str, catch: type[Exception] = Refusal
) -> tuple[list[T | None], Reasons]:
    """Consume a `map` object, which can continue after an exception. A failed row gives None and a reason."""
    values: list[T | None] = []
    reasons: Reasons = {}
    while True:
        try:
            values.extend(results)
        except catch as error:
            reasons[len(values)] = explain(error)
            values.append(None)
        else:
            return values, reasons
