"""Requests to Grist's REST API, one at a time, with retries and with errors in our words."""

from __future__ import annotations

import json
import logging
from contextlib import closing
from http.client import HTTPException, IncompleteRead
from io import BytesIO
from ssl import SSLCertVerificationError
from typing import IO, Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, build_opener

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from ekg.errors import MappingError
from ekg.web import NoRedirects, seconds_to_wait

ATTEMPTS = 6
FIRST_WAIT = 1.0
MAX_REPLY_BYTES = 2**30
_TIMEOUT = 120

log = logging.getLogger(__name__)


class Withheld(MappingError):
    """The server will not give this part of a document, or not at one go. It may give others."""


class Forbidden(Withheld):
    """The key lacks the right to it."""


class Api:
    def __init__(self, server_url: str, doc_id: str, key: str | None) -> None:
        server = server_url.rstrip("/").removesuffix("/api")
        self.title = f"Grist document {doc_id} at {server}"
        self._base = f"{server}/api/docs/{quote(doc_id, safe='')}"
        if key and not (key.isascii() and key.isprintable()):
            raise MappingError("the Grist API key holds a character that no key has. Copy it from Grist again.")
        self._headers = {"User-Agent": "ekg-etl"} | ({"Authorization": f"Bearer {key}"} if key else {})
        self._opener = build_opener(NoRedirects)

    def get(self, path: str) -> Any:
        self.save(path, body := BytesIO())
        try:
            return json.loads(body.getvalue())
        except (ValueError, RecursionError):
            raise self.foreign_reply() from None

    def save(self, path: str, file: IO[bytes]) -> None:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_wait,
            before_sleep=self._announce,
            reraise=True,
        )
        try:
            retrying(self._save_once, path, file)
        except HTTPError as error:
            raise self._explain(error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            raise MappingError(
                f"cannot read {self.title}: {_cause(error)}. Check the server and its address."
            ) from None

    def foreign_reply(self) -> MappingError:
        return MappingError(f"the reply for {self.title} is not Grist's. Check the server's address.")

    def _save_once(self, path: str, file: IO[bytes]) -> None:
        file.seek(0)
        file.truncate()
        try:
            reply = self._opener.open(Request(self._base + path, headers=self._headers), timeout=_TIMEOUT)
        except HTTPError as error:
            error.close()
            raise
        with closing(reply):
            while file.tell() + (reply.length or 0) <= MAX_REPLY_BYTES:
                if not (block := reply.read(1 << 20)):
                    if reply.length:
                        raise IncompleteRead(b"")
                    return file.flush()
                file.write(block)
        raise Withheld(f"a reply for {self.title} is over {MAX_REPLY_BYTES >> 20:,} MB. Read it from a .grist file.")

    def _announce(self, state: RetryCallState) -> None:
        cause = _cause(state.outcome.exception() if state.outcome else None)
        log.warning("%s: %s. Trying again in %.0f s.", self.title, cause, state.upcoming_sleep)

    def _explain(self, status: int) -> MappingError:
        remedy = {
            401: "Check the API key.",
            403: "Use the API key of a user who may view it.",
            404: "Check the document's id, and the server's address.",
            429: "The site is busy or its quota of API calls is used up. Run again later, or read a .grist file.",
        }.get(status, "Give the address that it redirects to." if status < 400 else "Check the server's log.")
        failure = {403: Forbidden, 404: Withheld}.get(status, MappingError)
        return failure(f"cannot read {self.title}: HTTP {status}. {remedy}")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, HTTPError):
        return error.code in (429, 500, 502, 503, 504)
    is_lasting = isinstance(getattr(error, "reason", error), SSLCertVerificationError | ValueError)
    return isinstance(error, OSError | HTTPException) and not is_lasting


def _wait(state: RetryCallState) -> float:
    """Grist sends no Retry-After, but a proxy before it may."""
    return seconds_to_wait(FIRST_WAIT, state.attempt_number, state.outcome.exception() if state.outcome else None)


def _cause(error: BaseException | None) -> str:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    return "the reply was cut short" if isinstance(error, IncompleteRead) else str(getattr(error, "reason", error))
