"""Errors that the command line shows as one message and one exit code.

A message gives the fact, then the fix. It never holds a password or a classified value.
"""

from collections.abc import Iterable
from difflib import get_close_matches

CONFIRM_DELETES = "If that is right, add --allow-mass-delete."


class EkgError(RuntimeError):
    """The work failed."""

    exit_code = 1


class SettingsError(EkgError, ValueError):
    """A variable, an option or a settings file is wrong."""

    exit_code = 2


class MappingError(EkgError):
    """One mapping cannot be loaded. Independent ones still are."""


class SourceUnavailable(MappingError):
    """The connection to a source failed in a way that may pass."""


class MassDeleteError(EkgError):
    """The run would delete more of a mapping than the settings allow."""


class LockHeld(EkgError):
    """Another run is writing this tenant's graph."""

    exit_code = 75


def install_advice(extra: str) -> str:
    """The sentence that tells how to get an extra. The project is installed from its checkout, not from PyPI."""
    return f"In the checkout, run: pip install '.[{extra}]'"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing if none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
