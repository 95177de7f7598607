"""What the providers that ask a server have in common."""

from __future__ import annotations

import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .base import ProviderUnavailable, SecretsError, SecretsProvider

ATTEMPTS = 2
TIMEOUT_SECONDS = 5


class NotFound(Exception):
    """The server has no such secret. The message says why in a few words, and is returned by `explain_miss`."""


class RemoteSecretsProvider(SecretsProvider):
    """A server that keeps each secret as a JSON object."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._misses: dict[str, str] = {}
        self._clients: dict[str, Any] = {}  # By region or endpoint, for a provider whose refs can name one.

    def resolve(self, ref: str) -> dict[str, Any] | None:
        try:
            stored = self._fetch(ref)
        except NotFound as miss:
            self._misses[ref] = str(miss)
            return None
        self._misses[ref] = "the secret is empty"
        return _as_secret(ref, stored) or None

    def explain_miss(self, ref: str) -> str:
        return self._misses[ref]

    @abstractmethod
    def _fetch(self, ref: str) -> bytes:
        """The secret's JSON. Raises `NotFound`, or a `SecretsError` such as `AccessDenied`."""

    def _setting(self, variable: str) -> str:
        """The constructor option with this name in lower case, else the environment variable, else ""."""
        return str(self.options.get(variable.lower()) or os.environ.get(variable, "")).strip()

    def _required(self, variable: str) -> str:
        if value := self._setting(variable):
            return value
        raise ProviderUnavailable(f"{variable} is not set")


@contextmanager
def importing(extra: str, failure: type[SecretsError] = SecretsError) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise failure(
            f"The secret provider lacks the module {error.name}. In the checkout, run: pip install '.[{extra}]'"
        ) from None


def _as_secret(ref: str, stored: bytes) -> dict[str, Any]:
    """Keys in lower case and values as text, as credentials.ini would give them."""
    try:
        fields = json.loads(stored, parse_int=str, parse_float=str)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise SecretsError(
            f'The secret \'{ref}\' is not a JSON object. Store it as {{"username": "...", "password": "..."}}.'
        )
    given = {key.strip().lower(): value for key, value in fields.items() if value not in (None, "")}
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
