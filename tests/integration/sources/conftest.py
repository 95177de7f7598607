import os

import pytest

from tests.conftest import lacking, running
from tests.servers.mariadb import MariaDbServer
from tests.servers.process import ServerMissing

from .kinds import SOURCES


@pytest.fixture(scope="session")
def mariadb():
    with running(MariaDbServer) as server:
        yield server


@pytest.fixture(params=SOURCES)
def source(request, tmp_path, monkeypatch):
    # Some drivers load the system's certificates for each connection, which takes longer than most tests.
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    try:
        made = SOURCES[request.param](request, tmp_path)
    except ServerMissing as missing:
        lacking(missing)
    yield made
    made.close()


def only(*names):
    return pytest.mark.parametrize("source", names, indirect=True)


def rows(chunks):
    """Each row's keys and values in one dictionary."""
    return [
        keys | {name: values[index] for name, values in chunk.columns.items()}
        for chunk in chunks
        for index, keys in enumerate(chunk.keys.to_pylist())
    ]


def seen(chunks, *names):
    """The rows as tuples of their id and these keys or properties, in a fixed order. Repeats are kept."""
    found = [tuple(row[name] for name in ("id", *names)) if names else row["id"] for row in rows(chunks)]
    return sorted(found, key=repr)
