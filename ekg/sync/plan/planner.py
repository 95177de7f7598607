"""Turns staged rows and the ledger into a change set. The rules are the `plan.*` statements of queries.ini."""

from __future__ import annotations

from collections import defaultdict

from ekg.sync.capture.capturer import MAX_ASKED, Detector
from ekg.sync.job import Job
from ekg.sync.owners import Owner, Role
from ekg.sync.plan.buckets import Buckets
from ekg.sync.plan.change_set import ChangeSet

TAKEN = "Another tenant has this id in the graph. Give each tenant its own EKG_ID_PREFIX."
_OTHER_LABEL = "Mapping <mapping> has this id under another label. Give each mapping's ids a prefix of their own."
_OTHER_ENDS = "Mapping <mapping> has this id between other ends. Give each mapping's ids a prefix of their own."
_CONFLICT = (
    "Another row has this id and other values, and was loaded in its place. Make the id unique, "
    "set a watermark_column so that the latest row wins, or accept either with `duplicates: any`."
)


class Planner:
    """Reads only the ledger entries that a change can concern, and changes nothing but the scratch space."""

    def __init__(self, job: Job, detector: Detector) -> None:
        self._job = job
        self._detector = detector
        self._run = job.scratch.run
        self._whole: set[int] = set()
        self._held_buckets: dict[Buckets, int] = {}

    def plan(self) -> ChangeSet:
        while True:
            self._run("plan.owners", self._job.owners.to_table())
            self._run("plan.rank_duplicates")
            for owner in self._job.owners:
                if owner.is_complete or owner.role is Role.RETIRED:
                    self.hold_whole(owner)
                elif owner.buckets:
                    self._hold_buckets(owner.key, owner.buckets)
            self._look_up("plan.ids_staged")
            if any(owner.is_window for owner in self._job.owners) and self._read_again("plan.unsettled"):
                continue
            if self._run("plan.touch")[0]["is_any"]:
                self._decide()
            else:
                self._run("plan.no_change")
            self._run(
                "plan.reject", foreign=TAKEN, other_label=_OTHER_LABEL, other_ends=_OTHER_ENDS, conflict=_CONFLICT
            )
            if not self._read_again("plan.wanted"):
                return ChangeSet(self._job)

    def hold_whole(self, owner: Owner) -> None:
        """Bring all of a mapping's ledger entries into the scratch space."""
        if owner.is_stored and owner.key not in self._whole:
            self._run("plan.release", key=owner.key)
            for entries in self._job.ledger.of_mapping(owner.key):
                self._run("plan.hold", entries)
            self._whole.add(owner.key)

    def forget_ledger(self) -> None:
        """Call it once the ledger has changed."""
        self._job.owners.refresh(self._job.applied.mappings())
        self._run("plan.release_all")
        self._whole.clear()
        self._held_buckets.clear()

    def _hold_buckets(self, key: int, buckets: Buckets) -> None:
        """A bucket was read whole, so the source has in effect been asked for each id that the ledger has there."""
        if unheld := buckets.read[self._held_buckets.get(buckets, 0) :]:
            for entries in self._job.ledger.in_buckets(key, buckets.mask, unheld):
                self._run("plan.hold_more", entries)
                self._run("plan.ask", entries, key=key)
        self._held_buckets[buckets] = len(buckets.read)

    def _decide(self) -> None:
        while True:
            self._look_up("plan.ids_touched")
            self._run("plan.claim")
            self._run("plan.elect")
            if not self._touch_edges():
                break
        self._look_up("plan.ids_of_ends", always=True)
        self._run("plan.place")
        self._run("plan.decide")

    def _touch_edges(self) -> bool:
        """Add the edges of nodes that come, go or change their label. Tell whether there were more."""
        stored = [owner.key for owner in self._job.owners.ours if owner.output_schema.is_edge and owner.is_stored]
        if keys := [key for key in stored if key not in self._whole]:
            for ids in self._job.scratch.stream("plan.shifted", self._job.ledger.batch_size):
                for entries in self._job.ledger.edges_at(ids, keys):
                    self._run("plan.hold_more", entries)
        return bool(stored and self._run("plan.touch_edges")[0]["Count"])

    def _look_up(self, listing: str, always: bool = False) -> None:
        """Bring in every mapping's ledger entries for the ids that a statement lists."""
        stored = [owner.key for owner in self._job.owners if owner.is_stored]
        keys = [key for key in stored if key not in self._whole]
        self._run(listing if keys or (always and stored) else "plan.ids_none")
        if keys:
            for ids in self._job.scratch.stream("plan.not_looked_up", self._job.ledger.batch_size):
                for entries in self._job.ledger.of_ids(ids, keys):
                    self._run("plan.hold_more", entries)
            self._run("plan.mark_looked_up")

    def _read_again(self, listing: str) -> bool:
        wanted: dict[int, list[str]] = defaultdict(list)
        for rows in self._job.scratch.stream(listing, MAX_ASKED):
            for key, element_id in zip(rows["key"].to_pylist(), rows["id"].to_pylist(), strict=True):
                if len(wanted[key]) <= MAX_ASKED:
                    wanted[key].append(element_id)
        for key, ids in wanted.items():
            self._detector.read_again(self._job.owners[key], ids)
        return bool(wanted)
