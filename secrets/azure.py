"""Secrets from Azure Key Vault."""

from __future__ import annotations

import re
from typing import Any

from .base import AccessDenied, ProviderUnreachable, SecretsError
from .remote import ATTEMPTS, TIMEOUT_SECONDS, NotFound, RemoteSecretsProvider, importing

_MAX_NAME_LENGTH = 127


class AzureSecretsProvider(RemoteSecretsProvider):
    """Reads the ref `prod/meta-db` from the secret `prod-meta-db` in the vault at `AZURE_VAULT_URL`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        url = self._required("AZURE_VAULT_URL")
        if not url.lower().startswith("https://"):
            raise SecretsError("AZURE_VAULT_URL is not an https address. Set it like https://NAME.vault.azure.net.")
        with importing("azure"):
            from azure.identity import DefaultAzureCredential
            from azure.keyvault.secrets import SecretClient
        self._client = SecretClient(
            url,
            DefaultAzureCredential(),
            connection_timeout=TIMEOUT_SECONDS,
            read_timeout=TIMEOUT_SECONDS,
            retry_total=ATTEMPTS - 1,
        )

    def _fetch(self, ref: str) -> bytes:
        from azure.core import exceptions

        name = re.sub(r"[^A-Za-z0-9]", "-", ref)
        if len(name) > _MAX_NAME_LENGTH:
            raise NotFound(f"a name has at most {_MAX_NAME_LENGTH} characters")
        try:
            return (self._client.get_secret(name).value or "{}").encode()
        except exceptions.ResourceNotFoundError:
            raise NotFound(f"has no secret {name}") from None
        except exceptions.ClientAuthenticationError:
            raise AccessDenied("the login to Azure failed. Check the managed identity or AZURE_CLIENT_ID") from None
        except exceptions.HttpResponseError as error:
            status = error.status_code or 500
            if status == 429 or status >= 500:
                raise ProviderUnreachable(f"Key Vault answers HTTP {status}. Try again later") from None
            raise AccessDenied(
                f"HTTP {status} for {name}. It must be enabled, and the identity a Key Vault Secrets User"
            ) from None
        except exceptions.AzureError as error:
            raise ProviderUnreachable(f"{type(error).__name__}. Check AZURE_VAULT_URL and the network") from None
