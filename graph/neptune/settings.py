"""The Neptune target's settings, checked before anything is sent."""

from __future__ import annotations

import re
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from graph.base import GraphTargetConfig
from graph.errors import GraphConfigError
from graph.options import MAX_SECONDS, int_option, retry_seconds, stall_limit

_PORT = 8182
_REGION_IN_HOST = re.compile(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.neptune\.amazonaws\.com(?:\.cn)?:")
_STAGING = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(.*))?")


class NeptuneSettings:
    def __init__(self, config: GraphTargetConfig) -> None:
        address = host_and_port(config.endpoint)
        self.url = f"{urlsplit(config.endpoint).scheme}://{address}"
        in_host = _REGION_IN_HOST.search(address)
        self.region = in_host[1] if in_host else config.region
        self.bucket, self.prefix = _bucket_and_prefix(config.options.get("s3_staging"))
        concurrency = int_option(config, "concurrency", 2, 1, 8)
        self.parallelism = ("LOW", "MEDIUM", "HIGH", "OVERSUBSCRIBE")[concurrency.bit_length() - 1]
        self.iam_auth = _bool_option(config, "iam_auth")
        self.iam_role: str | None = config.options.get("iam_role")
        self.retry_seconds = retry_seconds(config)
        self.stall_limit = stall_limit(config)
        self.fail_on_error = _bool_option(config, "fail_on_error")
        self.load_seconds = int_option(config, "load_seconds", 6 * 3600, 1, MAX_SECONDS)


def host_and_port(endpoint: str) -> str:
    with suppress(ValueError):
        url = urlsplit(endpoint)
        if url.scheme in ("http", "https") and url.hostname and url.path.strip("/") in ("", "gremlin"):
            host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
            return f"{host}:{url.port or _PORT}"
    raise GraphConfigError(
        f"EKG_TARGET_ENDPOINT is {'not a Neptune endpoint' if endpoint else 'not set'}. "
        f"Set it in the form https://host:{_PORT}, or choose another graph with EKG_GRAPH_TARGET."
    )


def _bucket_and_prefix(uri: str | None) -> tuple[str, str]:
    """Both are empty if there is no URI. A prefix that is not empty ends in a slash."""
    if not uri:
        return "", ""
    if not (found := _STAGING.fullmatch(uri)):
        raise GraphConfigError("EKG_TARGET_S3_STAGING is not valid. Set it in the form s3://bucket/prefix.")
    return found[1], f"{(found[2] or '').strip('/')}/".lstrip("/")


def _bool_option(config: GraphTargetConfig, name: str) -> bool:
    try:
        return TypeAdapter(bool).validate_python(config.options.get(name, False))
    except ValidationError:
        raise GraphConfigError(f"EKG_TARGET_{name.upper()} is not valid. Set it to true or false.") from None
