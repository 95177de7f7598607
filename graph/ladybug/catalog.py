"""Reads everything that a LadybugDB file defines, ours or another program's, as statements that define it again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from graph.errors import GraphError
from graph.ladybug import cypher
from graph.ladybug.cypher import Location, literal, quote
from graph.ladybug.errors import StorageError
from graph.ladybug.file import LadybugFile
from graph.records import ID_PROPERTY

_EXPORTED_EDGE_TABLE = re.compile(
    r"^CREATE REL TABLE `([^`]*)` \(FROM `([^`]*)` TO `([^`]*)`(?: (\w+))?,.*?((?:ONE|MANY)_(?:ONE|MANY))\) WITH \(",
    re.MULTILINE | re.DOTALL,
)
# In the stored catalog: the tag of a type's entry, the length of its name in eight bytes, and the name.
_STORED_TYPE = re.compile(rb"\x29([^\0])\0{7}([A-Za-z_]\w*)")


class ColumnDefinition(NamedTuple):
    name: str
    stored_as: str
    default: str

    @property
    def name_for_copy(self) -> str:
        """COPY spoils a column that has a reserved name, so such a column gets its own name back afterwards."""
        return f"{self.name}~copied" if self.name.lower() in ("from", "to", cypher.ROWID) else self.name


@dataclass(frozen=True)
class TableDefinition:
    """`key` is a node table's primary key. An edge table has none."""

    name: str
    comment: str
    columns: list[ColumnDefinition]
    key: ColumnDefinition | None
    locations: list[Location]


@dataclass(frozen=True)
class Catalog:
    """Node tables come first in `tables`."""

    tables: list[TableDefinition]
    before_rows: list[str]
    after_rows: list[str]


def read_catalog(file: LadybugFile, scratch: Path) -> Catalog:
    """Raises GraphError if the file has something that cannot be defined again. It writes into the folder `scratch`."""
    listed = file.run("CALL show_tables() RETURN name, type, comment ORDER BY type, id")
    tables = [_read_table(file, *row) for row in listed]
    for (name,) in file.run("CALL show_graphs() RETURN name"):
        if all(name != table.name for table in tables):
            raise cannot_copy(file, f"the named graph {name!r}")
    indexes = _indexes(file)
    multiplicities = _multiplicities(file, tables, scratch)
    before = [*_type_aliases(file), *(row[0] for row in file.run("CALL show_macros() RETURN definition"))]
    after = []
    for table in tables:
        before.append(_create_table(file, table, multiplicities))
        if table.comment:
            before.append(cypher.set_comment(table.name, table.comment))
        for column in table.columns:
            if column.name_for_copy != column.name:
                after.append(cypher.rename_column(table.name, column.name_for_copy, column.name))
    return Catalog(tables, before, [*after, *_sequences(file), *indexes])


def cannot_copy(file: LadybugFile, what: str) -> GraphError:
    return GraphError(
        f"The graph {file.path} still holds deleted values: it cannot be rewritten, since {what} cannot be copied "
        "exactly. Drop that or move it to another file, then run again."
    )


def _read_table(file: LadybugFile, name: str, table_type: str, comment: str) -> TableDefinition:
    rows = file.run(f"CALL table_info({literal(name)}) RETURN *")
    columns = [ColumnDefinition(*row[1:4]) for row in rows]
    if table_type == "NODE":
        key = next(column for column, row in zip(columns, rows, strict=True) if row[4])
        return TableDefinition(name, comment, columns, key, [Location(name)])
    pairs = file.run(f"CALL show_connection({literal(name)}) RETURN *")
    if not pairs:
        raise cannot_copy(file, f"the edge table {name!r}, which connects no tables,")
    return TableDefinition(name, comment, columns, None, [Location(name, (pair[0], pair[1])) for pair in pairs])


def _indexes(file: LadybugFile) -> list[str]:
    rows = file.run("CALL show_indexes() RETURN index_name, index_type, index_definition")
    for name, index_type, _ in rows:
        if index_type not in ("HASH", "ART"):
            raise cannot_copy(file, f"the {index_type} index {name!r}")
    return [definition for _, _, definition in rows if definition]


