"""Which tables a statement that was logged as text may have changed."""

from __future__ import annotations

import re
from collections.abc import Callable

# Comments and strings are found in one pass with the quoted names, since each may hold the others' marks.
_PIECE = re.compile(
    r"""(?P<kept>`[^`]*`|"[^"]*"|'.*)|/\*m?!\d*|\*/|/\*.*?\*/|(?:\#|--\s)[^\n]*""",
    re.DOTALL,
)
_NAME = r"""(?:(?:`[^`]*`)+|(?:"[^"]*")+|[^\s`"'().,;]+)"""
_HARMLESS = re.compile(
    r"""(begin|commit|rollback|savepoint|release|xa|grant|revoke|flush|optimize|set\s+(password|default\s+role)
        |analyze\s+((local|no_write_to_binlog)\s+)?tables?
        |(create|alter|drop|rename)\s+(or\s+replace\s+)?
            (user|role|definer|algorithm|sql\s+security|view|trigger|procedure|function|event|index|unique\s+index)
    )\b""",
    re.VERBOSE,
)
_DEFINITION = re.compile(r"(create|alter|drop|rename|truncate|repair)\b")
_OF_A_DATABASE = re.compile(r"(drop|create\s+or\s+replace)\s+(database|schema)\b")
_OF_ONE_TABLE = re.compile(
    rf"""(create|alter)\s+((or\s+replace|temporary|online|ignore)\s+)*table\s+(if\s+(not\s+)?exists\b\s*)?
    (?P<target>{_NAME}(\s*\.\s*{_NAME})?)""",
    re.VERBOSE,
)
_QUERY = re.compile(r"\bselect\b|\bvalues\b(?!\s+(less|in)\b)")
_REACHES_ANOTHER = re.compile(r"\b(rename|exchange|convert)\b")

Touches = Callable[[str, str], bool]
"""Whether the table with this database and name, both in lower case, may have been changed."""


def touched_by(statement: str, database: str) -> Touches | None:
    """None if it may be any table: a write can reach them all through triggers, views and functions."""
    text = _PIECE.sub(lambda piece: piece["kept"] or " ", statement.lower()).strip()
    if _HARMLESS.match(text):
        return lambda _, __: False
    # Where a string ends depends on the writer's sql_mode, so what looks like a comment further on may not be one.
    text += f"\n;{statement.lower()}"
    if not _DEFINITION.match(text) or (text.startswith("create") and _QUERY.search(text)):
        return None
    if _OF_A_DATABASE.match(text):
        return lambda schema, _: _names(text, schema)
    if (one := _OF_ONE_TABLE.match(text)) and not _REACHES_ANOTHER.search(text):
        text = one["target"]
    return lambda schema, table: _names(text, table) and (schema == database.lower() or _names(text, schema))


def _names(text: str, name: str) -> bool:
    if not name.isascii():  # The statement is in its writer's character set.
        return not text.isascii()
    return all(re.search(rf"(?<!\w){word}(?!\w)", text) for word in re.findall(r"\w+", name))
