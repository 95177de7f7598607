"""One map of a mapping file, whose values are read by their keys' kinds. A mistake is noted, and reading goes on."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ekg.authoring.schema import Key
from ekg.authoring.yaml_tree import Mistake, Node
from ekg.errors import MappingError, did_you_mean
from ekg.model.expressions import Expression

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JSON_WORDS = {"true": True, "false": False}
_JSON_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
_JSON_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+(e[-+][0-9]+)?")
_SHAPES = {"text": "one value", "list": "a list", "map": "keys with values"}
_ADVICE = {
    "text": "If it is text that begins with a bracket, put it in quotes.",
    "list": "Write it as [a, b].",
    "map": 'Write each on an indented line as "key: value", with a space after the colon.',
}


class Entry:
    def __init__(self, node: Node, line: int, where: str, mistakes: list[Mistake]) -> None:
        self.line = line
        self.where = where
        self._mistakes = mistakes
        self._pairs = dict(node.pairs)
        self._is_misshapen = not (node.is_null or self.fits(node, "map", line, "it"))

    def note(self, message: str, key: str | None = None, line: int | None = None) -> None:
        line = line or (self._pairs[key][0] if key in self._pairs else self.line)
        self._mistakes.append(Mistake(line, f"{self.where}: {message}" if self.where else message))

    def allow(self, keys: Iterable[str], synonyms: dict[str, str] | None = None) -> None:
        """Note every other key. Where it is clear which was meant, it is read as that, so one slip is one mistake."""
        known = list(keys)
        meanings = {name: key for name, key in (synonyms or {}).items() if key in known} | {k: k for k in known}
        for name in [name for name in self._pairs if name not in known]:
            nearest = did_you_mean(name, meanings).split('"')[1:2]
            if "pass" in name.lower() or name.lower() in ("user", "username"):
                advice = "A login belongs in the secret that the source's secret_ref names."
            elif self._pairs[name][1].is_null and not name.isidentifier():
                advice = 'If it is the rest of a value, put all of that in quotes. Else write it as "key: value".'
            elif nearest:
                advice = f'Did you mean "{meanings[nearest[0]]}"?'
                self._pairs.setdefault(meanings[nearest[0]], self._pairs[name])
            else:
                advice = f"The keys here are {', '.join(known)}."
            self.note(f'there is no key "{name}". {advice}', name)

    def refuse(self, key: str, reason: str) -> None:
        if key in self._pairs:
            self.note(reason, key)
            del self._pairs[key]

    def has(self, key: str) -> bool:
        node = self.node(key)
        return node is not None and (node.kind != "text" or bool(node.text.strip()))

    def require(self, *keys: str, advice: str) -> None:
        """One of the keys must be given."""
        if not (self._is_misshapen or any(map(self.has, keys))):
            self.note(f"{' or '.join(keys)} is missing. {advice}", keys[0])

    def node(self, key: str) -> Node | None:
        return self._pairs[key][1] if key in self._pairs and not self._pairs[key][1].is_null else None

    def named(self, key: str) -> Iterator[tuple[str, int, Node]]:
        """The name, line and value of each member of the map under a key."""
        if (node := self.node(key)) and self.fits(node, "map", self._pairs[key][0], key):
            for name, (line, value) in node.pairs.items():
                if name.strip():
                    yield name, line, value
                else:
                    self.note(f"a name in {key} is empty. Give it one.", line=line)

    def listed(self, key: str) -> list[Node]:
        """The members of the list under a key. One value alone is a list of one."""
        node = self.node(key)
        if node is None or node.kind == "text":
            return [node] if node else []
        return node.items if self.fits(node, "list", self._pairs[key][0], key) else []

    def fits(self, node: Node, kind: str, line: int, what: str) -> bool:
        if node.kind != kind:
            self.note(f"{what} must be {_SHAPES[kind]}, and is {_SHAPES[node.kind]}. {_ADVICE[kind]}", line=line)
        return node.kind == kind

    def text(self, key: str) -> str | None:
        """Blank text is none, as it is in the meta database."""
        node = self.node(key)
        return node.text if node and self.fits(node, "text", self._pairs[key][0], key) and node.text.strip() else None

    def values(self, keys: dict[str, Key], **defaults: Any) -> dict[str, Any]:
        """The values that are given and sound, by field."""
        values = {key.field: self.value(name, key) for name, key in keys.items()}
        return defaults | {field: value for field, value in values.items() if value is not None}

    def value(self, name: str, key: Key) -> Any:
        if key.kind == "names":
            nodes = self.listed(name)
            return tuple(node.text for node in nodes if self.fits(node, "text", node.line, f"each of {name}"))
        if key.kind == "json":
            node = self.node(name)
            return _json(node) if node and self.fits(node, "map", self._pairs[name][0], name) else None
        if (text := self.text(name)) is None or key.kind in ("text", "expression"):
            return text
        value, wanted = _parsed(text.strip(), key)
        if value is None:
            self.note(f'{name} cannot be "{text[:40]}". {wanted}', name)
        return value

    def check_expressions(self, keys: dict[str, Key]) -> None:
        for name, key in keys.items():
            if key.kind == "expression" and (node := self.node(name)) and node.text.strip():
                try:
                    Expression(node.text)
                except MappingError as error:
                    self.note(f"{name}: {error}", name)


def _parsed(text: str, key: Key) -> tuple[Any, str]:
    """The value or None, and what to say if it is None."""
    if key.kind == "switch":
        return _SWITCHES.get(text.lower()), "Use true or false."
    if key.kind == "choice":
        choice = next((choice for choice in key.choices if choice.lower() == text.lower()), None)
        return choice, f"Use one of {', '.join(key.choices)}.{'' if choice else did_you_mean(text, key.choices)}"
    low, high = key.bounds
    wanted = f"Use a {'whole ' if key.kind == 'integer' else ''}number from {low} to {high}."
    try:
        number = int(text) if key.kind == "integer" else float(text)
    except ValueError:
        return None, wanted
    return number if low <= number <= high else None, wanted


def _json(node: Node) -> Any:
    """Only what JSON and YAML both spell so is a number or a switch. The rest is text."""
    if node.kind == "map":
        return {key: _json(value) for key, (_, value) in node.pairs.items()}
    if node.kind == "list":
        return [_json(item) for item in node.items]
    if node.is_null:
        return None
    if node.is_quoted:
        return node.text
    if _JSON_INTEGER.fullmatch(node.text) and -(2**63) <= int(node.text) < 2**64:
        return int(node.text)
    if _JSON_FRACTION.fullmatch(node.text) and math.isfinite(float(node.text)):
        return float(node.text)
    return _JSON_WORDS.get(node.text.lower(), node.text)
