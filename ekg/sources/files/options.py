"""What extra_params may say of a source's files."""

from __future__ import annotations

import codecs
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ekg.errors import MappingError, did_you_mean

TypeName = Literal["String", "Long", "Double", "Bool", "Date", "DateTime"]
_CHARACTER = r"^[\t -~]?$"
_DATE_FORMAT = r"^(excel|([^%]*%-?[aAbBdfHIjmMpSyYz])+[^%]*)$"


class Options(BaseModel):
    """A description says what the option must be."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    files: str | None = Field(None, min_length=1, description='a path or a pattern, such as "sales/*.csv"')
    encoding: str = Field("utf-8", description='the name of an encoding, such as "cp1252" or "utf-16"')
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description='one character, or "tab"')
    quote: str = Field('"', pattern=_CHARACTER, description='one ASCII character, or "" for none')
    escape: str = Field("", pattern=_CHARACTER, description="one ASCII character")
    header_line: int | None = Field(None, ge=1, description="a line number, from 1")
    columns: tuple[str, ...] = Field((), description="a list of names")
    footer: str | None = Field(None, description="text")
    final_newline: bool | None = Field(None, description="true or false")
    min_rows: int = Field(1, ge=0, description="a number of rows, from 0")
    nulls: tuple[str, ...] = Field((), description='a list of texts, such as ["n/a"]')
    verbatim: bool = Field(False, description="true or false")
    decimal: Literal[".", ","] | None = Field(None, description='"." or ","')
    date_format: str | None = Field(None, pattern=_DATE_FORMAT, description='a format such as "%d/%m/%Y", or "excel"')
    types: dict[str, TypeName] = Field(
        {}, description="an object that gives columns the type String, Long, Double, Bool, Date or DateTime"
    )

    @field_validator("delimiter", mode="before")
    @classmethod
    def _tab_as_typed(cls, value: object) -> object:
        return "\t" if value in ("\\t", "tab") else value

    @field_validator("encoding")
    @classmethod
    def _usual_name(cls, name: str) -> str:
        try:
            "a".encode(name)  # Unlike the lookup, it refuses a codec that is not for text, such as hex.
        except LookupError:
            raise ValueError(name) from None
        return codecs.lookup(name).name


def parsed(given: dict[str, Any], owner: str) -> Options:
    try:
        return Options(**given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    known = Options.model_fields
    if field := known.get(name):
        raise MappingError(f'{owner}: the option "{name}" must be {field.description}. Correct it in extra_params.')
    hint = did_you_mean(name, [*known, "tables"]) or f" The options are {', '.join(known)}."
    raise MappingError(f'{owner}: extra_params has the unknown option "{name}".{hint}')
