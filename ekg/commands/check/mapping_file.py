"""Checks that the mapping file has been applied, since a run follows the meta database."""

from __future__ import annotations

from ekg.authoring.apply import apply_document
from ekg.authoring.document import MAPPING_FILE
from ekg.authoring.last_applied import require_applied
from ekg.authoring.reader import read_file
from ekg.commands.check.findings import Findings
from ekg.errors import EkgError, LockHeld, SettingsError
from ekg.settings import Settings


def check_mapping_file(settings: Settings, findings: Findings) -> None:
    try:
        require_applied(settings, read_only=True)
    except SettingsError as error:
        findings.add("mapping file", str(error))
        return
    # No run stops for this file: it was not the last to be applied, or the meta database was changed after it.
    if not (path := settings.home / MAPPING_FILE).is_file():
        return
    try:
        changes = apply_document(settings, read_file(path), dry_run=True, allow_mass_delete=True)
    except LockHeld:
        raise
    except EkgError:
        fact = "it cannot be applied as it is"
    else:
        # Another job may move the snapshot.
        if not (edited := [change for change in changes if change.kind != "snapshot"]):
            return
        fact = f"it has changes that are not applied, as to the {edited[0].kind} {edited[0].name}"
    findings.warn(MAPPING_FILE, f"{fact}. Runs follow what was applied last. See: ekg-etl apply {path} --dry-run")
