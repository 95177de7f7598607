"""Stand-ins for the REST interfaces of Secret Manager and Cloud Logging, and for a service account's token server."""

import base64
import json
import re
from contextlib import ExitStack
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import uuid4

from google.auth import jwt

from .web_service import identity, serving

PROJECT = "shop-project"

_ACCESS = re.compile(r"/v1/projects/([^/]+)/secrets/([A-Za-z0-9_-]{1,255})/versions/(latest|\d+):access")
_SEVERITIES = {"DEFAULT", "DEBUG", "INFO", "NOTICE", "WARNING", "ERROR", "CRITICAL", "ALERT", "EMERGENCY"}


class GoogleServices:
    """The secret `locked` is forbidden. While `outage` is set, both services answer with that status."""

    def __init__(self, folder):
        self._key_file = folder / "account.json"
        self._versions, self._tokens = {}, set()
        self.entries, self.outage = [], None

    def __enter__(self):
        key, self._certificate = identity()
        self._stack = ExitStack()
        self.url = self._stack.enter_context(serving(self._answer))
        account = {"type": "service_account", "client_email": "etl@example.com", "private_key": key}
        self._key_file.write_text(json.dumps(account | {"project_id": PROJECT, "token_uri": f"{self.url}/token"}))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def variables(self):
        return {
            "GCP_PROJECT": PROJECT,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self._key_file),
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_SECRETMANAGER": self.url + "/",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING": self.url + "/",
        }

    def put(self, name, secret, project=PROJECT):
        """Add a version. None adds one that is disabled."""
        text = json.dumps(secret) if isinstance(secret, dict) else secret
        self._versions.setdefault((project, name), []).append(text)

    def _answer(self, request, body):
        path = unquote(urlsplit(request.path).path)
        if path == "/token":
            if not self._is_signed(parse_qs(body.decode())["assertion"][0]):
                return 400, {"error": "invalid_grant"}
            self._tokens.add(token := uuid4().hex)
            return 200, {"access_token": token, "expires_in": 3600}
        if self.outage:
            return _error(self.outage, "UNAVAILABLE")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self._tokens and not self._is_signed(token):
            return _error(401, "UNAUTHENTICATED")
        return self._write(json.loads(body)) if path == "/v2/entries:write" else self._access(path)

    def _is_signed(self, token):
        try:
            return bool(jwt.decode(token, self._certificate, clock_skew_in_seconds=60))
        except ValueError:
            return False

    def _access(self, path):
        if not (match := _ACCESS.fullmatch(path)):
            return _error(400, "INVALID_ARGUMENT")
        project, name, version = match.groups()
        if name == "locked":
            return _error(403, "PERMISSION_DENIED")
        versions = self._versions.get((project, name), [])
        number = len(versions) if version == "latest" else int(version)
        if not 1 <= number <= len(versions):
            return _error(404, "NOT_FOUND")
        if versions[number - 1] is None:
            return _error(400, "FAILED_PRECONDITION")
        return 200, {"payload": {"data": base64.b64encode(versions[number - 1].encode()).decode()}}

    def _write(self, call):
        if not call["logName"].startswith(f"projects/{PROJECT}/logs/"):
            return _error(403, "PERMISSION_DENIED")
        if not all(map(_is_valid, call["entries"])):
            return _error(400, "INVALID_ARGUMENT")
        self.entries += call["entries"]
        return 200, {}


def _is_valid(entry):
    has_text_labels = all(isinstance(value, str) for value in entry.get("labels", {}).values())
    fits = len(json.dumps(entry)) <= 256 * 1024
    return has_text_labels and fits and entry["severity"] in _SEVERITIES and entry["resource"]["type"] == "global"


def _error(code, status):
    return code, {"error": {"code": code, "status": status, "message": status}}
