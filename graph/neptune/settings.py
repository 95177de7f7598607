"""The Neptune target's settings, checked before anything is sent."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from graph.base import GraphTargetConfig
from graph.errors import GraphConfigError
from graph.options import MAX_SECONDS, int_option, retry_seconds, stall_limit

_PORT = 8182
_REGION_IN_HOST = re.compile(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.neptune\.amazonaws\.com(?:\.cn)?:")
_STAGING = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(.*))?")


@dataclass(frozen=True)
class NeptuneSettings:
    url: str
    region: str | None
    iam_auth: bool
    retry_seconds: int
    stall_limit: int
    bucket: str | None
    prefix: str
    """Empty, or ending in a slash."""
    iam_role: str | None
    parallelism: str
    fail_on_error: bool
    load_seconds: int


def read_settings(config: GraphTargetConfig) -> NeptuneSettings:
    address = host_and_port(config.endpoint)
    in_host = _REGION_IN_HOST.search(address)
    bucket, prefix = None, ""
    if staging := config.options.get("s3_staging"):
        if not (found := _STAGING.fullmatch(staging)):
            raise GraphConfigError("EKG_TARGET_S3_STAGING is not valid. Set it in the form s3://bucket/prefix.")
        bucket, prefix = found[1], (found[2] or "").strip("/")
    concurrency = int_option(config, "concurrency", 2, 1, 8)
    return NeptuneSettings(
        url=f"{urlsplit(config.endpoint).scheme}://{address}",
        region=in_host[1] if in_host else config.region,
        iam_auth=_bool_option(config, "iam_auth"),
        retry_seconds=retry_seconds(config),
        stall_limit=stall_limit(config),
        bucket=bucket,
        prefix=f"{prefix}/" if prefix else "",
        iam_role=config.options.get("iam_role"),
        parallelism=("LOW", "MEDIUM", "HIGH", "OVERSUBSCRIBE")[concurrency.bit_length() - 1],
        fail_on_error=_bool_option(config, "fail_on_error"),
        load_seconds=int_option(config, "load_seconds", 6 * 3600, 1, MAX_SECONDS),
    )


def host_and_port(endpoint: str) -> str:
    try:
        url = urlsplit(endpoint)
        if url.scheme in ("http", "https") and url.hostname and url.path.strip("/") in ("", "gremlin"):
            host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
            return f"{host}:{url.port or _PORT}"
    except ValueError:
        pass
    raise GraphConfigError(
        f"EKG_TARGET_ENDPOINT is {'not a Neptune endpoint' if endpoint else 'not set'}. "
        f"Set it in the form https://host:{_PORT}, or choose another graph with EKG_GRAPH_TARGET."
    )


def _bool_option(config: GraphTargetConfig, name: str) -> bool:
    try:
        return TypeAdapter(bool).validate_python(config.options.get(name, False))
    except ValidationError:
        raise GraphConfigError(f"EKG_TARGET_{name.upper()} is not valid. Set it to true or false.") from None
