"""The run, tenant and mapping that a record is about."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

FIELDS = ("run_id", "tenant", "mapping")

_by_thread: WeakKeyDictionary[threading.Thread, dict[str, Any]] = WeakKeyDictionary()


def current_context() -> dict[str, Any]:
    """This thread's context. A thread that has none, such as one in a driver's pool, uses the main thread's."""
    return _by_thread.get(threading.current_thread()) or _by_thread.get(threading.main_thread()) or {}


@contextmanager
def log_context(**fields: Any) -> Iterator[None]:
    """Add these fields to what is logged in the block, and to any error that leaves it."""
    thread = threading.current_thread()
    outer = _by_thread.get(thread, {})
    _by_thread[thread] = inner = current_context() | fields
    try:
        yield
    except BaseException as error:
        vars(error).setdefault("log_context", inner)
        raise
    finally:
        _by_thread[thread] = outer


def context_of(error: BaseException | None) -> dict[str, Any]:
    """The log context in which the error was raised, or else that of the error it was raised while handling."""
    while error and "log_context" not in vars(error):
        error = error.__context__
    return vars(error)["log_context"] if error else {}


def add_context(record: logging.LogRecord) -> bool:
    """A handler's filter. It gives each record `run_id`, `tenant` and `mapping`, which are None where unknown."""
    context = current_context() | context_of(record.exc_info[1] if record.exc_info else None)
    for name in FIELDS:
        if not hasattr(record, name):
            setattr(record, name, context.get(name))
    return True


def known_fields(record: logging.LogRecord) -> dict[str, Any]:
    return {name: value for name in FIELDS if (value := getattr(record, name, None)) is not None}
