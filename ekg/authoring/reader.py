"""The text of a mapping file as a document, or else all of its mistakes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ekg.authoring.document import FORMAT_VERSION, MAPPING_FILE, Document
from ekg.authoring.schema import EDGE, NODE, PROPERTY, SOURCE, TABLE, Key
from ekg.authoring.validation import Entry
from ekg.authoring.yaml_tree import Mistake, Node, parse_tree
from ekg.errors import SettingsError, did_you_mean
from ekg.model.faults import find_faults
from ekg.model.file_terms import in_file_terms
from ekg.model.mapping import Attribute, DataSource, Mapping, SourceTable, Tag
from ekg.model.watermark import naive_utc
from ekg.shape.shaper import check_names
from ekg.sources.drivers import DRIVERS, driver_advice

if TYPE_CHECKING:
    from ekg.authoring.source_check import SourceCheck

MAX_FILE_BYTES = 32 * 1024 * 1024

# People who know the meta tables type their columns' names.
_SYNONYMS = {key.field: name for keys in (SOURCE, TABLE, NODE, EDGE, PROPERTY) for name, key in keys.items()} | {
    **{"entity_name": "label", "from_node_label": "from", "to_node_label": "to", "attributes": "properties"},
    **{"tag_name": "name", "tag_category": "category", "gsr_sdts": "snapshot", "dbname": "database"},
    **{"query": "override_query", "sql": "override_query", "where": "row_filter", "mode": "change_mode"},
}
_NO_SOURCE = DataSource("", "")


class MappingFileError(SettingsError):
    def __init__(self, name: str, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        count = f"{len(self.mistakes)} mistake{'s' * (len(self.mistakes) > 1)}"
        lines = (f"{name}:{item.line}: {item.message}".replace("\n", "\\n") for item in self.mistakes)
        super().__init__("\n".join([f"{name} has {count}, so nothing was applied.", *lines]))


def read_file(path: Path, trial: SourceCheck | None = None) -> Document:
    return read_data(read_bytes(path), path, trial)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Name a mapping file, as `dump` writes.") from None
    if len(data) > MAX_FILE_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Name a mapping file.")
    return data


def read_data(data: bytes, path: Path, trial: SourceCheck | None = None) -> Document:
    try:
        return read_document(data.decode("utf-8-sig"), str(path), trial)
    except UnicodeError:
        raise SettingsError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None


def read_document(text: str, name: str = MAPPING_FILE, trial: SourceCheck | None = None) -> Document:
    """Raises `MappingFileError`, with each mistake of the text, and those that `trial` finds at the sources."""
    root, mistakes = parse_tree(text)
    document = _Reader(mistakes, trial).document(root) if root else Document()
    if mistakes:
        raise MappingFileError(name, mistakes)
    return document


class _Reader:
    """What is paused is checked for its form alone, so that a mapping can be paused until it is mended."""

    def __init__(self, mistakes: list[Mistake], trial: SourceCheck | None) -> None:
        self._mistakes = mistakes
        self._trial = trial
        self._sound_sources: set[str] = set()
        self._sources: dict[str, DataSource] = {}
        self._tags: defaultdict[str, dict[str, Tag]] = defaultdict(dict)

    def document(self, root: Node) -> Document:
        top = Entry(root, root.line, "", self._mistakes)
        if root.is_null:
            top.note(f"the file is empty. To remove every mapping, apply one that says version: {FORMAT_VERSION}.")
            return Document()
        if (version := top.value("version", Key("", "integer"))) and version > FORMAT_VERSION:
            top.note(f"version {version} is newer than {FORMAT_VERSION}, the last known. Upgrade ekg-etl.", "version")
            return Document()
        top.allow(("version", "snapshot", "sources", "tags", "nodes", "edges"), _SYNONYMS)
        top.require("version", advice=f"Begin the file with version: {FORMAT_VERSION}.")
        for name, line, node in top.named("sources"):
            before = len(self._mistakes)
            self._sources[name] = self._source(name, self._entry(node, line, f"source {name}"))
            if len(self._mistakes) == before:
                self._sound_sources.add(name)
        tags = tuple(self._tag(self._entry(node, node.line, "tag")) for node in top.listed("tags"))
        mappings: dict[str, tuple[Mapping, Entry]] = {}
        for section in ("nodes", "edges"):
            for name, line, node in top.named(section):
                name = name.strip()
                entry = self._entry(node, line, f"{section[:-1]} {name}")
                mapping = self._mapping(name, entry, is_edge=section == "edges")
                if (first := mappings.setdefault(name, (mapping, entry))[1]) is not entry:
                    entry.note(f"the mapping on line {first.line} has this name too. Rename one, and set its label.")
        _check_labels(list(mappings.values()))
        return Document(tuple(self._sources.values()), tuple(m for m, _ in mappings.values()), tags, _snapshot(top))

    def _entry(self, node: Node, line: int, where: str) -> Entry:
        return Entry(node, line, where, self._mistakes)

    def _source(self, name: str, entry: Entry) -> DataSource:
        entry.allow(SOURCE, _SYNONYMS)
        entry.require("driver", advice=f"Use one of {', '.join(DRIVERS)}.")
        source = DataSource(name, **entry.values(SOURCE, driver_module=""))
        if source.is_active and (driver := source.driver_module) and (advice := driver_advice(driver)):
            entry.note(f'there is no driver "{driver}". {advice}', "driver")
        return source

    def _tag(self, entry: Entry) -> Tag:
        entry.allow(("name", "category", "display_name"), _SYNONYMS)
        name, category = _tag_key(entry)
        display = entry.text("display_name") or name
        tag = Tag(repr((category, name)), name, category, display)
        if self._tags[name].setdefault(category, tag) is not tag:
            entry.note(f'"{name}" is in the category "{category}" twice. Remove one.')
        return tag

    def _mapping(self, name: str, entry: Entry, is_edge: bool) -> Mapping:
        keys = EDGE if is_edge else NODE
        for key in ("tags", "enrich_only") if is_edge else ("from", "from_id", "to", "to_id"):
            entry.refuse(key, f"{key} is only for {'nodes' if is_edge else 'edges'}. Take it out, or move the mapping.")
        entry.allow(["label", "source", *TABLE, *keys, *([] if is_edge else ["tags"]), "properties"], _SYNONYMS)
        entry.require("table", "override_query", advice="Say what the mapping reads.")
        entry.require("id", advice="Give an expression that is unique in the graph, such as f'Customer_{id}'.")
        mapping = Mapping(
            mapping_id="",
            name=name,
            table=SourceTable(self._source_of(entry), **entry.values(TABLE)),
            label=entry.text("label") or name,
            is_edge=is_edge,
            tag_ids=tuple(sorted({self._tag_id(entry, node) for node in entry.listed("tags")})),
            **entry.values(keys, id_column_expr=""),
        )
        if mapping.change_mode == "timestamp" and not entry.has("watermark_column"):
            entry.note("timestamp mode needs a watermark. Add watermark_column, or use hash mode.", "change_mode")
        properties = {item: (line, node) for item, line, node in entry.named("properties")}
        entries = {item: self._property(entry, item, *found) for item, found in properties.items()}
        attributes = tuple(
            Attribute(target_property=item, **details.values(PROPERTY, source_column=item))
            for item, details in entries.items()
        )
        mapping = replace(mapping, attributes=attributes)
        if not mapping.is_paused:
            self._check(mapping, entry, entries)
        return mapping

    def _check(self, mapping: Mapping, entry: Entry, properties: dict[str, Entry]) -> None:
        for end in ("from_id", "to_id") if mapping.is_edge else ():
            entry.require(end, advice="Give an expression for the id of the node at that end.")
        entry.check_expressions(EDGE if mapping.is_edge else NODE)
        for details in properties.values():
            details.check_expressions(PROPERTY)
        # The engine's remedy names a column of the meta tables.
        faults = [
            replace(fault, message=f"{fault.message.rpartition(' Choose')[0]} Choose another.")
            for fault in find_faults(mapping, check_names)
            if fault.field != "transform_expr"
        ]
        table = mapping.table
        if self._trial and table.source.name in self._sound_sources and (table.table_name or table.override_query):
            faults += self._trial.faults(mapping)
        for fault in faults:
            place = properties[fault.attribute.target_property] if fault.attribute else entry
            place.note(in_file_terms(fault.message), _SYNONYMS.get(fault.field or "", fault.field))

    def _property(self, owner: Entry, name: str, line: int, node: Node) -> Entry:
        if node.kind == "text":
            node = Node(line, "map", pairs={"type": (line, node)})
        entry = self._entry(node, line, f"{owner.where}, property {name}")
        entry.allow(PROPERTY, _SYNONYMS)
        return entry

    def _source_of(self, entry: Entry) -> DataSource:
        name = entry.text("source")
        known = f"Use one of {', '.join(self._sources)}." if self._sources else "Describe it under sources."
        if name is None and len(self._sources) == 1:
            return next(iter(self._sources.values()))
        entry.require("source", advice=known)
        if name and name not in self._sources:
            entry.note(f'there is no source "{name}".{did_you_mean(name, self._sources) or " " + known}', "source")
        return self._sources.get(name or "", _NO_SOURCE)

    def _tag_id(self, owner: Entry, node: Node) -> str:
        name, category = node.text, None
        if node.kind != "text":
            entry = self._entry(node, node.line, f"{owner.where}, tag")
            entry.allow(("name", "category"), _SYNONYMS)
            name, category = _tag_key(entry)
        found = [tag for tag in self._tags.get(name, {}).values() if category in (None, tag.category)]
        if len(found) == 1:
            return found[0].tag_id
        if found:
            message = f'several tags are named "{name}". Write {{name: {name}, category: {found[0].category}}}.'
        elif name in self._tags:
            message = f'the tag "{name}" is not in the category "{category}". Use {" or ".join(self._tags[name])}.'
        else:
            message = f'there is no tag "{name}".{did_you_mean(name, self._tags) or " List it under tags, at the top."}'
        owner.note(message, line=node.line)
        return ""


def _tag_key(entry: Entry) -> tuple[str, str]:
    """The meta database lets these two be blank."""
    parts = []
    for key in ("name", "category"):
        if (node := entry.node(key)) is None:
            entry.require(key, advice="Write a tag as {name: Sales, category: business_domain}.")
        parts.append(node.text if node and entry.fits(node, "text", node.line, key) else "")
    return parts[0], parts[1]


def _snapshot(top: Entry) -> datetime | None:
    text = top.text("snapshot")
    try:
        return naive_utc(datetime.fromisoformat(text.strip())) if text else None
    except (ValueError, OverflowError):
        top.note(f'snapshot cannot be "{text}". Write a time as 2026-01-31 or 2026-01-31 23:00:00.', "snapshot")
        return None


def _check_labels(mappings: list[tuple[Mapping, Entry]]) -> None:
    made = {mapping.label for mapping, _ in mappings if not (mapping.is_edge or mapping.enrich_only)}
    for mapping, entry in mappings:
        needs = {"from": mapping.from_label, "to": mapping.to_label, "label": mapping.enrich_only and mapping.label}
        for key, label in needs.items():
            if label and label not in made and not mapping.is_paused:
                advice = did_you_mean(label, made) or " Add one under nodes."
                entry.note(f'no mapping makes nodes with the label "{label}".{advice}', key)
