"""What a mapping writes to the graph: its label, its properties and its tags."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import orjson


@dataclass(frozen=True)
class Property:
    name: str
    data_type: str
    privacy_class: str | None = None
    security_class: str | None = None
    embeddable: bool = False

    @property
    def companions(self) -> dict[str, str]:
        """The extra properties, such as `email__privacy_class`, that hold this one's classes, with their values."""
        classes = {"privacy_class": self.privacy_class, "security_class": self.security_class}
        return {f"{self.name}__{suffix}": value for suffix, value in classes.items() if value}

    @property
    def types(self) -> dict[str, str]:
        return {self.name: self.data_type} | dict.fromkeys(self.companions, "String")


@dataclass(frozen=True)
class OutputSchema:
    """All that is needed to withdraw a mapping's elements once the mapping itself is gone."""

    label: str
    is_edge: bool
    from_label: str | None
    to_label: str | None
    enrich_only: bool
    load_order: int
    properties: tuple[Property, ...]
    tag_ids: tuple[str, ...]
    id_prefix: str = ""

    @property
    def types(self) -> dict[str, str]:
        """The data type of every graph property that the mapping writes, companions included."""
        return types_of(self.properties)

    @property
    def makes_nodes(self) -> bool:
        """False for edges and enrichments, which wait for the nodes of other mappings."""
        return not (self.is_edge or self.enrich_only)

    def to_json(self) -> str:
        return orjson.dumps(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> OutputSchema:
        fields = orjson.loads(text)
        fields["properties"] = tuple(Property(**item) for item in fields["properties"])
        fields["tag_ids"] = tuple(fields["tag_ids"])
        return cls(**fields)


def types_of(properties: Iterable[Property]) -> dict[str, str]:
    return {name: data_type for item in properties for name, data_type in item.types.items()}
