"""Vectors from any endpoint that speaks OpenAI's embeddings API."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import TYPE_CHECKING
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, build_opener

import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from ekg.embeddings.embedder import Embedder, TextRefused, Vector
from ekg.errors import EkgError, SettingsError
from ekg.web import NoRedirects, seconds_to_wait

if TYPE_CHECKING:
    from ekg.credentials import Credentials
    from ekg.settings import Settings

OPENAI = "https://api.openai.com/v1"
ATTEMPTS = 8
FIRST_WAIT = 0.5
TIMEOUT = 300
# More than any model reads. The rest of a text is not sent.
_MOST_CHARACTERS = 200_000

log = logging.getLogger(__name__)


class _Passing(EkgError):
    def __init__(self, message: str, reply: HTTPError | None = None) -> None:
        super().__init__(message)
        self.reply = reply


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
        retrying = Retrying(
            retry=retry_if_exception_type(_Passing), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
        )
        return [vector for part in self._parts(texts) for vector in retrying(self._request, part)]

    def _parts(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """A token is at least one byte, so counting bytes keeps within the limit with no tokenizer."""
        part: list[str] = []
        size = 0
        for text in (text.lstrip()[:_MOST_CHARACTERS] if len(text) > _MOST_CHARACTERS else text for text in texts):
            if part and size + len(text.encode()) > self.settings.embeddings_max_tokens_per_batch:
                yield part
                part, size = [], 0
            part.append(text)
            size += len(text.encode())
        yield part

    def _request(self, texts: list[str]) -> list[Vector]:
        body = {"model": self.model, "input": texts} | ({"dimensions": self.dimension} if self.dimension else {})
        request = Request(self._url, orjson.dumps(body), {"Content-Type": "application/json"} | self._login())
        try:
            with build_opener(NoRedirects).open(request, timeout=TIMEOUT) as response:
                reply = response.read()
        except HTTPError as error:
            with error:
                raise self._explain(error) from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise _Passing(f"{self._where} cannot be reached: {reason}. Check EKG_EMBEDDINGS_URL.") from None
        with suppress(ValueError, LookupError, TypeError):
            by_index = {item["index"]: list(map(float, item["embedding"])) for item in orjson.loads(reply)["data"]}
            return [by_index[index] for index in range(len(texts))]
        raise EkgError(f"{self._where} did not answer with a vector for each text. Check EKG_EMBEDDINGS_URL.")

    def _login(self) -> dict[str, str]:
        ref = self.settings.ekg_embeddings_secret_ref
        key = str((self.credentials.resolve(ref).get("password") if ref else os.environ.get("OPENAI_API_KEY")) or "")
        if not re.fullmatch(r"[!-~]*", key := key.strip()) or (self._is_openai and not key):
            raise SettingsError(
                "There is no valid key for the embeddings endpoint. Set OPENAI_API_KEY or EKG_EMBEDDINGS_SECRET_REF, "
                "or embed on this machine with EKG_EMBEDDER=onnx."
            )
        return {"Authorization": f"Bearer {key}"} if key else {}

    def _explain(self, error: HTTPError) -> EkgError:
        """The reply's own message is left out: it may quote a text or the key."""
        code = ""
        with suppress(ValueError, LookupError, TypeError, OSError, HTTPException):
            code = "".join(re.findall(r"^[a-z_]{1,40}$", orjson.loads(error.read())["error"]["code"]))
        fact = f"{self._where} answered {error.code}" + (f" ({code})." if code else ".")
        if code == "insufficient_quota":
            return EkgError(f"{fact} Add credit to the account, then run again.")
        if error.code in (408, 409, 429) or error.code >= 500:
            return _Passing(f"{fact} Run again later, or lower EMBEDDINGS_MAX_BATCH_SIZE.", error)
        if error.code in (400, 413, 422):
            return TextRefused(f"{fact} Check EMBEDDINGS_MODEL, and unset EMBEDDINGS_DIM if its length is fixed.")
        if error.code in (401, 403):
            return EkgError(f"{fact} Check OPENAI_API_KEY, or the secret of EKG_EMBEDDINGS_SECRET_REF.")
        return EkgError(f"{fact} Check EMBEDDINGS_MODEL, and EKG_EMBEDDINGS_URL, which usually ends in /v1.")


def _wait(state: RetryCallState) -> float:
    reply = getattr(state.outcome and state.outcome.exception(), "reply", None)
    seconds = seconds_to_wait(FIRST_WAIT, state.attempt_number, reply)
    if state.attempt_number < ATTEMPTS:
        log.warning("The embeddings endpoint is busy or away. Trying again in %.1f s.", seconds)
    return seconds
