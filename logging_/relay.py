"""Returns a worker's log records to the main process, so that only that process talks to the log targets."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar, cast

from .context import add_context, current_context, log_context
from .privacy import OWN_PACKAGES, is_safe, portable_copy

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass
class Relayed(Generic[T]):
    """A task's result or error, and the records that it logged."""

    records: list[logging.LogRecord] = field(default_factory=list)
    value: T | None = None
    error: Exception | None = None

    def replay(self) -> None:
        while self.records:
            record = self.records.pop(0)
            logging.getLogger(record.name).handle(record)

    def unwrap(self) -> T:
        """Log the records here, and return or raise as the task did."""
        self.replay()
        if self.error:
            raise self.error
        return cast("T", self.value)


def relaying(task: Callable[[], T]) -> Callable[[], Relayed[T]]:
    """Wrap a task so that a worker runs it with the caller's log context and levels, and returns its records."""
    levels = {name: logging.getLogger(name).getEffectiveLevel() for name in OWN_PACKAGES}
    return partial(_run, task, current_context(), levels)


class _Collector(logging.Handler):
    def __init__(self, records: list[logging.LogRecord]) -> None:
        super().__init__()
        self._records = records
        self._thread = threading.current_thread()

    def emit(self, record: logging.LogRecord) -> None:
        # A task in the main thread has the process to itself. Dask runs several at once, each in a thread.
        if self._thread in (threading.main_thread(), threading.current_thread()) and is_safe(record):
            add_context(record)
            self._records.append(portable_copy(record))


def _run(task: Callable[[], T], context: dict[str, Any], levels: dict[str, int]) -> Relayed[T]:
    outcome: Relayed[T] = Relayed()
    collector = _Collector(outcome.records)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    logging.getLogger().addHandler(collector)
    try:
        with log_context(**context):
            outcome.value = task()
    except Exception as error:
        # Returned, since Dask would log a raised error's message, which may quote a value.
        log.debug("A worker's task failed", exc_info=True)
        outcome.error = error
    finally:
        logging.getLogger().removeHandler(collector)
    return outcome
