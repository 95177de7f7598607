"""Housekeeping after every run that may write, whether it succeeded or failed."""

from __future__ import annotations

import logging
from datetime import timedelta

from ekg.commands.output_file import atomic_write
from ekg.commands.status import status_of
from ekg.commands.status.metrics import RUNS_NEEDED, as_metrics
from ekg.errors import EkgError
from ekg.store.runs import utc_now
from ekg.workspace import Workspace

log = logging.getLogger(__name__)


def after_run(workspace: Workspace) -> None:
    """Prune the history and write the metrics file, as far as the settings ask. Neither can fail the run."""
    for step, undone in ((_prune, "Old runs were not pruned"), (_write_metrics, "EKG_METRICS_FILE was not written")):
        try:
            step(workspace)
        except EkgError as error:
            log.warning("%s. %s", undone, error)


def _prune(workspace: Workspace) -> None:
    if days := workspace.settings.ekg_history_days:
        database, before = workspace.run_database, utc_now() - timedelta(days=days)
        with database.transaction():
            # The embedded store has no cascades.
            for name in ("status.prune_stats", "status.prune_audit", "status.prune_runs"):
                database.run(name, graph=workspace.graph_name, before=before)


def _write_metrics(workspace: Workspace) -> None:
    if path := workspace.settings.ekg_metrics_file:
        with atomic_write(path, workspace) as stream:
            stream.write(as_metrics(status_of(workspace, RUNS_NEEDED), workspace.settings))
