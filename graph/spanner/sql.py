"""Spanner's statements, as pure functions. Only checked table names enter the text; all else is a parameter."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graph.base import GraphTargetConfig
from graph.errors import GraphConfigError
from graph.records import Statement
from graph.spanner.rows import METADATA

# An index is named after its table, and a name has at most 128 characters.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,119}")
STAMP_COLUMNS = ("name", "stamp")
_ORIGINAL_LABEL = f"JSON_VALUE(properties, '$.{METADATA}.label')"


@dataclass(frozen=True)
class Schema:
    """The names of the two tables and of the property graph over them."""

    nodes: str
    edges: str
    graph: str

    @classmethod
    def of(cls, config: GraphTargetConfig) -> Schema:
        names = []
        for option, default in ("node_table", "EKGNode"), ("edge_table", "EKGEdge"), ("property_graph", "EKG"):
            names.append(name := str(config.options.get(option) or default))
            if not _NAME.fullmatch(name):
                raise GraphConfigError(
                    f"EKG_TARGET_{option.upper()} is {name!r}. "
                    "Use a letter, then letters, digits and underscores, 120 at most."
                )
        if len({name.lower() for name in names}) < len(names):
            raise GraphConfigError(
                "EKG_TARGET_NODE_TABLE, EKG_TARGET_EDGE_TABLE and EKG_TARGET_PROPERTY_GRAPH share a name. "
                "Give each its own."
            )
        return cls(*names)

    @property
    def stamps(self) -> str:
        return f"{self.nodes}EkgSync"

    def table(self, edges: bool) -> str:
        return self.edges if edges else self.nodes

    @property
    def end_indexes(self) -> tuple[str, str]:
        return f"{self.edges}ByFrom", f"{self.edges}ByTo"


def columns(edges: bool) -> tuple[str, ...]:
    """In the order of a `Row`'s fields."""
    return ("id", "label", "properties", *(("from_id", "to_id") if edges else ()))


def create_tables(schema: Schema) -> dict[str, str]:
    """The DDL of each table and index, by its name, in an order that can be run."""
    key, end = "id STRING(MAX) NOT NULL", "STRING(MAX) NOT NULL"
    rest = "label STRING(256) NOT NULL, properties JSON) PRIMARY KEY (id)"
    indexes = {f"{table}ByLabel": (table, "label") for table in (schema.nodes, schema.edges)}
    indexes |= {name: (schema.edges, c) for name, c in zip(schema.end_indexes, ("from_id", "to_id"), strict=True)}
    return {
        schema.nodes: f"CREATE TABLE IF NOT EXISTS `{schema.nodes}` ({key}, {rest}",
        schema.edges: f"CREATE TABLE IF NOT EXISTS `{schema.edges}` ({key}, from_id {end}, to_id {end}, {rest}",
    } | {name: f"CREATE INDEX IF NOT EXISTS `{name}` ON `{table}` ({c})" for name, (table, c) in indexes.items()}


def create_stamps(schema: Schema) -> str:
    cells = "name STRING(MAX) NOT NULL, stamp STRING(MAX)"
    return f"CREATE TABLE IF NOT EXISTS `{schema.stamps}` ({cells}) PRIMARY KEY (name)"


def create_graph(schema: Schema) -> str:
    dynamic = "DYNAMIC LABEL (label) DYNAMIC PROPERTIES (properties)"
    return (
        f"CREATE PROPERTY GRAPH IF NOT EXISTS `{schema.graph}` NODE TABLES (`{schema.nodes}` {dynamic}) "
        f"EDGE TABLES (`{schema.edges}` SOURCE KEY (from_id) REFERENCES `{schema.nodes}` (id) "
        f"DESTINATION KEY (to_id) REFERENCES `{schema.nodes}` (id) {dynamic})"
    )


def catalogue(schema: Schema) -> Statement:
    """Each column of our tables as (table, column, type), and each index as (name, "", ""). Names are lower case."""
    return Statement(
        "SELECT LOWER(table_name), LOWER(column_name), spanner_type FROM information_schema.columns "
        "WHERE table_schema = '' AND LOWER(table_name) IN (@nodes, @edges, @stamps) "
        "UNION ALL SELECT LOWER(index_name), '', '' FROM information_schema.indexes "
        "WHERE table_schema = '' AND index_type != 'PRIMARY_KEY'",
        {"nodes": schema.nodes.lower(), "edges": schema.edges.lower(), "stamps": schema.stamps.lower()},
    )


def any_row(table: str, label: str) -> Statement:
    return Statement(f"SELECT 1 FROM `{table}` WHERE label = @label LIMIT 1", {"label": label.lower()})


def one_original_label(table: str, label: str) -> Statement:
    return Statement(
        f"SELECT {_ORIGINAL_LABEL} FROM `{table}` WHERE label = @label AND {_ORIGINAL_LABEL} IS NOT NULL LIMIT 1",
        {"label": label.lower()},
    )


def all_labels(table: str) -> Statement:
    return Statement(f"SELECT DISTINCT label, {_ORIGINAL_LABEL} FROM `{table}`", {})


def page(table: str, edges: bool, label: str, after: str | None, size: int) -> Statement:
    """The next rows of a label in id order: the id, the stored and the original label and, for an edge, the ends."""
    start = ">=" if after is None else ">"
    return Statement(
        f"SELECT {_identity_columns(edges)} FROM `{table}` "
        f"WHERE label = @label AND id {start} @after ORDER BY id LIMIT {size}",
        {"label": label.lower(), "after": after or ""},
    )


def select_identities(table: str, edges: bool, ids: Iterable[str]) -> Statement:
    """The columns that `page` gives, for the rows with these ids. It leaves out the properties, which may be large."""
    text = f"SELECT {_identity_columns(edges)} FROM `{table}` WHERE id IN UNNEST(@ids)"
    return Statement(text, {"ids": list(dict.fromkeys(ids))})


def canonical_numbers(numbers: Sequence[float]) -> Statement:
    """Asks how Spanner prints these numbers in JSON. It rejects a mutation that writes a float any other way."""
    return Statement(
        "SELECT TO_JSON_STRING(PARSE_JSON(@numbers, wide_number_mode=>'round'))", {"numbers": str(list(numbers))}
    )


def _identity_columns(edges: bool) -> str:
    return f"id, label, {_ORIGINAL_LABEL}{', from_id, to_id' if edges else ''}"
