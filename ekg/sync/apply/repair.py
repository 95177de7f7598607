"""Records that a repair has begun, so that it is taken up again if the run is cut short."""

from __future__ import annotations

from ekg.store.applied import AppliedMapping
from ekg.sync.context import RunContext
from ekg.sync.owners import Owners, Role


def mark_suspect(context: RunContext, owners: Owners, forgotten: list[AppliedMapping]) -> None:
    """Make later runs compare the graph again, though the stamp that showed the need is replaced.

    A mapping's mark goes when a repair confirms it. So the comparisons end with one that has read every mapping.
    """
    applied = context.applied
    with context.ledger.transaction():
        for item in forgotten:
            applied.register_withdrawn(item.mapping_key, item.mapping_id, item.mapping_name, item.output_schema)
        for owner in owners.ours:
            if owner.role is Role.READ and owner.mapping:
                applied.register(owner.key, owner.mapping, owner.output_schema)
            elif not owner.applied:
                applied.register_withdrawn(owner.key, owner.mapping_id, owner.name, owner.output_schema)
            applied.set_suspect(owner.key, True)
