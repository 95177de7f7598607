"""Ends a wait for a database that has stopped answering, without cutting off a long query on a healthy one.

TCP keepalives cannot do this: the kernel answers them for a process that is frozen.
"""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

DEFAULT_LIMIT = 300
GROWTH = 4
_LONGEST_TIMEOUT = 2_000_000  # PostgreSQL counts milliseconds in 32 bits.
_TICK = 0.25

T = TypeVar("T")


class Stalled(Exception):
    """A server gave no answer in time, and its connection was cut."""


@dataclass(eq=False)
class _Wait:
    deadline: float
    abort: Callable[[], None]
    has_expired: bool = False


class _Watchdog:
    """One thread for all waits, since a run makes thousands of short ones."""

    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.waits: set[_Wait] = set()
        self._thread: threading.Thread | None = None

    def add(self, wait: _Wait) -> None:
        with self.mutex:
            self.waits.add(wait)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="stall watchdog", daemon=True)
                self._thread.start()

    def _watch(self) -> None:
        while True:
            before = time.monotonic()
            time.sleep(_TICK)
            with self.mutex:
                now = time.monotonic()
                for wait in self.waits:
                    # Time during which this process was suspended does not count against the server.
                    wait.deadline += max(now - before - 2 * _TICK, 0)
                    if now > wait.deadline and not wait.has_expired:
                        wait.has_expired = True
                        wait.abort()
                if not self.waits:
                    self._thread = None
                    return


_watchdog = _Watchdog()
os.register_at_fork(after_in_child=lambda: _Watchdog.__init__(_watchdog))


@contextmanager
def deadline(seconds: float, abort: Callable[[], None]) -> Iterator[None]:
    """If the block takes longer, call `abort` from another thread to make it fail, and raise `Stalled`.

    `abort` must neither block nor raise.
    """
    wait = _Wait(time.monotonic() + seconds, abort)
    _watchdog.add(wait)
    try:
        yield
    except Exception:
        if not wait.has_expired:
            raise
    finally:
        with _watchdog.mutex:
            _watchdog.waits.discard(wait)
    if wait.has_expired:
        raise Stalled


def cut_socket(descriptor: int) -> None:
    """Wake a driver that waits on this socket, with an error."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as twin:
        twin.shutdown(socket.SHUT_RDWR)


def with_grace(seconds: float) -> float:
    """How long to wait for a server whose statement timeout is this many seconds."""
    return seconds + max(seconds / 10, 5)


def with_growing_timeout(limit: int, attempt: Callable[[int], T], is_timeout: Callable[[Exception], bool]) -> T:
    """Call `attempt` with the seconds after which the server is to cancel the statement, until that is enough.

    From outside, a frozen PostgreSQL backend looks just like a busy one. Only the busy one reports the timeout.
    """
    seconds = limit
    while True:
        started = time.monotonic()
        try:
            return attempt(seconds)
        except Exception as error:
            # An operator's cancel is the same error, but comes sooner.
            if not is_timeout(error) or time.monotonic() - started < seconds * 0.95:
                raise
        seconds = min(seconds * GROWTH, _LONGEST_TIMEOUT)
