import pytest

pytest.register_assert_rewrite("tests.integration.capture.logged")

from tests.conftest import lacking, running  # noqa: E402
from tests.integration.capture.logged import LOGICAL, Logged  # noqa: E402
from tests.servers.postgres import PostgresServer, conda_binaries  # noqa: E402
from tests.servers.process import ServerMissing  # noqa: E402


@pytest.fixture(scope="session", params=[15, 18], ids=["postgres15", "postgres18"])
def binaries(request):
    try:
        return conda_binaries("postgresql=18") if request.param == 18 else None
    except ServerMissing as missing:
        lacking(missing)


@pytest.fixture(scope="session")
def logical_server(binaries):
    with running(PostgresServer, binaries=binaries, settings=LOGICAL) as server:
        yield server


@pytest.fixture
def logged(tmp_path, logical_server):
    """Two customers in log mode, loaded. The graph and the stores are embedded."""
    logical_server.drop_slots()
    return Logged(tmp_path, logical_server).with_customers()
