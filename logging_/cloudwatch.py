"""The log target `cloudwatch`: AWS CloudWatch Logs, through watchtower."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from watchtower import CloudWatchLogHandler

from .formats import JsonFormatter
from .shipping import TargetUnavailable, mark_shipping_thread

_CONFIG = Config(connect_timeout=5, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 2})


class CloudWatch:
    """Each event is a JSON line, whose fields Logs Insights finds by itself."""

    def __init__(self, setting: Callable[[str], str]) -> None:
        group = setting("EKG_LOG_GROUP") or "/ekg-etl"
        stream = setting("EKG_LOG_STREAM") or "ekg-etl"
        if not re.fullmatch(r"[\w./#-]{1,512}", group, re.ASCII):
            raise TargetUnavailable("EKG_LOG_GROUP is not valid. Use up to 512 letters, digits and _ - / . #")
        if not re.fullmatch(r"[^:*]{1,512}", stream):
            raise TargetUnavailable("EKG_LOG_STREAM is not valid. Use up to 512 characters other than : and *")
        try:
            session = boto3.Session(region_name=setting("AWS_REGION") or None)
            if not session.region_name:
                raise TargetUnavailable("AWS_REGION is not set")
        except BotoCoreError as error:
            raise TargetUnavailable(f"{type(error).__name__}. Check the AWS profile") from None
        self._client = _RecordingClient(session)
        self._handler = _Handler(
            log_group_name=group,
            log_stream_name=stream.replace("{", "{{").replace("}", "}}"),  # Watchtower takes it for a template.
            boto3_client=cast(Any, self._client),
            create_log_group=False,  # That would call AWS here, and need more rights than to write.
        )
        self._handler.setFormatter(JsonFormatter())

    def send(self, records: Sequence[logging.LogRecord]) -> None:
        self._client.reset()
        self._handler.deliver(records)
        if self._client.accepted < len(records):
            raise TargetUnavailable(self._client.problem or "it did not take every record")


class _Handler(CloudWatchLogHandler):
    # Rely on the client's timeouts instead. If flush gave up first, this batch's result would count for the next.
    FLUSH_TIMEOUT = 24 * 3600

    def deliver(self, records: Sequence[logging.LogRecord]) -> None:
        for record in records:
            self.emit(record)  # type: ignore[no-untyped-call]
        super().flush()  # type: ignore[no-untyped-call]

    def handleError(self, record: logging.LogRecord) -> None:
        """Fail the batch, instead of printing a traceback as `logging` would."""
        raise TargetUnavailable("watchtower cannot queue a record")

    def flush(self) -> None:
        """Python calls this and `close` at exit, after our grace period. Neither may wait for the service again."""

    def close(self) -> None:
        logging.Handler.close(self)


class _RecordingClient:
    """Wraps the boto3 client to record whether each batch was accepted, since watchtower only warns of a failure."""

    def __init__(self, session: boto3.Session) -> None:
        self._session = session
        self.reset()

    def reset(self) -> None:
        self.accepted = 0
        self.problem: str | None = None
        self._may_create = True

    @property
    def exceptions(self) -> Any:
        return self._logs.exceptions

    def put_log_events(self, **request: Any) -> dict[str, Any]:
        """Raises only the first time that the stream is missing. Watchtower then creates the stream and retries."""
        mark_shipping_thread()
        if self.problem:
            return {}
        try:
            if self._logs.put_log_events(**request).get("rejectedLogEventsInfo"):
                self.problem = "it rejects the records' times. Check this machine's clock"
            else:
                self.accepted += len(request["logEvents"])
        except Exception as error:
            if self._may_create and _code(error) == "ResourceNotFoundException":
                self._may_create = False
                raise
            self._record(error)
        return {}

    def create_log_stream(self, **names: str) -> None:
        """Creates the group only if it is missing, so an account with an existing group needs no such permission."""
        try:
            try:
                self._create(self._logs.create_log_stream, **names)
            except self.exceptions.ResourceNotFoundException:
                self._create(self._logs.create_log_group, logGroupName=names["logGroupName"])
                self._create(self._logs.create_log_stream, **names)
        except Exception as error:
            self._record(error)

    def _create(self, operation: Callable[..., object], **names: str) -> None:
        with suppress(self.exceptions.ResourceAlreadyExistsException, self.exceptions.OperationAbortedException):
            operation(**names)

    def _record(self, error: Exception) -> None:
        if isinstance(error, ClientError):
            self.problem = f"{error.operation_name} gives {_code(error)}"
        else:
            self.problem = type(error).__name__

    @cached_property
    def _logs(self) -> Any:
        return self._session.client("logs", config=_CONFIG)


def _code(error: Exception) -> str | None:
    return error.response["Error"]["Code"] if isinstance(error, ClientError) else None
