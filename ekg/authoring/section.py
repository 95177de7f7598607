"""The base of the mapping file's models: how their values are read from text, and what is said about a wrong key.

YAML gives every value as text, and the field's type decides what it means. So a column may be named `no` or `012`.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator
from pydantic.fields import FieldInfo

from ekg.authoring.yaml_tree import Shape
from ekg.errors import did_you_mean
from ekg.model.watermark import naive_utc

SKIP_INVALID = "skip invalid"
"""A validation context in which nothing fails: an invalid value gets its default, or is "" if it is required."""

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SYNONYMS = {
    "attributes": "properties",
    "dbname": "database",
    "mode": "change_mode",
    "query": "override_query",
    "sql": "override_query",
    "where": "row_filter",
}
Marker = TypeVar("Marker")


@dataclass(frozen=True)
class Column:
    """Marks a key whose column in the meta tables is not named as its field is."""

    name: str


@dataclass(frozen=True)
class Required:
    """Marks a key that must be given. If its field has a default, the reader decides when it must."""

    advice: str
    may_be_blank: bool = False


class IsExpression:
    """Marks a key whose expression the reader compiles, unless the mapping is paused."""


class Section(BaseModel):
    """One map in the file. A field is named as the engine names the value, and its alias is the key, if they differ."""

    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)

    noun: ClassVar[str]
    """What messages call it."""

    @classmethod
    @cache
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def key_of(cls, name: str) -> str:
        return (name in cls.model_fields and cls.model_fields[name].alias) or name

    @classmethod
    def column_of(cls, name: str) -> str:
        column = find_marker(cls.model_fields[name], Column)
        return column.name if column else name

    @classmethod
    def explain_unknown_key(cls, key: str, has_value: bool) -> tuple[str, str | None]:
        """The message, and the key that was probably meant."""
        fact, known = f'there is no key "{key}".', cls.fields_by_key()
        if "pass" in key.lower() or key.lower() in ("user", "username"):
            return f"{fact} A login belongs in the secret that the source's secret_ref names.", None
        if not (has_value or key.isidentifier()):
            advice = 'If it is the rest of a value, put all of that in quotes. Else write it as "key: value".'
            return f"{fact} {advice}", None
        # People who know the meta tables type their columns' names.
        meanings = {word: meant for word, meant in _SYNONYMS.items() if meant in known}
        for name in cls.model_fields:
            meanings |= dict.fromkeys((name, cls.column_of(name), cls.key_of(name)), cls.key_of(name))
        if hint := did_you_mean(key, meanings):
            meant = meanings[hint.split('"')[1]]
            return f'{fact} Did you mean "{meant}"?', meant
        return f"{fact} The keys here are {', '.join(known)}.", None

    @model_validator(mode="before")
    @classmethod
    def _prepare_keys(cls, data: Any, info: ValidationInfo) -> Any:
        """Drop the keys that have no value, and read a misspelt key as the intended one, so a typo is one mistake."""
        if not isinstance(data := {} if data is None else data, dict) and info.context != SKIP_INVALID:
            return data
        given, known = dict(data) if isinstance(data, dict) else {}, cls.fields_by_key()
        unknown = {key: value for key, value in given.items() if key not in known}
        for key, value in unknown.items():
            if meant := cls.explain_unknown_key(key, value is not None)[1]:
                given.setdefault(meant, value)
        stated = {key: value for key, value in given.items() if key in known and not _is_empty(value, known[key])}
        if info.context == SKIP_INVALID:
            return {key: "" for key, field in known.items() if field.is_required()} | stated
        return stated | unknown

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_value(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        try:
            return validate(_from_text(value, field) if isinstance(value, str) else value)
        except ValueError:
            if info.context != SKIP_INVALID:
                raise
            return "" if field.is_required() else field.get_default()


def find_marker(field: FieldInfo, kind: type[Marker]) -> Marker | None:
    return next((item for item in field.metadata if isinstance(item, kind)), None)


def value_type(field: FieldInfo) -> Any:
    """The field's type without `| None`."""
    options = get_args(field.annotation)
    return options[0] if NoneType in options else field.annotation


def shape_of(field: FieldInfo) -> Shape:
    origin = get_origin(value_type(field))
    return "map" if origin is dict else "list" if origin is tuple else "text"


def _is_empty(value: Any, field: FieldInfo) -> bool:
    """Blank text counts as no value, as it does in the meta database."""
    if isinstance(value, str) and not value.strip() and shape_of(field) == "text":
        return not ((required := find_marker(field, Required)) and required.may_be_blank)
    return value is None


def _from_text(text: str, field: FieldInfo) -> Any:
    """Pydantic's own conversions would accept too much: `y` as true, `1.0` as a whole number, `20260131` as seconds."""
    kind, word = value_type(field), text.strip()
    try:
        if kind is bool:
            return _BOOLEANS[word.lower()]
        if kind in (int, float):
            return kind(word)
        if kind is datetime:
            return naive_utc(datetime.fromisoformat(word))
        if get_origin(kind) is Literal:
            return {choice.lower(): choice for choice in get_args(kind)}[word.lower()]
    except (KeyError, OverflowError):
        raise ValueError("not a valid value") from None
    # One value alone is a list of one.
    return [text] if shape_of(field) == "list" else text
