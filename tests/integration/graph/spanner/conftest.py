"""The Spanner target is tested through the real client, on Google's emulator."""

import pytest

from graph.conformance import PERSON
from graph.records import Batch
from graph.spanner import SpannerTarget
from tests.conftest import running
from tests.kit import Site
from tests.servers.spanner import SpannerServer

SPEC_TABLES = (
    "CREATE TABLE EKGNode (id STRING(MAX) NOT NULL, label STRING(256) NOT NULL, properties JSON,) PRIMARY KEY (id)",
    "CREATE TABLE EKGEdge (id STRING(MAX) NOT NULL, from_id STRING(MAX) NOT NULL, to_id STRING(MAX) NOT NULL,"
    " label STRING(256) NOT NULL, properties JSON,) PRIMARY KEY (id)",
)


@pytest.fixture(scope="package")
def server():
    with running(SpannerServer) as server:
        yield server


@pytest.fixture
def spanner(server, monkeypatch):
    monkeypatch.setenv("SPANNER_EMULATOR_HOST", server.address)
    server.clear()
    return server


@pytest.fixture
def target(spanner):
    target = SpannerTarget(spanner.config())
    yield target
    target.close()


@pytest.fixture
def site(spanner, tmp_path):
    return Site(tmp_path, **spanner.settings)


def people(ids, new=False, **columns):
    return Batch(PERSON, list(ids), columns=columns, new=new)


def held(target, ids):
    return {record.id: record.props for record in target.fetch(people(ids))}


def count(spanner, table):
    return spanner.query(f"SELECT COUNT(*) FROM {table}")[0][0]


def numbered(total):
    return [f"p{number}" for number in range(total)]
