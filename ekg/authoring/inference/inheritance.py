"""PostgreSQL's partitioned and inherited tables, arranged so that each row is read once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ekg.authoring.inference.probe import Probe
from ekg.authoring.inference.schema import Name, Notes, Table


def resolve_inheritance(
    tables: dict[Name, Table], parents: list[tuple[Name, Name, bool]], probe: Probe, notes: Notes
) -> None:
    """Partitions are read through their parent. Other child tables are mapped separately from it."""
    children = defaultdict(list)
    for child, parent, _ in parents:
        children[parent].append(child)
    partitioned = {parent for _, parent, is_partition in parents if is_partition}

    def descendants(name: Name) -> Iterator[Name]:
        for child in children.get(name, ()):
            yield child
            yield from descendants(child)

    roots: dict[Name, Name] = {}
    # A parent has more descendants than any of its children, and so comes first.
    for name in sorted(children, key=lambda name: -len(list(descendants(name)))):
        if (table := tables.get(name)) is None:
            continue
        family = list(dict.fromkeys(descendants(name)))
        known = [tables[descendant] for descendant in family if descendant in tables]
        if name in partitioned or (len(known) == len(family) and _are_partitions(table, known, probe)):
            for descendant in known:
                table.likely_keys.append(descendant.key)
                table.references += descendant.references
                del tables[descendant.name]
            roots |= dict.fromkeys(family, name)
            count = "its partition is" if len(family) == 1 else f"its {len(family)} partitions are"
            notes.remark(name, f"{count} read through it")
        else:
            table.excludes_children = True
            notes.remark(name, "the rows of tables that inherit from it get those tables' labels, not its own")
            for descendant in known:
                descendant.likely_keys.append(table.key)
                own = {reference.columns for reference in descendant.references}
                descendant.references += (reference for reference in table.references if reference.columns not in own)
    for table in tables.values():
        table.references = [replace(item, parent=roots.get(item.parent, item.parent)) for item in table.references]


def _are_partitions(parent: Table, descendants: list[Table], probe: Probe) -> bool:
    """Detects partitioning by inheritance: no child table adds a column, and no two share a key."""
    key = parent.key or descendants[0].key
    if not key or any(descendant.columns.keys() != parent.columns.keys() for descendant in descendants):
        return False
    counts = probe.count_keys(parent, key)
    return counts is not None and counts.keys == counts.rows
