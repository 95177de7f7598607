"""Cypher statements for servers that speak Bolt. Pure: names are quoted, and values travel as parameters.

A batch has the columns `ids`, for edges `from_ids` and `to_ids`, then `v0`, `v1`, ... for the properties.
In every statement `i` stands for the row, `e` is the element, and `a` and `b` are an edge's ends.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from graph.errors import GraphError
from graph.records import ID_PROPERTY, Batch, Kind, Statement


@dataclass(frozen=True)
class Dialect:
    """The differences between Neo4j's and Memgraph's Cypher that these statements meet."""

    backslash: str
    """How a backslash is written between backticks."""

    is_text: str
    """A condition that is true if `{}` is a string, and that raises no error for another type."""

    temporal: Mapping[str, tuple[type, str]]
    """For each data type that is sent as ISO text: its Python class, and the Cypher function that parses it."""

    by_column: bool
    """Whether `$batch` has each column, and `i` is a position in them. Otherwise `i` is a map from `$rows`."""

    own_id: str = "elementId"
    """The function that gives the server's own id of an element."""

    from_handle: str = "{}"
    """That id, from its text `{}`."""

    has_months: bool = True
    """Whether a duration keeps its months and days apart from its seconds."""

    def quote(self, name: str) -> str:
        """A label or property name in backticks, escaped."""
        if not name or "\0" in name:
            raise GraphError(f"The label or property name {name!r} is empty or holds a NUL. Rename it in the mapping.")
        return "`" + name.replace("\\", self.backslash).replace("`", "``") + "`"

    @property
    def unwind(self) -> str:
        return "UNWIND range(0, size($batch.ids) - 1) AS i" if self.by_column else "UNWIND $rows AS i"

    @property
    def position(self) -> str:
        return "i" if self.by_column else "i.position"

    def cell(self, column: str) -> str:
        return f"$batch.{column}[i]" if self.by_column else f"i.{column}"

    def parameters(self, columns: dict[str, list[Any]]) -> dict[str, Any]:
        if self.by_column:
            # Neo4j plans a statement anew for each order of size of a list parameter, but not of a list in a map.
            return {"batch": columns}
        rows = enumerate(zip(*columns.values(), strict=True))
        return {"rows": [dict(zip(columns, row, strict=True), position=position) for position, row in rows]}


NEO4J = Dialect(
    # The server decodes \uXXXX before it parses, even between backticks.
    backslash="\\u005C",
    is_text="{} STARTS WITH ''",
    # The driver encodes dates in pure Python, many times slower than text, so they are sent as ISO text.
    temporal={"Date": (date, "date"), "DateTime": (datetime, "datetime")},
    by_column=True,
)

# Memgraph's STARTS WITH fails on a number, it parses dates differently, and its manual recommends a list of rows.
MEMGRAPH = Dialect(
    backslash="\\",
    is_text="valueType({}) = 'STRING'",
    temporal={},
    by_column=False,
    has_months=False,
    own_id="id",
    from_handle="toInteger({})",
)


def create(batch: Batch, dialect: Dialect = NEO4J) -> Statement:
    """Add the elements without looking for them. It returns how many rows were written."""
    values, parameters = _values(batch, dialect)
    pattern = _pattern(batch.kind, dialect, *(f"{name}: {value}" for name, value in values.items()))
    return Statement(
        f"{_rows(batch.kind, dialect)} CREATE {pattern}{_relabel(batch, dialect)} RETURN count(*)", parameters
    )


def merge(batch: Batch, dialect: Dialect = NEO4J) -> Statement:
    """Upsert the elements. It returns how many rows were written."""
    values, parameters = _values(batch, dialect)
    changes = " SET " + ", ".join(f"e.{name} = {value}" for name, value in values.items()) if values else ""
    text = f"{_rows(batch.kind, dialect)} MERGE {_pattern(batch.kind, dialect)}{changes}{_relabel(batch, dialect)}"
    return Statement(f"{text} RETURN count(DISTINCT {dialect.position})", parameters)


