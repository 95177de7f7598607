import logging

import pytest

from tests.conftest import running

pytest.register_assert_rewrite("tests.integration.init.newcomer")


@pytest.fixture
def me(tmp_path, monkeypatch):
    from tests.integration.init.newcomer import Newcomer

    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["ekg-etl"])
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    return Newcomer(tmp_path / "work")


@pytest.fixture(scope="package")
def mariadb():
    from tests.servers.mariadb import MariaDbServer

    with running(MariaDbServer) as server:
        yield server
