"""Validates a parsed mapping file against its models, and gives each mistake a message and a line number."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ekg.authoring.schema import MappingFile
from ekg.authoring.section import SKIP_INVALID, Required, Section, find_marker, shape_of, value_type
from ekg.authoring.yaml_tree import Mistake, Node, Shape
from ekg.errors import did_you_mean

Location = tuple[str | int, ...]
"""The keys and list positions that lead to a value, such as `("nodes", "Order", "id")`."""

_SHAPES = {"text": "one value", "list": "a list", "map": "keys with values"}
_SHAPE_ADVICE = {
    "text": "If it is text that begins with a bracket, put it in quotes.",
    "list": "Write it as [a, b].",
    "map": 'Write each on an indented line as "key: value", with a space after the colon.',
}


class Validator:
    """Collects the mistakes of one file: those that the models find, and those that the reader reports."""

    def __init__(self, root: Node) -> None:
        self.mistakes: list[tuple[Location, Mistake]] = []
        self._root = root
        self._misspelt: dict[Location, str] = {}
        self._not_maps: set[Location] = set()

    def validate(self) -> MappingFile:
        """The valid part of the file, so that the reader can go on to look for further mistakes in it."""
        data = self._root.data()
        try:
            return MappingFile.model_validate(data)
        except ValidationError as failure:
            errors = failure.errors()
        # Misspelt keys come first, outermost first, since the locations of other errors have the intended keys.
        for error in sorted(errors, key=lambda error: (error["type"] != "extra_forbidden", len(error["loc"]))):
            self._report_error(error["loc"], error["type"], error["input"])
        return MappingFile.model_validate(data, context=SKIP_INVALID)

    def report(self, section: Location, message: str, *keys: str | int) -> None:
        """Add a mistake about a section, on the line of the value that `keys` lead to from there."""
        names = [
            f"{kind.noun} {step.strip()}" if isinstance(step, str) else kind.noun
            for depth, step in enumerate(section, 1)
            if _is_section(kind := _type_at(section[:depth]))
        ]
        message = f"{', '.join(names)}: {message}" if names else message
        self.mistakes.append((section, Mistake(self.find((*section, *keys))[0], message)))

    def report_missing(self, section: Location, *keys: str, advice: str | None = None) -> None:
        """Report that one of the keys must be given. The advice is by default the first key's own."""
        if section not in self._not_maps:
            required = find_marker(_type_at(section).fields_by_key()[keys[0]], Required)
            advice = advice or (required.advice if required else "Add it.")
            self.report(section, f"{' or '.join(keys)} is missing. {advice}", keys[0])

    def find(self, location: Location) -> tuple[int, Node]:
        """The line and the value at a location. Where the file has none, those of the nearest one around it."""
        line, node = self._root.line, self._root
        for depth, step in enumerate(location, 1):
            if isinstance(step, int) and node.kind == "list":
                line, node = node.items[step].line, node.items[step]
            elif (key := step if step in node.pairs else self._misspelt.get(location[:depth])) in node.pairs:
                line, node = node.pairs[str(key)]
            else:
                break
        return line, node

    def _report_error(self, location: Location, kind: str, value: Any) -> None:
        node = self.find(location)[1]
        if kind == "model_type":
            self._not_maps.add(location)
            return self.report(location, _wrong_shape("it", "map", node))
        if isinstance(location[-1], int):
            return self.report(location[:-2], _wrong_shape(f"each of {location[-2]}", "text", node), *location[-2:])
        section, key = location[:-1], str(location[-1])
        model: type[Section] = _type_at(section)
        if kind == "missing":
            return self.report_missing(section, key)
        if kind == "extra_forbidden":
            message, meant = model.explain_unknown_key(key, has_value=value is not None)
            if meant:
                self._misspelt.setdefault((*section, meant), key)
        elif node.kind != shape_of(field := model.fields_by_key()[key]):
            message = _wrong_shape(key, shape_of(field), node)
        else:
            message = f'{key} cannot be "{node.text[:40]}". {_value_advice(field, node.text.strip())}'
        self.report(section, message, key)


def _type_at(location: Location) -> Any:
    kind: Any = MappingFile
    for step in location:
        if _is_section(kind):
            kind = value_type(kind.fields_by_key()[step])
        else:
            kind = get_args(kind)[1 if get_origin(kind) is dict else 0]
            kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    return kind


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _wrong_shape(what: str, wanted: Shape, node: Node) -> str:
    return f"{what} must be {_SHAPES[wanted]}, and is {_SHAPES[node.kind]}. {_SHAPE_ADVICE[wanted]}"


def _value_advice(field: FieldInfo, text: str) -> str:
    kind = value_type(field)
    if kind is bool:
        return "Use true or false."
    if kind is datetime:
        return "Write a time as 2026-01-31 or 2026-01-31 23:00:00."
    if get_origin(kind) is Literal:
        return f"Use one of {', '.join(get_args(kind))}.{did_you_mean(text, get_args(kind))}"
    if bounds := [getattr(item, name) for name in ("ge", "le") for item in field.metadata if hasattr(item, name)]:
        return f"Use a {'whole ' if kind is int else ''}number from {' to '.join(map(str, bounds))}."
    return "See docs/mapping.md."
