"""Case 49: what `check` says of connections that leave the machine. None of these hosts is contacted."""

import os
from pkgutil import resolve_name

import psycopg2
import pytest

from ekg.commands.check import Findings, check_setup
from ekg.errors import MappingError
from ekg.model.mapping import DataSource, Definitions, Mapping, Scope, SourceTable
from ekg.workspace import Workspace
from tests.integration.faults.test_tls import write_secrets
from tests.integration.faults.test_tls_stand_ins import listening
from tests.kit import CLIENT, INST, Site
from tests.servers.process import HOST

FAR = "db.invalid"
FULL = {"sslmode": "verify-full"}
PLAIN, UNVERIFIED, ANY_NAME = "plain text", "is encrypted, but does not verify", "but not its name"
MICROSOFTS = "ODBC Driver {} for SQL Server"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def judged(site, definitions=None, **settings):
    """The part of `check` that opens no connection."""
    findings = Findings()
    with Workspace(site.settings(**settings), read_only=True) as workspace:
        resolve_name("ekg.commands.check.tls:check_tls")(workspace, definitions or workspace.definitions, findings)
    assert not findings.errors
    return findings


def test_check_names_unverified_connections_and_unknown_keys(site, monkeypatch):
    def no_route(**_):
        raise psycopg2.OperationalError("invalid: this test reaches no server")

    monkeypatch.setattr(psycopg2, "connect", no_route)
    site.store("meta", f"UPDATE meta.data_source SET driver_module = 'psycopg2', host = '{FAR}', secret_ref = 'shop'")
    site.node("Thing", "t", "f'Thing:{id}'")
    write_secrets(site.folder, shop={"pasword": "private-value"}, run={"host": FAR, "sslmode": "require"})
    findings = check_setup(site.settings(run_db_path=None, run_secret_ref="run"))
    warnings = {problem.subject: problem.message for problem in findings.problems if problem.severity == "warning"}
    assert warnings.keys() == {"data source shop", "run database", "secrets"}
    assert warnings["data source shop"].startswith(f"The connection to {FAR} may be in plain text")
    assert UNVERIFIED in warnings["run database"]
    assert '"pasword". Did you mean "password"?' in warnings["secrets"] and "private-value" not in str(findings)


