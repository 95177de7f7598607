"""The CSV files of a bulk load, streamed to S3."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from botocore.exceptions import BotoCoreError, ClientError

from graph.errors import GraphUnavailable
from graph.neptune import csv
from graph.records import BulkRecord

BUFFER_BYTES = 32 * 2**20


class Staging:
    """One load's files, in a new folder under `prefix`. Up to `BUFFER_BYTES` are kept in memory, and none on disk."""

    def __init__(self, s3: Any, bucket: str, prefix: str) -> None:
        self._s3, self._bucket = s3, bucket
        self._folder = f"{prefix}{uuid4().hex}/"
        self.uri = f"s3://{bucket}/{self._folder}"
        self.has_records = False
        self._by_header: dict[str, bytearray] = {}
        self._buffered_bytes = self._files = 0

    def add(self, records: Iterable[BulkRecord]) -> None:
        for record in records:
            self.has_records = True
            line = csv.line(record).encode()
            self._by_header.setdefault(csv.header(record), bytearray()).extend(line)
            self._buffered_bytes += len(line)
            if self._buffered_bytes >= BUFFER_BYTES:
                self.upload()

    def upload(self) -> None:
        waiting, self._by_header, self._buffered_bytes = self._by_header, {}, 0
        for header, lines in waiting.items():
            self._files += 1
            name = f"{'edges' if header.startswith('~id,~from') else 'nodes'}-{self._files}.csv"
            with _translating_errors("written", self.uri):
                self._s3.put_object(Bucket=self._bucket, Key=self._folder + name, Body=header.encode() + lines)

    def remove(self) -> None:
        if self._files:
            remove_files(self._s3, self._bucket, self._folder)


def remove_files(s3: Any, bucket: str, folder: str) -> None:
    with _translating_errors("removed", f"s3://{bucket}/{folder}"):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=folder):
            for item in page.get("Contents", ()):
                s3.delete_object(Bucket=bucket, Key=item["Key"])


@contextmanager
def _translating_errors(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        reason = error.response["Error"]["Code"] if isinstance(error, ClientError) else type(error).__name__
        raise GraphUnavailable(
            f"Bulk files in {uri} cannot be {action} ({reason}). Check EKG_TARGET_S3_STAGING, "
            "and that the AWS credentials may put, list and delete objects there."
        ) from None
