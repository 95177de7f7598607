"""What decides which rows of a server's table a login gets, so that a change to it is not taken for deletes.

A coverage has up to three parts. Texts that may hold a value are kept only as digests.
- `policies`: for each table under row-level security, the policies that apply.
- `settings`: whatever else the mapping's SQL depends on, by a phrase that names it.
- `unlogged`: for each table that a restart can empty, when the server last had such a restart.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from ekg.errors import MappingError

if TYPE_CHECKING:
    from ekg.sources.server import ServerSession

Coverage = dict[str, Any]

_NAME = re.compile(r'(\.\s*)?(?:"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^\W\d][\w$]*))')
_SETTING = re.compile(r"current_setting\s*\(\s*'([^']+)'", re.IGNORECASE)
_LOGIN = re.compile(r'\b(current_user|session_user|current_role|pg_has_role)\b|(?<!["\w])(?-i:USER)\b', re.IGNORECASE)
# MySQL's start is worked out from its uptime, in seconds.
_START_TOLERANCE = 5
# More rows than this that name the login are data, and not a list of its rights.
_MOST_GRANTS = 1_000


def coverage_of(session: ServerSession, relation: str) -> Coverage:
    return _READERS.get(session.dialect, _listed_policies)(session, relation)


def loss_between(before: Coverage, now: Coverage) -> str | None:
    for table, policies in now.get("policies", {}).items():
        if (earlier := before.get("policies", {}).get(table)) != policies:
            changed = {name for name, _ in policies.items() ^ (earlier or {}).items()}
            if not before:
                return f"Row-level security on {table} ({named(policies)}) may hide rows that earlier runs saw."
            how = "was switched on for this login" if earlier is None else "has changed"
            return f"Row-level security on {table} {how} ({named(changed)}), so the rows may only be hidden."
    for name, value in now.get("settings", {}).items():
        if before.get("settings", {}).get(name, value) != value:
            return f"In the source, {name} has changed since the last run, so the rows may only be hidden."
    for table, start in now.get("unlogged", {}).items():
        if abs(before.get("unlogged", {}).get(table, start) - start) > _START_TOLERANCE:
            return f"The source's server has restarted or crashed since the last run, which empties {table}."
    return None


def named(policies: Iterable[str]) -> str:
    names = [f'"{name}"' for name in sorted(policies)]
    return f"{'policy' if len(names) == 1 else 'policies'} {', '.join(names)}" if names else "no policy shows a row"


def has_only_snapshot_tables(session: ServerSession, relation: str) -> bool:
    return session.dialect != "mysql" or all(has_snapshots for _, _, has_snapshots in _mysql_tables(session, relation))


def _postgres(session: ServerSession, relation: str) -> Coverage:
    # The plan spells out what is inside views and policies.
    plan = "\n".join(line for (line,) in session.read_catalog("explain", relation=relation))
    functions = _functions(session, plan)
    in_functions = _joined(_names("\n".join(functions.values())))
    found = session.read_catalog("policies", in_functions)
    if found:
        # This snapshot lacks newer policies, and this transaction has locked other mappings' tables too.
        with closing(session.another()) as fresh:
            fresh.describe("*", relation)
            found = fresh.read_catalog("policies", in_functions)
    conditions = "\n".join(condition or "" for _, _, condition in found)
    of_policies = _functions(session, conditions)
    text = "\n".join([plan, conditions, *functions.values(), *of_policies.values()])
    settings: dict[str, object] = {f"the function {name}": body for name, body in of_policies.items()}
    for name, schema in session.read_catalog("resolved", _joined(_names(relation, qualified=False))):
        settings[f'the schema in which search_path finds "{name}"'] = schema
    login: dict[str, str | None] = {}
    if names := set(_SETTING.findall(text)):
        login |= {f"the setting {n}": value for n, value in session.read_catalog("setting_values", _joined(names))}
    if _LOGIN.search(text):
        login["the login or one of its roles"] = _joined(role for (role,) in session.read_catalog("roles"))
    settings |= login
    if found and login:
        rules = "\n".join([conditions, *of_policies.values()])
        settings |= _grants(session, rules, {table for table, _, _ in found}, filter(None, login.values()))
    return {
        "policies": _by_table(found),
        "settings": {name: _digest(value) for name, value in settings.items()},
        "unlogged": {
            table: int(crash)
            for table, crash in session.read_catalog("unlogged")
            if re.search(rf" on {re.escape(table)}(\s|$)", plan)
        },
    }


def _grants(session: ServerSession, rules: str, secured: Iterable[str], login: Iterable[str]) -> dict[str, object]:
    """Of each table in which the policies look the login up, a sum of the rows that name it."""
    grants: dict[str, object] = {}
    values, names = _joined(login), _joined(_names(rules))
    for table, columns in session.read_catalog("lookup_tables", names, names, _joined(secured)):
        ((rows, total),) = session.summary(
            session.sql("grants", table=table, columns=columns, most=_MOST_GRANTS), [values]
        )
        if rows < _MOST_GRANTS:
            grants[f"what {table} grants the login"] = (int(rows), int(total or 0))
    return grants


def _functions(session: ServerSession, text: str) -> dict[str, str]:
    """The definitions of the users' functions that a text may call, directly or not."""
    functions: dict[str, str] = {}
    while "(" in text:
        found = session.read_catalog("functions", _joined(_names(text)))
        text = "\n".join(body for name, body in found if name not in functions)
        functions.update(found)
    return functions


