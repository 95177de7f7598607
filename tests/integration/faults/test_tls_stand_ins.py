"""Case 49 for SQL Server and Oracle, which cannot be had: their real drivers meet listeners that only begin a talk."""

import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError
from ekg.model.mapping import DataSource
from ekg.sources.factory import open_session
from tests.integration.sources.kinds import installed
from tests.servers.certificates import Authority
from tests.servers.process import HOST

LOGIN = {"username": "ekg", "password": "the-password"}
TDS_LOGIN = 0x10
# The answer to a PRELOGIN packet: a version, and ENCRYPT_NOT_SUP.
NO_ENCRYPTION = bytes.fromhex("04 01 001a 0000 01 00  00 000b 0006  01 0011 0001  ff  10000000 0000  02")


@contextmanager
def listening(talk):
    """The port of a listener that hands each connection to `talk`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                talk(self.request)

    with socketserver.TCPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def refusal(home, driver, keys, port, **columns):
    source = DataSource("shop", driver, **{"host": HOST, "port": port, "database_name": "sales"} | columns)
    with pytest.raises(MappingError) as caught:
        open_session(source, LOGIN | keys, SqlRegistry(), home)
    return str(caught.value)


@pytest.mark.parametrize(
    ("keys", "sends_login"), [({}, True), ({"sslmode": "require"}, False), ({"encrypt": "yes"}, False)]
)
def test_pymssql_sends_no_login_to_a_server_without_tls(tmp_path, keys, sends_login):
    packets = []

    def talk(client):
        client.recv(4096)
        client.sendall(NO_ENCRYPTION)
        packets.extend(client.recv(4096)[:1])

    with listening(talk) as port:
        refusal(tmp_path, "pymssql", keys, port, extra_params={"tds_version": "7.4"})
    assert (TDS_LOGIN in packets) == sends_login


@pytest.mark.parametrize(
    ("name", "mode", "is_our_ca", "goes_on"),
    [
        (HOST, "verify-full", True, True),
        (HOST, "verify-full", False, False),
        ("other.invalid", "verify-full", True, False),
        ("other.invalid", "verify-ca", True, True),
    ],
)
def test_oracledb_talks_only_to_a_verified_listener(tmp_path, name, mode, is_our_ca, goes_on):
    authority, context, first_bytes, heard = Authority(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), [], []
    context.load_cert_chain(*authority.issue(name))

    def talk(client):
        first_bytes.append(client.recv(1, socket.MSG_PEEK))
        with context.wrap_socket(client, server_side=True) as secured:
            heard.append(secured.recv(4096))

    keys = {"sslmode": mode, "sslrootcert": (authority if is_our_ca else Authority(tmp_path)).path}
    with listening(talk) as port:
        refusal(tmp_path, "oracledb", keys, port)
    assert set(first_bytes) == {b"\x16"}, "a TLS handshake"
    assert any(heard) == goes_on


def test_an_oracle_connect_string_cannot_weaken_the_secret(tmp_path):
    heard = []
    with listening(heard.append) as port:
        address = f"(ADDRESS=(PROTOCOL=TCP)(HOST={HOST})(PORT={port}))"
        (tmp_path / "tnsnames.ora").write_text(f"sales=(DESCRIPTION={address}(CONNECT_DATA=(SERVICE_NAME=s)))")
        for columns in (
            {"extra_params": {"dsn": f"tcp://{HOST}:{port}/sales"}},
            {"host": None, "extra_params": {"config_dir": str(tmp_path)}},
        ):
            assert "Use TCPS" in refusal(tmp_path, "oracledb", {"sslmode": "verify-full"}, port, **columns)
    assert not heard


@pytest.mark.parametrize(
    ("keys", "extra", "expected"),
    [
        ({"sslmode": "verify-full"}, {"TrustServerCertificate": "yes"}, {"ENCRYPT=yes", "TRUSTSERVERCERTIFICATE=no"}),
        ({"encrypt": "true", "trustservercertificate": "true"}, {}, {"ENCRYPT=yes", "TRUSTSERVERCERTIFICATE=yes"}),
        ({"encrypt": "strict", "hostnameincertificate": "db"}, {}, {"ENCRYPT=strict", "HOSTNAMEINCERTIFICATE=db"}),
    ],
)
def test_microsofts_odbc_driver_gets_its_own_keywords(tmp_path, monkeypatch, keys, extra, expected):
    pyodbc, keywords = installed("pyodbc"), set()

    def connect(text, **_):
        keywords.update(text.split(";"))
        raise pyodbc.Error("08001", "no server")

    monkeypatch.setattr(pyodbc, "connect", connect)
    refusal(tmp_path, "pyodbc", keys, None, extra_params={"driver": "ODBC Driver 17 for SQL Server"} | extra)
    assert keywords >= expected


@pytest.mark.parametrize(
    ("driver", "extra"), [("pyodbc", {"driver": "Acme"}), ("jdbc", {"url": "jdbc:acme:x"}), ("sqlite3.dbapi2", {})]
)
def test_a_driver_whose_tls_is_not_known_is_refused(tmp_path, driver, extra):
    installed(driver)
    message = refusal(tmp_path, driver, {"sslmode": "require"}, None, extra_params=extra)
    assert "the driver's own in extra_params" in message
