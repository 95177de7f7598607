"""Verifies each table's declared key and foreign keys, and guesses them where none is declared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ekg.authoring.inference.columns import is_text
from ekg.authoring.inference.key_search import MIN_MATCH_SHARE, KeySearch, is_named_like_a_key
from ekg.authoring.inference.naming import KEY_WORDS, entity, words
from ekg.authoring.inference.probe import Probe
from ekg.authoring.inference.schema import Columns, Name, Notes, Reference, Table

_OWN_TABLE = {"parent", "parentid", "managerid", "supervisorid", "reportsto"}


def choose_keys(tables: dict[Name, Table], probe: Probe, notes: Notes, is_files: bool) -> None:
    """Remove tables without a key. Each remaining foreign key matches at most one row of a remaining table."""
    declares_references = any(table.references for table in tables.values())
    entities = {"".join(entity(name.table)) for name in tables}
    for table in list(tables.values()):
        if reason := KeySearch(table, entities, probe, notes, is_files).choose():
            notes.skip(table.name, reason)
            del tables[table.name]
    by_lower = {str(name).lower(): table for name, table in tables.items()}
    for table in tables.values():
        table.references = list(_valid_references(table, tables, by_lower, probe, notes))
    if not declares_references:
        _guess_references(tables, probe, notes)


def may_be_foreign_key(column: str) -> bool:
    return is_named_like_a_key(column) or "".join(words(column)) in _OWN_TABLE


def _valid_references(
    table: Table, tables: dict[Name, Table], by_lower: dict[str, Table], probe: Probe, notes: Notes
) -> Iterator[Reference]:
    order = {name: at for at, name in enumerate(table.columns)}
    seen = set()
    for given in sorted(dict.fromkeys(table.references), key=lambda item: [order.get(n, 0) for n in item.columns]):
        # SQLite keeps the names as they were typed, and never checks them.
        parent = tables.get(given.parent) or by_lower.get(str(given.parent).lower())
        if parent is None:
            notes.skip(table.name.of(given.columns), f"no edge, since {given.parent} is not mapped")
            continue
        columns, referred = _spelled(given.columns, table), _spelled(given.referred or parent.key, parent)
        if not (len(given.columns) == len(columns) == len(referred) == len(given.referred or parent.key)):
            notes.skip(table.name.of(given.columns), f"no edge, since {parent.name} lacks the columns referred to")
        elif not _is_unique(parent, referred, probe):
            notes.skip(table.name.of(columns), f"no edge, since {parent.name.of(referred)} is not unique")
        elif (pairs := (parent.name, frozenset(zip(columns, referred, strict=True)))) not in seen:
            seen.add(pairs)
            yield replace(given, columns=columns, parent=parent.name, referred=referred)


def _spelled(names: Columns, table: Table) -> Columns:
    known = {name.lower(): name for name in table.columns} | {name: name for name in table.columns}
    return tuple(filter(None, (known.get(name) or known.get(name.lower()) for name in names)))


def _is_unique(table: Table, columns: Columns, probe: Probe) -> bool:
    if set(table.key) <= set(columns):
        return True
    counts = probe.count_keys(table, columns)
    return counts is not None and counts.keys + counts.nulls == counts.rows


def _guess_references(tables: dict[Name, Table], probe: Probe, notes: Notes) -> None:
    by_key_name, by_entity = _parent_indexes(tables)
    by_repeated_id = {}
    for table in tables.values():
        own_id = "".join([*entity(table.name.table), "id"])
        if len(table.key) > 1 and "".join(words(table.key[0])) in ("id", own_id):
            by_repeated_id[table.name.schema, own_id] = table
    for table in tables.values():
        schema = table.name.schema
        for column in table.columns.values():
            parts = words(column.name)
            whole = "".join(parts)
            endings = ("".join(parts[at:]) for at in range(len(parts)))
            choices = [by_key_name.get((schema, ending)) for ending in endings] + [by_entity.get((schema, whole))]
            parent = next(filter(None, choices), table if whole in _OWN_TABLE and len(table.key) == 1 else None)
            if parent is None and (other := by_repeated_id.get((schema, whole), table)) is not table:
                notes.skip(table.name.of([column.name]), f"no edge, since {other.name.of(other.key[:1])} is not unique")
            if parent is None or (parent is table and (column.name,) == table.key):
                continue
            if column.secret and not parent.columns[parent.key[0]].secret:
                continue
            as_text = is_text(column) != is_text(parent.columns[parent.key[0]])
            if (counts := probe.matches(table, column.name, parent, as_text)) is None:
                as_text, counts = True, probe.matches(table, column.name, parent, True)
            if counts is None:
                continue
            (values, found), subject = counts, table.name.of([column.name])
            if found >= MIN_MATCH_SHARE * values:
                table.references.append(Reference((column.name,), parent.name, parent.key, True, as_text))
                notes.guess(subject, f"refers to {parent.name.of(parent.key)}")
            elif any(choices[:-1]):
                notes.skip(subject, f"no edge, since only {found} of {values} values tried are keys of {parent.name}")


_Index = dict[tuple[str | None, str], Table]


def _parent_indexes(tables: dict[Name, Table]) -> tuple[_Index, _Index]:
    """Two indexes of the tables by schema: by the likely ending of a foreign key to them, and by singular name."""
    simple = [(table, "".join(words(table.key[0]))) for table in tables.values() if len(table.key) == 1]
    uses = Counter((table.name.schema, key) for table, key in simple)
    by_key_name: _Index = {}
    by_entity: _Index = {}
    for table, key in simple:
        schema, own = table.name.schema, "".join(entity(table.name.table))
        if uses[schema, key] == 1 and key not in KEY_WORDS and words(table.key[0])[-1:] == ["id"]:
            by_key_name.setdefault((schema, key), table)
        for stem in (own, "".join(words(table.name.table))):
            by_key_name |= {(schema, stem + ending): table for ending in ("id", key.removeprefix(stem)) if ending}
        by_entity[schema, own] = table
    return by_key_name, by_entity
