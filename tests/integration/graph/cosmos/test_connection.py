"""Cosmos DB's settings, throttling and failures."""

import logging
import traceback

import pytest

from graph import GraphTargetConfig
from graph.cosmos import CosmosTarget
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.records import Batch
from tests.integration.graph.cosmos.conftest import SECRET, A, R, names, open_graph
from tests.servers.cosmos import HANG_UP, Fault
from tests.servers.process import HOST, free_port


def test_a_throttled_half_write_is_awaited_and_replayed(cosmos, target):
    target.upsert_node("first", "B", {})
    cosmos.faults.append(Fault(429, applied=2, delay=0.25))
    target.write_batch(Batch(A, names("n", 5), new=True))
    assert sorted(cosmos.query("g.V().hasLabel('A').id()")) == names("n", 5)
    assert (len(cosmos.faults), cosmos.too_soon) == (0, 0)


def test_a_load_gets_through_low_throughput(cosmos, target):
    cosmos.throughput = 3
    target.write_batch(Batch(A, names("n", 20), columns={"v": list(range(20))}))
    assert (sorted(cosmos.query("g.V().values('v')")), cosmos.too_soon) == (list(range(20)), 0)


@pytest.mark.parametrize("code", [404, 409, 412, 429, 1003, 1007, 1008, 1009, HANG_UP])
def test_a_passing_failure_leaves_each_element_once(cosmos, target, code):
    ids = names("n", 5)
    target.write_batch(Batch(A, ids))
    cosmos.faults.append(Fault(code, applied=2))
    target.write_batch(Batch(R, names("e", 5), ids, ids[::-1], new=True))
    assert sorted(cosmos.query("g.E().id()")) == names("e", 5)
    assert cosmos.logins == (2 if code in (1007, 1008, HANG_UP) else 1)


def test_an_idle_socket_that_was_closed_is_replaced(cosmos, target):
    cosmos.hang_up()
    target.upsert_node("a", "A", {})
    assert (cosmos.query("g.V().id()"), cosmos.logins) == (["a"], 2)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (Fault(429, delay=0.001), GraphUnavailable, "throughput"),
        (Fault(HANG_UP), GraphUnavailable, "Cannot reach"),
        (Fault(429), GraphError, "passes a limit"),
        (Fault(409), GraphRefused, "same partition"),
        (Fault(413), GraphRefused, "2 MB"),
        (Fault(1000), GraphError, "status 1000"),
    ],
)
def test_a_lasting_failure_ends_and_quotes_no_value(cosmos, caplog, fault, error, words):
    caplog.set_level(logging.DEBUG)
    cosmos.faults.extend([fault] * 10)
    with open_graph(cosmos, options={"retry_seconds": "0"}) as target, pytest.raises(error, match=words) as caught:
        target.upsert_node("a", "A", {"v": SECRET})
    told = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert SECRET not in told and cosmos.password not in told


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"password": "wrong"}, GraphUnavailable, "read-write key"),
        ({"password": None}, GraphConfigError, "no password"),
        ({"username": "/dbs/ekg/colls/absent"}, GraphConfigError, "no graph /dbs/ekg/colls/absent"),
        ({"username": "admin"}, GraphConfigError, "/dbs/<database>/colls/<graph>"),
        ({"endpoint": f"https://{HOST}/"}, GraphConfigError, "wss://"),
        ({"endpoint": f"ws://{HOST}:port/"}, GraphConfigError, "wss://"),
        ({"options": {"partition_key": "/id"}}, GraphConfigError, "EKG_TARGET_PARTITION_KEY"),
        ({"options": {"retry_seconds": "soon"}}, GraphConfigError, "EKG_TARGET_RETRY_SECONDS"),
    ],
)
def test_a_wrong_setting_is_named(cosmos, changes, error, words):
    with pytest.raises(error, match=words):
        open_graph(cosmos, **changes)


def test_a_server_that_is_not_there_is_unavailable(cosmos):
    with pytest.raises(GraphUnavailable, match="Cannot reach"):
        open_graph(cosmos, endpoint=f"ws://{HOST}:{free_port()}/")


@pytest.mark.parametrize("props", [{}, {"region": "EU"}], ids=["key missing", "key mapped"])
def test_a_wrong_partition_key_is_named_and_leaves_nothing(cosmos, target, props):
    cosmos.clear("region")
    with pytest.raises(GraphConfigError, match="EKG_TARGET_PARTITION_KEY"):
        target.upsert_node("a", "A", props)
    assert cosmos.query("g.V()") == []


def test_the_address_is_the_account_and_the_graph():
    config = GraphTargetConfig("wss://Acme.gremlin.cosmos.azure.com/", "/dbs/d/colls/g")
    assert CosmosTarget.address(config) == "acme.gremlin.cosmos.azure.com:443/dbs/d/colls/g"
