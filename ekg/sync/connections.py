"""What a follower keeps open from one cycle to the next."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")


class Connections(ExitStack):
    """Files that only one process may open are not kept, so that other commands can use them between cycles."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[str, Any] = {}

    def get(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._open:
            self._open[name] = made = make()
            self.callback(self._open.pop, name)
            if close := getattr(made, "close", None):
                self.callback(close)
        kept: T = self._open[name]
        return kept
