"""The promise itself. For a longer hunt, set CONVERGENCE_EXAMPLES and CONVERGENCE_SEED."""

from functools import partial

import pytest

from tests.convergence.machine import EVENTS, converge
from tests.kit import Site
from tests.servers.dask import DaskCluster

EVERY_EVENT = {*EVENTS, "hard delete"}
ONE_BY_ONE = {"ekg_batch_size": 1, "ekg_target_bulk_batch": 1}


@pytest.fixture
def on_servers(postgres, neo4j):
    def make_site(folder, **settings):
        neo4j.empty()
        return Site(folder, postgres, neo4j, **settings)

    return make_site


def test_the_graph_converges_on_the_embedded_parts(tmp_path):
    assert converge(tmp_path, 6, Site).keys() >= EVERY_EVENT


@pytest.mark.parametrize("checksums", [True, False])
def test_the_graph_converges_on_postgresql_and_neo4j(tmp_path, on_servers, checksums, monkeypatch):
    # Tables this small would have one bucket, and never be read in part.
    monkeypatch.setattr("ekg.sync.capture.checksum.buckets_for", lambda rows: 16)
    monkeypatch.setattr("ekg.sync.capture.key_check.ROWS_PER_BUCKET", 1)
    drawn = converge(tmp_path, 3 if checksums else 1, partial(on_servers, ekg_source_checksums=checksums))
    assert not checksums or drawn.keys() >= EVERY_EVENT


def test_the_graph_converges_with_two_workers(tmp_path, on_servers):
    converge(tmp_path, 1, partial(on_servers, **ONE_BY_ONE), workers=2)


def test_the_graph_converges_on_a_dask_cluster_that_loses_workers(tmp_path, on_servers):
    with DaskCluster() as cluster, cluster.killing_a_worker(every=150, times=2) as kills:
        converge(tmp_path, 1, partial(on_servers, ekg_dask_scheduler=cluster.address, **ONE_BY_ONE), workers=2)
    assert kills
