"""What the clients of Grist and of an embeddings endpoint share."""

from __future__ import annotations

from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler

LONGEST_WAIT = 60


class NoRedirects(HTTPRedirectHandler):
    """A key must reach no other address than the one that was given."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def seconds_to_wait(first_wait: float, attempt: int, error: BaseException | None) -> float:
    """After this attempt failed: twice as long each time, or longer if the reply's Retry-After asks for that."""
    asked = error.headers.get("Retry-After", "").partition(".")[0] if isinstance(error, HTTPError) else ""
    return float(min(max(first_wait * 2 ** (attempt - 1), int(asked) if asked.isdecimal() else 0), LONGEST_WAIT))
