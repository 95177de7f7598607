"""What a mapping file says, as plain values. docs/mapping.md describes the file."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ekg.authoring.schema import EDGE, NODE, PROPERTY, SOURCE, TABLE, said
from ekg.model.mapping import DataSource, Mapping, Tag

FORMAT_VERSION = 2
MAPPING_FILE = "mapping.yaml"


@dataclass(frozen=True)
class Document:
    """One tenant's definitions. All is known by name: a `mapping_id` may be empty, and a `tag_id` is any key that the
    mappings' `tag_ids` use. No two mappings have one name, and each one's source is among `sources`.
    """

    sources: tuple[DataSource, ...] = ()
    mappings: tuple[Mapping, ...] = ()
    tags: tuple[Tag, ...] = ()
    snapshot: datetime | None = None
    """The active `gsr_sdts`, in UTC and without a zone. None leaves it as it is."""


class Outline:
    """A document's parts under the file's keys, without what has its default."""

    def __init__(self, document: Document) -> None:
        self._tags = {tag.tag_id: tag for tag in document.tags}
        self._tag_names = Counter(tag.name for tag in document.tags)

    @staticmethod
    def source(source: DataSource) -> dict[str, Any]:
        return said(SOURCE, source)

    @staticmethod
    def tag(tag: Tag) -> dict[str, Any]:
        display = {} if tag.display_name in ("", tag.name) else {"display_name": tag.display_name}
        return {"name": tag.name, "category": tag.category} | display

    def mapping(self, mapping: Mapping) -> dict[str, Any]:
        entry: dict[str, Any] = {} if mapping.label == mapping.name else {"label": mapping.label}
        entry |= {"source": mapping.table.source.name} | said(TABLE, mapping.table)
        entry |= said(EDGE if mapping.is_edge else NODE, mapping)
        if tags := sorted(map(self._tags.__getitem__, mapping.tag_ids), key=lambda tag: (tag.name, tag.category)):
            entry["tags"] = [
                tag.name if self._tag_names[tag.name] == 1 else {"name": tag.name, "category": tag.category}
                for tag in tags
            ]
        for item in mapping.attributes:
            details = {"type": item.data_type} | said(PROPERTY, item)
            if item.source_column == item.target_property:
                del details["column"]
            entry.setdefault("properties", {})[item.target_property] = details if len(details) > 1 else item.data_type
        return entry
