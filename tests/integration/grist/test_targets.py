"""The data model's mappings on the cloud targets' stand-ins. Nothing in them is particular to Memgraph."""

import os

import pytest

from tests.conftest import running
from tests.integration.grist.conftest import SHOP, VedanaSite, shop_data, shop_model
from tests.servers.cosmos import CosmosFront
from tests.servers.neptune import Neptune
from tests.servers.spanner import SpannerServer


@pytest.fixture
def neptune(gremlin_server, tmp_path):
    with Neptune(gremlin_server) as front:
        os.environ.update(front.environment())
        yield VedanaSite(tmp_path, **front.settings)


@pytest.fixture
def cosmos(gremlin_server, tmp_path):
    with CosmosFront(gremlin_server) as front:
        site = VedanaSite(tmp_path, **front.settings)
        (tmp_path / "credentials.ini").write_text(front.login)
        yield site


@pytest.fixture
def spanner(tmp_path):
    with running(SpannerServer) as server:
        os.environ["SPANNER_EMULATOR_HOST"] = server.address
        server.clear()
        yield VedanaSite(tmp_path, **server.settings)


@pytest.mark.parametrize("target", ["neptune", "cosmos", "spanner"])
def test_every_target_takes_the_job(target, request):
    site = request.getfixturevalue(target).put(data_model=shop_model(), data=shop_data())
    site.run()
    assert site.elements() == SHOP
    data = shop_data()
    data["Link_OWNS"][1][0][0] = "bo"
    site.put(data=data).run()
    assert site.elements() == (SHOP[0], {("bo", "OWNS", "kite"): {"since": 2020}})
