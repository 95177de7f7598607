"""Finds what would stop a run for the sake of privacy: its policy, its key, and what the graph was written under."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from ekg.commands.check.findings import Findings
from ekg.errors import SettingsError
from ekg.model.masking import under_policy
from ekg.model.stamp import Stamp
from ekg.model.tenant_key import THROWAWAY_KEY, TenantKey
from ekg.sync.owners import Owners
from ekg.sync.privacy import check_can_load, privacy_changes
from ekg.workspace import Workspace


def check_privacy(workspace: Workspace, stamps: Sequence[Stamp], has_ledger: bool, findings: Findings) -> TenantKey:
    """Apply EKG_POLICY to the workspace's definitions. Give the tenant's key, or a stand-in if it has none."""
    settings, key, before = workspace.settings, THROWAWAY_KEY, len(findings.errors)
    try:
        workspace.definitions = under_policy(workspace.definitions, settings.ekg_policy)
    except SettingsError as error:
        for line in str(error).splitlines():
            findings.add("settings", line)
    with findings.about("settings"):
        key = workspace.key
    if len(findings.errors) > before:
        findings.unchecked.append("the graph's masks and erasures, until the policy and the key work")
    elif has_ledger:
        tenant = f"{settings.gsr_client_id}:{settings.gsr_inst_id}"
        with findings.about("settings"):
            changes = privacy_changes(workspace, next((stamp for stamp in stamps if stamp.tenant == tenant), None))
            definitions, loaded = workspace.definitions, workspace.loaded_mappings
            unused_keys = count(-1, -1)
            owners = Owners.of(definitions.mappings, settings.ekg_id_prefix, key.id, loaded, unused_keys.__next__)
            with findings.about("privacy"):
                check_can_load(changes, owners, definitions)
    return key
