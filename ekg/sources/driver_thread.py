"""Runs a driver's calls on a thread of their own, so that we can give up on a server that stops answering.

Most drivers neither expose their socket nor can be interrupted, so the stuck call is abandoned with its thread.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread, current_thread
from time import monotonic
from typing import Any, TypeVar

from ekg.db.stall import Stalled, deadline

T = TypeVar("T")
_Call = tuple[Callable[[], Any], Future[Any]]


class DriverThread:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        """How long to wait for a call that shows no progress."""
        self.is_server_working: Callable[[], bool] = lambda: False
        """Called each time that wait runs out. If it returns true, the wait starts again."""
        self.given_up: BaseException | None = None
        """The exception that ended the wait for a call that is still running. Every later call raises it too."""
        self._last_progress = 0.0
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._thread = Thread(target=_serve, args=[self._calls], name="source driver", daemon=True)
        self._thread.start()
        self._stop = weakref.finalize(self, self._calls.put, None)

    def run(self, call: Callable[[], T]) -> T:
        if current_thread() is self._thread:
            self._last_progress = monotonic()
            return call()
        if self.given_up:
            raise self.given_up
        if not self._stop.alive:
            return call()
        result: Future[T] = Future()
        try:
            self._calls.put((call, result))
            self._wait(result)
        except BaseException as error:
            self.given_up = error
            raise
        return result.result()

    def stop(self, last_call: Callable[[], object]) -> None:
        """End the thread after `last_call`. If a call is stuck, `last_call` runs if that one ever returns."""
        if self.given_up:
            self._calls.put((last_call, Future()))
        else:
            self.is_server_working = lambda: False
            with suppress(Stalled):
                self.run(last_call)
        self._stop()

    def _wait(self, result: Future[Any]) -> None:
        woken = Event()
        result.add_done_callback(lambda _: woken.set())
        self._last_progress = monotonic()
        while not result.done():
            before = self._last_progress
            with suppress(Stalled), deadline(before + self.seconds - monotonic(), woken.set):
                woken.wait()
            woken.clear()
            if result.done() or self._last_progress != before:
                continue
            if self.is_server_working():
                self._last_progress = monotonic()
            # The answer may also have come while the server was asked.
            elif not result.done() and self._last_progress == before:
                raise Stalled


def _serve(calls: SimpleQueue[_Call | None]) -> None:
    while item := calls.get():
        try:
            item[1].set_result(item[0]())
        except BaseException as error:
            item[1].set_exception(error)
        del item


class OnThread:
    """A connection or a cursor whose methods run on a DriverThread."""

    def __init__(self, target: Any, thread: DriverThread) -> None:
        vars(self).update(_target=target, _thread=thread)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        if not callable(value):
            return value

        def method(*arguments: Any, **keywords: Any) -> Any:
            result = self._thread.run(partial(value, *arguments, **keywords))
            return OnThread(result, self._thread) if name == "cursor" else result

        return method

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, value)
