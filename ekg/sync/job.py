"""What the steps of one run share."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ekg.model.mapping import Definitions
from ekg.model.results import MappingResult
from ekg.settings import Settings
from ekg.store.applied import AppliedState
from ekg.store.ledger import Ledger
from ekg.sync.owners import Owners
from ekg.sync.plan.scratch import Scratch
from ekg.sync.tasks import WorkerContext
from ekg.sync.workers import Workers
from logging_ import log_context

Progress = Callable[[str, int, int | None], None]
"""Told what is being done, how many rows are done, and of how many if that is known."""


@dataclass(frozen=True)
class Job:
    settings: Settings
    definitions: Definitions
    owners: Owners
    ledger: Ledger
    applied: AppliedState
    scratch: Scratch
    progress: Progress
    workers: Workers
    worker_context: WorkerContext
    allow_mass_delete: bool


@contextmanager
def timed(result: MappingResult) -> Iterator[None]:
    """Count the block's time, and what it logs, as this mapping's."""
    started = time.perf_counter()
    try:
        with log_context(mapping=result.name):
            yield
    finally:
        result.seconds += time.perf_counter() - started
