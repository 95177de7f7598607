"""A session for `--bulk-files`: the run writes files for the graph's own importer, and never reaches the graph.

To the engine the files are an empty graph at the target's address. So the ledger expects their stamp, and a later run
that does not find it there compares the graph and loads it.
"""

from __future__ import annotations

import logging
import shlex
from contextlib import closing
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ekg.errors import SettingsError
from ekg.model.results import BulkFilesResult, RunResult
from ekg.model.stages import Stages
from ekg.settings import Settings
from ekg.store.directory import LedgerDirectory
from ekg.sync.context import CycleOptions, RunContext
from ekg.sync.listener import WriteListener
from ekg.sync.owners import Owners, Role
from ekg.workspace import Workspace
from graph import target_class

if TYPE_CHECKING:
    from graph.neo4j.import_files import Neo4jImportFiles

log = logging.getLogger(__name__)


def check_options(folder: str | Path, mode: str, dry_run: bool, options: CycleOptions, stages: Stages) -> None:
    """An import replaces the whole database, so only a run that loads everything may write the files."""
    if not folder:
        raise SettingsError("--bulk-files needs a folder. Give it a new or empty one.")
    if mode != "full":
        raise SettingsError("--bulk-files writes the whole graph. Use it with --mode full.")
    if dry_run:
        raise SettingsError("A dry run writes no files. Leave out --dry-run or --bulk-files.")
    if options.only or stages.source or not (stages.read and stages.load):
        raise SettingsError(
            "An import replaces the whole database, so --bulk-files must load every mapping. "
            f"Leave out {'--only' if options.only else '--label'}."
        )


class BulkFilesWorkspace(Workspace):
    writes_files = True

    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__(settings, read_only=False)
        self._folder = folder
        self._lacking_vectors: list[str] = []

    def check(self) -> None:
        """Raises if the target, the folder or the graph's other tenants rule the files out."""
        self.target  # noqa: B018
        tenant = f"{self.settings.gsr_client_id}:{self.settings.gsr_inst_id}"
        for other in LedgerDirectory(self.run_database).records():
            is_here = other.graph_name == self.graph_name or other.address == self.graph_address
            if is_here and other.tenant != tenant and other.token and not other.is_abandoned:
                raise SettingsError(
                    f"Another tenant ({other.tenant}) writes this graph, and an import needs an empty database, so "
                    "nothing was written. Load without --bulk-files."
                )

    @cached_property
    def target_class(self) -> type[Neo4jImportFiles]:
        name = self.settings.ekg_graph_target
        if (reference := target_class(name).import_files) is None:
            raise SettingsError(
                f"The target {name} has no import files: --bulk-files is for neo4j. Use --mode full without it."
            )
        found: type[Neo4jImportFiles] = resolve_name(reference)
        return found

    @cached_property
    def target(self) -> Neo4jImportFiles:
        return self.enter_context(closing(self.target_class(self.target_config, self._folder)))

    def open_listener(self, context: RunContext, owners: Owners, must_scrub: bool) -> WriteListener:
        """Vectors that are kept in the graph are left to the next run, which finds their store empty and fills it."""
        if self.settings.vector_store != "graph":
            return super().open_listener(context, owners, must_scrub)
        embedding = (o for o in owners.having(Role.READ) if any(p.embeddable for p in o.output_schema.properties))
        self._lacking_vectors = sorted({owner.name for owner in embedding})
        return WriteListener()

    def finish_run(self, result: RunResult) -> None:
        files = self.target
        if result.errors:
            log.error("The run failed, so its import files are removed. The graph was not changed.")
            return
        command = shlex.join(files.finish())
        result.bulk_files = BulkFilesResult(str(files.folder), command, files.lists.total(), self._lacking_vectors)
