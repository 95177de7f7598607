"""The Neptune target is tested through boto3, on a stand-in whose Gremlin runs on a real TinkerPop server."""

import os
from contextlib import ExitStack, closing

import pytest

from graph import GraphTargetConfig, create_graph_target
from graph.conformance import PERSON
from graph.records import Batch
from tests.kit import Site
from tests.servers.neptune import REGION, ROLE, STAGING, Neptune

PRIVATE = "078-05-1120"


@pytest.fixture(scope="package")
def front(gremlin_server):
    with Neptune(gremlin_server) as front:
        yield front


@pytest.fixture
def neptune(front, monkeypatch):
    front.clear()
    os.environ.update(front.environment())
    monkeypatch.setattr("graph.neptune.client.FIRST_WAIT", 0.001)
    monkeypatch.setattr("graph.neptune.loader.FIRST_POLL", 0.01)
    return front


@pytest.fixture
def connect(neptune):
    def connect(endpoint=neptune.url, region=REGION, **options):
        options = {"s3_staging": STAGING, "iam_role": ROLE} | options
        config = GraphTargetConfig(endpoint, region=region, options=options)
        return stack.enter_context(closing(create_graph_target("neptune", config)))

    with ExitStack() as stack:
        yield connect


@pytest.fixture
def target(connect):
    return connect()


@pytest.fixture
def site(neptune, tmp_path):
    return Site(tmp_path, **neptune.settings)


def people(*names):
    ids = [f"p{number}" for number in range(len(names))]
    return Batch(PERSON, ids, columns={"name": names}, types={"name": "String"})


def bulk(target, *batches):
    target.begin_bulk()
    for batch in batches:
        target.write_bulk_batch(batch)
    return target.commit_bulk()


def names(neptune):
    return sorted(neptune.query("g.V().hasLabel('Person').values('name')"))
