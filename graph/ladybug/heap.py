"""Keeps the process's memory out of the graph's file.

LadybugDB writes whole pages from buffers that it has only partly filled. The rest of such a page is whatever the heap
held before: a password, or a value that is masked or erased. So while it works, glibc clears each block that it gives.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_M_PERTURB = -6
_FILL_WITH_ZEROS = 0xFF  # A new block gets the complement of this byte.
_mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)
_lock = threading.Lock()
_users = 0


@contextmanager
def cleared_allocations() -> Iterator[None]:
    _add_users(1)
    try:
        yield
    finally:
        _add_users(-1)


def _add_users(count: int) -> None:
    global _users
    with _lock:
        _users += count
        _mallopt(_M_PERTURB, _FILL_WITH_ZEROS if _users else 0)
