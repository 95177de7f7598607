"""The client for Cosmos DB: its address, retries, request splitting and error messages."""

from __future__ import annotations

import json
import logging
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from gremlin_python.driver.aiohttp.transport import AiohttpTransport
from gremlin_python.driver.client import Client
from gremlin_python.driver.protocol import GremlinServerError
from gremlin_python.driver.serializer import GraphSONSerializersV2d0

from graph.base import GraphTargetConfig
from graph.batching import PAGE_BYTES, TooLarge, in_parts
from graph.cosmos.scripts import fits, pack_branches, union
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.gremlin import extract_bindings
from graph.options import retry_seconds, stall_limit
from graph.retries import with_retries

log = logging.getLogger(__name__)

T = TypeVar("T")

_PORTS = {"wss": 443, "ws": 80}
# The service ends every request after 30 s, so a healthy one always answers within the minimum.
MIN_ANSWER_SECONDS, _MAX_ANSWER_SECONDS = 35, 90
_ANSWER_BYTES = 2 * PAGE_BYTES
_FRAME_BYTES = 256 * 2**20
_PAGE = 2000

_THROTTLED = 429
_CONFLICTS = (404, 409, 412, 449)
_DISCONNECTED = (None, 503, 1007, 1008)
_OVER_LIMIT = (_THROTTLED, 408, 1003, 1009)

_TIME_SPAN = re.compile(r"(?:(\d+)\.)?(\d+):(\d+):(\d+(?:\.\d+)?)")

WRONG_PARTITION_KEY = (
    "The graph is not partitioned by the property that EKG_TARGET_PARTITION_KEY names. "
    "Set it to the graph's partition key, without the leading slash."
)


class AnswerTooLarge(GraphError):
    """The answer was dropped, as it would take too much memory. Ask for fewer elements."""


class _Failure(Exception):
    """One failed request. `code` is the service's status code, or None if it gave no answer."""

    is_timeout = False

    def __init__(self, code: int | None, message: str = "", retry_after: float | None = None) -> None:
        self.code, self.message, self.retry_after = code, message, retry_after


class _Serializer(GraphSONSerializersV2d0):  # type: ignore[misc]
    """Skips the driver's slow search for typed values when the answer is plain JSON, and limits the answer's size."""

    received = 0
    """The bytes of the answer so far. The driver keeps them all."""

    def deserialize_message(self, message: bytes) -> Any:
        self.received += len(message)
        if self.received > _ANSWER_BYTES:
            raise AnswerTooLarge("Many vertices or edges in Cosmos DB share one id. Delete the copies.")
        return json.loads(message) if b'"@type"' not in message else super().deserialize_message(message)


