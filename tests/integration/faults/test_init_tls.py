"""Case 49, for `init`: the TLS parameters of its URL hold for its own connections, and for the runs after it."""

import shutil

import pytest

from ekg.errors import EkgError, SettingsError
from tests.conftest import running
from tests.integration.init import conftest
from tests.integration.init.newcomer import sql, url
from tests.servers.certificates import Authority
from tests.servers.mariadb import MariaDbServer
from tests.servers.postgres import PostgresServer
from tests.servers.process import HOST

me = conftest.me


@pytest.mark.parametrize(
    ("kind", "scheme", "queries"),
    [
        (PostgresServer, "postgresql", ["sslmode=verify-full&sslrootcert=ca.pem", "ssl=true&sslrootcert=ca.pem"]),
        (MariaDbServer, "mysql", ["ssl_ca=ca.pem", "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem"]),
    ],
)
def test_the_server_is_verified(me, tmp_path, monkeypatch, kind, scheme, queries):
    authority, stranger, ca = Authority(tmp_path), Authority(tmp_path), me.folder / "ca.pem"
    with running(kind, tls=(*authority.issue(HOST), authority.path)) as server:
        sql(server, database := server.create_database(), "CREATE TABLE things AS SELECT 1 AS id")
        source = url(server, database, scheme)
        shutil.copy(stranger.path, ca)
        for query in queries:
            with pytest.raises(EkgError, match=r"(?i)certificate.verify.failed"):
                me.draft(f"{source}?{query}")
        shutil.copy(authority.path, ca)
        assert "Thing" in me.draft(f"{source}?{queries[1]}")["nodes"]
        me.types("init", f"{source}?{queries[0]}")

        monkeypatch.chdir(tmp_path)
        run = ("--env-file", me.folder / "ekg.env", "--mode", "full")
        assert me.json(*run)["totals"]["written"] == 1
        shutil.copy(stranger.path, ca)
        with pytest.raises(AssertionError, match=r"(?i)certificate.verify.failed"):
            me.json(*run)


def test_a_stored_login_must_ask_for_tls_too(me, monkeypatch):
    for name, value in {"EKG_SECRET_PROVIDERS": "env", "SHOP_USERNAME": "me", "SHOP_PASSWORD": "change-me"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match="Add sslmode to that secret"):
        me.draft(f"mysql://me@{HOST}:1/shop?ssl-mode=REQUIRED")
