"""Requests to Grist's REST API, one at a time, with retries and with errors in our words."""

from __future__ import annotations

import json
from functools import partial
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote

from ekg.errors import MappingError

if TYPE_CHECKING:
    from requests import Response

ATTEMPTS = 6
BACKOFF = 1.0
MAX_REPLY_BYTES = 2**30
_RETRIED = (429, 500, 502, 503, 504)
_TIMEOUT = 120


class PartUnavailable(MappingError):
    """The server will not give this part of a document, or not in one reply. Other parts may still be readable."""


class Forbidden(PartUnavailable):
    """The API key may not read this part."""


class Api:
    def __init__(self, server_url: str, doc_id: str, key: str | None) -> None:
        server = server_url.rstrip("/").removesuffix("/api")
        self.title = f"Grist document {doc_id} at {server}"
        self._base = f"{server}/api/docs/{quote(doc_id, safe='')}"
        if key and not (key.isascii() and key.isprintable()):
            raise MappingError("the Grist API key holds a character that no key has. Copy it from Grist again.")
        self._key = key

    def get(self, path: str) -> Any:
        self.save(path, body := BytesIO())
        try:
            return json.loads(body.getvalue())
        except (ValueError, RecursionError):
            raise self.unexpected_reply() from None

    def save(self, path: str, file: IO[bytes]) -> None:
        from ekg.db import http as web  # A .grist file needs no HTTP client.

        retries = web.Retries.of(self.title, ATTEMPTS, BACKOFF, _RETRIED)
        try:
            web.fetch(self._base + path, partial(self._copy, file), key=self._key, retries=retries, timeout=_TIMEOUT)
        except web.Unreachable as error:
            raise MappingError(f"cannot read {self.title}: {error}. Check the server and its address.") from None

    def unexpected_reply(self) -> MappingError:
        return MappingError(f"the reply for {self.title} is not Grist's. Check the server's address.")

    def _copy(self, file: IO[bytes], reply: Response) -> None:
        if reply.status_code >= 300:
            raise self._explain(reply.status_code)
        file.seek(0)
        file.truncate()
        self._require_within_limit(reply.raw.length_remaining or 0)
        for block in reply.iter_content(1 << 20):
            self._require_within_limit(file.tell() + len(block))
            file.write(block)
        file.flush()

    def _require_within_limit(self, size: int) -> None:
        if size > MAX_REPLY_BYTES:
            limit = f"{MAX_REPLY_BYTES >> 20:,} MB"
            raise PartUnavailable(f"a reply for {self.title} is over {limit}. Read it from a .grist file.")

    def _explain(self, status: int) -> MappingError:
        remedy = {
            401: "Check the API key.",
            403: "Use the API key of a user who may view it.",
            404: "Check the document's id, and the server's address.",
            429: "The site is busy or its quota of API calls is used up. Run again later, or read a .grist file.",
        }.get(status, "Give the address that it redirects to." if status < 400 else "Check the server's log.")
        failure = {403: Forbidden, 404: PartUnavailable}.get(status, MappingError)
        return failure(f"cannot read {self.title}: HTTP {status}. {remedy}")
