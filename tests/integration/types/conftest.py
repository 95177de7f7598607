import os

import pytest

from tests.conftest import lacking, running
from tests.integration.init.conftest import me  # noqa: F401
from tests.servers.mariadb import MariaDbServer
from tests.servers.mysql import MySqlServer
from tests.servers.postgres import PostgresServer, conda_binaries
from tests.servers.process import ServerMissing

pytest.register_assert_rewrite("tests.integration.types.comparing")


def pytest_itemcollected(item):
    """Each driver runs on one version of each server, and the usual driver on all. `make soak` has the other pairs."""
    params = getattr(item, "callspec", None) and item.callspec.params
    is_second_version = params and (params.get("any_postgres") == "postgres18" or params.get("any_mysql") == "mysql9.6")
    if is_second_version and params.get("driver", "pymysql") not in ("psycopg2", "pymysql"):
        item.add_marker("soak")


@pytest.fixture(autouse=True)
def _no_certificates(monkeypatch):
    """Some drivers load the system's certificates for each connection."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)


@pytest.fixture(scope="package", params=["postgres15", "postgres18"])
def any_postgres(request):
    if request.param == "postgres15":
        yield request.getfixturevalue("postgres")
        return
    try:
        binaries = conda_binaries("postgresql=18")
    except ServerMissing as missing:
        lacking(missing)
    with running(PostgresServer, binaries=binaries) as server:
        yield server


@pytest.fixture(scope="package", params=["mariadb", "mysql8.4", "mysql9.6"])
def any_mysql(request):
    version = request.param.removeprefix("mysql")
    with running(MariaDbServer) if request.param == "mariadb" else running(MySqlServer, version=version) as server:
        server.name = request.param
        yield server
