"""The steps of a run, for the pipeline to put in order."""

from __future__ import annotations

import logging
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import count

from ekg.errors import MassDeleteError
from ekg.model.results import MappingDrift, RunResult
from ekg.store.applied import AppliedState, samples_table
from ekg.store.ledger import Ledger
from ekg.sync.apply import Applier, Manner
from ekg.sync.changes import ChangeSet
from ekg.sync.detect import Detector
from ekg.sync.follower import Follower
from ekg.sync.job import Job, Progress
from ekg.sync.owners import Owners, Role
from ekg.sync.plan import Planner
from ekg.sync.probe import failed_samples
from ekg.sync.scratch import Scratch
from ekg.sync.tags import Tags
from ekg.sync.tasks import Errand
from ekg.sync.verify import Comparison
from ekg.sync.workers import Workers
from ekg.sync.writer import GraphWriter
from ekg.workspace import Workspace
from graph.base import GraphTarget

log = logging.getLogger(__name__)


class Sync:
    """Fills in `result`. The caller holds the run's lock. In a read-only workspace, it is a dry run.

    If the metadata or the graph cannot be had, it fails when it is made, before any state moves.
    """

    def __init__(
        self, workspace: Workspace, result: RunResult, only: list[str], progress: Progress, workers: int | None = None
    ) -> None:
        self._workspace, self._result = workspace, result
        writes = not workspace.read_only
        database, graph, definitions = workspace.run_database, workspace.graph_name, workspace.definitions
        applied = AppliedState(database, graph)
        next_key = applied.next_key if writes else partial(next, count(2_000_000_000))
        owners = Owners(definitions.mappings, workspace.settings.ekg_id_prefix, applied.mappings(), only, next_key)
        scratch = workspace.enter_context(closing(Scratch(database.registry)))
        errand = Errand(workspace.settings, workspace.runs.lock_holder())
        pool = workspace.enter_context(Workers(errand, workers))
        ledger = Ledger(database, graph)
        self._job = Job(workspace.settings, definitions, owners, ledger, applied, scratch, progress, pool, errand)
        self._detector = Detector(self._job, workspace.sources)
        self._planner = Planner(self._job, self._detector)
        self._tags = Tags(self._job)
        self._comparison: Comparison | None = None
        self._failed_samples = samples_table([])
        self._probe_failed = False
        self._follower = _follower(workspace, self._job)
        result.mappings, result.embeddings = owners.results, self._follower.result
        if writes:
            workspace.target  # noqa: B018

    def recording(self) -> AbstractContextManager[None]:
        """The other steps are taken within it."""
        workspace = self._workspace
        return workspace.runs.recording(self._result, workspace.definitions.scope.gsr_sdts, workspace.read_only)

    def probe(self) -> bool:
        """Whether the graph is other than the ledger says, so that all of it must be compared."""
        job, runs = self._job, self._workspace.runs
        if (run_id := self._result.run_id) is not None:
            self._target.join_run(runs.writer, partial(runs.note_bulk_job, run_id))
            self._follower.join_run()
        if not self._workspace.target_class.reads_back:
            log.info("This target cannot read back, so the run cannot notice an emptied or restored graph.")
            return False
        if not any(owner.applied for owner in job.owners if owner.role is not Role.FOREIGN):
            return False
        failed = failed_samples(job, self._target)
        self._failed_samples = samples_table(failed or [])
        self._probe_failed = failed is not None or self._tags.were_changed(self._target)
        unfinished = job.owners.having(Role.READ, Role.RETIRED)
        return self._probe_failed or any(owner.applied and owner.applied.is_suspect for owner in unfinished)

    def adopt(self, is_suspect: bool) -> bool:
        """Whether elements that an earlier loader left have become ours, so that the graph must be compared."""
        return not self._workspace.read_only and self._workspace.metadata.adopt(self._result.mappings, is_suspect)

    def read(self, sweep: bool, rewrite: bool = False) -> None:
        for owner in self._job.owners.having(Role.READ):
            owner.rewrite = rewrite or bool(owner.mapping and owner.mapping.change_mode == "full")
        for owner in self._follower.unfilled():
            owner.rewrite, sweep = True, sweep or owner.is_stored
        self._detector.read_all(sweep)

    def compare(self, maybe_restored: bool) -> list[MappingDrift]:
        """Compare the whole graph with a sweep of the sources. The next plan then mends the drift too."""
        self._comparison = Comparison(
            self._job, self._planner, self._target, self._tags, maybe_restored, self._follower
        )
        return self._comparison.mappings

    def plan(self) -> ChangeSet:
        changes = self._planner.plan()
        changes.tally()
        return changes

    def preview(self, changes: ChangeSet, allow_mass_delete: bool) -> None:
        changes.preview()
        if self._comparison:
            self._comparison.count_strays(self._result)
        try:
            if not allow_mass_delete:
                self._check_mass_delete(changes)
        except MassDeleteError as error:
            log.warning("A real run would stop: %s", error)

    def apply(self, changes: ChangeSet, allow_mass_delete: bool) -> None:
        if not allow_mass_delete:
            self._check_mass_delete(changes)
        run_id, bulk = self._result.run_id, self._result.mode == "full"
        assert run_id is not None
        job, comparison = self._job, self._comparison
        writer = GraphWriter(job, self._target, self._follower)
        # An open snapshot holds back a source's vacuum, or its writers. A new plan opens another if it needs one.
        self._detector.release()
        if self._probe_failed:
            self._record_suspicion()
        if comparison:
            comparison.start_repair(writer, run_id)
            comparison.count_strays(self._result)
        faulty_tags = comparison.tag_faults if comparison else {}
        self._tags.write(writer, also=[tag.tag_id for tag in job.definitions.tags] if bulk else faulty_tags)
        note_bulk_job = partial(self._workspace.runs.note_bulk_job, run_id) if bulk else None
        manner = Manner(run_id, note_bulk_job, comparison.unwanted if comparison else None)
        while not Applier(job, changes, writer, manner).apply():
            self._planner.forget_ledger()
            changes = self.plan()
            if not allow_mass_delete:
                changes.check_mass_delete()
        self._tags.delete_unused(writer, also=faulty_tags)
        self._follower.finish(is_full=bulk, is_repair=comparison is not None)

    @property
    def _target(self) -> GraphTarget:
        return self._workspace.target_as_found if self._workspace.read_only else self._workspace.target

    def _check_mass_delete(self, changes: ChangeSet) -> None:
        changes.check_mass_delete()
        if self._comparison:
            self._comparison.check_mass_delete()

    def _record_suspicion(self) -> None:
        """A reload that is cut short must start again, though the samples that showed the need are gone."""
        job = self._job
        with job.ledger.transaction():
            for owner in job.owners.ours:
                if owner.role is Role.READ and owner.mapping:
                    job.applied.register(owner.key, owner.mapping, owner.footprint)
                job.applied.set_suspect(owner.key, True)
            job.applied.drop_samples(self._failed_samples)


def _follower(workspace: Workspace, job: Job) -> Follower:
    """Nothing of embeddings is imported for a run that has none."""
    has_texts = any(item.embeddable for owner in job.owners.ours for item in owner.footprint.properties)
    if job.settings.vector_store != "vedana" and not (has_texts and job.settings.embedder != "none"):
        return Follower()
    from ekg.embeddings.follower import StoreFollower

    return StoreFollower(workspace, job)
