"""The Cosmos DB target is tested on a real Gremlin Server, behind a front with the service's rules."""

from contextlib import closing
from dataclasses import replace

import pytest

from graph import GraphTargetConfig, create_graph_target
from graph.records import Batch, Kind
from tests.servers.cosmos import CosmosFront

A, R = Kind("A"), Kind("R", "A", "A")
KEY = "partitionKey"
SECRET = "s3cr3t"


@pytest.fixture(scope="package")
def cosmos_front(gremlin_server):
    with CosmosFront(gremlin_server) as front:
        yield front


@pytest.fixture
def cosmos(cosmos_front):
    cosmos_front.clear()
    return cosmos_front


@pytest.fixture
def target(cosmos):
    with open_graph(cosmos) as target:
        yield target


def open_graph(front, **changes):
    config = GraphTargetConfig(endpoint=front.endpoint, username=front.username, password=front.password)
    return closing(create_graph_target("cosmos", replace(config, **changes)))


def names(prefix, number):
    return [f"{prefix}{index}" for index in range(number)]


def held(target, node_id):
    (record,) = target.fetch(Batch(A, [node_id]))
    return record.props


def everything(front):
    """Every vertex and edge as the service holds it, each as often as it is there."""
    vertices = [
        (item["id"], {k: [(v["value"], v.get("properties")) for v in all_] for k, all_ in item["properties"].items()})
        for item in front.query("g.V()")
    ]
    ends = f"project('e','from','to').by(identity()).by(outV().values('{KEY}')).by(inV().values('{KEY}'))"
    edges = [
        (e["id"], e["label"], row["from"], e["outV"], row["to"], e["inV"], e.get("properties", {}))
        for row in front.query(f"g.E().{ends}")
        for e in [row["e"]]
    ]
    return sorted(vertices, key=lambda vertex: vertex[0]), sorted(edges, key=lambda edge: edge[:2])


def move(target, **partitions):
    target.write_batch(Batch(A, list(partitions), columns={KEY: list(partitions.values())}))
