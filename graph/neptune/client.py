"""Requests to a Neptune cluster: signing, retries by error code, and errors that quote no value."""

from __future__ import annotations

import logging
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from functools import cache, cached_property, partial
from threading import Lock, Thread
from typing import Any

import boto3
import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from graph.batching import TooLarge
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.neptune.settings import NeptuneSettings
from graph.neptune.values import from_graphson
from graph.retries import with_retries
from graph.watchdog import Watchdog

FIRST_WAIT = 0.25
_MAX_WAIT = 15
# Well above the cluster's own limit on a query, so that a write is never replayed while it still runs.
_READ_SECONDS = 900
_GRAPHSON_3 = "application/vnd.gremlin-v3.0+json"

_CONNECTION_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError)
_BUSY = {"Throttling", "TooManyRequests", "QueryLimitExceeded", "CancelledByMaintenance", "ClientTimeout"}
_BUSY |= {"502", "503", "504"}
_RETRIED_LONG = {*_BUSY, "ConcurrentModification", "ReadOnlyViolation"}
_OVER_LIMIT = {"MemoryLimitExceeded", "TimeLimitExceeded"}
_RETRIED_BRIEFLY = {*_OVER_LIMIT, "ConstraintViolation", "FailureByQuery"}
_BAD_CONTENT = {"ConstraintViolation", "InvalidParameter", "IllegalArgument", "InvalidNumericData", "QueryTooLarge"}

log = logging.getLogger(__name__)


