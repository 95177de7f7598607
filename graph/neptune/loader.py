"""Runs jobs on Neptune's bulk loader, and cancels those that a killed run left behind."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from graph.errors import GraphConfigError, GraphError, GraphUnavailable
from graph.neptune.client import AccessDenied, NeptuneClient, RequestFailed
from graph.neptune.settings import NeptuneSettings
from graph.neptune.staging import Staging, remove_files

CANCEL_SECONDS = 600
FIRST_POLL = 0.05
_MAX_POLL = 5
_ERRORS_SHOWN = 10
_RESUMES = 3
_RUNNING = ("LOAD_NOT_STARTED", "LOAD_IN_QUEUE", "LOAD_IN_PROGRESS")
_ERROR_COUNTS = ("parsingErrors", "datatypeMismatchErrors", "insertErrors")

Report = dict[str, Any]

log = logging.getLogger(__name__)


class Loader:
    """The writer's name is part of each job's S3 path, which is how a later run recognises its own jobs."""

    def __init__(self, client: NeptuneClient, settings: NeptuneSettings) -> None:
        self._client, self._settings = client, settings
        self._folder = "ekg-direct/"
        self._note_job: Callable[[str], None] = lambda job_id: None

    def join(self, writer: str, note_job: Callable[[str], None]) -> None:
        """Stop this writer's running jobs, and remove the files that it left."""
        self._folder, self._note_job = f"ekg-{writer}/", note_job
        bucket = self._settings.bucket
        try:
            job_ids = self._client.call("list_loader_jobs", includeQueuedLoads=True)["payload"]["loadIds"]
        except AccessDenied:
            if bucket:
                raise
            return  # An account that only runs incrementally needs no permission for the loader.
        for job_id in job_ids:
            report = self._report(job_id)
            if _is_running(report) and f"/{self._folder}" in report["overallStatus"]["fullUri"]:
                log.warning("Bulk load %s outlived an earlier run. Cancelling it.", job_id)
                self._cancel(job_id)
        if bucket:
            remove_files(self._client.s3, bucket, self._settings.prefix + self._folder)

    def new_staging(self) -> Staging:
        settings = self._settings
        if not (settings.bucket and settings.iam_role):
            raise GraphConfigError(
                "A full load of Neptune goes through S3. Set EKG_TARGET_S3_STAGING and EKG_TARGET_IAM_ROLE, "
                "or use --mode incremental."
            )
        return Staging(self._client.s3, settings.bucket, settings.prefix + self._folder)

    def load(self, staging: Staging) -> str:
        """Give the job's id once every staged record is in the graph. The files are removed however it ends."""
        try:
            staging.upload()
            for mode in "NEW", *["RESUME"] * _RESUMES:
                job_id = self._start(staging.uri, mode)
                self._note_job(job_id)
                report = self._await(job_id, self._settings.load_seconds)
                if _status(report) != "LOAD_COMMITTED_W_WRITE_CONFLICTS":
                    break
            if _is_running(report):
                self._cancel(job_id)
                raise GraphError(
                    f"Bulk load {job_id} had not ended after {self._settings.load_seconds} s, and was cancelled. "
                    "Raise EKG_TARGET_LOAD_SECONDS."
                )
        finally:
            staging.remove()
        if _status(report) != "LOAD_COMPLETED" or any(report["overallStatus"].get(name) for name in _ERROR_COUNTS):
            raise GraphError(_failure(job_id, self._report(job_id, errors=True, page=1, errorsPerPage=_ERRORS_SHOWN)))
        return job_id

    def _start(self, source: str, mode: str) -> str:
        settings = self._settings
        try:
            answer = self._client.call(
                "start_loader_job",
                source=source,
                format="csv",
                s3BucketRegion=self._client.region,
                iamRoleArn=settings.iam_role,
                mode=mode,
                failOnError=settings.fail_on_error,
                parallelism=settings.parallelism,
                parserConfiguration={"allowEmptyStrings": "true"},
                updateSingleCardinalityProperties=True,
                queueRequest=True,
            )
        except RequestFailed as error:
            raise GraphError(
                f"Neptune did not start the bulk load ({error.code}). Check that EKG_TARGET_IAM_ROLE is attached to "
                "the cluster, that the bucket is in its region, and that the loader's queue is not full."
            ) from None
        return str(answer["payload"]["loadId"])

    def _report(self, job_id: str, **options: Any) -> Report:
        return dict(self._client.call("get_loader_job_status", loadId=job_id, details=True, **options)["payload"])

    def _await(self, job_id: str, seconds: float) -> Report:
        """The job's report when it has ended, or when the time is up."""
        poll = Retrying(
            retry=retry_if_result(_is_running),
            stop=stop_after_delay(seconds),
            wait=wait_exponential(FIRST_POLL, _MAX_POLL),
            retry_error_callback=lambda _: self._report(job_id),
        )
        try:
            return poll(self._report, job_id)
        except RequestFailed as error:
            # The job may still be writing, so the run must not go on to other mappings.
            raise GraphUnavailable(f"The state of bulk load {job_id} is unknown ({error.code}). Run again.") from None

    def _cancel(self, job_id: str) -> None:
        with suppress(RequestFailed):  # It may have ended just now, which the wait will show.
            self._client.call("cancel_loader_job", loadId=job_id)
        if _is_running(self._await(job_id, CANCEL_SECONDS)):
            raise GraphUnavailable(f"Bulk load {job_id} was cancelled, but still runs. Run again when it has ended.")


def _status(report: Report) -> str:
    return str(report["overallStatus"]["status"])


def _is_running(report: Report) -> bool:
    return _status(report) in _RUNNING


def _failure(job_id: str, report: Report) -> str:
    """The loader's own messages are left out, since they quote values."""
    overall = report["overallStatus"]
    counts = "".join(f", {overall[name]} {name}" for name in _ERROR_COUNTS if overall.get(name))
    rows = [
        f"{row['errorCode']} in {row['fileName'].rpartition('/')[2]}, record {row['recordNum']}"
        for row in report.get("errors", {}).get("errorLogs", ())
    ]
    fact = f"Bulk load {job_id} ended as {_status(report)}{counts}"
    if not rows:
        return (
            f"{fact}. Check that EKG_TARGET_IAM_ROLE may read the bucket. GET /loader/{job_id}?details=true has more."
        )
    return (
        f"{fact}: {'; '.join(rows)}. GET /loader/{job_id}?errors=true has the loader's messages. "
        "--mode incremental loads the good rows and lists the others as rejects."
    )
