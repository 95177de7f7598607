"""Which PostgreSQL tables can be published without harm, and which of them our publication covers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256

from ekg.errors import MappingError, SourceUnavailable
from ekg.model.mapping import Mapping, Scope
from ekg.sources.coverage import names_in
from ekg.sources.log import LoggedTable, mapping_sql, never_covered
from ekg.sources.relation import Relation
from ekg.sources.threaded_session import ThreadedSession

_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}
_NO_SCOPE = Scope("", "", datetime.min)


@dataclass(frozen=True)
class _Member:
    """A table, or one of its partitions. The fields are the columns of `source.log_tables`."""

    asked: str
    oid: int
    name: str
    kind: str
    is_permanent: bool
    has_children: bool
    is_secured: bool
    identity: str
    key_names: list[str]
    key_types: list[str]
    key_is_unusable: bool
    has_generated: bool
    layout: str
    listing: str | None
    """Its place in our publication, if that sends all its changes."""
    is_settled: bool


@dataclass(frozen=True)
class Table:
    oid: int
    logged: LoggedTable
    is_published: bool


def find_tables(session: ThreadedSession, publication: str, mappings: Sequence[Mapping]) -> dict[str, Table | str]:
    """By mapping id, its table, or the reason why the log could not cover it even if it were published."""
    found: dict[str, Table | str] = {m.mapping_id: reason for m in mappings if (reason := never_covered(m))}
    rest = [mapping for mapping in mappings if mapping.mapping_id not in found]
    names = {m.mapping_id: session.table(m.table.schema_name, m.table.table_name or "") for m in rest}
    members = _members(session, publication, set(names.values()))
    called = {m.mapping_id: {name for sql in mapping_sql(m) if "(" in sql for name in names_in(sql)} for m in rest}
    every_call = sorted(set().union(*called.values()))
    changing = {name for (name,) in session.read_catalog("log_functions", every_call)} if every_call else set()
    for mapping in rest:
        name = names[mapping.mapping_id]
        if name not in members:
            try:  # The name may be spelt in another case.
                name = Relation(session, replace(mapping.table, is_scoped=False), None, _NO_SCOPE).sql
            except SourceUnavailable:
                raise
            except MappingError:
                found[mapping.mapping_id] = "its table cannot be read"
                continue
            members |= _members(session, publication, {name})
        if functions := sorted(changing & called[mapping.mapping_id]):
            found[mapping.mapping_id] = f"its SQL calls {functions[0]}, which is not IMMUTABLE"
        else:
            found[mapping.mapping_id] = next(filter(None, _refusals(members[name])), None) or _table(members[name])
    return found


def _members(session: ThreadedSession, publication: str, names: set[str]) -> dict[str, list[_Member]]:
    """By the name that was asked for: the table, and then its partitions."""
    members = defaultdict(list)
    for row in session.read_catalog("log_tables", sorted(names), publication) if names else ():
        members[row[0]].append(_Member(*row))
    return dict(members)


def _refusals(members: list[_Member]) -> list[str | None]:
    root = members[0]
    if root.is_secured:
        return [f"row-level security on {root.name} can hide or show rows with no change to them"]
    if root.kind == "r" and root.has_children:
        return [f"other tables inherit from {root.name}"]
    return [_refusal(member, root) for member in members]


def _refusal(table: _Member, root: _Member) -> str | None:
    harm = "so its updates and deletes would fail once it is published"
    if table.kind not in "rp":
        return f"{table.name} is {_KINDS.get(table.kind, 'not a table')}, which the log does not hold"
    if not table.is_permanent:
        return f"{table.name} is unlogged"
    if table.identity == "n":
        return f"{table.name} has the replica identity NOTHING, {harm}"
    if not table.key_names:
        return (
            f"{table.name} has no primary key, {'so the log cannot name its rows' if table.identity == 'f' else harm}"
        )
    if table.key_is_unusable:
        return f"the key of {table.name} is deferrable or generated, {harm}"
    if table.identity == "f" and table.has_generated:
        return f"{table.name} has the replica identity FULL and a generated column, {harm} on PostgreSQL 18"
    return None if table.key_names == root.key_names else f"the partition {table.name} has another key than its table"


def _table(members: list[_Member]) -> Table:
    root = members[0]
    signature = sha256(repr([root.listing, *(member.layout for member in members)]).encode()).hexdigest()[:32]
    key = tuple(zip(root.key_names, root.key_types, strict=True))
    return Table(root.oid, LoggedTable(root.name, key, signature if root.is_settled else None), bool(root.listing))
