"""Neptune's bulk load jobs and their files."""

import pytest

from graph import BulkRecord
from graph.errors import GraphError, GraphUnavailable
from tests.integration.graph.neptune.conftest import bulk, names, people
from tests.servers.neptune import ROLE


def test_concurrency_chooses_the_loaders_parallelism(neptune, connect):
    jobs = [bulk(connect(concurrency=number), people("Ann")) for number in "1248"]
    assert [neptune.loader.jobs[job].request["parallelism"] for job in jobs] == [
        "LOW",
        "MEDIUM",
        "HIGH",
        "OVERSUBSCRIBE",
    ]


def test_a_load_that_fails_with_no_row_errors(neptune, connect):
    neptune.loader.verdicts = ["LOAD_S3_ACCESS_DENIED_ERROR"]
    with pytest.raises(GraphError, match=r"LOAD_S3_ACCESS_DENIED_ERROR.*IAM_ROLE"):
        bulk(connect(), people("Ann"))
    with pytest.raises(GraphError, match=r"did not start.*IAM_ROLE"):
        bulk(connect(iam_role=f"{ROLE}2"), people("Ann"))
    with pytest.raises(GraphUnavailable, match=r"NoSuchBucket.*S3_STAGING"):
        bulk(connect(s3_staging="s3://absent"), people("Ann"))
    assert neptune.staged() == []


def test_write_conflicts_are_resumed(neptune, target):
    neptune.loader.verdicts = ["LOAD_COMMITTED_W_WRITE_CONFLICTS"]
    bulk(target, people("Ann"))
    assert names(neptune) == ["Ann"]


def test_a_load_over_its_time_is_cancelled(neptune, connect):
    neptune.loader.gate.clear()
    with pytest.raises(GraphError, match=r"was cancelled\. Raise EKG_TARGET_LOAD_SECONDS"):
        bulk(connect(load_seconds="1"), people("Ann"))
    neptune.loader.finish()
    assert (names(neptune), neptune.staged()) == ([], [])


def test_files_are_streamed_and_those_of_an_abandoned_load_removed(neptune, target, monkeypatch):
    monkeypatch.setattr("graph.neptune.staging.BUFFER_BYTES", 30)
    for end in target.begin_bulk, target.commit_bulk, target.close:
        target.begin_bulk()
        target.write_bulk_batch(people(*"abcd"))
        assert len(neptune.staged()) == 2
        end()
        assert neptune.staged() == []
    assert names(neptune) == list("abcd")


def test_single_bulk_records_are_batched(neptune, target):
    target.begin_bulk()
    for number in range(300):
        target.write_bulk_node(BulkRecord(f"p{number}", "Person", {"name": "x"}))
    target.commit_bulk()
    assert (len(names(neptune)), neptune.requests["gremlin"]) == (300, 1)


def test_a_run_does_not_write_beside_a_job_that_will_not_stop(neptune, connect, monkeypatch):
    monkeypatch.setattr("graph.neptune.loader.CANCEL_SECONDS", 0)
    neptune.loader.gate.clear()
    neptune.loader.obeys_cancel = False
    neptune.loader.start({"source": "s3://staging/elsewhere/ekg-ab12/1/"})
    with pytest.raises(GraphUnavailable, match="still runs"):
        connect(s3_staging="").join_run("ab12", print)
