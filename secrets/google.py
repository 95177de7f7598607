"""Secrets from Google Secret Manager."""

from __future__ import annotations

import re

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from .base import AccessDenied, ProviderUnavailable, ProviderUnreachable
from .remote import ATTEMPTS, TIMEOUT_SECONDS, NotFound, RemoteSecretsProvider, importing

_PATH = re.compile(r"projects/[^/]+(/locations/(?P<location>[a-z0-9-]+))?/secrets/[^/]+(?P<version>/versions/[^/]+)?")
_MAX_NAME_LENGTH = 255


class GoogleSecretsProvider(RemoteSecretsProvider):
    """Reads the ref `prod/meta-db` from the secret `prod-meta-db` in `GCP_PROJECT`, or a full resource path."""

    def _fetch(self, ref: str) -> bytes:
        name, endpoint = self._locate(ref)
        with importing("gcp"):
            from google.api_core import exceptions
            from google.auth import exceptions as login
            from google.cloud.secretmanager import SecretManagerServiceClient
        transient = (exceptions.ServerError, exceptions.TooManyRequests, login.TransportError, OSError)
        retrying = Retrying(
            retry=retry_if_exception_type(transient),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_fixed(0.5),
            reraise=True,
        )
        try:
            if endpoint not in self._clients:
                options = {"api_endpoint": endpoint} if endpoint else None
                self._clients[endpoint] = SecretManagerServiceClient(transport="rest", client_options=options)
            access = self._clients[endpoint].access_secret_version
            stored: bytes = retrying(access, name=name, retry=None, timeout=TIMEOUT_SECONDS).payload.data
        except login.DefaultCredentialsError:
            raise ProviderUnavailable("there are no usable Application Default Credentials") from None
        except exceptions.NotFound:
            raise NotFound(f"has no {name}") from None
        except exceptions.BadRequest:
            raise NotFound(f"{name} is disabled, destroyed or not a valid name") from None
        except transient as error:
            raise ProviderUnreachable(f"{type(error).__name__}. Check the network, and try again") from None
        except (exceptions.ClientError, login.GoogleAuthError) as error:
            raise AccessDenied(
                f"{type(error).__name__} for {name}. The account needs roles/secretmanager.secretAccessor"
            ) from None
        return stored

    def _locate(self, ref: str) -> tuple[str, str]:
        """The version's resource path, and the endpoint if it is not the usual one."""
        endpoint = self._setting("CLOUDSDK_API_ENDPOINT_OVERRIDES_SECRETMANAGER").rstrip("/")
        if path := _PATH.fullmatch(ref):
            regional = f"secretmanager.{path['location']}.rep.googleapis.com" if path["location"] else ""
            return ref if path["version"] else f"{ref}/versions/latest", endpoint or regional
        project = self._required("GCP_PROJECT")
        if len(ref) > _MAX_NAME_LENGTH:
            raise NotFound(f"a name has at most {_MAX_NAME_LENGTH} characters")
        return f"projects/{project}/secrets/{re.sub(r'[^A-Za-z0-9_]', '-', ref)}/versions/latest", endpoint
