"""The order of a run."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Literal

from ekg.authoring.last_applied import require_applied
from ekg.commands.status.upkeep import after_run
from ekg.errors import SettingsError
from ekg.model.results import RunResult, VerifyResult
from ekg.model.stages import Stages
from ekg.settings import Settings, load_settings
from ekg.sync.cycle import Sync
from ekg.sync.identity import identify
from ekg.sync.job import Progress
from ekg.sync.session import Workspace

log = logging.getLogger(__name__)


class EKGETLPipeline:
    """Keeps one tenant's graph in step with its sources. Without `settings`, it reads the environment and ekg.env.

    A mapping that fails shows in the result. Whatever stops the whole run raises `EkgError` or `GraphError`.
    """

    def __init__(self, settings: Settings | None = None, progress: Progress | None = None) -> None:
        self.settings = settings or load_settings()
        self._progress: Progress = progress or (lambda what, done, total: None)

    def run(
        self,
        mode: Literal["full", "incremental"] = "incremental",
        *,
        dry_run: bool = False,
        sweep: bool = False,
        only: Iterable[str] = (),
        labels: Iterable[str] = (),
        allow_mass_delete: bool = False,
        workers: int | None = None,
    ) -> RunResult:
        if mode not in ("full", "incremental"):
            raise SettingsError(f"There is no mode {mode!r}. Choose full or incremental.")
        require_applied(self.settings, read_only=dry_run)
        stages = Stages.of(labels, has_model=self.settings.is_vedana)
        result = RunResult(mode, None, [], self.settings.ekg_max_rejects)
        with Workspace(self.settings, read_only=dry_run or not stages.load) as workspace:
            own_stages = workspace.metadata.own_stages(result, stages, dry_run)
            _lock(workspace)
            if not stages.read:
                with own_stages:
                    return result
            workspace.definitions  # noqa: B018  A mistake in the metadata is told before the graph is asked.
            identity = identify(workspace)
            selected = workspace.mappings_of(stages.source, list(only))
            sync = Sync(workspace, identity, result, selected, self._progress, allow_mass_delete, workers)
            with sync.recording(), own_stages:
                result.reloaded = sync.is_out_of_step()
                if result.reloaded:
                    log.warning(
                        "The graph or the run database was emptied, restored or edited since the last run, "
                        "so the graph is compared with the sources and reloaded."
                    )
                is_unstamped = identity is not None and identity.was_never_stamped
                must_compare = sync.adopt(is_suspect=result.reloaded) or result.reloaded or is_unstamped
                sync.read(sweep=sweep or must_compare or mode == "full", rewrite=mode == "full")
                if must_compare:
                    sync.compare(maybe_restored=result.reloaded)
                carry_out = sync.preview if workspace.read_only else sync.apply
                carry_out(sync.plan())
        return result

    def verify(
        self, *, repair: bool = False, only: Iterable[str] = (), allow_mass_delete: bool = False
    ) -> VerifyResult:
        """Compare the graph with the sources, element by element. With `repair`, mend what differs."""
        if repair:
            require_applied(self.settings)
        mending = RunResult("repair", None, [], self.settings.ekg_max_rejects)
        with Workspace(self.settings, read_only=not repair) as workspace:
            if not workspace.target_class.reads_back:
                raise SettingsError(
                    f"The target {self.settings.ekg_graph_target} cannot read back, so it cannot be verified. "
                    "Give it fetch, scan and is_empty: see docs/targets/adding.md."
                )
            _lock(workspace)
            workspace.definitions  # noqa: B018
            sync = Sync(workspace, identify(workspace), mending, list(only), self._progress, allow_mass_delete)
            with sync.recording():
                maybe_restored = sync.is_out_of_step()
                sync.adopt(is_suspect=True)
                sync.read(sweep=True)
                drift = sync.compare(maybe_restored, is_asked=True)
                if repair:
                    sync.apply(sync.plan())
        return VerifyResult(drift, mending if repair else None)


def _lock(workspace: Workspace) -> None:
    """Become the one writer. From here on, the upkeep follows however the run ends."""
    workspace.runs.lock()
    if not workspace.read_only:
        workspace.callback(after_run, workspace)
