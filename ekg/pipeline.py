"""The order of a run. `ekg.sync.cycle` has its steps."""

from __future__ import annotations

import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ekg.authoring.last_applied import require_applied
from ekg.commands.status.after_run import OnMetrics, after_run, after_verify
from ekg.errors import SettingsError
from ekg.lineage import open_lineage, reporting
from ekg.model.arguments import Names, as_names
from ekg.model.results import RunResult, VerifyResult
from ekg.model.stages import Stages
from ekg.settings import Settings, load_settings
from ekg.sync.capture_result import Captures
from ekg.sync.context import CycleOptions, Progress
from ekg.sync.cycle import Cycle
from ekg.sync.plan.change_set import ChangeSet
from ekg.sync.plan.drift import Repair
from ekg.sync.plan.rows_needed import RowsNeeded
from ekg.workspace import Workspace

if TYPE_CHECKING:
    from ekg.lineage.reporter import Reporter

_OUT_OF_STEP = (
    "The graph or the run database was emptied, restored or edited since the last run, "
    "so the graph is compared with the sources and reloaded."
)
_NOT_IMPORTED = " This also happens if the files of --bulk-files were never imported."

log = logging.getLogger(__name__)


class EKGETLPipeline:
    """Keeps one tenant's graph in step with its sources. Without `settings`, it reads the environment and ekg.env.

    A mapping that fails shows in the result. Whatever stops the whole run raises `EkgError` or `GraphError`.
    """

    def __init__(self, settings: Settings | None = None, progress: Progress | None = None) -> None:
        self.settings = settings or load_settings()
        self._progress: Progress = progress or CycleOptions.progress

    def run(
        self,
        mode: Literal["full", "incremental"] = "incremental",
        *,
        dry_run: bool = False,
        sweep: bool = False,
        only: Names = (),
        labels: Names = (),
        allow_mass_delete: bool = False,
        workers: int | None = None,
        bulk_files: str | Path | None = None,
    ) -> RunResult:
        """With `bulk_files`, a full run writes files for the graph's importer into that folder, and not the graph."""
        if mode not in ("full", "incremental"):
            raise SettingsError(f"There is no mode {mode!r}. Choose full or incremental.")
        require_applied(self.settings, read_only=dry_run)
        stages = Stages.of(as_names(labels), has_model=self.settings.is_vedana)
        options = CycleOptions(as_names(only), self._progress, allow_mass_delete, stages.source, workers)
        if bulk_files is not None:
            from ekg.bulk_files import BulkFilesWorkspace, check_options

            check_options(bulk_files, mode, dry_run, options, stages)
            with BulkFilesWorkspace(self.settings, Path(bulk_files)) as files:
                files.check()
                return run_cycle(files, mode, options, stages)
        writes = stages.load and not dry_run
        with open_lineage(self.settings, writes) as lineage, Workspace(self.settings, read_only=not writes) as session:
            eval_step = session.own_eval_step() if stages.golden else None
            result = run_cycle(session, mode, options, stages, dry_run, sweep, lineage)
        if eval_step and not dry_run:
            eval_step(result)
        return result

    def verify(self, *, repair: bool = False, only: Names = (), allow_mass_delete: bool = False) -> VerifyResult:
        """Compare the graph with the sources, element by element. With `repair`, mend what differs."""
        if repair:
            require_applied(self.settings)
        result = RunResult("repair", None, [], self.settings.ekg_max_rejects)
        with open_lineage(self.settings, repair) as lineage, Workspace(self.settings, read_only=not repair) as session:
            session.require_read_back()
            _lock(session)
            cycle = Cycle(
                session, session.open_listener, CycleOptions(as_names(only), self._progress, allow_mass_delete)
            )
            with reporting(lineage, session, result), cycle.recording(result):
                cycle.prepare_graph(is_verify_command=True)
                cycle.follow_erasures(result.run_id)
                expected = _plan(cycle, cycle.scan_graph(cycle.capture(sweep=True)), everything=True)
                drift = cycle.compare(expected, is_verify_command=True)
                index_drift = cycle.indexes.drift(expected.owners)
                if repair:
                    _plan_and_apply(cycle, expected.captures, drift.repair, result)
                else:
                    result.mappings = cycle.statuses(expected.captures)
        verified = VerifyResult(drift.mappings + index_drift, result if repair else None)
        after_verify(self.settings, session.graph_name, verified)
        return verified


