"""SIGTERM and Ctrl-C, as an exception in the main thread."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

SECONDS_TO_STOP = 10

_received: list[int] = []


class Stopped(BaseException):
    """Not an Exception, so that retries and per-mapping error handling do not catch it."""

    def __init__(self, number: int) -> None:
        name = signal.Signals(number).name
        super().__init__(f"Stopped by {name}. The next run settles whatever was left unfinished.")


def check_for_stop() -> None:
    """Raise again if a signal came. A driver may have swallowed the first exception, or put its own in its place."""
    if _received:
        raise Stopped(_received[0])


@contextmanager
def stop_on_signals(report: Callable[[BaseException], int]) -> Iterator[None]:
    """The first signal raises `Stopped`, and a second ends the process at once, which the ledger survives too.

    If the block has not ended `SECONDS_TO_STOP` after a signal, the process exits with the code that `report` gives.
    """
    # A signal that the parent ignores, as a shell does Ctrl-C for a background job, stays ignored.
    handled = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    ours, theirs = socket.socketpair()
    exit_lock = threading.Lock()

    def stop(number: int, frame: FrameType | None) -> None:
        for other in handled:
            signal.signal(other, signal.SIG_DFL)
        _received.append(number)
        check_for_stop()

    def watch() -> None:
        # Python runs no handler while the main thread waits in a driver, as for a locked table.
        while (number := ours.recv(1)[0]) not in handled:
            pass
        time.sleep(SECONDS_TO_STOP)
        exit_lock.acquire()
        os._exit(report(Stopped(number)))

    theirs.setblocking(False)
    signal.set_wakeup_fd(theirs.detach())
    threading.Thread(target=watch, daemon=True).start()
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    except Exception:
        check_for_stop()
        raise
    finally:
        exit_lock.acquire()
