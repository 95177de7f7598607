"""Logins for the stores, the sources and the graph, by secret ref."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ekg.errors import EkgError, SettingsError
from ekg.secrets import keys, secrets_chain
from ekg.settings.tls import unknown_key

if TYPE_CHECKING:
    from ekg.settings import Settings

log = logging.getLogger(__name__)


class CredentialsError(SettingsError):
    """A secret cannot be had, or a provider is wrongly set up."""


class Credentials:
    """Asks the secrets chain, and remembers what it found. Threads may share one.

    A pickled copy holds no secret: another process looks them up for itself.
    """

    def __init__(
        self,
        providers: Sequence[str],
        home: Path,
        credentials_file: Path | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        """`options` go to every provider. They are pickled, so they must hold no secret."""
        self._arguments = (tuple(providers), home, credentials_file, options)
        self._found: dict[str, dict[str, Any]] = {}
        self._checked_refs: set[str] = set()
        self._lock = threading.Lock()
        self.warn: Callable[[str], None] = log.warning
        """Called with the warning about each unknown key."""
        with _as_credentials_error():
            self._chain = secrets_chain(providers, home=home, credentials_file=credentials_file, **options or {})

    @classmethod
    def from_settings(cls, settings: Settings) -> Credentials:
        options = {"aws_region": settings.aws_region, "gcp_project": settings.gcp_project}
        return cls(settings.ekg_secret_providers, settings.home, settings.ekg_credentials_file, options)

    def resolve(self, ref: str) -> dict[str, Any]:
        """The secret's keys and values. If no provider has it, the error lists what each one tried."""
        with self._lock, _as_credentials_error():
            if ref not in self._found:
                self._found[ref] = self._chain.resolve(ref)
            return dict(self._found[ref])

    def find(self, ref: str) -> dict[str, Any] | None:
        """As `resolve`, but None if no provider has the secret. A broken or unreachable provider is still an error."""
        with self._lock, _as_credentials_error():
            if ref not in self._found:
                if (secret := self._chain.find(ref)) is None:
                    return None
                self._found[ref] = secret
            return dict(self._found[ref])

    def login(self, ref: str) -> dict[str, Any]:
        """As `resolve`, for a caller that reads only the usual keys. Each other key gets one warning."""
        secret = self.resolve(ref)
        if ref not in self._checked_refs:
            self._checked_refs.add(ref)
            for name, value in secret.items():
                # One that resembles a TLS key is an error when the connection is made.
                if not (keys.is_known(name, value) or keys.resembles_tls_key(name, value)):
                    self.warn(f"{unknown_key(name, f'The secret {ref!r}')} It is not used.")
        return secret

    def require_username(self, ref: str) -> None:
        """Refuse a password without a username, for a server whose driver would log in as the system's user."""
        secret = self.resolve(ref)
        if secret.get("password") and not secret.get("username"):
            raise CredentialsError(
                f"The secret {ref!r} has a password but no username. Add the key username to it, with the user's name."
            )

    def __reduce__(self) -> tuple[type[Credentials], tuple[Any, ...]]:
        return type(self), self._arguments


@contextmanager
def _as_credentials_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        failure = CredentialsError(str(error))
        if getattr(error, "is_transient", False):
            failure.exit_code = EkgError.exit_code  # An outage, and not a wrong setting.
        raise failure from error
