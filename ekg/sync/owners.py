"""The mappings that have a say in a run: today's, and those that the ledger remembers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import pyarrow as pa

from ekg.errors import SettingsError, did_you_mean
from ekg.model.mapping import Mapping
from ekg.model.output_schema import OutputSchema
from ekg.model.results import MappingResult
from ekg.store.applied import AppliedMapping, Checkpoint
from ekg.sync.plan.buckets import Buckets


class Role(StrEnum):
    READ = "read"
    """Its source is read, and its elements follow."""
    RETIRED = "retired"
    """Removed, or replaced by a new output schema: its elements are withdrawn or passed on."""
    FROZEN = "frozen"
    """Paused, failed or not selected: its elements stay."""
    FOREIGN = "foreign"
    """Another tenant's, in the same graph."""
    WITHDRAWN = "withdrawn"
    """Nothing of it is left, unless an older copy of the graph comes back."""


@dataclass(eq=False)
class Owner:
    """A mapping with one output schema. Owners of one mapping share their `result`."""

    key: int
    role: Role
    output_schema: OutputSchema
    result: MappingResult
    mapping: Mapping | None = None
    applied: AppliedMapping | None = None
    successor: int | None = None
    is_complete: bool = False
    """All its rows were read, so an id that is absent is gone."""
    is_window: bool = False
    """Only its rows since the watermark were read."""
    window_start: str | None = None
    coverage_loss: str | None = None
    """Why a row's absence from this read is no evidence that it was deleted."""
    rewrite: bool = False
    stored_checkpoint: Checkpoint | None = None
    checkpoint: Checkpoint | None = None
    """What to store once its changes are in the graph."""
    buckets: Buckets | None = None
    """Set if the source sums its rows. Unless `is_complete`, only some buckets were read."""

    @property
    def is_stored(self) -> bool:
        """Whether the ledger may have entries of it."""
        return self.applied is not None and not self.applied.is_withdrawn

    @property
    def rank(self) -> tuple[bool, int, str, int]:
        return self.output_schema.is_edge, self.output_schema.load_order, self.result.mapping_id, self.key


