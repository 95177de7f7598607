"""YAML text as a tree of texts that know their lines. No value gets a type here, so `no` and `012` stay as typed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

import orjson
import yaml

MAX_VALUES = 2_000_000
"""In one file, with each use of an anchor counted in full."""
MAX_DEPTH = 32
_MAX_MENDED_LINES = 20

_KEY_AND_VALUE = re.compile(r"(\s*\w+:\s+)([^\s{\[].*?)\s*")
# YAML allows these tabs, and the library does not.
_TAB_BEFORE_NOTHING = re.compile(r"^ *\t[ \t]*(?=#|$)")
_SLIPS = {
    r" *\t": "it is indented with a tab, which YAML forbids. Indent with spaces.",
    r" *([^:]*:)?\xa0": "it has a no-break space, as text from a web page does. Type an ordinary space there.",
    "```": "``` marks code in Markdown, and is not YAML. Take out those lines.",
}
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


@dataclass(frozen=True, order=True)
class Mistake:
    line: int
    message: str


@dataclass
class Node:
    line: int
    kind: Literal["text", "list", "map"]
    text: str = ""
    is_quoted: bool = False
    items: list[Node] = field(default_factory=list)
    pairs: dict[str, tuple[int, Node]] = field(default_factory=dict)
    """A map's values by key, each with its key's line."""
    size: int = 1
    depth: int = 0

    @property
    def is_null(self) -> bool:
        return self.kind == "text" and not self.is_quoted and self.text in ("", "~", "null")


class _Unreadable(Exception):
    """Holds the mistake after which no more can be read."""


def parse_tree(text: str) -> tuple[Node | None, list[Mistake]]:
    """The tree, or None if the syntax is past reading, and the mistakes so far.

    A value that lacks its quotes is reported and then read as if it had them, so that it hides no other mistake.
    """
    lines = _LINE_BREAK.split(text)
    unquoted: list[Mistake] = []
    while True:
        mistakes = list(unquoted)
        try:
            return _build("\n".join(lines), mistakes), mistakes
        except _Unreadable as stop:
            return None, [*mistakes, *stop.args]
        except yaml.reader.ReaderError as error:
            line = "\n".join(lines).encode()[: error.position].count(b"\n") + 1
            return None, [*mistakes, Mistake(line, "there is a control character. Take it out, and save as UTF-8.")]
        except yaml.MarkedYAMLError as error:
            at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
            if _TAB_BEFORE_NOTHING.match(lines[at]):
                lines = [_TAB_BEFORE_NOTHING.sub("", line) for line in lines]
                continue
            found = _KEY_AND_VALUE.fullmatch(lines[at])
            if not found or _is_valid(lines[at]) or len(unquoted) == _MAX_MENDED_LINES:
                return None, [*mistakes, _syntax(error, at, lines)]
            lines[at] = found[1] + orjson.dumps(found[2]).decode()
            advice = "Put all of it in double quotes, as in id: \"'Cust_' + str(id)\"."
            unquoted.append(Mistake(at + 1, f"YAML cannot read the value of {found[1].strip()[:-1]}. {advice}"))


def _is_valid(line: str) -> bool:
    try:
        list(yaml.parse(line.strip(), yaml.CBaseLoader))
    except yaml.YAMLError as error:
        # A quotation may go on in the next line.
        return "end of stream" in str(error)
    return True


def _syntax(error: yaml.MarkedYAMLError, at: int, lines: list[str]) -> Mistake:
    """The line is not quoted, since it may hold a password."""
    # The parser may only stumble on the next line that says something.
    before = next((near for near in reversed(range(at)) if lines[near].strip(" \t")[:1] not in ("", "#")), at)
    for near in (at, before):
        for pattern, message in _SLIPS.items():
            if re.match(pattern, lines[near]):
                return Mistake(near + 1, message)
    begun = error.context_mark.line if error.context_mark else at
    where = f" {error.context} from line {begun + 1}" if begun != at else ""
    return Mistake(at + 1, f"this is not valid YAML: {error.problem}{where}. Check the indents, quotes and brackets.")


def _build(text: str, mistakes: list[Mistake]) -> Node:
    documents = Node(1, "list")
    unfinished = [documents]
    anchors: dict[str | None, Node] = {}
    names: list[str | None] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            mistakes.append(Mistake(line, "a value begins with !, which YAML takes for a type. Put it in quotes."))
        match event:
            case yaml.CollectionStartEvent():
                if len(unfinished) > MAX_DEPTH:
                    raise _Unreadable(_too_deep(line))
                unfinished.append(Node(line, "map" if isinstance(event, yaml.MappingStartEvent) else "list"))
                names.append(event.anchor)
                continue
            case yaml.CollectionEndEvent():
                node = anchors[names.pop()] = unfinished.pop()
                if node.kind == "map":
                    _pair_up(node, mistakes)
            case yaml.ScalarEvent():
                node = anchors[event.anchor] = Node(line, "text", event.value, bool(event.style or event.tag))
                if "\0" in node.text:
                    mistakes.append(Mistake(line, "a text holds \\0, which no database stores. Take it out."))
            case yaml.AliasEvent():
                if event.anchor not in anchors:
                    raise _Unreadable(Mistake(line, "a value begins with *, and names no anchor. Put it in quotes."))
                node = anchors[event.anchor]
            case _:
                continue
        parent = unfinished[-1]
        parent.items.append(node)
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
        if node.depth > MAX_DEPTH:
            raise _Unreadable(_too_deep(line))
        if parent.size > MAX_VALUES:
            raise _Unreadable(Mistake(line, f"the file has more than {MAX_VALUES:,} values. Use fewer anchors."))
    first, *others = [node for node in documents.items if not node.is_null] or [Node(1, "text")]
    mistakes += (Mistake(node.line, "a second document begins here. Take out the --- above.") for node in others)
    return first


def _too_deep(line: int) -> Mistake:
    return Mistake(line, f"values are nested more than {MAX_DEPTH} deep. Nest them less.")


def _pair_up(node: Node, mistakes: list[Mistake]) -> None:
    merged: dict[str, tuple[int, Node]] = {}
    for key, value in zip(node.items[::2], node.items[1::2], strict=True):
        if key.kind != "text":
            mistakes.append(Mistake(key.line, "a key is in brackets, and must be text. Put it in quotes."))
        elif key.text == "<<" and not key.is_quoted:
            for base in value.items if value.kind == "list" else [value]:
                if base.kind != "map":
                    mistakes.append(Mistake(key.line, "<< takes the anchor of a map. Write it as <<: *name."))
                merged = base.pairs | merged
        elif key.text in node.pairs:
            first = node.pairs[key.text][0]
            mistakes.append(Mistake(key.line, f'"{key.text}" is already on line {first}. Remove or rename one.'))
        else:
            node.pairs[key.text] = (key.line, value)
    node.pairs = merged | node.pairs
