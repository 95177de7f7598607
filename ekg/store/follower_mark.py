"""Lets other commands see that a follower is at work, so that they wait for the end of its cycle and do not give up."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ekg.errors import LockHeld

SECONDS_TO_WAIT = 30
T = TypeVar("T")


def between_cycles(attempt: Callable[[], T], is_followed: Callable[[], bool]) -> T:
    """Make the attempt. While it raises LockHeld and there is a follower, make it again."""
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while True:
        try:
            return attempt()
        except LockHeld:
            if time.monotonic() > deadline or not is_followed():
                raise
        time.sleep(0.005)


@contextmanager
def following_file(store: Path) -> Iterator[None]:
    with open(os.open(f"{store}.follow", os.O_RDWR | os.O_CREAT, 0o600)) as mark:
        fcntl.flock(mark, fcntl.LOCK_SH)
        yield


def is_file_followed(store: Path) -> bool:
    with suppress(OSError), open(f"{store}.follow") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