def _sequences(file: LadybugFile) -> list[str]:
    """Each goes on where it stopped. That of a SERIAL column is made with its table, and must be replaced."""
    statements = []
    for name, _, start, step, least, most, cycles in file.run("CALL show_sequences() RETURN *"):
        current = _value_or_none(file, f"currval({literal(name)})")
        statements += [
            f"DROP SEQUENCE IF EXISTS {quote(name)}",
            f"CREATE SEQUENCE {quote(name)} START {start if current is None else current} INCREMENT {step} "
            f"MINVALUE {least} MAXVALUE {most} {'CYCLE' if cycles else 'NO CYCLE'}",
        ]
        if current is not None:
            statements.append(f"RETURN nextval({literal(name)})")
    return statements


def _type_aliases(file: LadybugFile) -> list[str]:
    """No statement lists what CREATE TYPE has defined. So names are looked for in the file's bytes, then tried."""
    names = {text[: ord(length)].decode() for length, text in _STORED_TYPE.findall(file.stored_catalog())}
    types = {name: _value_or_none(file, f"typeof(CAST(NULL AS {name}))") for name in sorted(names)}
    return [f"CREATE TYPE {name} AS {meant}" for name, meant in types.items() if meant not in (None, name)]


def _value_or_none(file: LadybugFile, expression: str) -> object:
    try:
        return file.run(f"RETURN {expression}")[0][0]
    except StorageError:
        raise
    except GraphError:
        return None


def _multiplicities(
    file: LadybugFile, tables: Sequence[TableDefinition], scratch: Path
) -> dict[Location, tuple[str, str]]:
    """The multiplicity of each pair of ends, and of its table. Our own tables have none, so one pair is enough there.

    Only EXPORT DATABASE tells them, and it refuses a table with several pairs. So each round hides all pairs but one.
    """
    edge_tables = [table for table in tables if not table.key]
    foreign = [table for table in edge_tables if all(column.name != ID_PROPERTY for column in table.columns)]
    multiplicities = {}
    for shown in range(max((len(table.locations) for table in foreign), default=1)):
        folder = scratch / f"~schema{shown}"
        with file.rolled_back():
            for table in edge_tables:
                for index, location in enumerate(table.locations):
                    if location.ends and index != shown % len(table.locations):
                        file.run(f"ALTER TABLE {quote(table.name)} DROP {cypher.between(location.ends)}")
            file.run(f"EXPORT DATABASE {literal(str(folder))} (schema_only=true)")
        text = (folder / "schema.cypher").read_text(encoding="utf-8")
        for name, start, end, of_pair, of_table in _EXPORTED_EDGE_TABLE.findall(text):
            multiplicities[Location(name, (start, end))] = of_pair, of_table
    return multiplicities


def _create_table(file: LadybugFile, table: TableDefinition, multiplicities: dict[Location, tuple[str, str]]) -> str:
    columns = [
        f"{quote(column.name_for_copy)} {column.stored_as}"
        + ("" if column.default in ("", "NULL") else f" DEFAULT {column.default}")
        for column in table.columns
    ]
    if table.key:
        key = f"PRIMARY KEY ({quote(table.key.name_for_copy)})"
        return f"CREATE NODE TABLE {quote(table.name)} ({', '.join([*columns, key])})"
    if table.locations[0] not in multiplicities:
        raise cannot_copy(file, f"the definition of the table {table.name!r}")
    pairs = [
        f"{cypher.between(location.ends)} {multiplicities.get(location, ('', ''))[0]}"
        for location in table.locations
        if location.ends
    ]
    parts = ", ".join([*pairs, *columns, multiplicities[table.locations[0]][1]])
    return f"CREATE REL TABLE {quote(table.name)} ({parts}) WITH (storage_direction={literal(_direction(file, table))})"


def _direction(file: LadybugFile, table: TableDefinition) -> str:
    with file.rolled_back():
        if not table.columns:  # The direction is only shown beside a column.
            file.run(cypher.add_column(table.name, "shown", "BOOL"))
        return str(file.run(f"CALL table_info({literal(table.name)}) RETURN storage_direction")[0][0])