def run_cycle(
    session: Workspace,
    mode: str,
    options: CycleOptions,
    stages: Stages | None = None,
    dry_run: bool = False,
    sweep: bool = False,
    lineage: Reporter | None = None,
    on_metrics: OnMetrics | None = None,
) -> RunResult:
    stages = stages or Stages.of((), has_model=session.settings.is_vedana)
    result = RunResult(mode, None, [], session.settings.ekg_max_rejects)
    own_stages = session.metadata.own_stages(result, stages, dry_run)
    _lock(session, with_housekeeping=not options.is_quick, on_metrics=on_metrics)
    if not stages.read:
        with own_stages:
            return result
    with reporting(lineage, session, result, options.is_quick):
        _load(session, options, own_stages, sweep, result)
    return result


def _load(
    session: Workspace,
    options: CycleOptions,
    own_stages: AbstractContextManager[object],
    sweep: bool,
    result: RunResult,
) -> None:
    cycle, is_full = Cycle(session, session.open_listener, options), result.mode == "full"
    with cycle.recording(result), own_stages:
        result.reloaded = cycle.is_out_of_step and not session.writes_files
        if result.reloaded:
            log.warning("%s%s", _OUT_OF_STEP, _NOT_IMPORTED if session.target_class.import_files else "")
        # After a restore, an upgrade or another loader's work, the ledger alone cannot say what the graph has.
        must_compare = cycle.prepare_graph() or cycle.is_out_of_step or cycle.was_never_stamped
        cycle.follow_erasures(result.run_id)
        captures = cycle.capture(sweep or must_compare or is_full, rewrite=is_full)
        if must_compare:
            expected = _plan(cycle, cycle.scan_graph(captures), everything=True)
            _plan_and_apply(cycle, expected.captures, cycle.compare(expected).repair, result)
        else:
            _plan_and_apply(cycle, captures, None, result)
        session.finish_run(result)


def _plan(cycle: Cycle, captures: Captures, everything: bool = False) -> ChangeSet:
    """The re-read loop. A plan may need rows that were not read, as when a waiting edge gets its end."""
    while isinstance(plan := cycle.plan(captures, everything), RowsNeeded):
        captures = cycle.capture_again(captures, plan)
    return plan


def _plan_and_apply(cycle: Cycle, captures: Captures, repair: Repair | None, result: RunResult) -> None:
    """The re-plan loop. The rows that the graph refuses become rejects, and the rest is planned again."""
    changes = _plan(cycle, captures)
    if result.run_id is None:
        result.mappings = cycle.preview(changes, repair)
        result.indexes = cycle.indexes.preview(changes.owners)
        return
    applier = cycle.begin_writing(changes, repair, result.run_id, bulk=result.mode == "full")
    attempts = [applier.apply(changes)]
    while attempts[-1].refused:
        changes = _plan(cycle, cycle.reject_refused(changes, attempts[-1]))
        cycle.check_deletes(changes, has_written=True)
        attempts.append(applier.apply(changes))
    result.mappings = cycle.results(changes, attempts, repair)
    result.indexes = cycle.indexes.finish()
    result.embeddings = applier.finish(changes.owners, {item.mapping_id for item in result.mappings if item.error})
    cycle.release_logs()
    cycle.compact(changes.owners)
    cycle.save_file_state()


def _lock(session: Workspace, with_housekeeping: bool = True, on_metrics: OnMetrics | None = None) -> None:
    """Take the run's lock. Old runs are then pruned and the metrics written on exit, even after a failure."""
    session.runs.lock()
    if with_housekeeping and not session.read_only:
        session.callback(after_run, session, on_metrics)
