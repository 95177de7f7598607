"""What a mapping writes to the graph: its label, its properties and its tags."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import orjson

TRANSFORM = "transform"


@dataclass(frozen=True)
class Property:
    name: str
    data_type: str
    privacy_class: str | None = None
    security_class: str | None = None
    embeddable: bool = False
    mask: str | None = None
    """As in `Attribute`."""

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
    masked_ids: tuple[str, ...] = ()
    key_id: str = ""
    """The key of the tokens in its ids or ends, if they have any."""

    @property
    def types(self) -> dict[str, str]:
        """The data type of every graph property that the mapping writes, companions included."""
        return types_of(self.properties)

    @property
    def makes_nodes(self) -> bool:
        """False for edges and enrichments, which wait for the nodes of other mappings."""
        return not (self.is_edge or self.enrich_only)

    def may_expose(self, wanted: OutputSchema | None) -> bool:
        """Whether elements that were written like this may hold what a policy keeps out of the `wanted` ones."""
        if wanted is None or not {*wanted.masked_ids} <= {*self.masked_ids}:
            return True
        now = {item.name: item for item in wanted.properties}
        return any(
            (new := now.get(old.name)) is None or new.mask not in (None, old.mask) or new.companions != old.companions
            for old in self.properties
            if old.mask not in ("redact", "drop")
        )

    def to_json(self) -> str:
        return orjson.dumps(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> OutputSchema:
        fields = orjson.loads(text)
        fields["properties"] = tuple(Property(**item) for item in fields["properties"])
        fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**fields)


def types_of(properties: Iterable[Property]) -> dict[str, str]:
    return {name: data_type for item in properties for name, data_type in item.types.items()}
