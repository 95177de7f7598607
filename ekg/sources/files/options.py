"""The options that a files source accepts in extra_params."""

from __future__ import annotations

import codecs
import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ekg.errors import MappingError, did_you_mean

TypeName = Literal["String", "Long", "Double", "Bool", "Date", "DateTime", "Duration"]
_CHARACTER = r"^[\t -~]?$"
_Mark = Literal[".", ","]
_DateFormat = Annotated[str, Field(pattern=r"^(excel|([^%]*%-?[aAbBdfHIjmMpSyYz])+[^%]*)$")]
_NAMES = 'a list of names in JSON, such as ["id", "name"]'
_BY_COLUMN = ", or an object that gives that for each column"


class OptionNeeded(MappingError):
    """A file cannot be read until an option is set. `example` is a setting that is likely to work."""

    def __init__(self, message: str, **example: object) -> None:
        super().__init__(message)
        self.example = example

    def for_table(self, table: str) -> str:
        """The message, followed by the example as an option of this table only."""
        return f"{self} For this table alone: tables: {json.dumps({table: self.example}, ensure_ascii=False)}"


class Options(BaseModel):
    """Each description completes the error message "the option must be ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    files: str | None = Field(None, min_length=1, description='a path or a pattern, such as "sales/*.csv"')
    sheet: str | None = Field(None, min_length=1, description="the name of a sheet")
    ignore: tuple[str, ...] = Field((), description='a list of names or patterns, such as ["*.pdf"]')
    guess: bool = Field(True, description="true or false")
    encoding: str = Field("utf-8", description='the name of an encoding, such as "cp1252" or "utf-16"')
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description='one character, or "tab"')
    quote: str = Field('"', pattern=_CHARACTER, description='one ASCII character, or "" for none')
    escape: str = Field("", pattern=_CHARACTER, description="one ASCII character")
    header_line: int | None = Field(None, ge=1, description="a line number, from 1")
    header: tuple[str, ...] = Field((), description=_NAMES)
    skip_rows: int | None = Field(None, ge=0, le=100, description="a number of rows, from 0 to 100")
    columns: tuple[str, ...] = Field((), description=_NAMES)
    optional_keys: tuple[str, ...] = Field((), description=_NAMES)
    footer: str | None = Field(None, description="text")
    final_newline: bool | None = Field(None, description="true or false")
    min_rows: int = Field(1, ge=0, description="a number of rows, from 0")
    nulls: tuple[str, ...] | dict[str, tuple[str, ...]] = Field(
        (), description=f'a list of texts, such as ["n/a"]{_BY_COLUMN}'
    )
    verbatim: bool = Field(False, description="true or false")
    decimal: _Mark | dict[str, _Mark] | None = Field(None, description=f'"." or ","{_BY_COLUMN}')
    date_format: _DateFormat | dict[str, _DateFormat] | None = Field(
        None, description=f'a format such as "%d/%m/%Y", or "excel"{_BY_COLUMN}'
    )
    types: dict[str, TypeName] = Field(
        {}, description="an object that gives columns the type String, Long, Double, Bool, Date, DateTime or Duration"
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


def of_column(option: object, column: str) -> Any:
    """An option's value for one column, whether it was given for all columns or by column."""
    if not isinstance(option, dict):
        return option
    return next((value for name, value in option.items() if name.lower() == column.lower()), None)


def parse_options(given: dict[str, Any], owner: str) -> Options:
    try:
        return Options(**given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
    known = Options.model_fields
    if field := known.get(name):
        raise MappingError(f'{owner}: the option "{name}" must be {field.description}. Correct it in extra_params.')
    hint = did_you_mean(name, [*known, "tables"]) or f" The options are {', '.join(known)}."
    raise MappingError(f'{owner}: extra_params has the unknown option "{name}".{hint}')
