"""A target's own settings, which come as text in `GraphTargetConfig.options`."""

from __future__ import annotations

import re

from graph.base import GraphTargetConfig
from graph.errors import GraphConfigError

MAX_SECONDS = 10_000_000


def int_option(config: GraphTargetConfig, name: str, default: int, minimum: int, maximum: int) -> int:
    text = str(config.options.get(name, default))
    if not (re.fullmatch("[0-9]{1,9}", text) and minimum <= int(text) <= maximum):
        raise GraphConfigError(
            f"EKG_TARGET_{name.upper()} is {text!r}. Set it to a whole number from {minimum} to {maximum}."
        )
    return int(text)


def retry_seconds(config: GraphTargetConfig) -> int:
    """For how many seconds a transient failure is retried."""
    return int_option(config, "retry_seconds", 120, 0, MAX_SECONDS)


def stall_limit(config: GraphTargetConfig) -> int:
    """For how many seconds the server may stay silent before the run ends. The engine sets it from EKG_STALL_LIMIT."""
    return int_option(config, "stall_limit", 300, 1, MAX_SECONDS)
