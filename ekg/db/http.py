"""HTTP requests to Grist and to an embeddings endpoint: requests, with urllib3's Retry."""

from __future__ import annotations

import logging
import ssl
from collections.abc import Callable, Collection
from contextlib import suppress
from http.client import IncompleteRead
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError, InvalidHeader

LONGEST_WAIT = 60

T = TypeVar("T")

log = logging.getLogger(__name__)


class Unreachable(Exception):
    """No whole reply came. The message says why, and holds neither the URL nor a header."""


class Retries(Retry):
    """Gives up on a bad certificate at once, and logs each retry without the URL, whose query may hold a key."""

    server = ""

    @classmethod
    def of(cls, server: str, attempts: int, backoff: float, statuses: Collection[int]) -> Self:
        """`server` is its name in the log. After the last attempt, a reply with one of `statuses` is returned."""
        retries = cls(
            total=attempts - 1,
            allowed_methods=None,
            status_forcelist=statuses,
            raise_on_status=False,
            backoff_factor=backoff,
            backoff_max=LONGEST_WAIT,
            retry_after_max=LONGEST_WAIT,
        )
        retries.server = server
        return retries

    def increment(self, *args: Any, **details: Any) -> Self:
        error = details.get("error")
        if error and isinstance(_root_cause(error), ssl.SSLCertVerificationError):
            raise error
        following = super().increment(*args, **details)
        following.server = self.server
        problem = _reason(error) if error else f"HTTP {details['response'].status}"
        log.warning("%s: %s. Trying again.", self.server, problem)
        return following

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        # Some servers send a fraction of a second, which the standard does not allow.
        with suppress(InvalidHeader):
            return self.parse_retry_after(response.headers.get("Retry-After", "").partition(".")[0])
        return None


def _is_not_our_retry(record: logging.LogRecord) -> bool:
    return not any(isinstance(argument, Retries) for argument in record.args or ())


# urllib3's own warning of a retry quotes the URL.
logging.getLogger("urllib3.connectionpool").addFilter(_is_not_our_retry)


class _Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        """Trust the system's certificates too: requests alone knows only those of certifi."""
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https":
            pool["ssl_context"] = ssl.create_default_context()
        return host, pool


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """None is followed: a key must reach no other address than the one that was given."""


def fetch(
    url: str,
    read: Callable[[requests.Response], T],
    *,
    key: str | None,
    retries: Retries,
    timeout: float,
    json: Any = None,
) -> T:
    """GET the URL, or POST `json` to it, and give what `read` makes of the reply, whatever its status.

    If a reply breaks off, `read` is called again with a new one. `timeout` bounds each silence, in seconds.
    """

    # As `auth`, since requests would replace a plain header with a login from ~/.netrc.
    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"User-Agent": "ekg-etl"} | ({"Authorization": f"Bearer {key}"} if key else {}))
        return request

    method = "GET" if json is None else "POST"
    try:
        while True:
            with _Session() as session:
                session.mount(f"{urlsplit(url).scheme}://", _Adapter(max_retries=retries))
                with session.request(method, url, json=json, auth=authorize, timeout=timeout, stream=True) as reply:
                    try:
                        return read(reply)
                    except requests.RequestException as error:
                        # The adapter's retries end with the headers. A body that breaks off uses up the same ones.
                        retries = (reply.raw.retries or retries).increment(method, error=error)  # type: ignore[assignment]
            retries.sleep()
    except (OSError, HTTPError, ValueError) as error:
        raise Unreachable(_reason(error)) from None


def _root_cause(error: BaseException) -> BaseException:
    wrapped = [inner for inner in (error.__cause__, *error.args) if isinstance(inner, BaseException)]
    return _root_cause(wrapped[0]) if wrapped else error


def _reason(error: BaseException) -> str:
    """Only the system's own errors are quoted. Those of requests and urllib3 may hold the URL."""
    cause = _root_cause(error)
    if isinstance(cause, IncompleteRead) or isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the reply was cut short"
    is_quotable = isinstance(cause, OSError) and not isinstance(cause, requests.RequestException)
    return str(cause) if is_quotable else type(cause).__name__