def merge_freeing(batch: Batch, names: Iterable[str], dialect: Dialect = NEO4J) -> Statement:
    """As `merge`, but it first removes these properties from all the elements, so that they can swap unique values."""
    removed = ", ".join(f"e.{dialect.quote(name)}" for name in names)
    free = _on_matches(batch, dialect, f"REMOVE {removed} WITH count(*) AS freed")
    text, parameters = merge(batch, dialect)
    return Statement(f"{free.text} {text}", parameters)


def select(batch: Batch, dialect: Dialect = NEO4J) -> Statement:
    """The position in the batch, the properties and a node's labels, of each element that exists."""
    labels = "[]" if batch.kind.is_edge else "labels(e)"
    return _on_matches(batch, dialect, f"RETURN {dialect.position}, properties(e), {labels}")


def delete(batch: Batch, dialect: Dialect = NEO4J) -> Statement:
    return _on_matches(batch, dialect, "DELETE e" if batch.kind.is_edge else "DETACH DELETE e")


def delete_strays(batch: Batch, dialect: Dialect = NEO4J) -> Statement:
    """Delete edges whose ends may lack an id or a label. No index finds those, so it reads every edge of the type."""
    ends = {"a": batch.kind.from_label, "b": batch.kind.to_label}
    labelled = " AND ".join(
        f"{end}:{dialect.quote(label)}" if label else f"labels({end}) = []" for end, label in ends.items()
    )
    key = f"[e.{ID_PROPERTY}, {_id_or_blank('a', dialect)}, {_id_or_blank('b', dialect)}]"
    keys = [list(row) for row in zip(batch.ids, batch.from_ids, batch.to_ids, strict=True)]
    # With the ends in the pattern, the planner would look for those without a label among all nodes.
    edges = f"MATCH ()-[e:{dialect.quote(batch.kind.label)}]->() WITH e, startNode(e) AS a, endNode(e) AS b"
    text = f"{edges} WHERE {labelled} AND {key} IN $keys DELETE e"
    return Statement(text, {"keys": keys})


def detach(batch: Batch, limit: int, dialect: Dialect = NEO4J) -> Statement:
    """Delete up to `limit` edges of these nodes. It returns less than `limit` when none is left."""
    action = "MATCH (e)-[edge]-() WITH edge LIMIT $limit DELETE edge RETURN count(*)"
    text, parameters = _on_matches(batch, dialect, action)
    return Statement(text, {**parameters, "limit": limit})


def delete_edge_by_id(edge_id: str) -> Statement:
    return Statement(f"MATCH ()-[e]->() WHERE e.{ID_PROPERTY} = $id DELETE e", {"id": edge_id})


def labels_of(ids: Iterable[str], labels: Iterable[str], dialect: Dialect = NEO4J) -> Statement:
    """The id and label of each of these nodes that has one of these labels."""
    names = sorted(labels)
    seeks = (
        f"{dialect.unwind} MATCH {_pattern(Kind(label), dialect)} "
        f"RETURN {dialect.cell('ids')} AS id, $labels[{index}] AS label"
        for index, label in enumerate(names)
    )
    return Statement(" UNION ALL ".join(seeks), {**dialect.parameters({"ids": list(ids)}), "labels": names})


def scan(label: str, edges: bool, preferred: Iterable[str], dialect: Dialect = NEO4J) -> Statement:
    """Every id of ours under this label. A node's row also has its labels, if it has several.

    An edge's row also has its ends' ids and one label for each end, taken from `preferred` if possible.
    """
    returned = ", ".join(scanned(edges, ("a", "b"), dialect))
    text = f"MATCH {_any_element(label, edges, dialect)} WHERE {has_id('e', dialect)} RETURN {returned}"
    return Statement(text, {"preferred": list(preferred)})


def scanned(edges: bool, ends: tuple[str, str], dialect: Dialect) -> list[str]:
    """The expressions that `scan` returns, given those for an edge's ends."""
    if not edges:
        return [f"e.{ID_PROPERTY}", "CASE WHEN size(labels(e)) > 1 THEN labels(e) END"]
    labels = (f"coalesce([l IN labels({end}) WHERE l IN $preferred][0], labels({end})[0], '')" for end in ends)
    return [f"e.{ID_PROPERTY}", *(_id_or_blank(end, dialect) for end in ends), *labels]


