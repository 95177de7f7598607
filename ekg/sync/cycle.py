"""The steps of a run, for the pipeline to put in order."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain, count

from ekg.errors import MassDeleteError
from ekg.model.results import MappingDrift, RunResult
from ekg.model.stamp import Stamp
from ekg.store.applied import AppliedMapping
from ekg.store.directory import LedgerDirectory
from ekg.sync.apply.applier import Applier, WriteOptions
from ekg.sync.apply.delete_stops import refuse_deletes
from ekg.sync.apply.stamper import Stamper, refuse_strangers
from ekg.sync.apply.tags import Tags
from ekg.sync.apply.writer import GraphWriter
from ekg.sync.capture.capturer import Detector
from ekg.sync.identity import Identity, open_ledger
from ekg.sync.job import Job, Progress
from ekg.sync.listener import WriteListener
from ekg.sync.owners import Owners, Role
from ekg.sync.plan.change_set import ChangeSet
from ekg.sync.plan.planner import Planner
from ekg.sync.plan.scratch import Scratch
from ekg.sync.presence import lacks_elements
from ekg.sync.session import Workspace
from ekg.sync.tasks import WorkerContext
from ekg.sync.verify.comparison import Comparison, Doubts
from ekg.sync.workers import Workers
from graph.base import GraphTarget

log = logging.getLogger(__name__)


class Sync:
    """Fills in `result`. The caller holds the run's lock. In a read-only workspace, it is a dry run.

    If the metadata or the graph cannot be had, it fails when it is made, before any state moves.
    """

    def __init__(
        self,
        workspace: Workspace,
        identity: Identity | None,
        result: RunResult,
        only: list[str],
        progress: Progress,
        allow_mass_delete: bool,
        workers: int | None = None,
    ) -> None:
        self._workspace, self._identity, self._result = workspace, identity, result
        writes, settings, definitions = not workspace.read_only, workspace.settings, workspace.definitions
        stamp = identity.stamp if identity else None
        ledger, applied = open_ledger(workspace, identity)
        next_key = applied.next_key if writes else partial(next, count(2_000_000_000))
        known = applied.mappings()
        self._forgotten = _forgotten(stamp, known, next_key)
        owners = Owners(definitions.mappings, settings.ekg_id_prefix, known + self._forgotten, only, next_key)
        scratch = workspace.enter_context(closing(Scratch(workspace.run_database.registry)))
        worker_context = WorkerContext(settings, workspace.runs.lock_holder())
        pool = workspace.enter_context(Workers(worker_context, workers))
        self._job = Job(
            settings, definitions, owners, ledger, applied, scratch, progress, pool, worker_context, allow_mass_delete
        )
        if identity:
            refuse_strangers(self._job, identity.other_stamps, identity.other_records, workspace.graph_name)
        self._detector = Detector(self._job, workspace.sources)
        self._planner = Planner(self._job, self._detector)
        self._tags = Tags(self._job, stamp.tag_ids if stamp else ())
        self._comparison: Comparison | None = None
        self._is_newly_suspect = False
        self._listener = _listener(workspace, self._job)
        result.mappings, result.embeddings = owners.results, self._listener.result
        if writes:
            workspace.target  # noqa: B018

    def recording(self) -> AbstractContextManager[None]:
        """The other steps are taken within it."""
        workspace = self._workspace
        return workspace.runs.recording(self._result, workspace.definitions.scope.gsr_sdts, workspace.read_only)

    def is_out_of_step(self) -> bool:
        """Whether the graph is other than the ledger says, so that all of it must be compared."""
        job, runs, identity = self._job, self._workspace.runs, self._identity
        if (run_id := self._result.run_id) is not None:
            self._target.join_run(runs.writer, partial(runs.note_bulk_job, run_id))
            self._listener.join_run()
        if identity is None:
            return False
        is_changed = (
            identity.is_out_of_step or lacks_elements(job, self._target) or self._tags.were_changed(self._target)
        )
        self._is_newly_suspect = is_changed or identity.was_never_stamped
        unfinished = job.owners.having(Role.READ, Role.RETIRED, Role.WITHDRAWN)
        return is_changed or any(owner.applied and owner.applied.is_suspect for owner in unfinished)

    def adopt(self, is_suspect: bool) -> bool:
        """Whether elements that an earlier loader left have become ours, so that the graph must be compared."""
        return not self._workspace.read_only and self._workspace.metadata.adopt(self._result.mappings, is_suspect)

    def read(self, sweep: bool, rewrite: bool = False) -> None:
        for owner in self._job.owners.having(Role.READ):
            owner.rewrite = rewrite or bool(owner.mapping and owner.mapping.change_mode == "full")
        for owner in self._listener.unfilled():
            owner.rewrite, sweep = True, sweep or owner.is_stored
        self._detector.read_all(sweep)

    def compare(self, maybe_restored: bool, is_asked: bool = False) -> list[MappingDrift]:
        """Compare the whole graph with a sweep of the sources. The next plan then mends the drift too."""
        identity = self._identity
        assert identity
        spares_strays = identity.record.spares_strays and not (is_asked or identity.is_out_of_step)
        doubts = Doubts(maybe_restored, identity.unaccounted, spares_strays)
        self._comparison = Comparison(self._job, self._planner, self._target, self._tags, self._listener, doubts)
        return self._comparison.mappings

    def plan(self) -> ChangeSet:
        changes = self._planner.plan()
        changes.tally()
        return changes

    def preview(self, changes: ChangeSet) -> None:
        changes.preview()
        if self._comparison:
            self._comparison.count_strays(self._result)
        try:
            self._check_mass_delete(changes)
        except MassDeleteError as error:
            log.warning("A real run would stop: %s", error)

    def apply(self, changes: ChangeSet) -> None:
        self._check_mass_delete(changes)
        run_id, bulk = self._result.run_id, self._result.mode == "full"
        assert run_id is not None
        job, comparison = self._job, self._comparison
        directory = LedgerDirectory(self._workspace.run_database)
        stamper = Stamper(job, directory, self._target, self._identity) if self._identity else None
        writer = GraphWriter(job, self._target, self._listener, stamper)
        # An open snapshot holds back a source's vacuum, or its writers. A new plan opens another if it needs one.
        self._detector.release()
        if self._is_newly_suspect:
            self._record_suspicion()
        if comparison:
            comparison.start_repair(writer, run_id)
            comparison.count_strays(self._result)
        faulty_tags = comparison.tag_faults if comparison else {}
        self._tags.write(writer, also=[tag.tag_id for tag in job.definitions.tags] if bulk else faulty_tags)
        note_bulk_job = partial(self._workspace.runs.note_bulk_job, run_id) if bulk else None
        options = WriteOptions(run_id, note_bulk_job, comparison.unwanted if comparison else None)
        while not Applier(job, changes, writer, options).apply():
            self._planner.forget_ledger()
            changes = self.plan()
            refuse_deletes(job, changes.delete_stops())
        self._tags.delete_unused(writer, also=faulty_tags)
        for owner in job.owners.having(Role.WITHDRAWN):
            if owner.applied and owner.applied.is_suspect:
                job.applied.set_suspect(owner.key, False)
        if stamper:
            stamper.finish()
        self._listener.finish(is_full=bulk, is_repair=comparison is not None)

    @property
    def _target(self) -> GraphTarget:
        return self._workspace.target_of_run

    def _check_mass_delete(self, changes: ChangeSet) -> None:
        strays = self._comparison.delete_stops() if self._comparison else ()
        refuse_deletes(self._job, chain(changes.delete_stops(), strays))

    def _record_suspicion(self) -> None:
        """A repair that is cut short must start again, though the stamp that showed the need has been replaced."""
        job = self._job
        with job.ledger.transaction():
            for item in self._forgotten:
                job.applied.register_withdrawn(item.mapping_key, item.mapping_id, item.mapping_name, item.output_schema)
            for owner in job.owners.ours:
                if owner.role is Role.READ and owner.mapping:
                    job.applied.register(owner.key, owner.mapping, owner.output_schema)
                elif not owner.applied:
                    job.applied.register_withdrawn(
                        owner.key, owner.result.mapping_id, owner.result.name, owner.output_schema
                    )
                job.applied.set_suspect(owner.key, True)


def _forgotten(stamp: Stamp | None, known: list[AppliedMapping], next_key: Callable[[], int]) -> list[AppliedMapping]:
    """The mappings that the graph's stamp lists and the run database does not, as withdrawn ones."""
    ours = {(item.mapping_id, item.output_schema) for item in known if not item.is_foreign}
    return [
        AppliedMapping(next_key(), item.mapping_id, item.name, "", "", item.output_schema, True, False, False, False)
        for item in (stamp.mappings if stamp else ())
        if (item.mapping_id, item.output_schema) not in ours
    ]


def _listener(workspace: Workspace, job: Job) -> WriteListener:
    """Nothing of embeddings is imported for a run that has none."""
    has_texts = any(item.embeddable for owner in job.owners.ours for item in owner.output_schema.properties)
    if job.settings.vector_store != "vedana" and not (has_texts and job.settings.embedder != "none"):
        return WriteListener()
    from ekg.embeddings.listener import VectorListener

    return VectorListener(workspace, job)
