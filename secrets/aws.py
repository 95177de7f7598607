"""Secrets from AWS Secrets Manager."""

from __future__ import annotations

import os
import re
from typing import Any

from .base import AccessDenied, ProviderUnavailable, ProviderUnreachable
from .remote import ATTEMPTS, TIMEOUT_SECONDS, NotFound, RemoteSecretsProvider, importing

_ARN = re.compile(r"arn:[^:]+:secretsmanager:([a-z0-9-]+):")
_NO_REGION = "AWS_REGION is not set"
_MISSES = {
    "ResourceNotFoundException": "has no such secret",
    "InvalidRequestException": "the secret is marked for deletion",
    "ValidationException": "no secret can have that name",
}


class AwsSecretsProvider(RemoteSecretsProvider):
    """The ref is a secret's name or its ARN."""

    def _fetch(self, ref: str) -> bytes:
        arn = _ARN.match(ref)
        region = arn[1] if arn else self._setting("AWS_REGION") or self._setting("AWS_DEFAULT_REGION")
        # This provider is first in the default chain. On a machine without AWS, skip boto3's slow import and probes.
        if not region and not os.path.isfile(os.path.expanduser(self._setting("AWS_CONFIG_FILE") or "~/.aws/config")):
            raise ProviderUnavailable(_NO_REGION)
        with importing("aws", ProviderUnavailable):
            from botocore import exceptions
        try:
            answer = self._client(region).get_secret_value(SecretId=ref)
        except exceptions.NoCredentialsError:
            raise ProviderUnavailable("there are no AWS credentials") from None
        except exceptions.ClientError as error:
            code, status = error.response["Error"]["Code"], error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code in _MISSES:
                raise NotFound(_MISSES[code]) from None
            if status >= 500 or code == "ThrottlingException":
                raise ProviderUnreachable(f"Secrets Manager answers {code}. Try again later") from None
            raise AccessDenied(f"{code}. The role needs secretsmanager:GetSecretValue and its key's use") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise ProviderUnreachable(f"{type(error).__name__}. Check AWS_REGION and the network") from None
        except exceptions.BotoCoreError as error:
            raise AccessDenied(f"{type(error).__name__}. Check the AWS profile and its login") from None
        stored: bytes = answer.get("SecretBinary") or answer["SecretString"].encode()
        return stored

    def _client(self, region: str) -> Any:
        with importing("aws", ProviderUnavailable):
            import boto3
            from botocore.config import Config
        if region not in self._clients:
            session = boto3.Session(region_name=region or None)
            if not session.region_name:
                raise ProviderUnavailable(_NO_REGION)
            config = Config(
                connect_timeout=TIMEOUT_SECONDS,
                read_timeout=TIMEOUT_SECONDS,
                retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            )
            self._clients[region] = session.client("secretsmanager", config=config)
        return self._clients[region]
