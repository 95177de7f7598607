"""Neptune's settings, signing, retries and limits on a request."""

import os

import pytest

from graph import GraphTargetConfig, target_class
from graph.conformance import KNOWS
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.records import Batch
from tests.integration.graph.neptune.conftest import PRIVATE, bulk, names, people
from tests.servers.neptune import HANG_UP
from tests.servers.process import HOST, free_port


def fail_writes(neptune, *faults):
    left = list(faults)
    neptune.fault = lambda script: left.pop(0) if left and "coalesce" in script else None
    return left


def test_passing_errors_are_retried(neptune, target):
    codes = ["ConstraintViolation", "FailureByQuery", "ConcurrentModification", "Throttling", "TooManyRequests"]
    left = fail_writes(neptune, *codes, "QueryLimitExceeded", "CancelledByMaintenance", "ClientTimeout", HANG_UP)
    target.write_batch(people("Ann", "Bo"))
    assert (names(neptune), left) == (["Ann", "Bo"], [])


@pytest.mark.parametrize(
    ("code", "attempts", "raised"),
    [
        ("Throttling", 3, GraphUnavailable),
        ("ReadOnlyViolation", 3, GraphUnavailable),
        ("ConstraintViolation", 3, GraphRefused),
        ("InvalidParameter", 1, GraphRefused),
        ("MalformedQuery", 1, GraphError),
        ("TimeLimitExceeded", 3, GraphError),
    ],
)
def test_a_lasting_error_names_its_code_and_no_value(neptune, connect, caplog, code, attempts, raised):
    left = fail_writes(neptune, *[code] * 10)
    with pytest.raises(raised, match=code) as caught:
        connect(retry_seconds="0").write_batch(people(PRIVATE))
    assert isinstance(caught.value, GraphRefused) == (raised is GraphRefused)
    assert len(left) == 10 - attempts
    assert PRIVATE not in f"{caught.value}{caplog.text}" and caught.value.__suppress_context__


def test_a_failover_brings_a_new_connection(neptune, connect):
    target = connect(retry_seconds="0")
    target.write_batch(people("Ann"))
    neptune.fail_over()
    target.write_batch(people("Anna"))
    assert names(neptune) == ["Anna"]


def test_a_heavy_request_is_halved(neptune, target):
    neptune.fault = lambda script: "MemoryLimitExceeded" if script.count("coalesce") > 2 else None
    target.write_batch(people(*"abcdefg"))
    assert names(neptune) == list("abcdefg")


def test_a_hub_loses_its_edges_in_bounded_steps(neptune, target, monkeypatch):
    def too_many_edges(script):
        edges = neptune.query("g.E().count()")[0]
        return "MemoryLimitExceeded" if "drop" in script and edges > 10 and "limit(10)" not in script else None

    monkeypatch.setattr("graph.neptune.target.EDGES_PER_DELETE", 20)
    target.write_batch(people("hub", "spoke"))
    target.write_batch(Batch(KNOWS, [f"e{number}" for number in range(45)], ["p0"] * 45, ["p1"] * 45))
    neptune.fault = too_many_edges
    target.delete_vertex("p0")
    assert (names(neptune), neptune.query("g.E().count()")) == (["spoke"], [0])


def test_iam_authentication(neptune, connect):
    neptune.iam_auth = True
    with pytest.raises(GraphUnavailable, match="set EKG_TARGET_IAM_AUTH=true"):
        connect().write_batch(people("Ann"))
    signed = connect(iam_auth="true")
    signed.join_run("ab12", print)
    bulk(signed, people("Ann"))
    assert names(neptune) == ["Ann"]
    os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
    with pytest.raises(GraphUnavailable, match="Check the AWS credentials"):
        connect(iam_auth="true").write_batch(people("Bo"))
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    with pytest.raises(GraphUnavailable, match="cannot be signed"):
        connect(iam_auth="true").write_batch(people("Bo"))


def test_an_unreachable_cluster_is_not_waited_for(connect, caplog):
    with pytest.raises(GraphUnavailable, match="cannot be reached"):
        connect(f"http://{HOST}:{free_port()}").is_empty("Person", False)
    assert "Trying again" not in caplog.text


@pytest.mark.parametrize(
    ("setting", "variable"),
    [
        *(({"endpoint": text}, "ENDPOINT") for text in ("", "localhost", "bolt://localhost", "http://localhost:x")),
        ({"region": None}, "AWS_REGION"),
        ({"s3_staging": "bucket/prefix"}, "S3_STAGING"),
        ({"s3_staging": ""}, "S3_STAGING"),
        ({"iam_role": ""}, "IAM_ROLE"),
        ({"concurrency": "9"}, "CONCURRENCY"),
        ({"iam_auth": "maybe"}, "IAM_AUTH"),
        ({"load_seconds": "soon"}, "LOAD_SECONDS"),
    ],
)
def test_a_bad_setting_is_named(connect, setting, variable):
    with pytest.raises(GraphConfigError, match=variable):
        connect(**setting).begin_bulk()


def test_spellings_of_an_endpoint_are_one_graph():
    spellings = "https://LOCALHOST:8182/", "https://localhost", "http://localhost:8182/gremlin"
    assert {target_class("neptune").address(GraphTargetConfig(text)) for text in spellings} == {"localhost:8182"}
