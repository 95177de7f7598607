"""Keeps the tenant's ConceptTag nodes in step with the meta database."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import astuple
from hashlib import sha256

import orjson

from ekg.sync.apply.writer import GraphWriter
from ekg.sync.context import RunContext
from graph.base import GraphTarget
from graph.records import TAG_LABEL, TAG_PROPERTIES, Batch, Kind

_DELETED = ""


class Tags:
    def __init__(self, context: RunContext, stamped: Collection[str]) -> None:
        """`stamped` are the tags that the graph's stamp lists. Those that the run database lacks are in doubt."""
        self._context = context
        self._tags = {tag.tag_id: tag for tag in context.definitions.tags}
        self._stored = dict.fromkeys(stamped) | context.applied.tags()

    @property
    def ever_ours(self) -> list[str]:
        return list(self._tags | self._stored)

    def drift(self, target: GraphTarget) -> dict[str, str]:
        """The tags that the graph has wrong: whether each is missing, differing or extra."""
        ids = self.ever_ours
        held = {record.id: record.props for record in target.fetch(Batch(Kind(TAG_LABEL), ids))} if ids else {}
        faults = dict.fromkeys(self._unused(held), "extra")
        for tag_id, tag in self._tags.items():
            if tag_id not in held:
                faults[tag_id] = "missing"
            elif tuple(held[tag_id].get(name) for name in TAG_PROPERTIES) != astuple(tag)[1:]:
                faults[tag_id] = "differing"
        return faults

    def were_changed(self, target: GraphTarget) -> bool:
        """Whether the graph differs in a tag that the last run left settled."""
        return any(self._stored.get(tag_id) == self._fingerprint(tag_id) for tag_id in self.drift(target))

    def write(self, writer: GraphWriter, also: Collection[str]) -> None:
        """Write the new and changed tags, and `also` those named."""
        ids = [t for t in self._tags if t in also or self._stored.get(t) != self._fingerprint(t)]
        if ids:
            self._context.applied.set_tags(dict.fromkeys(ids))
            rows = [astuple(self._tags[tag_id])[1:] for tag_id in ids]
            columns = dict(zip(TAG_PROPERTIES, map(list, zip(*rows, strict=True)), strict=True))
            types = dict.fromkeys(TAG_PROPERTIES, "String")
            writer.prepare(Kind(TAG_LABEL), types)
            writer.write_all(Batch(Kind(TAG_LABEL), ids, columns=columns, types=types))
            writer.before_confirm()
            self._context.applied.set_tags({tag_id: self._fingerprint(tag_id) for tag_id in ids})

    def delete_unused(self, writer: GraphWriter, also: Collection[str]) -> None:
        """Delete the tags that left the meta database, once no mapping in the ledger has them."""
        if ids := self._unused([t for t, stored in self._stored.items() if stored != _DELETED or t in also]):
            self._context.applied.set_tags(dict.fromkeys(ids))
            writer.delete(Batch(Kind(TAG_LABEL), ids))
            writer.before_confirm()
            self._context.applied.set_tags(dict.fromkeys(ids, _DELETED))

    def _unused(self, ids: Collection[str]) -> list[str]:
        removed = [tag_id for tag_id in ids if tag_id not in self._tags]
        mappings = self._context.applied.mappings() if removed else []
        in_use = {tag_id for item in mappings if not item.is_withdrawn for tag_id in item.output_schema.tag_ids}
        return [tag_id for tag_id in removed if tag_id not in in_use]

    def _fingerprint(self, tag_id: str) -> str:
        tag = self._tags.get(tag_id)
        return sha256(orjson.dumps(tag)).hexdigest() if tag else _DELETED
