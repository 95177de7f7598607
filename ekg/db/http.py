"""HTTP requests to Grist and to an embeddings endpoint.

tenacity does the retrying, since urllib3's Retry stops at the headers and would not repeat a body that breaks off.
"""

from __future__ import annotations

import logging
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.client import IncompleteRead
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

LONGEST_WAIT = 60

T = TypeVar("T")

log = logging.getLogger(__name__)


class Unreachable(Exception):
    """No whole reply came. The message says why, and holds neither the URL nor a header."""


@dataclass(frozen=True)
class Retries:
    server: str
    """Its name in the log. The URL is never logged, since its query may hold a key."""
    attempts: int
    backoff: float
    is_busy: Callable[[requests.Response], bool]
    """Whether a reply calls for another attempt. The last attempt's reply is read whatever it is."""

    def wait(self, state: RetryCallState) -> float:
        """The seconds that the server asks for. Otherwise none at first, and then a doubling back-off."""
        reply = getattr(state.outcome and state.outcome.exception(), "response", None)
        if reply is not None:
            # Some servers send a fraction of a second, which the standard does not allow.
            with suppress(InvalidHeader):
                if asked := Retry().parse_retry_after(reply.headers.get("Retry-After", "").partition(".")[0]):
                    return min(asked, LONGEST_WAIT)
        return wait_exponential(self.backoff, LONGEST_WAIT)(state) if state.attempt_number > 1 else 0

    def announce(self, state: RetryCallState) -> None:
        if error := state.outcome and state.outcome.exception():
            log.warning("%s: %s. Trying again.", self.server, _reason(error))


class _Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        """Trust the system's certificates too: requests alone knows only those of certifi."""
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        pool["ssl_context"] = ssl.create_default_context()
        return host, pool


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Follow no redirect, so that a key reaches only the address that was given."""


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
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(retries.attempts),
        wait=retries.wait,
        before_sleep=retries.announce,
        reraise=True,
    )

    def attempt() -> T:
        with _Session() as session:
            session.mount("https://", _Adapter())
            with session.request(method, url, json=json, auth=authorize, timeout=timeout, stream=True) as reply:
                if retrying.statistics["attempt_number"] < retries.attempts and retries.is_busy(reply):
                    reply.raise_for_status()
                return read(reply)

    try:
        return retrying(attempt)
    except (OSError, HTTPError, ValueError) as error:
        raise Unreachable(_reason(error)) from None


def _is_transient(error: BaseException) -> bool:
    is_lasting = isinstance(error, ValueError) or isinstance(_root_cause(error), ssl.SSLCertVerificationError)
    return isinstance(error, requests.RequestException) and not is_lasting


def _root_cause(error: BaseException) -> BaseException:
    wrapped = [inner for inner in (error.__cause__, *error.args) if isinstance(inner, BaseException)]
    return _root_cause(wrapped[0]) if wrapped else error


def _reason(error: BaseException) -> str:
    """Only the system's own errors are quoted. Those of requests and urllib3 may hold the URL."""
    if isinstance(error, requests.HTTPError):
        return f"HTTP {error.response.status_code}"
    cause = _root_cause(error)
    if isinstance(cause, IncompleteRead) or isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the reply was cut short"
    is_quotable = isinstance(cause, OSError) and not isinstance(cause, requests.RequestException)
    return str(cause) if is_quotable else type(cause).__name__
