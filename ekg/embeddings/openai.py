"""Vectors from any endpoint that speaks OpenAI's embeddings API."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

import orjson
from requests import Response
from urllib3.exceptions import HTTPError

from ekg.db.http import Retries, Unreachable, fetch
from ekg.embeddings.embedder import Embedder, TextRefused, Vector
from ekg.errors import EkgError, SettingsError
from ekg.settings import Settings
from ekg.settings.credentials import Credentials

OPENAI = "https://api.openai.com/v1"
ATTEMPTS = 8
BACKOFF = 0.5
TIMEOUT = 300
# More than any model reads. The rest of a text is not sent.
_MAX_CHARACTERS = 200_000
_RETRIED = (408, 409, 429, *range(500, 600))
_NO_CREDIT = "insufficient_quota"


class _LimitReached(Exception):
    """A 429 that is not retried. Its text is the reply's error code."""


class _Retries(Retries):
    def increment(self, *args: Any, **details: Any) -> Self:
        """An account without credit gets 429 too, and no wait helps it."""
        reply = details.get("response")
        if reply and reply.status == 429:
            with suppress(HTTPError):
                code = _error_code(reply.read(decode_content=True))
                if code == _NO_CREDIT or not self.total:
                    raise _LimitReached(code)
        return super().increment(*args, **details)


class OpenAiEmbedder(Embedder):
    """Even an address on this machine counts as remote: it may be a proxy."""

    default_model = "text-embedding-3-large"

    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        super().__init__(settings, credentials)
        base = (settings.ekg_embeddings_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")
        if not re.fullmatch(r"https?://[^/@\s]+(/[!-~]*)?", base):
            raise SettingsError("The embeddings address is not valid. Set EKG_EMBEDDINGS_URL to one such as " + OPENAI)
        self._is_openai = base == OPENAI
        if self._is_openai:
            self.model = self.model.removeprefix("openai/")  # LiteLLM's spelling, which Vedana's settings may have.
        if "text-embedding-3" in self.model:
            self.dimension = self.dimension or 1024
        url = urlsplit(base)
        self._url = url._replace(path=url.path.removesuffix("/embeddings") + "/embeddings").geturl()
        self._where = f"The embeddings endpoint at {url.netloc}"

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        return [vector for part in self._parts(texts) for vector in self._request(part)]

    def _parts(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """A token is at least one byte, so counting bytes keeps within the limit with no tokenizer."""
        part: list[str] = []
        size = 0
        for text in (text.lstrip()[:_MAX_CHARACTERS] if len(text) > _MAX_CHARACTERS else text for text in texts):
            if part and size + len(text.encode()) > self.settings.embeddings_max_tokens_per_batch:
                yield part
                part, size = [], 0
            part.append(text)
            size += len(text.encode())
        yield part

    def _request(self, texts: list[str]) -> list[Vector]:
        body = {"model": self.model, "input": texts} | ({"dimensions": self.dimension} if self.dimension else {})
        retries = _Retries.of(self._where, ATTEMPTS, BACKOFF, _RETRIED)
        try:
            reply = fetch(self._url, self._read, key=self._key(), retries=retries, timeout=TIMEOUT, json=body)
        except _LimitReached as error:
            raise self._explain(429, str(error)) from None
        except Unreachable as error:
            raise EkgError(f"{self._where} cannot be reached: {error}. Check EKG_EMBEDDINGS_URL.") from None
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return _vectors(orjson.loads(reply)["data"], len(texts))
        raise EkgError(f"{self._where} did not answer with a vector for each text. Check EKG_EMBEDDINGS_URL.")

    def _read(self, reply: Response) -> bytes:
        if reply.status_code >= 300:
            raise self._explain(reply.status_code, _error_code(reply.content))
        return reply.content

    def _key(self) -> str:
        ref = self.settings.ekg_embeddings_secret_ref
        key = str((self.credentials.resolve(ref).get("password") if ref else os.environ.get("OPENAI_API_KEY")) or "")
        if not re.fullmatch(r"[!-~]*", key := key.strip()) or (self._is_openai and not key):
            raise SettingsError(
                "There is no valid key for the embeddings endpoint. Set OPENAI_API_KEY or EKG_EMBEDDINGS_SECRET_REF, "
                "or embed on this machine with EKG_EMBEDDER=onnx."
            )
        return key

    def _explain(self, status: int, code: str) -> EkgError:
        """The reply's own message is left out: it may quote a text or the key."""
        fact = f"{self._where} answered {status}" + (f" ({code})." if code else ".")
        if code == _NO_CREDIT or status == 402:
            return EkgError(f"{fact} Add credit to the account, then run again.")
        if status in _RETRIED:
            return EkgError(f"{fact} Run again later, or lower EMBEDDINGS_MAX_BATCH_SIZE.")
        if status in (400, 413, 422):
            return TextRefused(f"{fact} Check EMBEDDINGS_MODEL, and unset EMBEDDINGS_DIM if its length is fixed.")
        if status in (401, 403):
            return EkgError(f"{fact} Check OPENAI_API_KEY, or the secret of EKG_EMBEDDINGS_SECRET_REF.")
        return EkgError(f"{fact} Check EMBEDDINGS_MODEL, and EKG_EMBEDDINGS_URL, which usually ends in /v1.")


def _error_code(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return "".join(re.findall(r"^[a-z_]{1,40}$", orjson.loads(body)["error"]["code"]))
    return ""


def _vectors(items: list[dict[str, Any]], count: int) -> list[Vector]:
    """In the order of the texts. Gemini leaves out an index of 0, and some servers number no item."""
    indexes = [item.get("index") or 0 for item in items]
    if not any(indexes):
        indexes = list(range(len(items)))
    if sorted(indexes) != list(range(count)):
        raise ValueError("The items are not one for each text.")
    by_index = dict(zip(indexes, items, strict=True))
    return [list(map(float, by_index[index]["embedding"])) for index in range(count)]
