"""The log target `azure`: Application Insights, through opencensus-ext-azure.

That package is retired and will not change again, so its private methods are safe to use.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence

from opencensus.ext.azure.common.transport import TransportStatusCode
from opencensus.ext.azure.log_exporter import AzureLogHandler

from .context import known_fields
from .shipping import TargetUnavailable

_VARIABLE = "AZURE_MONITOR_CONNECTION_STRING"


class _Exporter(AzureLogHandler):  # type: ignore[misc]
    def createLock(self) -> None:
        # The package leaves it None, which Python 3.13's logging cannot take.
        self.lock = threading.RLock()

    def _check_stats_collection(self) -> bool:
        # Its usage statistics would probe the metadata host and report to Microsoft.
        return False


class AzureMonitor:
    """Each record is a trace, with its fields as custom dimensions."""

    def __init__(self, setting: Callable[[str], str]) -> None:
        if not (connection := setting(_VARIABLE).strip(";")):
            raise TargetUnavailable(f"{_VARIABLE} is not set")
        try:
            self._exporter = _Exporter(connection_string=connection, enable_local_storage=False, timeout=5)
        except ValueError:
            raise TargetUnavailable(f"{_VARIABLE} is not valid. Copy it from the resource's Overview page") from None
        self._exporter.options.endpoint = self._exporter.options.endpoint.rstrip("/")
        self._exporter.close()  # Stops its background thread, which cannot report a failure to us.

    def send(self, records: Sequence[logging.LogRecord]) -> None:
        for record in records:
            record.custom_dimensions = {"logger": record.name} | {k: str(v) for k, v in known_fields(record).items()}
        envelopes = [self._exporter.log_record_to_envelope(record) for record in records]
        for envelope in envelopes:
            envelope.tags["ai.cloud.role"] = "ekg-etl"
        if self._exporter._transmit(envelopes) != TransportStatusCode.SUCCESS:
            raise TargetUnavailable(f"it is unreachable or refuses the records. Check {_VARIABLE} and the daily cap")
