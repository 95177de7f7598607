"""What the run database says was written to each of the tenant's graphs."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from ekg.errors import SettingsError
from ekg.model.mapping import Definitions
from ekg.model.masking import under_policy
from ekg.model.output_schema import OutputSchema
from ekg.store.database import Database
from ekg.store.privacy import PrivacyState


@dataclass(frozen=True)
class Written:
    """One version of a mapping in one graph."""

    mapping_name: str
    output_schema: OutputSchema
    elements: int
    in_doubt: bool


@dataclass(frozen=True)
class Graph:
    name: str
    policy: str | None
    written: dict[str, list[Written]]
    """By mapping id."""
    due: dict[str, OutputSchema]
    """What its policy would write today. It only tells which elements are out of date."""
    pending_erasures: int
    must_compact: bool

    @property
    def in_doubt(self) -> bool:
        return any(item.in_doubt for versions in self.written.values() for item in versions)


def erased_ids(definitions: Definitions) -> set[str]:
    """Their hashes. After a change of key the ids are listed again, so only the latest key's count."""
    latest = max(definitions.erasures, key=lambda item: item.erased_at, default=None)
    return {e.id_hash for e in definitions.erasures if latest and e.key_id == latest.key_id and not e.undone_at}


def load_graphs(database: Database, first: str, definitions: Definitions) -> list[Graph]:
    written: dict[str, dict[str, list[Written]]] = defaultdict(dict)
    for row in database.run("report.written"):
        versions = written[row.pop("graph_name")].setdefault(row.pop("mapping_id"), [])
        versions.append(Written(output_schema=OutputSchema.from_json(row.pop("output_schema")), **row))
    states, erased, graphs = PrivacyState(database, first).graphs(), erased_ids(definitions), []
    for name in sorted({*written, *states}, key=lambda name: (name != first, name)):
        policy, must_compact = (states[name].policy, states[name].must_compact) if name in states else (None, False)
        pending = erased - {item.id_hash for item in PrivacyState(database, name).erasures() if item.is_done}
        graphs.append(Graph(name, policy, written[name], _due(definitions, policy), len(pending), must_compact))
    return graphs


def _due(definitions: Definitions, policy: str | None) -> dict[str, OutputSchema]:
    """Empty if the policy can no longer be used. The definitions come masked by this command's own EKG_POLICY."""
    clear = tuple(
        replace(mapping, masked_ids=(), attributes=tuple(replace(item, mask=None) for item in mapping.attributes))
        for mapping in definitions.mappings
    )
    with suppress(SettingsError):
        masked = under_policy(replace(definitions, mappings=clear), policy).mappings
        return {mapping.mapping_id: mapping.output_schema for mapping in masked}
    return {}
