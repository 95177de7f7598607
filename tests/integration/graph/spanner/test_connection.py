"""Spanner's settings, schema and queries."""

from contextlib import closing

import pytest
from grpc import StatusCode
from opentelemetry.resourcedetector.gcp_resource_detector import _metadata

from graph import GraphTargetConfig
from graph.conformance import PERSON
from graph.errors import GraphConfigError, GraphError, GraphUnavailable
from graph.spanner import SpannerTarget
from tests.integration.graph.spanner.conftest import count


def test_the_client_does_not_probe_the_metadata_host(target):
    target.upsert_node("a", "Person", {})
    assert _metadata.is_available.cache_info().misses == 0


def test_reading_creates_nothing_and_the_first_write_creates_the_schema_once(spanner):
    config = spanner.config(node_table="Order", edge_table="Link")
    for _ in range(2):
        with closing(SpannerTarget(config)) as target:
            assert target.is_empty("Person", False)
            assert not target.labels(False)
            assert not spanner.front.calls["UpdateDatabaseDdl"]
            target.upsert_node("a", "Person", {})
            target.delete_vertex("a")
        changes = spanner.front.calls.pop("UpdateDatabaseDdl", 0)
    indexes = spanner.query("SELECT index_name FROM information_schema.indexes WHERE index_type = 'INDEX'")
    assert {name for (name,) in indexes} == {"OrderByLabel", "LinkByLabel", "LinkByFrom", "LinkByTo"}
    assert changes == 0


def test_an_account_that_may_not_change_the_schema_is_given_the_ddl(spanner, target):
    spanner.front.fail("UpdateDatabaseDdl", StatusCode.PERMISSION_DENIED)
    with pytest.raises(GraphError, match="administrator") as caught:
        target.prepare(PERSON, {})
    spanner.define(*str(caught.value).partition(" run: ")[2].split("; "))
    spanner.front.fail("UpdateDatabaseDdl", StatusCode.PERMISSION_DENIED)
    with closing(SpannerTarget(spanner.config())) as later:
        later.upsert_node("a", "Person", {})
    assert count(spanner, "EKGNode") == 1


def test_an_edition_without_graphs_is_loaded_with_a_warning(spanner, target, caplog):
    spanner.front.fail("UpdateDatabaseDdl", StatusCode.FAILED_PRECONDITION, containing=b"PROPERTY GRAPH")
    target.upsert_node("a", "Person", {})
    assert count(spanner, "EKGNode") == 1
    assert "CREATE PROPERTY GRAPH IF NOT EXISTS `EKG` NODE TABLES (`EKGNode` DYNAMIC LABEL (label)" in caplog.text


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"gcp_project": ""}, GraphConfigError, "GCP_PROJECT is not set"),
        ({"instance": "projects/p/instances/i"}, GraphConfigError, "EKG_TARGET_INSTANCE .* plain id"),
        ({"database": None}, GraphConfigError, "EKG_TARGET_DATABASE is not set"),
        ({"node_table": "a`; DROP TABLE b"}, GraphConfigError, "EKG_TARGET_NODE_TABLE"),
        ({"edge_table": "ekgnode"}, GraphConfigError, "share a name"),
        ({"retry_seconds": "soon"}, GraphConfigError, "EKG_TARGET_RETRY_SECONDS"),
        ({"node_table": "Other"}, GraphConfigError, "Other has no JSON column 'properties'"),
        ({"database": "absent"}, GraphUnavailable, "cannot find the database test-project/test-instance/absent"),
    ],
)
def test_wrong_settings(spanner, options, error, message):
    spanner.define("CREATE TABLE Other (id STRING(9), label STRING(9), properties STRING(9)) PRIMARY KEY (id)")
    with pytest.raises(error, match=message):
        SpannerTarget(spanner.config(**options))


def test_missing_credentials(monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    with pytest.raises(GraphUnavailable, match="GOOGLE_APPLICATION_CREDENTIALS"):
        SpannerTarget(GraphTargetConfig(database="d", options={"gcp_project": "p", "instance": "i"}))


def test_the_address_tells_pairs_of_tables_apart(server):
    assert SpannerTarget.address(server.config()) == "test-project/test-instance/graph/ekgnode/ekgedge"
    assert SpannerTarget.address(server.config(node_table="N")) == "test-project/test-instance/graph/n/ekgedge"


def test_a_query_takes_parameters_and_cannot_write(spanner, target):
    target.upsert_node("a", "Person", {})
    assert target.query("SELECT label FROM EKGNode WHERE id = @id", {"id": "a"}) == (["label"], [("person",)])
    with pytest.raises(GraphError, match="refuses the query"):
        target.query("DELETE FROM EKGNode WHERE TRUE")
    assert count(spanner, "EKGNode") == 1