class CosmosClient:
    """Runs idempotent scripts, one at a time. Its errors are never chained to the driver's, which may quote a value."""

    def __init__(self, config: GraphTargetConfig) -> None:
        self._address = host_and_port(config.endpoint)
        self._graph = graph_path(config)
        if not config.password:
            raise GraphConfigError("The secret for Cosmos DB has no password. Set it to a key of the account.")
        self._seconds = retry_seconds(config)
        self._stall_limit = stall_limit(config)
        self._answer_seconds = min(max(self._stall_limit, MIN_ANSWER_SECONDS), _MAX_ANSWER_SECONDS)
        self._serializer = _Serializer()
        self._config = config
        self._driver: Client | None = None
        self._resources = ExitStack()
        self._has_answered = False
        # At DEBUG the driver logs every binding, and at ERROR every failure, even if the retry succeeds.
        logging.getLogger("gremlinpython").setLevel(logging.CRITICAL)
        try:
            self.run("V().limit(1).count()")
        except GraphError:
            self.close()
            raise

    def run(self, script: str, can_shrink: bool = False) -> list[Any]:
        """The script's results. With `can_shrink`, lasting throttling raises TooLarge, so the caller can send less."""
        started = time.monotonic()

        def retry_for(error: BaseException | None) -> float | None:
            if not isinstance(error, _Failure) or (error.code in _DISCONNECTED and not self._has_answered):
                return None
            if error.is_timeout and time.monotonic() - started >= self._stall_limit:
                return None
            if error.code in _DISCONNECTED or (error.retry_after is not None and not can_shrink):
                return self._seconds
            return 0 if error.code in _CONFLICTS or error.retry_after is not None else None

        try:
            return with_retries(partial(self._send, *extract_bindings(f"g.{script}")), retry_for, self._log_retry)
        except _Failure as failure:
            if can_shrink and failure.retry_after:
                time.sleep(failure.retry_after)
            raise self._translate(failure, can_shrink) from None

    def run_in_parts(self, build: Callable[[Sequence[T]], str], items: Sequence[T], packed: bool = False) -> list[Any]:
        """The results of the script that `build` makes for the items. A request that is too large is halved.

        `packed` says that the script is known to be within the size limit, so it need not be measured.
        """

        def send(part: Sequence[T]) -> list[Any]:
            script, can_shrink = build(part), len(part) > 1
            if can_shrink and not (packed or fits(script)):
                raise TooLarge
            return self.run(script, can_shrink)

        return [result for results in in_parts(send, items, len(items) or 1) for result in results]

    def run_branches(self, branches: Sequence[str]) -> int:
        """Run independent traversals in as few requests as possible. Returns how many results they had in all."""
        return sum(count for group in pack_branches(branches) for count in self.run_in_parts(union, group, packed=True))

    def run_page(self, build: Callable[[int], str]) -> tuple[list[Any], int]:
        """Run `build(limit)`, halving the limit until the service can answer. Returns the results and that limit."""
        limit = _PAGE
        while True:
            try:
                return self.run(build(limit), can_shrink=limit > 3), limit
            except (TooLarge, AnswerTooLarge):
                if limit <= 3:
                    raise
                limit //= 2

    def close(self) -> None:
        self._driver = None
        self._resources.close()

    def _send(self, text: str, bindings: dict[str, Any]) -> list[Any]:
        client = self._driver = self._driver or self._connect()
        self._serializer.received = 0
        try:
            results: list[Any] = client.submit(text, bindings).all().result()
        except GremlinServerError as error:
            attributes = error.status_attributes or {}
            code = attributes.get("x-ms-status-code", 401 if error.status_code == 401 else None)
            failure = _Failure(code, str(error.status_message), _seconds(attributes.get("x-ms-retry-after-ms")))
        except AnswerTooLarge:
            self.close()  # The rest of the answer is still on its way.
            raise
        except Exception as error:  # A socket that is refused or closed gives a bare Exception or RuntimeError.
            failure = _Failure(None)
            failure.is_timeout = isinstance(error, TimeoutError)
        else:
            self._has_answered = True
            return results
        if failure.code in _DISCONNECTED:
            self.close()  # The driver would keep a closed socket in its pool for ever.
        raise failure

    def _connect(self) -> Client:
        # Made here, since the client does not close a transport that failed to connect.
        transport = AiohttpTransport(
            read_timeout=self._answer_seconds, write_timeout=_MAX_ANSWER_SECONDS, max_content_length=_FRAME_BYTES
        )
        self._resources.enter_context(closing(transport))
        client = Client(
            self._config.endpoint.strip(),
            "g",
            transport_factory=lambda: transport,
            pool_size=1,
            message_serializer=self._serializer,
            username=self._graph,
            password=self._config.password,
            enable_user_agent_on_connect=False,
        )
        return self._resources.enter_context(closing(client))

    def _log_retry(self, error: BaseException | None, wait: float) -> None:
        code = getattr(error, "code", None)
        # The service throttles every large load, so throttling deserves no warning.
        level = logging.WARNING if code in _DISCONNECTED else logging.DEBUG
        log.log(level, "Cosmos DB at %s: %s. Trying again in %.2f s.", self._address, code or "no answer", wait)

    def _translate(self, failure: _Failure, can_shrink: bool) -> GraphError:
        code = failure.code
        if failure.is_timeout:
            return GraphUnavailable(
                f"Cosmos DB at {self._address} gave no answer in time (EKG_STALL_LIMIT). "
                "Check the account's health and the network, then run again."
            )
        if code in _DISCONNECTED:
            return GraphUnavailable(
                f"Cannot reach Cosmos DB at {self._address}. Check EKG_TARGET_ENDPOINT and the account's firewall."
            )
        if code in (401, 403):
            return GraphUnavailable(
                f"Cosmos DB at {self._address} turned the request down ({code}). "
                "Check that the secret's password is a read-write key of the account, and the account's firewall."
            )
        if code == 404 and "Owner resource" in failure.message:
            return GraphConfigError(
                f"Cosmos DB at {self._address} has no graph {self._graph}. Create it, or correct the secret's username."
            )
        if failure.retry_after is not None and not can_shrink:
            return GraphUnavailable(
                f"Cosmos DB still throttles the smallest request after {self._seconds} s. "
                "Raise the graph's throughput or EKG_TARGET_RETRY_SECONDS."
            )
        if code in _OVER_LIMIT:
            return TooLarge(f"The smallest request passes a limit of Cosmos DB ({code}). Raise the graph's throughput.")
        if code == 409:
            return GraphRefused(
                "Another vertex or edge has this id in the same partition. Delete it, or change the id."
            )
        if code == 413:
            return GraphRefused("The element would pass Cosmos DB's 2 MB. Cut its values with transform_expr.")
        if "partition key property" in failure.message.lower():
            return GraphConfigError(WRONG_PARTITION_KEY)
        return GraphError(
            f"Cosmos DB failed a request with status {code}. The account's diagnostic log has the reason."
        )


def host_and_port(endpoint: str) -> str:
    with suppress(ValueError):
        url = urlsplit(endpoint.strip())
        if url.scheme in _PORTS and url.hostname and not url.username:
            return f"{url.hostname}:{url.port or _PORTS[url.scheme]}"
    raise GraphConfigError(
        "EKG_TARGET_ENDPOINT is not a Gremlin endpoint of Cosmos DB. "
        "Set it to wss://<account>.gremlin.cosmos.azure.com:443/."
    )


def graph_path(config: GraphTargetConfig) -> str:
    path = (config.username or "").strip()
    if not re.fullmatch("/dbs/[^/]+/colls/[^/]+", path):
        raise GraphConfigError(
            "The username for Cosmos DB must name the graph. "
            "Set EKG_TARGET_SECRET_REF to a secret whose username is /dbs/<database>/colls/<graph>."
        )
    return path


def _seconds(time_span: object) -> float | None:
    """Despite its name, x-ms-retry-after-ms is a .NET TimeSpan, such as 00:00:01.2500000."""
    if found := _TIME_SPAN.fullmatch(str(time_span)):
        return sum(float(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
    return None
