"""The CSV files of a bulk load, streamed to S3."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from botocore.exceptions import BotoCoreError, ClientError

from graph.errors import GraphUnavailable
from graph.neptune import csv as neptune_csv
from graph.records import BulkRecord

BYTES_HELD = 32 * 2**20


class Staging:
    """One load's files, in a new folder under `prefix`. At most `BYTES_HELD` wait in memory, and none on disk."""

    def __init__(self, s3: Any, bucket: str, prefix: str) -> None:
        self._s3, self._bucket = s3, bucket
        self._folder = f"{prefix}{uuid4().hex}/"
        self.uri = f"s3://{bucket}/{self._folder}"
        self.has_records = False
        self._by_header: dict[str, bytearray] = {}
        self._held = self._files = 0

    def add(self, records: Iterable[BulkRecord]) -> None:
        for record in records:
            self.has_records = True
            line = neptune_csv.line(record).encode()
            self._by_header.setdefault(neptune_csv.header(record), bytearray()).extend(line)
            self._held += len(line)
            if self._held >= BYTES_HELD:
                self.upload()

    def upload(self) -> None:
        waiting, self._by_header, self._held = self._by_header, {}, 0
        for header, lines in waiting.items():
            self._files += 1
            name = f"{'edges' if header.startswith('~id,~from') else 'nodes'}-{self._files}.csv"
            with _reported("written", self.uri):
                self._s3.put_object(Bucket=self._bucket, Key=self._folder + name, Body=header.encode() + lines)

    def remove(self) -> None:
        if self._files:
            remove_files(self._s3, self._bucket, self._folder)


def remove_files(s3: Any, bucket: str, folder: str) -> None:
    with _reported("removed", f"s3://{bucket}/{folder}"):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=folder):
            for item in page.get("Contents", ()):
                s3.delete_object(Bucket=bucket, Key=item["Key"])


@contextmanager
def _reported(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        reason = error.response["Error"]["Code"] if isinstance(error, ClientError) else type(error).__name__
        raise GraphUnavailable(
            f"Bulk files in {uri} cannot be {action} ({reason}). Check EKG_TARGET_S3_STAGING, "
            "and that the AWS credentials may put, list and delete objects there."
        ) from None
