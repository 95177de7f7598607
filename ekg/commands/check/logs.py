"""Names the mappings in log mode that the log does not cover. It uses nothing of the log up."""

from __future__ import annotations

from collections import defaultdict

from ekg.commands.check.findings import Findings
from ekg.errors import MappingError
from ekg.model.mapping import Mapping
from ekg.workspace import Workspace


def check_logs(workspace: Workspace, findings: Findings) -> None:
    by_source: dict[str, list[Mapping]] = defaultdict(list)
    for mapping in workspace.definitions.mappings:
        if mapping.change_mode == "log" and not mapping.is_paused:
            by_source[mapping.table.source.name].append(mapping)
    for name, mappings in by_source.items():
        try:
            log = workspace.change_log(mappings[0].table.source)
            problem, tables = log.status(None).problem, log.tables(mappings)
        except MappingError as error:
            problem = str(error)
        if problem:
            findings.warn(f"source {name}", f"its mappings in log mode are scanned, since {problem.rstrip('.')}.")
            continue
        for mapping in mappings:
            if isinstance(reason := tables[mapping.mapping_id], str):
                findings.warn(f"mapping {mapping.name}", f"it is scanned on each run, since {reason}.")
