"""What a mapping leaves on the graph, and who gives which property where several mappings feed one element."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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
        """The properties that carry this one's classes, with their values."""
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

    def overlaps(self, other: OutputSchema) -> bool:
        return self.label == other.label and not self.types.keys().isdisjoint(other.types)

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


def share_of(
    index: int, owners: Sequence[OutputSchema], unwanted: Mapping[str, str]
) -> tuple[list[Property], dict[str, str]]:
    """The properties that one of an element's owners gives, and the names that it sets to None, with their types.

    The owners come in load order, and the later one wins a property, with its classes.
    """
    winners = _winners(owners)
    given = [item for item in owners[index].properties if winners[item.name] is item]
    outranked = [item for owner in owners[:index] for item in owner.properties if winners[item.name] in given]
    in_use = types_of(winners.values())
    return given, {name: kind for name, kind in {**unwanted, **types_of(outranked)}.items() if name not in in_use}


def left_behind(leaver: OutputSchema, owners: Sequence[OutputSchema], mute: Sequence[OutputSchema]) -> dict[str, str]:
    """The properties to remove when a mapping leaves an element, with their types.

    A `mute` owner came before it and cannot write its own value now. The leaver's must not pass for that.
    """
    unwritten = {id(item) for owner in mute for item in owner.properties}
    in_use = types_of(item for item in _winners(owners).values() if id(item) not in unwritten)
    return {name: data_type for name, data_type in leaver.types.items() if name not in in_use}


def _winners(owners: Sequence[OutputSchema]) -> dict[str, Property]:
    return {item.name: item for owner in owners for item in owner.properties}
