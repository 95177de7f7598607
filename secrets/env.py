"""Secrets from environment variables."""

from __future__ import annotations

import os
import re
from difflib import get_close_matches
from typing import Any

from .base import SecretsProvider
from .keys import CONNECTION_KEYS, LOGIN_KEYS, resembles_tls_key

_LOGIN_OF_LONGER_REF = re.compile(r"(?!ssl|tls|wallet)(.+_)(username|password)")


class EnvSecretsProvider(SecretsProvider):
    """Reads the ref `prod/meta-db` from `PROD_META_DB_USERNAME`, `PROD_META_DB_PASSWORD` and so on."""

    def resolve(self, ref: str) -> dict[str, Any] | None:
        prefix = _variable(ref, "")
        given = {
            name.removeprefix(prefix).lower(): v for name, v in os.environ.items() if name.startswith(prefix) and v
        }
        # Not every variable with this prefix belongs to the secret: it may be a setting, or part of a longer ref such
        # as `prod/meta-db-admin`.
        longer_refs = tuple(match[1] for match in map(_LOGIN_OF_LONGER_REF.fullmatch, given) if match)
        secret = {key: value for key, value in given.items() if not key.startswith(longer_refs) and _is_key(key, value)}
        # A host or a port alone may be there by chance, as container platforms export them for every service.
        return secret if secret.keys() & LOGIN_KEYS else None

    def explain_miss(self, ref: str) -> str:
        return f"{_variable(ref, 'username')} and {_variable(ref, 'password')} are not set"


def _is_key(name: str, value: str) -> bool:
    """Whether a variable's suffix is a key of a secret. A misspelt key counts too, so that it can be reported."""
    return resembles_tls_key(name, value) or bool(get_close_matches(name, LOGIN_KEYS + CONNECTION_KEYS, cutoff=0.85))


def _variable(ref: str, key: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", f"{ref}_{key}".upper())
