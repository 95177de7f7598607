"""Sends records to a log service from a background thread, so that the service can neither fail nor delay a run."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from time import monotonic

from .privacy import portable_copy

GRACE_SECONDS = 5.0
MAX_QUEUED = 10_000

# Even at JSON's 12 bytes for a character, these keep within every service's limits on an entry and on a request.
MAX_TEXT_LENGTH = 8_000
_BATCH_RECORDS = 100
_BATCH_TEXT = 60_000

_is_shipping = ContextVar("is_shipping", default=False)


class TargetUnavailable(RuntimeError):
    """A log target cannot be used. The message is safe to show, and the run goes on without the target."""


def mark_shipping_thread() -> None:
    """Mark the calling thread as one that sends records, for `is_not_about_shipping`."""
    _is_shipping.set(True)


def is_not_about_shipping(record: logging.LogRecord) -> bool:
    """A filter that drops a service client's own records. Otherwise each failed batch would queue more of them."""
    return not _is_shipping.get() or record.name.startswith(f"{__package__}.")


class Shipper(logging.Handler):
    """Sends records as they come. If `send` raises, they go to `fallback`, and `warn` is called once per outage."""

    def __init__(
        self,
        target: str,
        send: Callable[[Sequence[logging.LogRecord]], None],
        warn: Callable[[str], None],
        fallback: Callable[[logging.LogRecord], object],
    ) -> None:
        super().__init__()
        self._target, self._send, self._warn, self._fallback = target, send, warn, fallback
        self._queue: deque[logging.LogRecord] = deque()  # Includes the batch that is being sent.
        self._condition = threading.Condition()
        self._is_failing = self._has_ended = False
        threading.Thread(target=self._deliver, name=f"log to {target}", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            copy = portable_copy(record)
        except Exception:
            self.handleError(record)
            return
        copy.msg, copy.exc_text = _truncate(copy.msg or "-"), copy.exc_text and _truncate(copy.exc_text)
        with self._condition:
            if self._has_ended:
                self._fallback(copy)
            elif len(self._queue) >= MAX_QUEUED:
                self._fail([copy], f"{MAX_QUEUED} records are waiting for it")
            else:
                self._queue.append(copy)
                self._condition.notify_all()

    def finish(self, deadline: float) -> None:
        """Wait for the queue to empty, at most until `deadline` in `time.monotonic()`. Nothing is sent after this."""
        with self._condition:
            if not self._condition.wait_for(lambda: not self._queue, deadline - monotonic()):
                self._fail(self._queue, "it did not answer in time")
                self._queue.clear()
            self._has_ended = True
            self._condition.notify_all()

    def close(self) -> None:
        self.finish(monotonic() + GRACE_SECONDS)
        super().close()

    def _deliver(self) -> None:
        mark_shipping_thread()
        while batch := self._next_batch():
            problem = None
            try:
                self._send(batch)
            except Exception as error:
                problem = str(error) if isinstance(error, TargetUnavailable) else type(error).__name__
            with self._condition:
                if self._has_ended:
                    return
                if problem:
                    self._fail(batch, problem)
                self._is_failing = problem is not None
                for _ in batch:
                    self._queue.popleft()
                self._condition.notify_all()

    def _next_batch(self) -> list[logging.LogRecord]:
        batch: list[logging.LogRecord] = []
        size = 0
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._has_ended)
            for record in self._queue:
                size += len(record.msg) + len(record.exc_text or "")
                if len(batch) == _BATCH_RECORDS or size > _BATCH_TEXT:
                    break
                batch.append(record)
        return batch

    def _fail(self, records: Sequence[logging.LogRecord], problem: str) -> None:
        if not self._is_failing:
            self._is_failing = True
            self._warn(f"Log target {self._target} fails: {problem}. What it misses goes to the console.")
        for record in records:
            self._fallback(record)


def _truncate(text: str) -> str:
    """Valid Unicode within the services' length limit. It cuts the middle, since a traceback's end matters too."""
    text, half = text.encode(errors="backslashreplace").decode(), MAX_TEXT_LENGTH // 2
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[: half - 5]} ... {text[-half:]}"