class Owners:
    """All owners, in load order: nodes before edges."""

    def __init__(
        self,
        mappings: Iterable[Mapping],
        id_prefix: str,
        applied: list[AppliedMapping],
        only: Collection[str],
        next_key: Callable[[], int],
    ) -> None:
        self._by_key: dict[int, Owner] = {}
        ours = [item for item in applied if not item.is_foreign]
        known = {(item.mapping_id, item.output_schema): item for item in ours}
        current: dict[str, Owner] = {}
        for mapping in mappings:
            output_schema = replace(mapping.output_schema, id_prefix=id_prefix)
            stored = known.get((mapping.mapping_id, output_schema))
            result = MappingResult(mapping.mapping_id, mapping.name, "paused" if mapping.is_paused else "done")
            key = stored.mapping_key if stored else next_key()
            owner = Owner(key, Role.FROZEN if mapping.is_paused else Role.READ, output_schema, result, mapping, stored)
            self._by_key[key] = current[mapping.mapping_id] = owner
        removed: dict[str, MappingResult] = {}
        for item in ours:
            if item.mapping_key not in self._by_key:
                heir = current.get(item.mapping_id)
                result = removed.setdefault(
                    item.mapping_id, MappingResult(item.mapping_id, item.mapping_name, "removed")
                )
                role = Role.FROZEN if heir and heir.role is Role.FROZEN else Role.RETIRED
                self._by_key[item.mapping_key] = Owner(
                    item.mapping_key,
                    Role.WITHDRAWN if item.is_withdrawn else role,
                    item.output_schema,
                    heir.result if heir else result,
                    applied=item,
                    successor=heir.key if heir else None,
                )
        self.refresh(applied)
        if only:
            self._select(only)

    def __iter__(self) -> Iterator[Owner]:
        return iter(sorted(self._by_key.values(), key=lambda owner: owner.rank))

    def __getitem__(self, key: int) -> Owner:
        return self._by_key[key]

    def having(self, *roles: Role) -> list[Owner]:
        return [owner for owner in self if owner.role in roles]

    @property
    def ours(self) -> list[Owner]:
        return self.having(Role.READ, Role.RETIRED, Role.FROZEN)

    @property
    def results(self) -> list[MappingResult]:
        return list({id(owner.result): owner.result for owner in self.ours}.values())

    def refresh(self, applied: list[AppliedMapping]) -> None:
        """Take in what the run database says now. Another tenant may have started on the graph meanwhile."""
        for item in applied:
            if item.mapping_key in self._by_key:
                self._by_key[item.mapping_key].applied = item
            elif item.is_foreign and not item.is_withdrawn:
                nameless = MappingResult("", "")
                self._by_key[item.mapping_key] = Owner(
                    item.mapping_key, Role.FOREIGN, item.output_schema, nameless, None, item
                )

    def freeze(self, result: MappingResult) -> None:
        """Leave a mapping's elements as they are, under every output schema that it has had."""
        for owner in self.ours:
            if owner.result is result:
                owner.role = Role.FROZEN
                owner.is_complete = owner.is_window = owner.rewrite = False
                owner.buckets = owner.coverage_loss = None

    def to_table(self) -> pa.Table:
        """What the plan's statements know as `owner`."""
        owners = list(self)
        kinds = list(dict.fromkeys((owner.output_schema.label, owner.output_schema.is_edge) for owner in owners))
        live = [owner for owner in owners if owner.role in (Role.READ, Role.RETIRED, Role.FROZEN)]
        rows = [
            {
                "key": owner.key,
                "rank": rank,
                "name": owner.result.name,
                "role": owner.role.value,
                "kind": kinds.index((owner.output_schema.label, owner.output_schema.is_edge)),
                "label": owner.output_schema.label,
                "is_edge": owner.output_schema.is_edge,
                "from_label": owner.output_schema.from_label,
                "to_label": owner.output_schema.to_label,
                "enrich": owner.output_schema.enrich_only,
                "tag_ids": owner.output_schema.tag_ids,
                "successor": owner.successor,
                "is_complete": owner.is_complete,
                "is_window": owner.is_window,
                "window_start": owner.window_start,
                "rewrite": owner.rewrite,
                "checks_keys": bool(owner.mapping and owner.mapping.detect_deletes),
                "rejects_conflicts": bool(owner.mapping and owner.mapping.duplicates == "reject"),
                "outranked_by": [
                    other.key
                    for other in live
                    if other.output_schema.overlaps(owner.output_schema) and other.rank > owner.rank
                ],
            }
            for rank, owner in enumerate(owners)
        ]
        return pa.Table.from_pylist(rows, _TABLE)

    def _select(self, only: Collection[str]) -> None:
        """Freeze all but the mappings with these names, labels or ids."""
        names = {owner: {owner.result.name, owner.output_schema.label, owner.result.mapping_id} for owner in self.ours}
        for name in only:
            if not any(name in known for known in names.values()):
                known_names = [result.name for result in self.results]
                hint = did_you_mean(name, known_names) or f" Choose from: {', '.join(known_names)}."
                raise SettingsError(f'No mapping is named "{name}".{hint}')
        chosen = {id(owner.result) for owner, known in names.items() if known.intersection(only)}
        for result in self.results:
            if id(result) not in chosen:
                self.freeze(result)
                result.status = "paused" if result.status == "paused" else "skipped"


_TABLE = pa.schema(
    dict.fromkeys(("key", "rank", "kind", "successor"), pa.int32())
    | dict.fromkeys(("name", "role", "label", "from_label", "to_label", "window_start"), pa.string())
    | dict.fromkeys(("is_edge", "enrich", "is_complete", "is_window", "rewrite"), pa.bool_())
    | dict.fromkeys(("checks_keys", "rejects_conflicts"), pa.bool_())
    | {"tag_ids": pa.list_(pa.string()), "outranked_by": pa.list_(pa.int32())}
)
