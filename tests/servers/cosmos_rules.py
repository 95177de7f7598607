"""Checks a script against Cosmos DB's rules, and respells it for TinkerPop.

TinkerGraph has one space of ids and Cosmos DB has one per partition, so an id here starts with its partition's
number. The steps are passed on as they came.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

_STEPS = """
    V E addE addV and as both bothE bothV by coalesce constant count dedup drop fold from group has hasId hasLabel
    hasNot id identity in inE inV inject is label limit local map not optional or order otherV out outE outV path
    project properties property range select sideEffect to unfold union valueMap values where
"""
_PREDICATES = {"eq", "neq", "lt", "lte", "gt", "gte", "between", "within", "without"}
_KNOWN = {*_STEPS.split(), *_PREDICATES}
_ON_EDGES = {"E", "addE", "outE", "inE", "bothE"}
_ON_VERTICES = {"V", "addV", "out", "in", "both", "outV", "inV", "bothV", "otherV"}
_TOKEN = re.compile(r"\s*('[^'\\]*'|-?\d+(?:\.\d+)?|\w+|\S)")
_PREFIX = re.compile(r'"\^\d+\^')
_NO_ID = "^"


class Rejection(Exception):
    """`code` is the x-ms-status-code."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


@dataclass
class Step:
    name: str
    arguments: list


class Chain(list):
    """Steps joined by dots."""


class Word(str):
    """A cardinality."""


def parse(script, bindings):
    """The script's steps, with each binding's value in its place."""
    if len(script.encode()) > 64 * 1024:
        raise Rejection(429, "The script is longer than 64 KB.")
    if not all(isinstance(value, str | int | float) for value in bindings.values()):
        raise Rejection(1004, "A binding must be a string, a number or a boolean.")
    tokens = ["", *reversed(_TOKEN.findall(script))]

    def expect(token):
        if tokens.pop() != token:
            raise Rejection(1004, f"Gremlin query syntax error: expected {token!r}.")

    def values_until(end):
        found = []
        while tokens[-1] != end:
            if found:
                expect(",")
            found.append(value())
        expect(end)
        return found

    def value():
        token = tokens.pop()
        if token == "[":
            return values_until("]")
        if token in ("g", "__"):
            expect(".")
            return value()
        if token and tokens[-1] == "(":
            if token not in _KNOWN:
                raise Rejection(1004, f"Unable to find any method '{token}'.")
            expect("(")
            chain = Chain([Step(token, values_until(")"))])
            while tokens[-1] == ".":
                expect(".")
                chain += value()
            return chain
        if token in bindings:
            return bindings[token]
        if token in ("single", "list"):
            return Word(token)
        if len(token) > 1 and token.startswith("'"):
            return token[1:-1]
        if re.fullmatch(r"-?[\d.]+|true|false", token):
            return json.loads(token)
        raise Rejection(1004, f"Gremlin query syntax error at {token!r}.")

    if script.count("(") > 400:
        raise Rejection(429, "The script has more than 400 steps.")
    chain = value()
    expect("")
    return chain


def writes(chain):
    return any(
        step.name in ("addV", "addE", "property", "drop") or any(writes(a) for a in step.arguments if type(a) is Chain)
        for step in chain
    )


def as_cosmos(answer):
    """The results in TinkerPop's answer, with plain ids, plain edge properties, and whole numbers as JSON has them."""

    def plain_edge(item):
        if "inV" in item and "properties" in item:
            item["properties"] = {name: held["value"] for name, held in item["properties"].items()}
        return item

    plain = json.loads(_PREFIX.sub('"', answer), object_hook=plain_edge, parse_float=lambda text: _whole(float(text)))
    return plain["result"]["data"]


def _whole(value):
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


class Speller:
    """Remembers each partition that an id was ever added in, since a look-up by id alone must try them all."""

    def __init__(self, key_name):
        self.key_name = key_name
        self._seen = defaultdict(set)
        self._partitions = {}

    def spell(self, chain, on_edges=False, partition=None):
        spelled = []
        for position, step in enumerate(chain):
            name, arguments = step.name, step.arguments
            on_edges = name in _ON_EDGES or (on_edges and name not in _ON_VERTICES)
            if name in ("V", "E", "hasId") and arguments:
                partition = arguments[0][0] if name == "V" and type(arguments[0]) is list else partition
                ids = [full for argument in arguments for full in self._full_ids(argument)]
                spelled.append(f"{name}({','.join(map(json.dumps, ids or [_NO_ID]))})")
            elif name == "property":
                spelled += self._property(arguments, _adds(chain[:position]), on_edges)
            else:
                numbers = int if name in ("limit", "range") else float
                parts = [self._argument(argument, on_edges, partition, numbers) for argument in arguments]
                spelled.append(f"{name}({','.join(parts)})")
                if name in ("addV", "addE"):
                    spelled[-1:] = self._added(spelled[-1], chain[position:], partition)
        if sum(len(str(step.arguments).encode()) for step in chain if step.name == "property") > 2 * 2**20:
            raise Rejection(413, "Request size is too large.")
        return ".".join(spelled)

    def _added(self, add, chain, partition):
        given = {}
        for step in chain[1:]:
            if step.name not in ("property", "to"):
                break
            if step.name == "property":
                given.setdefault(*step.arguments[:2])
        if chain[0].name == "addV":
            partition = given.get(self.key_name)
            if partition is None:
                raise Rejection(1000, "Cannot add a vertex where the partition key property has value 'null'.")
        elif partition is None:
            raise Rejection(1004, "This stand-in needs an edge's source as V([partition, id]).")
        item_id = given.get("id")
        if not isinstance(item_id, str) or not 0 < len(item_id.encode()) <= 1023 or re.search(r"[/\\?#]", item_id):
            raise Rejection(400, f"The id {item_id!r} is invalid.")
        if len(str(partition).encode()) > 2048:
            raise Rejection(400, f"The partition key {partition!r} is too large.")
        self._seen[item_id].add(full := self._full_id(partition, item_id))
        return [add, f"property(T.id,{json.dumps(full)})"]

    def _property(self, arguments, is_new, on_edges):
        cardinality, name, *rest = arguments if type(arguments[0]) is Word else ["single", *arguments]
        if name == "id" and is_new:
            return []
        if name == self.key_name and (on_edges or not is_new):
            raise Rejection(1004, "Partition key property of a vertex is readonly.")
        if name in ("id", "label") or (on_edges and (cardinality == "list" or len(rest) > 1)):
            raise Rejection(1004, f"The property {name!r} cannot be set so.")
        parts = [self._argument(argument, on_edges, None, float) for argument in (name, *rest)]
        return [f"property({','.join(parts if on_edges else [cardinality, *parts])})"]

    def _full_ids(self, argument):
        return [self._full_id(*argument)] if type(argument) is list else sorted(self._seen.get(argument, ()))

    def _full_id(self, partition, item_id):
        return f"^{self._partitions.setdefault(repr(_whole(partition)), len(self._partitions))}^{item_id}"

    def _argument(self, argument, on_edges, partition, numbers):
        if type(argument) is Chain:
            return ("P." if argument[0].name in _PREDICATES else "__.") + self.spell(argument, on_edges, partition)
        if isinstance(argument, str | bool):
            return json.dumps(argument)  # In ASCII: TinkerPop's lexer is many times slower on all else.
        return f"{float(argument)!r}d" if numbers is float else str(argument)


def _adds(before):
    """Whether a property step after these belongs to an addV or an addE."""
    return next((step.name for step in reversed(before) if step.name not in ("property", "to")), "").startswith("add")