class RequestFailed(GraphError):
    """Neptune answered with this error code."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class OverLimit(RequestFailed, TooLarge):
    """The request ran out of time or memory. A smaller one may not."""


class AccessDenied(GraphUnavailable):
    """IAM does not allow the request."""


class NeptuneClient:
    """Thread-safe. A connection error is retried only if the cluster has answered at least once."""

    def __init__(self, settings: NeptuneSettings) -> None:
        self._settings = settings
        self._has_answered = False
        self._lock = Lock()
        self._requests: set[Future[dict[str, Any]]] = set()
        self._watchdog = Watchdog(f"Neptune at {settings.url}", settings.stall_limit, self._ping, self._abort)
        try:
            core = botocore.session.get_session()
            self._session = boto3.Session(region_name=settings.region, botocore_session=core)
            core.register_component("data_loader", _service_models())
            self._api = self._connect()
        except exceptions.NoRegionError:
            raise GraphConfigError("The endpoint does not tell Neptune's region. Set AWS_REGION.") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise GraphConfigError(f"No client for Neptune can be made: {error}. Check the AWS settings.") from None
        self.region: str = self._session.region_name

    @cached_property
    def s3(self) -> Any:
        with self._lock:
            return self._session.client("s3", config=Config(retries={"mode": "standard"}))

    def read(self, script: str) -> list[Any]:
        result = self.call("execute_gremlin_query", gremlinQuery=script, serializer=_GRAPHSON_3)["result"]
        return list(from_graphson(result["data"]))

    def write(self, script: str) -> None:
        """As `read`, but a failure that an element's content can cause is GraphRefused."""
        try:
            self.read(script)
        except RequestFailed as error:
            if error.code in _BAD_CONTENT:
                raise GraphRefused(f"Neptune refused the row with {error.code}. Check its id and values.") from None
            raise

    def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """The answer to one operation of the `neptunedata` API, which must be safe to repeat."""
        request = partial(self._send, operation, parameters)
        try:
            return with_retries(request, self._retry_for, self._before_retry, FIRST_WAIT, _MAX_WAIT)
        except exceptions.ClientError as error:
            # Neptune's own message may quote the script, and so the values.
            raise self._translate(operation, error) from None
        except _CONNECTION_ERRORS as error:
            raise GraphUnavailable(
                f"Neptune at {self._settings.url} cannot be reached ({type(error).__name__}). "
                "Check EKG_TARGET_ENDPOINT, and that this machine has a route into the cluster's VPC."
            ) from None
        except exceptions.BotoCoreError as error:
            raise GraphUnavailable(
                f"A request to Neptune cannot be signed ({type(error).__name__}). Check the AWS credentials."
            ) from None

    def close(self) -> None:
        self._api.close()

    def _connect(self, seconds: float | None = None) -> Any:
        signature = "v4" if self._settings.iam_auth else UNSIGNED
        config = Config(
            signature_version=signature,
            retries={"total_max_attempts": 1},
            connect_timeout=seconds or 15,
            read_timeout=seconds or max(_READ_SECONDS, self._settings.stall_limit),
            tcp_keepalive=True,
        )
        with self._lock:
            return self._session.client("neptunedata", endpoint_url=self._settings.url, config=config)

    def _send(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """botocore cannot cancel a request, so it runs in a thread that is abandoned if the server stalls."""

        def request() -> None:
            with suppress(InvalidStateError):
                try:
                    future.set_result(getattr(self._api, operation)(**parameters))
                except Exception as error:
                    future.set_exception(error)

        future: Future[dict[str, Any]] = Future()
        self._requests.add(future)
        try:
            with self._watchdog.watching():
                Thread(target=request, name="Neptune request", daemon=True).start()
                answer = future.result()
        finally:
            self._requests.discard(future)
        self._has_answered = True
        return answer

    def _ping(self, seconds: float) -> None:
        # "Access denied" is an answer too, so the account needs no permission for this call.
        with suppress(exceptions.ClientError), closing(self._connect(seconds)) as client:
            client.get_engine_status()

    def _abort(self) -> None:
        for future in self._requests.copy():
            future.cancel()

    def _retry_for(self, error: BaseException | None) -> float | None:
        if _code(error) in _RETRIED_LONG or (isinstance(error, _CONNECTION_ERRORS) and self._has_answered):
            return self._settings.retry_seconds
        return 0 if _code(error) in _RETRIED_BRIEFLY else None

    def _before_retry(self, error: BaseException | None, wait: float) -> None:
        code = _code(error)
        log.warning("A request to Neptune failed with %s. Trying again in %.2f s.", code, wait)
        if code == "ReadOnlyViolation":
            # After a failover the open connections lead to a replica. New ones look the writer up again.
            stale, self._api = self._api, self._connect()
            stale.close()

    def _translate(self, operation: str, error: exceptions.ClientError) -> GraphError:
        code = _code(error)
        fact = f"Neptune answered {operation} with {code}."
        if error.response["ResponseMetadata"]["HTTPStatusCode"] in (401, 403):
            if self._settings.iam_auth:
                return AccessDenied(f"{fact} Check the AWS credentials, the region and the neptune-db actions allowed.")
            return AccessDenied(f"{fact} If the cluster has IAM authentication, set EKG_TARGET_IAM_AUTH=true.")
        if code == "ReadOnlyViolation":
            return GraphUnavailable(f"{fact} Set EKG_TARGET_ENDPOINT to the cluster's endpoint, not a reader's.")
        if code in _BUSY:
            return GraphUnavailable(f"{fact} Use fewer workers, or raise EKG_TARGET_RETRY_SECONDS.")
        if code in _OVER_LIMIT:
            return OverLimit(f"{fact} Raise the cluster's neptune_query_timeout, or use a larger instance.", code)
        return RequestFailed(f"{fact} The cluster's audit log has the request.", code)


@cache
def _service_models() -> Any:
    """Shared between sessions, since loading botocore's service models takes longer than most requests."""
    return botocore.session.get_session().get_component("data_loader")


def _code(error: BaseException | None) -> str:
    """Neptune's error code without its `Exception`, which says more than the HTTP status does."""
    if isinstance(error, exceptions.ClientError):
        return str(error.response["Error"].get("Code")).removesuffix("Exception")
    return type(error).__name__