def values_of(label: str, name: str, dialect: Dialect = NEO4J) -> Statement:
    """The id and one property of each node of ours under this label."""
    returned = f"e.{ID_PROPERTY}, e.{dialect.quote(name)}"
    return Statement(f"MATCH {_any_element(label, False, dialect)} WHERE {has_id('e', dialect)} RETURN {returned}", {})


def count(label: str, edges: bool) -> Statement:
    """Neo4j answers this from its counters."""
    return Statement(f"MATCH {_any_element(label, edges, NEO4J)} RETURN count(e)", {})


def first(label: str, edges: bool) -> Statement:
    """One row if the label has an element. It is for Memgraph, where `count` would read every element."""
    return Statement(f"MATCH {_any_element(label, edges, MEMGRAPH)} RETURN 1 LIMIT 1", {})


def has_id(element: str, dialect: Dialect) -> str:
    # Another program may have put a number there.
    return dialect.is_text.format(f"{element}.{ID_PROPERTY}")


def _id_or_blank(node: str, dialect: Dialect) -> str:
    return f"CASE WHEN {has_id(node, dialect)} THEN {node}.{ID_PROPERTY} ELSE '' END"


def _any_element(label: str, edges: bool, dialect: Dialect) -> str:
    return f"(a)-[e:{dialect.quote(label)}]->(b)" if edges else f"(e:{dialect.quote(label)})"


def _pattern(kind: Kind, dialect: Dialect, *props: str) -> str:
    entries = ", ".join([f"{ID_PROPERTY}: {dialect.cell('ids')}", *props])
    element = f"e:{dialect.quote(kind.label)} {{{entries}}}"
    return f"(a)-[{element}]->(b)" if kind.is_edge else f"({element})"


def _relabel(batch: Batch, dialect: Dialect) -> str:
    changes = {"SET": batch.further_labels, "REMOVE": batch.dropped_labels}
    return "".join(f" {verb} e:{':'.join(map(dialect.quote, labels))}" for verb, labels in changes.items() if labels)


def _rows(kind: Kind, dialect: Dialect) -> str:
    if kind.from_label is None or kind.to_label is None:
        return dialect.unwind
    # If both ends are matched first, Neo4j walks the edges of the end that has fewer. Its planner reorders across a
    # plain WITH, and may then walk a hub's edges for each row. SKIP 0 prevents that reordering.
    return (
        f"{dialect.unwind} "
        f"MATCH (a:{dialect.quote(kind.from_label)} {{{ID_PROPERTY}: {dialect.cell('from_ids')}}}) WITH i, a "
        f"MATCH (b:{dialect.quote(kind.to_label)} {{{ID_PROPERTY}: {dialect.cell('to_ids')}}}) WITH i, a, b SKIP 0"
    )


def _on_matches(batch: Batch, dialect: Dialect, action: str) -> Statement:
    text = f"{_rows(batch.kind, dialect)} MATCH {_pattern(batch.kind, dialect)} {action}"
    return Statement(text, dialect.parameters(_keys(batch)))


def _keys(batch: Batch) -> dict[str, list[Any]]:
    ends = {"from_ids": list(batch.from_ids), "to_ids": list(batch.to_ids)} if batch.kind.is_edge else {}
    return {"ids": list(batch.ids), **ends}


def _values(batch: Batch, dialect: Dialect) -> tuple[dict[str, str], dict[str, Any]]:
    """Each property's expression by its quoted name, and all the parameters."""
    if ID_PROPERTY in batch.columns:
        raise GraphError(f"The property {ID_PROPERTY} holds the element's id. Map the column to another name.")
    expressions, columns = {}, _keys(batch)
    for index, (name, values) in enumerate(batch.columns.items()):
        expression = dialect.cell(f"v{index}")
        value_class, function = dialect.temporal.get(batch.types.get(name, ""), (None, ""))
        if function and set(map(type, values)) <= {value_class, type(None)}:
            expression = f"{function}({expression})"
            values = [value and value.isoformat() for value in values]
        expressions[dialect.quote(name)] = expression
        columns[f"v{index}"] = list(values)
    return expressions, dialect.parameters(columns)
