import socket

import pytest

from tests.conftest import running
from tests.integration.cli.conftest import postgres_shop, shop  # noqa: F401
from tests.servers.aws_services import AwsServices
from tests.servers.azure_services import AzureServices
from tests.servers.google_services import GoogleServices
from tests.servers.process import HOST
from tests.servers.vault import VaultServer
from tests.unit.test_logging import logging_restored  # noqa: F401


@pytest.fixture(scope="package")
def vault():
    with running(VaultServer) as server:
        yield server


@pytest.fixture(scope="package")
def aws():
    with AwsServices() as services:
        yield services


@pytest.fixture
def azure(tmp_path):
    with AzureServices(tmp_path) as services:
        yield services


@pytest.fixture
def google(tmp_path):
    with GoogleServices(tmp_path) as services:
        yield services


@pytest.fixture
def dead_end():
    """A socket of ours that refuses connections. After `listen()` it takes them, and never answers."""
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        yield listener
