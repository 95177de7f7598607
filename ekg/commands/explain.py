"""Says which mappings made an element, and why it waits or was rejected."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ekg.commands.id_forms import clear_ids, stored_ids
from ekg.commands.rejects import Reject, mapping_keys
from ekg.model.output_schema import OutputSchema
from ekg.settings import Settings
from ekg.store.ledger import Ledger
from ekg.sync.privacy import require_masked
from ekg.workspace import Workspace


@dataclass(frozen=True)
class Origin:
    """What one mapping contributes to an element."""

    mapping: str
    source: str
    table: str
    label: str
    from_id: str | None
    to_id: str | None
    properties: list[str]
    state: str
    """`in the graph`, `waiting` or `in doubt`."""
    why: str | None
    run_id: int
    run_started: datetime | None


@dataclass(frozen=True)
class Explanation:
    id: str
    origins: list[Origin]
    rejects: list[Reject]
    erased_at: datetime | None = None


def explain(settings: Settings, element_id: str) -> Explanation:
    """`element_id` may be the clear id of one that is stored as a token. The result has the stored id."""
    with Workspace(settings, read_only=True) as workspace:
        require_masked(workspace)
        found = _look_up(workspace, element_id)
        if found.origins or found.rejects:
            return found
        for other in (_look_up(workspace, stored) for stored in stored_ids(workspace, element_id)):
            if other.origins or other.rejects:
                return other
        hashes = workspace.erased.intersection(map(workspace.key.erasure_hash, clear_ids(workspace, element_id)))
        erased_at = min((e.erased_at for e in workspace.definitions.erasures if e.id_hash in hashes), default=None)
        return replace(found, erased_at=erased_at)


def _look_up(workspace: Workspace, element_id: str) -> Explanation:
    ledger = Ledger(workspace.run_database, workspace.graph_name)
    origins = [_origin(ledger, element_id, row) for row in ledger.origins(element_id)]
    rejects = ledger.rejects(mapping_keys(workspace, []), 100, element_id)
    return Explanation(element_id, origins, [Reject.from_row(row) for row in rejects])


def _origin(ledger: Ledger, element_id: str, row: dict[str, Any]) -> Origin:
    output_schema = OutputSchema.from_json(row["output_schema"])
    state, why = "in the graph", None
    if row["in_doubt"]:
        state, why = "in doubt", "The next run that reads this mapping settles it."
    elif row["is_waiting"]:
        needs: list[tuple[str, str | None]] = [(element_id, output_schema.label)]
        if output_schema.is_edge:
            needs = [(row["from_id"], output_schema.from_label), (row["to_id"], output_schema.to_label)]
        absent = [
            f"{label or 'node'} {node}" for node, label in dict.fromkeys(needs) if not _is_there(ledger, node, label)
        ]
        state, why = "waiting", f"No mapping makes {' or '.join(absent)}."
    return Origin(
        mapping=row["mapping_name"],
        source=row["source_name"],
        table=row["table_name"],
        label=output_schema.label,
        from_id=row["from_id"],
        to_id=row["to_id"],
        properties=[item.name for item in output_schema.properties],
        state=state,
        why=why,
        run_id=row["run_id"],
        run_started=row["started_at"],
    )


def _is_there(ledger: Ledger, node_id: str, label: str | None) -> bool:
    owners = [OutputSchema.from_json(row["output_schema"]) for row in ledger.origins(node_id) if not row["in_doubt"]]
    return any(not (owner.is_edge or owner.enrich_only) and label in (None, owner.label) for owner in owners)