@pytest.mark.parametrize(
    ("driver", "host", "secret", "extra", "verdict"),
    [
        *(("psycopg2", host, {}, {}, None) for host in (None, "localhost", "127.0.0.2", "::1", "/run/postgresql")),
        ("psycopg2", "localhost.invalid", {}, {}, PLAIN),
        ("psycopg2", f"localhost,{FAR}", {}, {}, PLAIN),
        ("psycopg2", None, {"host": FAR, "sslmode": "require"}, {}, UNVERIFIED),
        ("psycopg2", None, {}, {"dsn": f"postgresql://{FAR}/shop?sslmode=verify-ca"}, ANY_NAME),
        ("psycopg", FAR, FULL, {}, None),
        ("psycopg", FAR, {}, FULL, None),
        ("pymysql", FAR, {}, {}, PLAIN),
        ("pymysql", FAR, {}, {"unix_socket": "/run/mysqld.sock"}, None),
        ("pymysql", FAR, {}, {"ssl": {"ca": "ca.pem"}}, None),
        ("pymysql", FAR, {"ssl_mode": "REQUIRED"}, {}, UNVERIFIED),
        ("mariadb", FAR, {}, {"ssl": True}, PLAIN),
        ("mariadb", FAR, {}, {"ssl_verify_cert": True}, None),
        ("mariadb", FAR, {"sslmode": "require"}, {}, None),
        ("pymssql", f"{FAR}\\sales", {"sslmode": "require"}, {}, UNVERIFIED),
        ("pymssql", ".\\SQLEXPRESS", {}, {}, None),
        ("oracledb", FAR, {}, {}, PLAIN),
        ("oracledb", FAR, {"protocol": "tcps"}, {}, None),
        ("oracledb", None, {}, {"dsn": f"{FAR}:1521/sales"}, PLAIN),
        ("oracledb", None, {}, {"dsn": f"tcps://{FAR}/sales"}, None),
        ("pyodbc", FAR, {}, {"driver": MICROSOFTS.format(17)}, PLAIN),
        ("pyodbc", FAR, {}, {"driver": MICROSOFTS.format(18)}, None),
        ("pyodbc", FAR, {}, {"driver": MICROSOFTS.format(18), "TrustServerCertificate": "yes"}, UNVERIFIED),
        ("pyodbc", None, {}, {"driver": "MariaDB Unicode", "Server": f"tcp:{FAR},3306"} | FULL, PLAIN),
        ("jdbc", None, {}, {"url": f"jdbc:postgresql://{FAR}:5432/shop"}, PLAIN),
        ("jdbc", None, {}, {"url": f"jdbc:postgresql://{FAR}/shop?sslmode=verify-full"}, None),
        ("jdbc", None, FULL, {"url": f"jdbc:mysql://{FAR}/shop"}, None),
        ("jdbc", None, {}, {"url": f"jdbc:sqlserver://{FAR};encrypt=true;trustServerCertificate=true"}, UNVERIFIED),
        ("jdbc", None, {}, {"url": f"jdbc:oracle:thin:me/private-value@{FAR}:1521:XE"}, PLAIN),
        ("jdbc", None, {}, {"url": f"jdbc:mysql://me:private-value/@{FAR}/shop"}, PLAIN),
        ("jdbc", None, {}, {"url": "jdbc:postgresql://[::1]:5432/shop"}, None),
        ("jdbc", None, {}, {"url": "jdbc:h2:./shop"}, None),
        ("grist", f"http://{FAR}", {}, {}, PLAIN),
        ("grist", FAR, {}, {}, None),
        ("sqlite3", FAR, {}, {}, None),
    ],
    ids=str,
)
def test_a_source_is_judged_by_what_its_driver_would_do(site, driver, host, secret, extra, verdict):
    write_secrets(site.folder, shop={"username": "me"} | secret)
    table = SourceTable(DataSource("shop", driver, host, secret_ref="shop", extra_params=extra), table_name="t")
    definitions = Definitions(Scope(CLIENT, INST, None), (Mapping("m", "M", table, "Thing", "id"),), ())
    findings = judged(site, definitions)
    assert [verdict in problem.message for problem in findings.problems] == ([True] if verdict else [])
    assert all(".invalid " in problem.message for problem in findings.problems)
    assert not findings.unchecked and "private-value" not in str(findings)


@pytest.mark.parametrize("is_verified", [False, True])
def test_every_other_connection_is_judged(site, is_verified):
    site.node("Thing", "t", "f'Thing:{id}'", {"text": {"data_type": "String", "embeddable": True}})
    with Workspace(site.settings(), read_only=True) as workspace:
        definitions = workspace.definitions
    web = f"{'https' if is_verified else 'http'}://{FAR}"
    login = {"username": "me"}
    write_secrets(site.folder, db=login | {"host": FAR} | (FULL if is_verified else {}), admin=login, graph=login)
    os.environ["VAULT_ADDR"] = web
    findings = judged(
        site,
        definitions,
        **{"meta_db_path": None, "meta_secret_ref": "db", "meta_admin_secret_ref": "admin"},
        ekg_secret_providers="ini,vault",
        ekg_graph_target="neo4j",
        ekg_target_secret_ref="graph",
        ekg_target_endpoint=f"neo4j+{'s' if is_verified else 'ssc'}://{FAR}",
        ekg_embeddings_url=web,
        ekg_vector_store="pgvector",
        db_conn_uri=f"postgresql+asyncpg://me:private-value@{FAR}/v{'?sslmode=verify-full' * is_verified}",
        grist_server_url=web,
        grist_data_doc_id="data",
    )
    subjects = {"meta database", "meta database, admin login", "graph", "embedder", "vector store", "Grist", "Vault"}
    assert {problem.subject for problem in findings.problems} == (set() if is_verified else subjects)
    assert "private-value" not in str(findings)


def test_a_grist_source_whose_secret_asks_for_tls_refuses_http(site):
    write_secrets(site.folder, shop={"password": "key"} | FULL)
    heard = []
    with listening(heard.append) as port, Workspace(site.settings(), read_only=True) as workspace:
        source = DataSource("shop", "grist", f"http://{HOST}:{port}", database_name="doc", secret_ref="shop")
        with pytest.raises(MappingError, match="to https://"):
            workspace.sources.session(source)
    assert not heard
