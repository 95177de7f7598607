"""Secrets from HashiCorp Vault's KV engine, version 2."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .base import AccessDenied, ProviderUnavailable, ProviderUnreachable, SecretsError
from .remote import ATTEMPTS, TIMEOUT_SECONDS, NotFound, RemoteSecretsProvider, importing


class VaultSecretsProvider(RemoteSecretsProvider):
    """The ref is a path under the mount. The login is `VAULT_TOKEN`, else an AppRole, else ~/.vault-token."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        address = self._required("VAULT_ADDR")
        if not address.lower().startswith(("http://", "https://")):
            raise SecretsError("VAULT_ADDR is not a web address. Set it like https://vault.example.com:8200.")
        with importing("vault"):
            import hvac
            from requests.adapters import HTTPAdapter
        token = self._setting("VAULT_TOKEN")
        self._role_id = "" if token else self._setting("VAULT_ROLE_ID")
        self._mount = self._setting("VAULT_KV_MOUNT").strip("/") or "secret"
        trusted = self._setting("VAULT_CACERT")
        self._client = hvac.Client(
            address,
            token or ("" if self._role_id else None),
            verify=os.path.join(options.get("home") or "", os.path.expanduser(trusted)) if trusted else None,
            namespace=self._setting("VAULT_NAMESPACE") or None,
            timeout=TIMEOUT_SECONDS,
        )
        self._client.session.mount(address, HTTPAdapter(max_retries=ATTEMPTS - 1))
        if self._role_id:
            self._log_in()
        elif not self._client.token:
            raise ProviderUnavailable("neither VAULT_TOKEN nor VAULT_ROLE_ID is set")

    def _fetch(self, ref: str) -> bytes:
        try:
            return self._read(ref)
        except AccessDenied:
            # A source may first be opened hours into a run, when the AppRole's token has expired.
            with _translating_errors("the token cannot be looked up"):
                if not self._role_id or self._client.is_authenticated():
                    raise
        self._log_in()
        return self._read(ref)

    def _read(self, ref: str) -> bytes:
        from hvac.exceptions import InvalidPath

        path = ref.strip("/")
        with _translating_errors(f"the token has lapsed, or its policy lacks read on {self._mount}/data/{path}"):
            try:
                answer = self._client.secrets.kv.v2.read_secret_version(
                    path, mount_point=self._mount, raise_on_deleted_version=True
                )
            except InvalidPath:
                raise NotFound(f"has no {path} in the KV v2 mount {self._mount}") from None
        return json.dumps(answer["data"]["data"]).encode()

    def _log_in(self) -> None:
        mount = self._setting("VAULT_APPROLE_MOUNT").strip("/") or "approle"
        self._client.token = ""
        with _translating_errors("the AppRole login failed. Check VAULT_ROLE_ID and VAULT_SECRET_ID"):
            self._client.auth.approle.login(self._role_id, self._setting("VAULT_SECRET_ID") or None, mount_point=mount)


@contextmanager
def _translating_errors(denial: str) -> Iterator[None]:
    from hvac import exceptions

    try:
        yield
    except (exceptions.Forbidden, exceptions.Unauthorized, exceptions.InvalidRequest, exceptions.InvalidPath):
        raise AccessDenied(denial) from None
    except exceptions.VaultDown:
        raise ProviderUnreachable("Vault is sealed or down. Try again when it is back") from None
    except (exceptions.VaultError, OSError) as error:
        raise ProviderUnreachable(f"{type(error).__name__}. Check VAULT_ADDR, VAULT_CACERT and the network") from None
