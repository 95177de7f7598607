"""What may be logged. Other libraries quote rows and passwords, in their debug logs and in their errors."""

from __future__ import annotations

import logging
import os
import traceback

from .context import FIELDS

OWN_PACKAGES = ("ekg", "ekg_etl", "graph", "logging_", "secrets")

_CODE_ERRORS = (ImportError, NameError, RecursionError)
_KEPT = ("name", "levelno", "levelname", "pathname", "module", "lineno", "created", "process", "processName", "printed")


def is_safe(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING or _is_ours(record.name)


def safe_traceback(error: BaseException) -> str:
    """The frames of the error and of its causes, each with its class. Only our own errors keep their message."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.insert(0, link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "\n\nThat led to:\n\n".join(
        "".join(["Traceback (most recent call last):\n", *traceback.format_tb(link.__traceback__), _last_line(link)])
        for link in chain
    )


def traceback_of(record: logging.LogRecord) -> str | None:
    # If exc_info is set, ignore exc_text: another handler's formatter may have cached the full messages there.
    if record.exc_info:
        error = record.exc_info[1]
        return None if error is None else safe_traceback(error)
    return record.exc_text


def portable_copy(record: logging.LogRecord) -> logging.LogRecord:
    """A copy of the record with only plain text and numbers, to be handled later or in another process."""
    kept = {name: value for name, value in vars(record).items() if name in _KEPT + FIELDS}
    return logging.makeLogRecord(kept | {"msg": record.getMessage(), "exc_text": traceback_of(record)})


def _last_line(error: BaseException) -> str:
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if _is_ours(kind.__module__) or isinstance(error, _CODE_ERRORS):
        return f"{name}: {error}"
    if (
        isinstance(error, OSError)
        and isinstance(error.errno, int)
        and error.errno > 0
        and kind.__module__ == "builtins"
    ):
        return f"{name}: {os.strerror(error.errno)}"
    return f"{name} (its message is withheld, as it may quote a value)"


def _is_ours(dotted_name: str) -> bool:
    return dotted_name.partition(".")[0] in OWN_PACKAGES
