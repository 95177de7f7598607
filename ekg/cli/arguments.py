"""Arguments that several commands read alike."""

import json
from collections.abc import Iterable
from typing import Any

from ekg.errors import SettingsError


def named_values(given: Iterable[str] | None, option: str, example: str) -> dict[str, Any]:
    """Each NAME=VALUE of a repeated option. A value is JSON, or else plain text."""
    values = {}
    for pair in given or ():
        require_text(pair, f"A value of {option}")
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise SettingsError(f"A value of {option} is not NAME=VALUE. Give it as in: {option} {example}")
        try:
            values[name] = json.loads(value)
        except (ValueError, RecursionError):
            values[name] = value
    return values


def require_text(argument: str, what: str) -> None:
    if argument.encode(errors="replace").decode() != argument:
        raise SettingsError(f"{what} is not UTF-8 text. Set the terminal to UTF-8.")
