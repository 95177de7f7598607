"""Translates LadybugDB's errors, leaving out any message that may quote a value."""

from __future__ import annotations

import errno
import os
import re
from pathlib import Path

from graph.errors import GraphError, GraphUnavailable

# These messages describe only the statement. Other kinds may quote a value.
_SAFE_TO_QUOTE = ("Binder exception", "Catalog exception", "Parser exception")
# The start of a message about disk or memory. Such a message contains no user data.
_STORAGE_ERROR = re.compile(r"(Transaction committed.*?: )?(IO exception|Buffer manager exception|std::bad_alloc)")
_DISK_FULL = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


class StorageError(GraphUnavailable):
    """A statement failed because of the disk or the memory. LadybugDB's state in memory may not match the file."""


class BufferPoolFull(StorageError):
    def __init__(self) -> None:
        super().__init__(
            "LadybugDB ran out of memory. Raise EKG_TARGET_MEMORY_MB, and the process's own limit if it has one."
        )


class AddressSpaceFull(StorageError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"LadybugDB cannot map the graph {path} into memory. Raise the process's limit (ulimit -v) "
            "to four times the file's size plus 2 GB. The file itself may grow to 256 GiB."
        )


def disk_full(path: Path, reason: str) -> StorageError:
    return StorageError(f"The disk that holds the graph {path} has no room: {reason}. Make room there, then run again.")


def storage_error(message: str, path: Path) -> StorageError | None:
    """The error to raise if LadybugDB's message is about the disk or the memory. Otherwise None."""
    if not _STORAGE_ERROR.match(message):
        return None
    if reason := next((reason for reason in _DISK_FULL if reason in message), None):
        return disk_full(path, reason)
    if "Cannot write to file" in message and "numBytesWritten: -1" not in message:
        return disk_full(path, "A write was cut short")
    if "buffer pool is full" in message:
        return BufferPoolFull()
    if any(sign in message for sign in ("Mmap for size", "max_db_size", "std::bad_alloc")):
        return AddressSpaceFull(path)
    return StorageError(f"LadybugDB cannot use the graph {path}: {message} Check the disk and the folder's rights.")


def statement_error(message: str, path: Path) -> GraphError:
    if message.startswith("Transaction committed") and not _STORAGE_ERROR.match(message):
        return StorageError(f"LadybugDB could not write its changes into {path}. Check the disk, then run again.")
    return storage_error(message, path) or GraphError(_explain(message))


def _explain(message: str) -> str:
    if "read-only" in message:
        return "A query may only read the graph. Change the sources or the mappings instead."
    if "multiple statements" in message:
        return "A query is one statement. Send the others apart."
    if "Unable to find primary key" in message:
        return "An edge's end is not in the graph. Write the node first; `verify --repair` restores a lost one."
    if message.startswith("Parser exception"):
        return f"LadybugDB: {message}\nCheck the spelling there. A name that is a keyword needs backticks: `Order`."
    if re.match(r"Binder exception: Table .* does not exist", message):
        return f'LadybugDB: {message} For the labels, query "CALL show_tables() RETURN name".'
    if message.startswith(_SAFE_TO_QUOTE):
        return f"LadybugDB: {message}"
    kind = re.match(r"[A-Za-z ]+ exception(?=:)", message)
    return (
        f"LadybugDB refused the statement ({kind[0] if kind else 'error'}). Its message is withheld, "
        "as it may quote a value. Check the types of the properties involved."
    )
