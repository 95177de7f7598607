"""What the steps of one run share."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ekg.model.mapping import Definitions
from ekg.model.tenant_key import TenantKey
from ekg.settings import Settings
from ekg.store.applied import AppliedState
from ekg.store.ledger import Ledger
from ekg.sync.owners import Owner
from ekg.sync.workers import Workers
from logging_ import log_context

Progress = Callable[[str, int, int | None], None]
"""Told what is being done, how many rows are done, and of how many if that is known."""


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    definitions: Definitions
    key: TenantKey
    erased: frozenset[str]
    ledger: Ledger
    applied: AppliedState
    progress: Progress
    workers: Workers
    allow_mass_delete: bool
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The time spent so far, by mapping id."""

    @contextmanager
    def timed(self, owner: Owner) -> Iterator[None]:
        """Count the block's time, and what it logs, as this mapping's."""
        started = time.perf_counter()
        try:
            with log_context(mapping=owner.name):
                yield
        finally:
            self.seconds[owner.mapping_id] += time.perf_counter() - started
