import pytest

from tests.conftest import running
from tests.kit import Site
from tests.servers.mariadb import MariaDbServer


@pytest.fixture
def mariadb():
    with running(MariaDbServer) as server:
        yield server


@pytest.fixture(params=["embedded", "postgres"])
def stores(request, tmp_path):
    """An empty installation whose source and stores are files, or on PostgreSQL. The graph is a file."""
    return Site(tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None)
