"""A target's own settings, which come as text in `GraphTargetConfig.options`."""

from __future__ import annotations

import re

from graph.base import GraphTargetConfig
from graph.errors import GraphConfigError

MOST_SECONDS = 10_000_000


def whole_number(config: GraphTargetConfig, name: str, default: int, least: int, most: int) -> int:
    text = str(config.options.get(name, default))
    if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= most):
        raise GraphConfigError(
            f"EKG_TARGET_{name.upper()} is {text!r}. Set it to a whole number from {least} to {most}."
        )
    return int(text)


def retry_seconds(config: GraphTargetConfig) -> int:
    """How long a failure that may pass is retried."""
    return whole_number(config, "retry_seconds", 120, 0, MOST_SECONDS)


def stall_limit(config: GraphTargetConfig) -> int:
    """How long the server may give no sign of life. The engine passes on EKG_STALL_LIMIT."""
    return whole_number(config, "stall_limit", 300, 1, MOST_SECONDS)
