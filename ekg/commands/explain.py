"""Questions that the run database answers: what was rejected, what waits, and where an element came from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ekg.errors import SettingsError, did_you_mean
from ekg.model.output_schema import OutputSchema
from ekg.settings import Settings
from ekg.store.applied import AppliedState
from ekg.store.ledger import Ledger
from ekg.workspace import Workspace


@dataclass(frozen=True)
class Reject:
    mapping: str
    id: str | None
    column: str | None
    reason: str
    run_id: int


@dataclass(frozen=True)
class Waiting:
    mapping: str
    id: str
    from_id: str | None
    to_id: str | None


@dataclass(frozen=True)
class Origin:
    """One mapping's share in an element."""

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


def list_rejects(settings: Settings, only: list[str], limit: int) -> tuple[list[Reject], int]:
    """The first rejects of the mappings with these names, or of all, and how many there are."""
    with Workspace(settings, read_only=True) as workspace:
        rows = Ledger(workspace.run_database, workspace.graph_name).rejects(_keys(workspace, only), limit)
    return [_reject(row) for row in rows], rows[0]["total"] if rows else 0


def list_waiting(settings: Settings, only: list[str], limit: int) -> tuple[list[Waiting], int]:
    """The same for the edges and enrichments that wait for a node."""
    with Workspace(settings, read_only=True) as workspace:
        rows = workspace.run_database.run("status.waiting", keys=_keys(workspace, only), limit=limit)
    found = [Waiting(row["mapping_name"], row["element_id"], row["from_id"], row["to_id"]) for row in rows]
    return found, rows[0]["total"] if rows else 0


def explain(settings: Settings, element_id: str) -> Explanation:
    with Workspace(settings, read_only=True) as workspace:
        ledger = Ledger(workspace.run_database, workspace.graph_name)
        origins = [_origin(ledger, element_id, row) for row in ledger.origins(element_id)]
        return Explanation(
            element_id, origins, [_reject(row) for row in ledger.rejects(_keys(workspace, []), 100, element_id)]
        )


def _keys(workspace: Workspace, only: list[str]) -> list[int]:
    ours = [
        item for item in AppliedState(workspace.run_database, workspace.graph_name).mappings() if not item.is_foreign
    ]
    names = {item.mapping_key: {item.mapping_name, item.output_schema.label, item.mapping_id} for item in ours}
    for name in only:
        if not any(name in known for known in names.values()):
            hint = did_you_mean(name, [item.mapping_name for item in ours]) or " Use a name from a run's summary."
            raise SettingsError(f'No mapping named "{name}" has been loaded.{hint}')
    return [key for key, known in names.items() if not only or known.intersection(only)]


def _reject(row: dict[str, Any]) -> Reject:
    return Reject(row["mapping_name"], row["element_id"], row["column_name"], row["reason"], row["run_id"])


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
