"""Records what decides which rows a login sees, so that rows hidden by a change to it are not taken for deleted.

A coverage has up to three parts. Texts that may hold a value are kept only as digests.
- `policies`: for each table under row-level security, the policies that apply.
- `settings`: whatever else the mapping's SQL depends on, by a phrase that names it.
- `unlogged`: for each table that a restart can empty, when the server last had such a restart.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

Coverage = dict[str, Any]

_NAME = re.compile(r'(\.\s*)?(?:"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^\W\d][\w$]*))')
# In seconds. MySQL's start time is computed from its uptime, so it varies a little from run to run.
_START_TOLERANCE = 5


def loss_between(before: Coverage, now: Coverage) -> str | None:
    for table, policies in now.get("policies", {}).items():
        if (earlier := before.get("policies", {}).get(table)) != policies:
            changed = {name for name, _ in policies.items() ^ (earlier or {}).items()}
            if not before:
                return f"Row-level security on {table} ({list_policies(policies)}) may hide rows that earlier runs saw."
            how = "was switched on for this login" if earlier is None else "has changed"
            return f"Row-level security on {table} {how} ({list_policies(changed)}), so the rows may only be hidden."
    for name, value in now.get("settings", {}).items():
        if before.get("settings", {}).get(name, value) != value:
            return f"In the source, {name} has changed since the last run, so the rows may only be hidden."
    for table, start in now.get("unlogged", {}).items():
        if abs(before.get("unlogged", {}).get(table, start) - start) > _START_TOLERANCE:
            return f"The source's server has restarted or crashed since the last run, which empties {table}."
    return None


def list_policies(policies: Iterable[str]) -> str:
    names = [f'"{name}"' for name in sorted(policies)]
    return f"{'policy' if len(names) == 1 else 'policies'} {', '.join(names)}" if names else "no policy shows a row"


def policies_by_table(rows: Iterable[tuple[Any, ...]]) -> dict[str, dict[str, str]]:
    policies: dict[str, dict[str, str]] = {}
    for table, name, condition in rows:
        policies.setdefault(table, {}).update({name: digest(condition)} if name else {})
    return policies


def names_in(sql: str, qualified: bool = True) -> set[str]:
    """Every word that may be a name. Without `qualified`, not those that follow a dot."""
    return {
        double.replace('""', '"') or back or square or bare.lower()
        for dot, double, back, square, bare in _NAME.findall(sql)
        if qualified or not dot
    }


def digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]
