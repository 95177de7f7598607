"""Arguments that several commands read alike."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ekg.errors import SettingsError


def named_values(given: Iterable[str] | None, option: str, example: str) -> dict[str, Any]:
    """Each NAME=VALUE of a repeated option. A value is JSON, or else plain text. Objects of one name are joined."""
    values: dict[str, Any] = {}
    for pair in given or ():
        require_text(pair, f"A value of {option}")
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise SettingsError(f"A value of {option} is not NAME=VALUE. Give it as in: {option} {example}")
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
        earlier = values.get(name)
        if isinstance(earlier, dict) and isinstance(value, dict) and earlier.keys().isdisjoint(value):
            value = earlier | value
        elif name in values and earlier != value:
            raise SettingsError(f"{option} gives {name} two values. Give it once.")
        values[name] = value
    return values


def require_text(argument: str, what: str) -> None:
    if argument.encode(errors="replace").decode() != argument:
        raise SettingsError(f"{what} is not UTF-8 text. Set the terminal to UTF-8.")
