"""Where classified columns end up in the graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ekg.model.classification import Classes, Classification, is_protected
from ekg.model.lineage import variables
from ekg.model.mapping import Mapping


@dataclass(frozen=True)
class Exposure:
    mapping: Mapping
    place: str | None
    """A property, or None for the element's id."""
    column: str
    privacy_class: str | None
    security_class: str | None
    is_marked: bool
    """If not, the classes are those that the same column has elsewhere."""

    @property
    def classes(self) -> str:
        return " · ".join(filter(None, (self.privacy_class, self.security_class)))

    @property
    def is_personal(self) -> bool:
        return is_protected(self.privacy_class)


def exposures(mappings: Sequence[Mapping]) -> Iterator[Exposure]:
    """Each classified property, and each id or unmarked property that is made from a column classified elsewhere."""
    classification = Classification(mappings)
    for mapping in mappings:
        for item in mapping.attributes:
            if item.privacy_class or item.security_class:
                name, column = item.target_property, item.source_column
                yield Exposure(mapping, name, column, item.privacy_class, item.security_class, True)
        for column in variables(mapping.id_column_expr):
            if classes := classification.of_column(mapping, column):
                yield _unmarked(mapping, None, column, classes)
        for item in mapping.attributes:
            for column, classes in classification.inherited(mapping.table, item):
                yield _unmarked(mapping, item.target_property, column, classes)


def _unmarked(mapping: Mapping, place: str | None, column: str, classes: Classes) -> Exposure:
    privacy, security = (", ".join(sorted(names)) or None for names in (classes.privacy, classes.security))
    return Exposure(mapping, place, column, privacy, security, False)
