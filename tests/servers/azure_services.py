"""Stand-ins for Key Vault, App Service's managed identity, and the ingestion endpoint of Application Insights."""

import json
import re
import time
from contextlib import ExitStack
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import uuid4

from .web_service import identity, serving

_NAME = re.compile(r"[A-Za-z0-9-]{1,127}")
_TENANT = "00000000-0000-4000-8000-000000000001"


class AzureServices:
    """The secret `locked` is forbidden. While `outage` is set, the vault and the ingestion answer with that status."""

    def __init__(self, folder):
        self._pem = folder / "azure.pem"
        self._secrets, self._tokens = {}, set()
        self._key, self._identity_header = str(uuid4()), uuid4().hex
        self.traces, self.outage = [], None

    def __enter__(self):
        self._pem.write_text("".join(identity()))
        with ExitStack() as stack:
            self.url = stack.enter_context(serving(self._vault, self._pem))
            self._identity_url = stack.enter_context(serving(self._identity))
            self._ingestion_url = stack.enter_context(serving(self._ingest))
            self._stack = stack.pop_all()
        # The client insists that a vault's host is one label below its resource, as NAME.vault.azure.net is.
        self._resource = f"https://{self.url.partition('.')[2]}"
        return self

    def __exit__(self, *_):
        self._stack.close()

    def variables(self):
        connection = f"InstrumentationKey={self._key};IngestionEndpoint={self._ingestion_url}/"
        return {
            "AZURE_VAULT_URL": self.url + "/",
            "REQUESTS_CA_BUNDLE": str(self._pem),
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": self._identity_url,
            "IDENTITY_HEADER": self._identity_header,
            "AZURE_MONITOR_CONNECTION_STRING": connection,
        }

    def put(self, name, secret):
        assert _NAME.fullmatch(name)
        self._secrets[name.lower()] = secret if isinstance(secret, str) else json.dumps(secret)

    def _identity(self, request, body):
        if request.headers["X-IDENTITY-HEADER"] != self._identity_header:
            return 401, {"statusCode": 401, "message": "The identity header is wrong."}
        (resource,) = parse_qs(urlsplit(request.path).query)["resource"]
        token = uuid4().hex
        self._tokens.add((resource, f"Bearer {token}"))
        return 200, {"access_token": token, "expires_on": str(int(time.time()) + 3600), "resource": resource}

    def _vault(self, request, body):
        if self.outage:
            return _error(self.outage, "ServiceUnavailable")
        if (self._resource, request.headers["Authorization"]) not in self._tokens:
            challenge = f'Bearer authorization="{self._identity_url}/{_TENANT}", resource="{self._resource}"'
            return *_error(401, "Unauthorized"), {"WWW-Authenticate": challenge}
        address = urlsplit(request.path)
        name = unquote(address.path).removeprefix("/secrets/").removesuffix("/").lower()
        if not _NAME.fullmatch(name) or "api-version" not in parse_qs(address.query):
            return _error(400, "BadParameter")
        if name == "locked":
            return _error(403, "Forbidden")
        if name not in self._secrets:
            return _error(404, "SecretNotFound")
        return 200, {"value": self._secrets[name], "id": f"{self.url}/secrets/{name}/{uuid4().hex}", "attributes": {}}

    def _ingest(self, request, body):
        if self.outage or request.path != "/v2.1/track":
            return self.outage or 404, {}
        envelopes = json.loads(body)
        traces = [envelope["data"]["baseData"] for envelope in envelopes]
        if any(envelope["iKey"] != self._key for envelope in envelopes) or not all(map(_is_valid, traces)):
            return 400, {"itemsReceived": len(traces), "itemsAccepted": 0}
        self.traces += traces
        return 200, {"itemsReceived": len(traces), "itemsAccepted": len(traces), "errors": []}


def _is_valid(trace):
    return 0 < len(trace["message"]) <= 32_768 and trace["severityLevel"] in range(5)


def _error(status, code):
    return status, {"error": {"code": code, "message": code}}