def _mysql(session: ServerSession, relation: str) -> Coverage:
    ((database, mode),) = session.read_catalog("name_settings")
    is_query = relation.startswith("(")
    settings = {"sql_mode": mode} if is_query else {}
    if is_query or "`.`" not in relation:
        settings["the default database"] = database
    in_memory = [table for table, engine, _ in _mysql_tables(session, relation) if engine.upper() == "MEMORY"]
    start = int(session.read_catalog("epoch")[0][0]) - int(session.read_catalog("uptime")[0][1]) if in_memory else None
    return {
        "settings": {name: _digest(value) for name, value in settings.items()},
        "unlogged": dict.fromkeys(in_memory, start),
    }


def _mysql_tables(session: ServerSession, relation: str) -> list[tuple[str, str, bool]]:
    """The name and engine of each, and whether it has snapshots. A view may read any table of its database."""
    names = ",".join(name.lower() for name in _names(relation))
    found = session.read_catalog("engines", names, names)
    for database in {database for database, _, engine, _ in found if not engine}:
        found += session.read_catalog("engines_of_database", database)
    return [(f"{database}.{name}", engine, bool(has)) for database, name, engine, has in found if engine]


def _listed_policies(session: ServerSession, relation: str) -> Coverage:
    """Where a server only lists its policies, those of the tables that the SQL names."""
    if not session.sql("all_policies"):
        return {}
    try:
        found = session.read_catalog("all_policies")
    except MappingError:
        # An older server has no such list, and no policies.
        if not session.is_open:
            raise
        return {}
    names = {name.lower() for name in _names(relation)}
    return {"policies": _by_table(row for row in found if row[0].lower() in names)}


def _by_table(rows: Iterable[tuple[Any, ...]]) -> dict[str, dict[str, str]]:
    policies: dict[str, dict[str, str]] = {}
    for table, name, condition in rows:
        policies.setdefault(table, {}).update({name: _digest(condition)} if name else {})
    return policies


def _names(sql: str, qualified: bool = True) -> set[str]:
    """Every word that may be a name. Without `qualified`, not those that follow a dot."""
    return {
        double.replace('""', '"') or back or square or bare.lower()
        for dot, double, back, square, bare in _NAME.findall(sql)
        if qualified or not dot
    }


def _joined(names: Iterable[str]) -> str:
    return "\n".join(sorted(names))


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


_READERS: dict[str, Callable[[ServerSession, str], Coverage]] = {"postgres": _postgres, "mysql": _mysql}
