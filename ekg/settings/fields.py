"""The kinds of value that settings have."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo


def _names(value: Any) -> tuple[str, ...]:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    return tuple(name.lower() for name in names)


def _under_home(path: Path, info: ValidationInfo) -> Path:
    return Path(info.data.get("home", ""), os.path.expanduser(path))


def between(low: int, high: int, what: str = "a whole number") -> Any:
    """The bounds of a number, with the description that states them."""
    return Field(ge=low, le=high, description=f"{what} from {low} to {high}")


# A description completes the sentence "Set it to ...".
Uuid = Annotated[
    str,
    Field(
        pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
        description="a UUID, in the form 123e4567-e89b-12d3-a456-426614174000",
    ),
    BeforeValidator(lambda value: str(value).lower()),
]
Schema = Annotated[
    str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="a name of letters, digits and underscores")
]
Port = Annotated[int, between(1, 65535, "a port")]
Size = Annotated[int | None, between(1, 10_000_000)]
Seconds = Annotated[int, between(0, 1_000_000_000, "a whole number of seconds")]
Switch = Annotated[bool, Field(description="true or false")]
Name = Annotated[str, AfterValidator(lambda name: name.lower())]
Names = Annotated[tuple[str, ...], Field(description="names with commas between them"), BeforeValidator(_names)]
File = Annotated[Path, AfterValidator(_under_home)]


class Section(BaseModel):
    """Some of the settings. Each field is the variable of that name in upper case, and its title is its meaning."""

    model_config = ConfigDict(defer_build=True)

    home: Annotated[Path, AfterValidator(Path.absolute)] = Field(default_factory=Path.cwd)
    """The folder that relative paths start from. No variable sets it."""
