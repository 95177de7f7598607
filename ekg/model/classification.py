"""Privacy and security classes. A class protects its column, and whatever is computed from that column."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ekg.model.lineage import Column, Origin, origin, origins
from ekg.model.mapping import Attribute, Mapping, SourceTable

_UNPROTECTED = {"", "NON_PII", "PUBLIC", "INTERNAL", "NONE"}


def is_protected(name: str | None) -> bool:
    """Every class is protected, except NON_PII, PUBLIC, INTERNAL and NONE."""
    return (name or "").strip().upper().replace("-", "_") not in _UNPROTECTED


@dataclass(frozen=True)
class Classes:
    """Protected classes only. A value that is made from several columns may have several of each kind."""

    privacy: frozenset[str] = frozenset()
    security: frozenset[str] = frozenset()

    @classmethod
    def stated(cls, privacy_class: str | None, security_class: str | None) -> Classes:
        privacy, security = ([name] if name and is_protected(name) else [] for name in (privacy_class, security_class))
        return cls(frozenset(privacy), frozenset(security))

    def __bool__(self) -> bool:
        return bool(self.privacy or self.security)

    def __or__(self, other: Classes) -> Classes:
        return Classes(self.privacy | other.privacy, self.security | other.security)


class Classification:
    """The classes of one tenant's columns. Give it all mappings: a paused one still says what its columns hold."""

    def __init__(self, mappings: Iterable[Mapping]) -> None:
        self._columns: dict[Column, Classes] = {}
        for mapping in mappings:
            for attribute in mapping.attributes:
                if classes := Classes.stated(attribute.privacy_class, attribute.security_class):
                    for column in origin(mapping.table, attribute.source_column).columns:
                        self._columns[column] = self._columns.get(column, Classes()) | classes

    def of_attribute(self, table: SourceTable, attribute: Attribute) -> Classes:
        """The attribute's own classes. A kind of class that it does not state is inherited from its columns."""
        classes = Classes.stated(attribute.privacy_class, attribute.security_class)
        for _, inherited in self.inherited(table, attribute):
            classes |= inherited
        return classes

    def inherited(self, table: SourceTable, attribute: Attribute) -> list[tuple[str, Classes]]:
        """Each column or SQL expression that an attribute takes classes from, with those classes."""
        found = []
        for name, read in origins(table, attribute) if self._columns else ():
            classes = self._of(read)
            privacy = frozenset() if (attribute.privacy_class or "").strip() else classes.privacy
            security = frozenset() if (attribute.security_class or "").strip() else classes.security
            if privacy or security:
                found.append((name, Classes(privacy, security)))
        return found

    def of_column(self, table: SourceTable, name: str) -> Classes:
        """The classes of a column or SQL expression, such as one that an id is made from."""
        return self._of(origin(table, name))

    def _of(self, read: Origin) -> Classes:
        found = Classes()
        for column, classes in self._columns.items():
            if read.may_read(column):
                found |= classes
        return found


def protected_embeddable(mappings: Iterable[Mapping]) -> set[tuple[str, str]]:
    """The label and name of each embeddable property that any mapping may fill with a protected value."""
    mappings = list(mappings)
    classification = Classification(mappings)
    embeddable = {(m.label, a.target_property) for m in mappings for a in m.attributes if a.embeddable}
    return {
        (mapping.label, attribute.target_property)
        for mapping in mappings
        for attribute in mapping.attributes
        if (mapping.label, attribute.target_property) in embeddable
        and classification.of_attribute(mapping.table, attribute)
    }
