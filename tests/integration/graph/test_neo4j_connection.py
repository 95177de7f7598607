"""How the Neo4j target reads its address, and what it says when it cannot connect."""

import pytest

from graph import GraphTargetConfig
from graph.errors import GraphConfigError, GraphUnavailable
from graph.neo4j import Neo4jTarget
from tests.integration.graph.bolt import SECRET, open_neo4j, told
from tests.servers.process import HOST, free_port


def test_a_wrong_password_names_the_fix(neo4j):
    with pytest.raises(GraphUnavailable, match=r"login.*EKG_TARGET_SECRET_REF") as caught:
        open_neo4j(neo4j, password=SECRET)
    assert SECRET not in told(caught)
    with pytest.raises(GraphUnavailable, match=r"login.*EKG_TARGET_SECRET_REF"):
        open_neo4j(neo4j, username=None, password=None)


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_a_closed_port_names_the_fix(scheme, caplog):
    with pytest.raises(GraphUnavailable, match=r"Cannot reach Neo4j at 127.0.0.1.*EKG_TARGET_ENDPOINT"):
        Neo4jTarget(GraphTargetConfig(f"{scheme}://{HOST}:{free_port()}"))
    assert caplog.records == []


def test_a_wrong_scheme_or_database_names_the_fix(neo4j):
    with pytest.raises(GraphUnavailable, match="TLS"):
        open_neo4j(neo4j, endpoint=neo4j.uri.replace("bolt", "bolt+s"))
    with pytest.raises(GraphConfigError, match=r"'absent'.*EKG_TARGET_DATABASE"):
        open_neo4j(neo4j, database="absent")


def test_a_routing_uri_works(neo4j):
    with open_neo4j(neo4j, endpoint=neo4j.uri.replace("bolt", "neo4j")) as target:
        target.upsert_node("a", "A", {})
        assert target.query("MATCH (n) RETURN n._ekg_id AS id") == (["id"], [("a",)])


@pytest.mark.parametrize(
    "endpoint", ["", "localhost:7687", "http://localhost", "bolt://localhost:x", f"bolt://u:{SECRET}@localhost"]
)
def test_a_bad_endpoint_is_a_config_error(endpoint):
    with pytest.raises(GraphConfigError, match="EKG_TARGET_ENDPOINT") as caught:
        Neo4jTarget.address(GraphTargetConfig(endpoint))
    assert SECRET not in told(caught)


def test_a_bad_retry_time_is_a_config_error(neo4j):
    with pytest.raises(GraphConfigError, match="EKG_TARGET_RETRY_SECONDS"):
        open_neo4j(neo4j, options={"retry_seconds": "soon"})


def test_one_graph_has_one_address():
    def address(endpoint, database=None):
        return Neo4jTarget.address(GraphTargetConfig(endpoint, database=database))

    spellings = ["bolt://db", "neo4j://DB:7687/", "neo4j+s://db?policy=eu", "bolt+ssc://db:7687"]
    assert {address(uri, name) for uri in spellings for name in (None, "", "neo4j", "Neo4j")} == {"db:7687/neo4j"}
    assert [address("bolt://[::1]:1"), address("bolt://db", "other")] == ["[::1]:1/neo4j", "db:7687/other"]
