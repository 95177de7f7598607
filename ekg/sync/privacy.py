"""Compares what a graph was written under with today's key, policy and erase list."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ekg.errors import SettingsError
from ekg.model.id_groups import own_ids
from ekg.model.mapping import Definitions
from ekg.model.output_schema import OutputSchema
from ekg.model.policy import NO_POLICY, Erasure
from ekg.model.stamp import Stamp, StampedMapping
from ekg.store.applied import AppliedMapping
from ekg.store.privacy import GraphPrivacy, PrivacyState
from ekg.sync.owners import Owners, Role
from ekg.sync.session import SyncSession

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PrivacyChanges:
    """What a run must catch up with. Erasures are known by their hashes."""

    stored: GraphPrivacy | None
    pending: frozenset[str]
    """The erasures that this graph has yet to follow."""
    lifted: frozenset[str]
    """Those that it has followed, and that no longer hold."""
    lost: int
    """How many erasures can no longer be checked, since their key or their record is gone."""
    exposed: frozenset[str]
    """The ids of the mappings whose elements may hold what the policy keeps out."""


def privacy_changes(session: SyncSession, stamp: Stamp | None) -> PrivacyChanges:
    """Raises SettingsError if the graph was written under a policy, and EKG_POLICY is not set."""
    state, definitions, key_id = (
        PrivacyState(session.run_database, session.graph_name),
        session.definitions,
        session.key.id,
    )
    stored = state.graphs().get(session.graph_name)
    if (last := (stamp and stamp.policy) or (stored and stored.policy)) and not session.settings.ekg_policy:
        raise SettingsError(
            f'This graph is masked by the policy "{last}", and EKG_POLICY is not set, so nothing was written. '
            f"Set EKG_POLICY={last}. To give the graph the clear values on purpose, set EKG_POLICY={NO_POLICY}."
        )
    applied = state.erasures()
    recorded = {item.id_hash for item in definitions.erasures if item.key_id == key_id}
    undone = {item.id_hash for item in definitions.erasures if item.undone_at}
    keys = {item.id_hash: item.key_id for item in applied} | {e.id_hash: e.key_id for e in definitions.erasures}
    unchecked = Counter(keys[id_hash] for id_hash in keys.keys() - recorded - undone)
    # Hashes of two keys cannot be matched, so it must do that as many ids were erased again.
    lost = max([0, *(count if key == key_id else count - len(recorded) for key, count in unchecked.items())])
    return PrivacyChanges(
        stored,
        pending=session.erased - {item.id_hash for item in applied if item.is_done},
        lifted=frozenset(item.id_hash for item in applied) - session.erased,
        lost=lost,
        exposed=exposed_mappings(definitions, [*session.loaded_mappings, *(stamp.mappings if stamp else ())]),
    )


def exposed_mappings(definitions: Definitions, written: Iterable[AppliedMapping | StampedMapping]) -> frozenset[str]:
    if definitions.policy is None:
        return frozenset()
    wanted: dict[str, OutputSchema] = {item.mapping_id: item.output_schema for item in definitions.mappings}
    return frozenset(item.mapping_id for item in written if item.output_schema.may_expose(wanted.get(item.mapping_id)))


def check_can_load(changes: PrivacyChanges, owners: Owners, definitions: Definitions) -> None:
    """Stop a run that would bring erased rows back, or end with clear values in a masked graph."""
    again = "or list all those ids again with: ekg-etl erase --force ID ..."
    if changes.lost:
        raise SettingsError(
            f"{changes.lost:,} of the tenant's erasures cannot be checked, so their rows would be loaded again. "
            f"The key has changed, or the meta database was restored or replaced. Go back to the earlier one, {again}"
        )
    if outdated := _with_other_ids(definitions):
        labels = ", ".join(sorted({label for item in outdated for _, label, _ in item.made_by}))
        raise SettingsError(
            f"The id of {labels} has changed since {len(outdated):,} of the tenant's erasures, so their rows would be "
            f"loaded again under new ids. Change it back, {again}"
        )
    for owner in owners.having(Role.FROZEN):
        if owner.mapping_id in changes.exposed:
            advice = "Make it active, or remove it." if owner.status == "paused" else "Run once without --only."
            raise SettingsError(
                f"mapping {owner.name}: its elements may hold values that the policy protects, and it is "
                f"{owner.status}, so nothing was written. {advice}"
            )


def _with_other_ids(definitions: Definitions) -> list[Erasure]:
    """The erasures whose mappings now make other ids, unless as many ids have been erased since."""
    patterns: dict[str, set[str]] = defaultdict(set)
    for use in own_ids(definitions.mappings) if definitions.erasures else ():
        for name in (use.mapping.mapping_id, use.mapping.label):
            patterns[name].add(use.pattern)
    # A mapping that is gone may have been replaced by another of its label.
    outdated = [
        item
        for item in definitions.erasures
        if not item.undone_at
        and any(pattern not in (patterns[key] or patterns[label] or [pattern]) for key, label, pattern in item.made_by)
    ]
    last = max((item.erased_at for item in outdated), default=None)
    return outdated if last and sum(item.erased_at > last for item in definitions.erasures) < len(outdated) else []


def record_changes(session: SyncSession, changes: PrivacyChanges, owners: Owners, must_compact: bool) -> None:
    """Store the key, the policy and the erase list that the run is about to follow."""
    state, key_id, stored = PrivacyState(session.run_database, session.graph_name), session.key.id, changes.stored
    if stored and stored.key_id != key_id:
        log.warning("The tenant's key has changed, so every element is written again, and every token changes.")
    now = GraphPrivacy(key_id, session.definitions.policy, must_compact or bool(stored and stored.must_compact))
    if now != stored:
        state.save(now)
    state.set_erasures(changes.pending, key_id, is_done=False)
    if not changes.lost:
        state.lift(changes.lifted, [owner.key for owner in owners.ours])


def record_compacted(session: SyncSession) -> None:
    state = PrivacyState(session.run_database, session.graph_name)
    state.save(replace(state.graphs()[session.graph_name], must_compact=False))


def require_masked(session: SyncSession) -> None:
    """For a command that shows what the graph holds: refuse while that is not what EKG_POLICY allows."""
    if session.settings.ekg_policy and exposed_mappings(session.definitions, session.loaded_mappings):
        raise SettingsError(
            f'The graph is not yet masked as the policy "{session.definitions.policy}" says. '
            "Bring it up to date with: ekg-etl --mode incremental"
        )
