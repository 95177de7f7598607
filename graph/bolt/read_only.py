"""Which of a user's statements may run on Neo4j and Memgraph.

A transaction that is never committed protects the graph, but not the server's files or its network. A plug-in's
procedure or function may reach those, or run text as Cypher, so only the ones listed here may be called.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from graph.errors import GraphError

_READ_ONLY = "A query may only read the graph"

_STARTS = {"MATCH", "OPTIONAL", "UNWIND", "WITH", "RETURN", "CALL", "SHOW", "USE", "USING", "EXPLAIN", "PROFILE"}
_STARTS |= {"CYPHER", "LET", "FILTER", "FOR", "WHEN", "FINISH", "{"}
_FILE_FORMATS = {"CSV", "PARQUET", "JSONL", "JSON"}
# What may come between a variable named `call` and a parenthesis.
_KEYWORDS = {*_STARTS, "WHERE", "AND", "OR", "XOR", "IN", "CONTAINS", "THEN", "ELSE", "SKIP", "OFFSET", "LIMIT"}

_ALLOWED_CALLS = re.compile(
    r"""
    # Built into Neo4j.
      (date|datetime|localdatetime|localtime|time|duration|point|vector|coll|string|graph)\.[\w.]+
    | db\.(labels|relationshipTypes|propertyKeys|info|ping|nameFromElementId|awaitIndex|awaitIndexes|schema\.\w+)
    | db\.index\.(fulltext|vector)\.(query|list)\w+
    | dbms\.(components|info|showCurrentUser)
    # APOC and Graph Data Science.
    | apoc\.(agg|algo|any|bitwise|coll|convert|date|diff|hashing|json|label|map|math|meta|neighbors|node|nodes|number
        |path|rel|scoring|temporal|text|util)\.(?!graph\.of$)[\w.]+
    | apoc\.(help|version|schema\.(nodes|relationships)|create\.(uuid|vNode|vRelationship))
    | gds\.([\w.]+\.(stream|stats|estimate)|(util|similarity)\.\w+|graph\.(list|exists)|list|version)
    # Memgraph and MAGE.
    | mg\.(procedures|functions)
    | schema\.(node|rel)_type_properties
    | (algo|collections|convert|label|map|math|meta|neighbors|node|nodes|path|temporal|text|text_search|util_module
        |vector_search|node_similarity)\.\w+
    | (pagerank|community_detection|leiden_community_detection|weakly_connected_components|biconnected_components
        |bridges|cycles|(betweenness|degree|katz)_centrality)\.get(_subgraph)?
    """,
    re.VERBOSE | re.IGNORECASE,
)

# A number ends where a word starts, as in `LIMIT 1LOAD`. What matches nothing here counts as white space.
_TOKEN = r"""(?P<comment>//[^{}]*|/\*.*?\*/) | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | (?:`[^`]*+`)+
    | 0x[0-9a-f]+ | [0-9]+(?:e-?[0-9]+)? | \w+ | [!-~]"""
# Parsers differ in whether a lone CR ends a comment, and in which `\\uXXXX` they decode before they parse.
_TOKENS = [re.compile(_TOKEN.format(ends), re.VERBOSE | re.DOTALL | re.IGNORECASE) for ends in (r"\r\n", r"\n")]
_ESCAPES = [re.compile(start + r"\\u+([0-9a-fA-F]{4})") for start in ("", r"\\\\|")]


def require_read_only(text: str) -> None:
    """Refuse all but a query on the graph itself. Words in strings, comments and quoted names do not count."""
    if not text.strip():
        raise GraphError("The query is empty. Give one Cypher statement.")
    decoded = [escape.sub(_character, text) for escape in _ESCAPES]
    for variant in dict.fromkeys([*decoded, text]):
        for pattern in _TOKENS:
            _check([token[0] for token in pattern.finditer(variant) if not token["comment"]])
    first = next((token[0] for token in _TOKENS[0].finditer(decoded[-1]) if not token["comment"]), "")
    if first.upper() not in _STARTS:
        raise GraphError(f"{_READ_ONLY}. Start it with MATCH, UNWIND, WITH, RETURN, CALL or SHOW.")


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[0]


def _check(tokens: Sequence[str]) -> None:
    words = [token.upper() for token in tokens]
    for word, after in pairwise(words):
        if word == "LOAD" and after in _FILE_FORMATS:
            raise GraphError(f"{_READ_ONLY}, and LOAD {after} reads a file or a URL. Make that file a source.")
    for start, end in _names(tokens):
        name = "".join(token.strip("`") for token in tokens[start:end])
        follows_call, has_arguments = words[start - 1 : start] == ["CALL"], words[end : end + 1] == ["("]
        if "." in name:
            is_called = follows_call or has_arguments
        else:
            is_called = follows_call and has_arguments and words[start] not in _KEYWORDS
        if is_called and not _ALLOWED_CALLS.fullmatch(name):
            raise GraphError(
                f"{_READ_ONLY}, and {name} is not known to stay within it. Run that in the server's own client."
            )


def _names(tokens: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The start and end position of each name among the tokens. A dotted name such as `db.labels` counts as one."""

    def is_name(at: int) -> bool:
        return at < len(tokens) and re.match(r"`|[^\W0-9]", tokens[at]) is not None

    start = 0
    while start < len(tokens):
        end = start + 1
        if is_name(start):
            while is_name(end + 1) and tokens[end] == ".":
                end += 2
            yield start, end
        start = end
