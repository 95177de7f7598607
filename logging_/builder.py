"""Assembles the log handlers. A cloud client is imported only when its target is chosen."""

from __future__ import annotations

import atexit
import logging
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from time import monotonic
from typing import TextIO

from . import shipping
from .context import add_context
from .formats import JsonFormatter, TextFormatter
from .privacy import OWN_PACKAGES, is_safe
from .shipping import Shipper, TargetUnavailable, is_not_about_shipping

# Each service's class, and the extra that installs its client. The constructor makes no network call, and raises
# `TargetUnavailable` if the service is not configured. The method `send` delivers a batch of records, or raises.
_SERVICES = {
    "cloudwatch": ("cloudwatch:CloudWatch", "aws"),
    "azure": ("azure_monitor:AzureMonitor", "azure"),
    "google": ("google_logging:GoogleLogging", "gcp"),
}
_TARGETS = sorted(["console", *_SERVICES])

_installed: list[logging.Handler] = []


class LoggingConfigError(ValueError):
    """A log target or format is unknown."""


class _StdoutHandler(logging.StreamHandler[TextIO]):
    """Writes to whatever `sys.stdout` is at that moment. A progress bar swaps it, so that lines appear above it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stdout
        super().emit(record)


class LoggingBuilder:
    """The handlers for some targets, given as names or as one comma-separated text.

    Each keyword in `settings` overrides an environment variable: `aws_region="eu-central-1"` overrides AWS_REGION.
    """

    def __init__(
        self,
        targets: Sequence[str] | str | None = None,
        debug: bool = False,
        stream: TextIO | None = None,
        **settings: str | None,
    ) -> None:
        self._settings = settings
        self.debug = debug
        if targets is None:
            targets = self._setting("EKG_LOG_TARGETS")
        names = targets.replace(",", " ").split() if isinstance(targets, str) else targets
        self.targets = tuple(dict.fromkeys(name.lower() for name in names))
        if unknown := [name for name in self.targets if name not in _TARGETS]:
            raise LoggingConfigError(
                f"Unknown log target {', '.join(map(repr, unknown))}. "
                f"Set EKG_LOG_TARGETS to some of: {', '.join(_TARGETS)}."
            )
        if (log_format := self._setting("EKG_LOG_FORMAT").lower() or "text") not in ("text", "json"):
            raise LoggingConfigError("EKG_LOG_FORMAT is not valid. Set it to text or json.")
        self.is_json = log_format == "json"
        # On standard output, JSON lines would be mixed with what a command prints.
        self.console = logging.StreamHandler(stream or sys.stderr) if stream or self.is_json else _StdoutHandler()
        self.console.setFormatter(JsonFormatter() if self.is_json else TextFormatter(debug))
        self.console.addFilter(self._add_context)

    def install(self) -> None:
        """Put the handlers on the root logger, in place of those of an earlier call. Other handlers stay.

        The console is added if no other target could be set up.
        """
        root = logging.getLogger()
        close_logging()
        while _installed:
            root.removeHandler(_installed.pop())
        for name in filter(_SERVICES.__contains__, self.targets):
            try:
                _installed.append(self._shipper(name))
            except TargetUnavailable as error:
                self._warn(f"Log target {name} is skipped: {error}.")
        if "console" in self.targets or not _installed:
            _installed.append(self.console)
        for handler in _installed:
            for step in (is_safe, is_not_about_shipping, self._add_context):
                handler.addFilter(step)
            root.addHandler(handler)
        for name in OWN_PACKAGES:
            logging.getLogger(name).setLevel(logging.DEBUG if self.debug else logging.INFO)

    def _shipper(self, name: str) -> Shipper:
        reference, extra = _SERVICES[name]
        try:
            service = resolve_name(f"{__package__}.{reference}")(self._setting)
        except ImportError as error:
            fix = f"In the checkout, run: pip install '.[{extra}]'"
            raise TargetUnavailable(f"it lacks the module {error.name}. {fix}") from None
        except TargetUnavailable:
            raise
        except Exception as error:
            raise TargetUnavailable(f"its client fails with {type(error).__name__}") from None
        has_console = "console" in self.targets
        return Shipper(name, service.send, self._warn, (lambda record: None) if has_console else self.console.handle)

    def _setting(self, variable: str) -> str:
        return (self._settings.get(variable.lower()) or os.environ.get(variable, "")).strip()

    def _add_context(self, record: logging.LogRecord) -> bool:
        add_context(record)
        if vars(record)["tenant"] is None and (client := self._setting("GSR_CLIENT_ID")):
            record.tenant = f"{client}/{self._setting('GSR_INST_ID')}".lower()
        return True

    def _warn(self, message: str) -> None:
        """Write a warning to the console, even if the console is not a log target."""
        self.console.handle(logging.LogRecord(__name__, logging.WARNING, __file__, 0, message, None, None))


def configure_logging(
    targets: Sequence[str] | str | None = None,
    debug: bool = False,
    stream: TextIO | None = None,
    **settings: str | None,
) -> None:
    """Send the log to these targets, by default those of `EKG_LOG_TARGETS`. Safe to call again."""
    LoggingBuilder(targets, debug, stream, **settings).install()


@atexit.register
def close_logging() -> None:
    """Send the queued records, waiting one grace period at most for all services. Later records go to the console."""
    deadline = monotonic() + shipping.GRACE_SECONDS
    for handler in _installed:
        if isinstance(handler, Shipper):
            handler.finish(deadline)
