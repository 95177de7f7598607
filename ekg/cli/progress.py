"""A run's progress: bars on a terminal, and a log line now and then anywhere else."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import monotonic
from typing import TYPE_CHECKING

from ekg.cli.output import printable
from ekg.cli.signals import check_for_stop

if TYPE_CHECKING:
    from ekg.sync.context import Progress

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10


def showing_progress(as_json: bool) -> AbstractContextManager[Progress]:
    """Gives the pipeline's `progress` callback."""
    return _bars() if not as_json and sys.stdout.isatty() else nullcontext(progress_lines())


def progress_lines() -> Progress:
    last = monotonic()

    def show(what: str, done: int, total: int | None) -> None:
        nonlocal last
        check_for_stop()
        if monotonic() - last >= SECONDS_BETWEEN_LINES:
            last = monotonic()
            log.info("%s: %s", what, _count(done, total))

    return show


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TextColumn("{task.fields[count]}"),
        rich.TimeElapsedColumn(),
        transient=True,
        redirect_stderr=sys.stderr.isatty(),
    )
    bars.add_task("Starting", total=None, count="")

    def show(what: str, done: int, total: int | None) -> None:
        check_for_stop()
        (task,) = bars.tasks
        if task.description == printable(what):
            bars.update(task.id, completed=done, total=total, count=_count(done, total))
        else:
            bars.remove_task(task.id)
            bars.add_task(printable(what), completed=done, total=total, count=_count(done, total))

    with bars:
        yield show


def _count(done: int, total: int | None) -> str:
    return f"{done:,}" if total is None else f"{done:,} of {total:,}"
