"""Aborts requests to a graph server that has stopped answering, without limiting long statements on a healthy one.

While a request is slow, the server is pinged on another connection. TCP keepalives would not do: the kernel answers
them for a process that is frozen.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock, Thread

from graph.errors import GraphUnavailable

_MIN_PING_SECONDS = 5


class Watchdog:
    """Thread-safe. Once the server has stalled, every later request fails at once.

    `ping` raises unless the server gives some answer within the given seconds. `abort` makes all open requests fail,
    and must not raise. Both are called from another thread.
    """

    def __init__(self, server: str, limit: int, ping: Callable[[float], None], abort: Callable[[], None]) -> None:
        self._server, self._limit, self._ping, self._abort = server, limit, ping, abort
        self._lock = Lock()
        self._started: dict[object, float] = {}
        self._thread: Thread | None = None
        self._has_stalled = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Wrap a request in this. If the server stalls, the request's error is replaced by GraphUnavailable."""
        self._check()
        request = object()
        with self._lock:
            self._started[request] = time.monotonic()
            if not self._thread:
                self._thread = Thread(target=self._watch, name="graph watchdog", daemon=True)
                self._thread.start()
        try:
            yield
        except Exception:
            self._check()
            raise
        finally:
            with self._lock:
                del self._started[request]

    def _check(self) -> None:
        if self._has_stalled:
            raise GraphUnavailable(
                f"{self._server} gave no answer for {self._limit} s (EKG_STALL_LIMIT). "
                "Check the server and the network, then run again."
            ) from None

    def _watch(self) -> None:
        """One thread watches all open requests, and ends when there are none. A thread for each would be too slow."""
        pause, answered = self._limit / 4, 0.0
        while True:
            time.sleep(min(pause, 1))
            with self._lock:
                if not self._started:
                    self._thread = None
                    return
                oldest, started = next(iter(self._started.items()))
            silent_since = max(started, answered)
            silence = time.monotonic() - silent_since
            if silence < pause:
                continue
            try:
                self._ping(max(self._limit - silence, pause, _MIN_PING_SECONDS))
                answered = time.monotonic()
            except Exception:
                if oldest in self._started and time.monotonic() - silent_since >= self._limit:
                    self._has_stalled = True
                    self._abort()
                    return
