"""The deletes that stop a run until the user confirms them with --allow-mass-delete."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ekg.errors import MassDeleteError
from ekg.sync.job import Job
from ekg.sync.owners import Owner

MASS_DELETE_FLOOR = 100
CONFIRM = "If that is right, add --allow-mass-delete."


class DeleteStop(NamedTuple):
    fact: str
    advice: str


def share_stop(job: Job, owner: Owner, lost: int, total: int, edges: int) -> Iterator[DeleteStop]:
    """`edges` would go with the `lost` nodes."""
    share = job.settings.ekg_max_delete_share
    if lost + edges >= MASS_DELETE_FLOOR and lost > share * total:
        with_edges = f", and {edges:,} edges with them" if edges else ""
        yield DeleteStop(
            f"mapping {owner.result.name}: the run would delete {lost:,} of its {total:,} elements, which is more "
            f"than {share:.0%}{with_edges}",
            "Check the source.",
        )


def coverage_stop(job: Job, owner: Owner, lost: int) -> Iterator[DeleteStop]:
    """Any delete of a mapping whose source may be holding rows back."""
    if loss := (job.owners[owner.successor] if owner.successor else owner).coverage_loss:
        yield DeleteStop(f"mapping {owner.result.name}: the run would delete {lost:,} of its elements", loss)


def refuse_deletes(job: Job, stops: Iterable[DeleteStop]) -> None:
    """One flag confirms them all, and every cut or missing file too. So the message names them all."""
    if job.allow_mass_delete or not (found := list(stops)):
        return
    (fact, advice), *others = found
    lines = [f"{fact}, so nothing was changed. {advice} {CONFIRM}"]
    lines += [f"  {fact}. {advice}" for fact, advice in others]
    unconfirmed = (result for result in job.owners.results if (result.error or "").endswith(CONFIRM))
    lines += [f"  mapping {r.name}: {(r.error or '').removesuffix(CONFIRM).rstrip()}" for r in unconfirmed]
    if lines[1:]:
        lines.insert(1, "That would also confirm these:")
    raise MassDeleteError("\n".join(lines))
