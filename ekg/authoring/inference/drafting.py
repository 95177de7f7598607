"""Turns tables and their keys into mappings with comments."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ekg.authoring.inference import columns, naming
from ekg.authoring.inference.probe import Probe
from ekg.authoring.inference.schema import Column, Columns, Name, Notes, Reference, Table
from ekg.authoring.writer import Comments
from ekg.model.faults import refusals
from ekg.model.file_terms import in_file_terms
from ekg.model.mapping import SCOPE_COLUMNS, Attribute, DataSource, Mapping, SourceTable
from graph.records import TAG_LABEL, TAGGED_AS

_SEPARATOR = ":"
_GUESS = "a guess"
_STEM_CHARS = 12


class Drafter:
    """Ids cannot collide between mappings: each starts with its mapping's unique prefix and the separator."""

    def __init__(
        self, source: DataSource, tables: dict[Name, Table], probe: Probe, notes: Notes, has_tenant: bool
    ) -> None:
        self._source = source
        self.mappings: list[Mapping] = []
        self.comments: Comments = {}
        self.origins: dict[str, str] = {}
        """By mapping, the table or the foreign key that it is made of."""
        self._tables, self._probe, self._notes, self._has_tenant = tables, probe, notes, has_tenant
        self._prefixes = naming.Names()
        self._length_prefixed: dict[Table, set[str]] = {}

        referred = {item.parent for table in tables.values() for item in table.references}
        joins = [table for table in tables.values() if table.name not in referred and _is_join(table)]
        nodes = [table for table in tables.values() if table not in joins]
        names = naming.Names([TAG_LABEL, TAGGED_AS])
        uses = Counter(naming.node_label(table.name, False).casefold() for table in nodes)
        self._labels: dict[Name, str] = {}
        for table in nodes:
            is_shared = uses[naming.node_label(table.name, False).casefold()] > 1
            self._labels[table.name] = self._prefixes.new(names.new(naming.node_label(table.name, is_shared)))
        # Lineage relates columns by name, so one alias for the keys of two tables would pass a class between them.
        stems = naming.Names()
        self._stems = {name: stems.new(label[:_STEM_CHARS].lower()) for name, label in self._labels.items()}
        for table in nodes:
            self._add_node(table)

        edges: list[tuple[Table, Reference | None, list[str]]] = [
            (table, item, naming.role(item.columns, item.parent, item.referred))
            for table in nodes
            for item in table.references
        ]
        edges += [(table, None, naming.words(table.name.table)) for table in joins]
        wanted = [naming.edge_label(naming.verb(parts) if item else parts) for _, item, parts in edges]
        labels = {label: names.new(label, "_") for label in dict.fromkeys(wanted)}
        uses, own_names = Counter(wanted), naming.Names()
        for (table, item, parts), label in zip(edges, wanted, strict=True):
            owner = self._labels[table.name] if item else naming.node_label(table.name, True)
            name = own_names.new(f"{owner}.{labels[label]}", "_") if uses[label] > 1 else labels[label]
            if item:
                self._add_reference(name, labels[label], f"{owner}.{'_'.join(parts)}", table, item)
            else:
                self._add_join(name, labels[label], owner, table)

    def _add_node(self, table: Table) -> None:
        label = self._labels[table.name]
        # A guess may be wrong, so its column is kept.
        as_edges = {name for item in table.references if not item.is_guess for name in item.columns} - set(table.key)
        attributes = tuple(self._attributes(label, table, as_edges))
        self._add(table, label, label, self._id(label, table), str(table.name), attributes=attributes)
        remarks = ["the key is a guess"] if table.key_is_guess else []
        if self._length_prefixed[table]:
            remarks.append(f"the length keeps apart keys that hold a '{_SEPARATOR}'")
        if private := [name for name in table.key if table.columns[name].is_private]:
            remarks.append(f"token() keeps {', '.join(private)} out of ids, which show in logs")
            self._notes.remark(table.name.of(private), "ids show in logs, so they hold a token of this key")
        if remarks:
            self.comments[label, "id"] = "; ".join(remarks)

    def _add_reference(self, name: str, label: str, prefix: str, table: Table, reference: Reference) -> None:
        """The edge's id comes from the row's key, so that a changed foreign key moves the edge."""
        own = self._labels[table.name]
        ends = [(own, self._id(own, table))]
        edge_id = self._id(self._prefixes.new(prefix, "_"), table)
        self._add_edge(table, name, label, edge_id, table.name.of(reference.columns), ends, [reference])

    def _add_join(self, name: str, label: str, prefix: str, table: Table) -> None:
        ends = {column for item in table.references for column in item.columns}
        attributes = tuple(self._attributes(name, table, ends))
        edge_id = self._id(self._prefixes.new(prefix), table)
        self._add_edge(table, name, label, edge_id, str(table.name), [], table.references, attributes=attributes)
        if table.key_is_guess:
            self.comments[name, "id"] = "the key is a guess"

    def _add_edge(
        self,
        table: Table,
        name: str,
        label: str,
        edge_id: str,
        origin: str,
        ends: list[tuple[str, str]],
        references: Sequence[Reference],
        **fields: Any,
    ) -> None:
        lookups = []
        for reference in references:
            parent, side = self._tables[reference.parent], "to" if ends else "from"
            if self._has_parent_key(table, reference, parent):
                found = dict(zip(reference.referred, reference.columns, strict=True))
                names = tuple(found[column] for column in parent.key)
                held_by: Table | None = table
            else:
                names = tuple(f"ekg_{side}_{self._stems[parent.name]}_key{at}" for at in range(1, len(parent.key) + 1))
                held_by = None
                lookups.append((reference, parent, names))
                self.comments[name, "override_query"] = "looks up the key that the node's id is made of"
            if reference.is_guess:
                self.comments[name, f"{side}_id"] = _GUESS
            ends.append((self._labels[parent.name], self._id(self._labels[parent.name], parent, names, held_by)))
        (fields["from_label"], fields["from_id_column_expr"]), (fields["to_label"], fields["to_id_column_expr"]) = ends
        self._add(table, name, label, edge_id, origin, lookups, is_edge=True, **fields)

    def _add(
        self,
        table: Table,
        name: str,
        label: str,
        id_expression: str,
        origin: str,
        lookups: Sequence[tuple[Reference, Table, Columns]] = (),
        **fields: Any,
    ) -> None:
        relation = SourceTable(self._source, *table.name, self._probe.query(table, lookups))
        if scope := sorted(SCOPE_COLUMNS.intersection(map(str.lower, table.columns))):
            # No row can belong to a tenant that init has only just made up.
            relation = replace(relation, is_scoped=self._has_tenant)
            self.comments[name, "scoped"] = f"if true, only rows with the run's {', '.join(scope)} are read"
        mapping = Mapping("", name, relation, label, id_expression, **fields)
        if column := columns.watermark(table):
            self.comments[name, "change_mode"] = f"or timestamp, with watermark_column: {column}, which is indexed"
        with refusals() as reasons:
            self._probe.check(mapping)
        if reasons:
            mapping = replace(mapping, is_active=False)
            reason = self.comments[name, "active"] = in_file_terms(reasons[0])
            self._notes.skip(origin, f"{name} is drafted as inactive, since {reason.rstrip('.')}")
        self.mappings.append(mapping)
        self.origins[name] = origin

    def _attributes(self, mapping: str, table: Table, without: set[str]) -> Iterator[Attribute]:
        offered = [column for column in table.columns.values() if column.secret or column.name not in without]
        kept = [column for column in offered if self._keeps(table, column)]
        names = naming.property_names(column.name for column in kept)
        private = []
        for column in kept:
            name, privacy = names[column.name], column.privacy_class
            if remarks := [*(["the class is a guess"] if privacy else ()), *filter(None, [column.remark])]:
                self.comments[mapping, "properties", name] = "; ".join(remarks)
            private += [column.name] if privacy else []
            if column.is_doubtful:
                self._notes.guess(table.name.of([column.name]), f"{column.data_type}: {column.remark}")
            source = column.name
            # MySQL's TIME would arrive as a duration, and is mostly a time of day.
            if self._probe.session.dialect == "mysql" and re.match(r"time\b", column.declared):
                source = self._probe.sql("as_text", column=self._probe.session.quote(source))
            yield Attribute(source, name, column.data_type or "String", privacy_class=privacy)
        if private:
            self._notes.guess(table.name, f"personal data in {', '.join(private)}")

    def _keeps(self, table: Table, column: Column) -> bool:
        if column.secret:
            reason = column.secret
        elif column.data_type is None:
            reason = "the driver gives no value that a graph can hold. Map it with a cast to text"
        elif columns.is_binary(column) and column.name not in table.key:
            reason = "it is binary"
        else:
            return True
        self._notes.skip(table.name.of([column.name]), reason)
        return False

    def _has_parent_key(self, table: Table, reference: Reference, parent: Table) -> bool:
        """Whether the row has the parent's key, spelled as the parent spells it."""
        if not set(parent.key) <= set(reference.referred):
            return False
        pairs = [
            (table.columns[a], parent.columns[b]) for a, b in zip(reference.columns, reference.referred, strict=True)
        ]
        if reference.is_as_text:
            return not any(map(columns.is_padded, pairs[0]))
        spellings = [(columns.spelling(ours), columns.spelling(theirs)) for ours, theirs in pairs]
        if all(pair == ("integer", "integer") for pair in spellings):
            return True
        # A sample cannot rule out that a later row has `red` for `Red`, or 1.0 for 1.
        for side, names in (table, reference.columns), (parent, reference.referred):
            if not self._probe.collated(side).isdisjoint(names):
                return False
        is_sqlite = self._probe.session.dialect == "sqlite"
        if any(not columns.spell_alike(ours, theirs, is_sqlite) for ours, theirs in pairs):
            return False
        return self._probe.spell_alike(table, reference, parent)

    def _id(self, prefix: str, table: Table, names: Columns = (), held_by: Table | None = None) -> str:
        """An expression over `names`, which hold the table's key, and may be the columns of another table.

        A private part is a token. Any other that may hold the separator has its length.
        """
        if table not in self._length_prefixed:
            key = (table.columns[name] for name in table.key)
            free = [column.name for column in key if column.data_type == "String" and not column.is_private]
            self._length_prefixed[table] = {name for name in free[:-1] if self._probe.holds(table, name, _SEPARATOR)}
        names = names or table.key
        is_plain = all(map(_is_variable, names))
        parts = []
        for column, name in zip(table.key, names, strict=True):
            value = name if _is_variable(name) else f"row[{name!r}]"
            if table.columns[column].is_private:
                # The ends were matched by str(), and token() alone spells some types otherwise.
                types = {table.columns[column].data_type, held_by.columns[name].data_type if held_by else "String"}
                value = f"token({value})" if types <= {"String", "Long", "Date"} else f"token(str({value}))"
            parts += [f"len(str({value}))", value] if column in self._length_prefixed[table] else [value]
        if is_plain:
            return "f'" + _SEPARATOR.join([prefix, *(f"{{{part}}}" for part in parts)]) + "'"
        return f"{prefix + _SEPARATOR!r} + " + f" + {_SEPARATOR!r} + ".join(map(_as_text, parts))


def _is_join(table: Table) -> bool:
    """Whether a row is a pair of references: they are its key, or it has nothing else but a key and timestamps."""
    if len(table.references) != 2:
        return False
    first, second = (set(item.columns) for item in table.references)
    if first <= second or second <= first:
        return False
    if set(table.key) == first | second:
        return True
    others = [column for name, column in table.columns.items() if name not in {*table.key, *first, *second}]
    is_complete = not any(table.columns[name].nullable for name in first | second)
    is_bare = all("".join(naming.words(column.name)) in ("createdat", "updatedat") for column in others)
    return is_complete and is_bare and len(table.key) == 1 and table.key[0] not in first | second


def _as_text(part: str) -> str:
    return part if part.startswith("token(") else f"str({part})"


def _is_variable(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not (keyword.iskeyword(name) or name == "row" or name[0] == "_")
