"""Vedana's data model, and the ordinary mappings that it stands for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid5

from ekg.errors import did_you_mean
from ekg.model.mapping import Attribute, DataSource, Mapping, SourceTable
from ekg.vedana.notices import Notices
from ekg.vedana.sheets import Row
from graph.records import ID_PROPERTY

SOURCE = DataSource("Grist", "vedana")
KEY = "id"
"""The property that Vedana finds a node by."""
ID, FROM, TO = "its id", "its start", "its end"
"""Columns of the rows that the mappings read. No id of a Grist column has a space."""

# The ledger knows mappings by their ids, so this must never change.
_NAMESPACE = UUID("6f1c3b52-8a4e-4d0b-9c57-2e7d41a9b803")


@dataclass(frozen=True)
class Link:
    sentence: str
    anchor1: str
    anchor2: str
    anchor1_link_column_name: str
    anchor2_link_column_name: str
    has_direction: bool


@dataclass(frozen=True)
class DataModel:
    anchors: dict[str, dict[str, Row]]
    """By noun, then by attribute_name, the rows of Anchor_attributes."""
    sentences: dict[str, dict[str, Row]]
    """The same for Link_attributes."""
    links: list[Link]
    tables: dict[str, list[Row]]
    """The rows of all seven tables, by their names in Grist."""

    @classmethod
    def of(cls, tables: dict[str, list[Row]], notices: Notices) -> DataModel:
        links = [Link(**{name: row[name] for name in Link.__dataclass_fields__}) for row in tables["Links"]]
        nouns = [row["noun"] for row in tables["Anchors"]]
        for link in links:
            for noun in sorted({link.anchor1, link.anchor2}.difference(nouns)):
                text = f'{link.sentence} names "{noun}", which is not in Anchors.{did_you_mean(noun, nouns)}'
                notices.add("unknown_owner", "Links", text)
        anchors = _attributes(nouns, tables, "anchor", notices)
        return cls(anchors, _attributes([link.sentence for link in links], tables, "link", notices), links, tables)

    def mappings(self) -> tuple[Mapping, ...]:
        """Vedana's own rules remove duplicates and report them as notices, so the engine rejects none."""
        nodes = [_mapping("Anchor", noun, (Attribute(KEY, KEY), *_properties(a))) for noun, a in self.anchors.items()]
        # The ends have no labels: a link table's rows may point either way, and an id is unique across labels.
        ends = {"from_id_column_expr": f"row['{FROM}']", "to_id_column_expr": f"row['{TO}']"}
        edges = [
            _mapping("Link", sentence, _properties(attributes), is_edge=True, load_order=200, **ends)
            for sentence, attributes in self.sentences.items()
        ]
        return (*nodes, *edges)


def mapping_id(table: str) -> str:
    return str(uuid5(_NAMESPACE, table))


def _mapping(kind: str, label: str, attributes: tuple[Attribute, ...], **options: Any) -> Mapping:
    name = f"{kind}_{label}"
    table = SourceTable(SOURCE, table_name=name, is_scoped=False)
    return Mapping(
        mapping_id(name), label, table, label, f"row['{ID}']", duplicates="any", attributes=attributes, **options
    )


def _attributes(
    owners: list[str], tables: dict[str, list[Row]], key: str, notices: Notices
) -> dict[str, dict[str, Row]]:
    table = f"{key.title()}_attributes"
    described: dict[str, dict[str, Row]] = {owner: {} for owner in owners}
    for row in tables[table]:
        owner, name = row[key], row["attribute_name"]
        if owner not in described:
            text = f'"{owner}" is not in {key.title()}s, so its attributes are left out.{did_you_mean(owner, owners)}'
            notices.add("unknown_owner", table, text)
        elif name.lower() in (KEY, ID_PROPERTY, ID, FROM, TO, *map(str.lower, described[owner])):
            text = f'"{name}" of {owner} is left out, as the id or another attribute has that name. Rename it.'
            notices.add("reserved_attribute", table, text)
        elif not (key == "anchor" and name == f"{owner}_id"):
            described[owner][name] = row
    return described


def _properties(attributes: dict[str, Row]) -> tuple[Attribute, ...]:
    return tuple(
        Attribute(
            name,
            name,
            "Any",
            embeddable=row["embeddable"],
            embed_threshold=row["embed_threshold"],
            # A new row's integer is 0 in Grist.
            embed_top_n=max(row["embed_top_n"] or 0, 0) or None,
        )
        for name, row in sorted(attributes.items())
    )
