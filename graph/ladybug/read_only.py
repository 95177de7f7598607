"""Which of a user's statements may run. A read-only transaction protects the graph, but not files or the network."""

from __future__ import annotations

import re

from graph.errors import GraphError

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/) | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | `[^`]*+` | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_STARTS = ("MATCH", "OPTIONAL", "UNWIND", "WITH", "RETURN", "CALL")
# The other table functions read files or change settings, and some crash the process when called by name.
_CATALOGUE = ("SHOW_TABLES", "TABLE_INFO", "SHOW_CONNECTION", "SHOW_INDEXES", "SHOW_FUNCTIONS", "DB_VERSION")


def require_read_only(text: str) -> None:
    """Refuse all but a query on the graph itself. Words in strings, comments and quoted names do not count."""
    words = [token[0].upper() for token in _TOKEN.finditer(text) if not token["comment"]]
    if not words or words[0] not in _STARTS:
        raise GraphError("A query may only read the graph. Start it with MATCH, UNWIND, WITH, RETURN or CALL.")
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if before in (".", ":", "$") or not (after[:1].isalpha() or after[:1] in ("_", "`")):
            continue
        if word == "LOAD" and after in ("FROM", "WITH"):
            raise GraphError("A query may only read the graph, and LOAD reads a file. Make that file a source.")
        if word == "CALL" and after not in _CATALOGUE:
            raise GraphError(f"A query may only read the graph. CALL one of {', '.join(_CATALOGUE).lower()}.")
