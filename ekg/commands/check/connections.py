"""Checks the stores and the graph: their secrets, whether they answer, and what their logins may do."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ekg.commands.check.findings import Findings
from ekg.errors import SettingsError
from ekg.model.mapping import Definitions
from ekg.model.stamp import Stamp
from ekg.settings import Settings
from ekg.store.connect import open_database
from ekg.store.database import Database
from ekg.store.meta import MetaRepository
from ekg.sync.identity import read_stamps
from ekg.workspace import Workspace
from graph.records import TAG_LABEL


def check_metrics_file(settings: Settings, findings: Findings) -> None:
    if path := settings.ekg_metrics_file:
        with findings.about("settings"):
            _require_writable(path, "EKG_METRICS_FILE")


def check_meta(workspace: Workspace, findings: Findings) -> Definitions | None:
    """It gives the workspace its definitions without EKG_POLICY, so that a bad policy hides no other problem."""
    has_model = not workspace.settings.is_vedana
    if not has_model:
        with findings.about("Grist data model"):
            findings.checked.append(f"the Grist data model ({len(workspace.metadata.mappings)} tables)")
            has_model = True
    with findings.about("meta database"):
        settings = workspace.settings
        if has_model or not settings.meta_db_path:
            with closing(open_database("meta", settings, workspace.credentials, read_only=True)) as database:
                if not settings.meta_db_path:
                    _require_grants(database, ["SELECT"])
                if has_model:
                    meta = MetaRepository(database, settings.gsr_client_id, settings.gsr_inst_id)
                    workspace.definitions = workspace.metadata.definitions(meta)
                    findings.checked.append("the meta database")
                    return workspace.definitions
    return None


def check_run_database(workspace: Workspace, findings: Findings) -> None:
    with findings.about("run database"):
        if path := workspace.settings.run_db_path:
            _require_writable(path, "RUN_DB_PATH")
            if path.exists():
                workspace.run_database.run("store.ping")
        else:
            _require_grants(workspace.run_database, ["SELECT", "INSERT", "UPDATE", "DELETE"])
        findings.checked.append("the run database")


def check_graph(workspace: Workspace, findings: Findings) -> list[Stamp]:
    """Give the stamps that the graph holds."""
    stamps = []
    with findings.about("graph"):
        config, kind = workspace.target_config, workspace.target_class
        if kind.is_file and config.endpoint:
            _require_writable(Path(config.endpoint), "EKG_TARGET_ENDPOINT")
        if not workspace.is_graph_unmade:
            # A run would retry while the server is down. A check should report that at once.
            config = replace(config, read_only=True, options={"retry_seconds": "0"} | config.options)
            with closing(kind(config)) as target:
                if kind.reads_back:
                    target.is_empty(TAG_LABEL, edges=False)
                    stamps = read_stamps(target)
        findings.checked.append("the graph")
    return stamps


def _require_grants(database: Database, privileges: list[str]) -> None:
    rows = database.run("check.missing_grants", privileges=privileges)
    if grants := " ".join(f"{row['statement']};" for row in rows):
        raise SettingsError(f"Its login lacks privileges that a run needs. As the schema's owner, run: {grants}")


def _require_writable(path: Path, variable: str) -> None:
    if not os.path.isdir(path.parent):
        raise SettingsError(f"The folder {path.parent} does not exist. Create it or change {variable}.")
    if os.path.isdir(path):
        raise SettingsError(f"{path} is a folder. Set {variable} to a file.")
    for needed in (path.parent, path):
        if os.path.exists(needed) and not os.access(needed, os.W_OK):
            raise SettingsError(f"This user may not write {needed}. Change its permissions, or {variable}.")
