"""Case 49: the TLS keys of a secret, on real PostgreSQL and MariaDB servers and through every driver."""

import os
from contextlib import ExitStack, closing
from functools import cache
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from ekg.db.registry import SqlRegistry
from ekg.embeddings import open_store
from ekg.errors import EkgError, MappingError, SettingsError
from ekg.model.mapping import DataSource
from ekg.settings import Settings
from ekg.settings.credentials import Credentials
from ekg.sources.factory import SourceConnectionFactory, open_session
from ekg.store.connect import migrate_database
from ekg.workspace import Workspace
from tests.conftest import lacking, running
from tests.integration.sources.kinds import installed, jar_folder
from tests.kit import CLIENT, INST, Site
from tests.program import ekg, program
from tests.servers.certificates import Authority
from tests.servers.mariadb import MariaDbServer
from tests.servers.postgres import PostgresServer
from tests.servers.process import HOST, ServerMissing

# The server, the driver_module, and the ODBC driver's name or the JDBC driver's jar.
DRIVERS = {
    "psycopg2": ("postgres", "psycopg2", None),
    "psycopg": ("postgres", "psycopg", None),
    "pg8000": ("postgres", "pg8000.dbapi", None),
    "postgres-odbc": ("postgres", "pyodbc", "PostgreSQL Unicode"),
    "postgres-jdbc": ("postgres", "jdbc", "org.postgresql:postgresql:42.7.4"),
    "pymysql": ("mariadb", "pymysql", None),
    "mysqlclient": ("mariadb", "MySQLdb", None),
    "mysql-connector": ("mariadb", "mysql.connector", None),
    "mariadb-connector": ("mariadb", "mariadb", None),
    "mariadb-odbc": ("mariadb", "pyodbc", "MariaDB Unicode"),
    "mariadb-jdbc": ("mariadb", "jdbc", "org.mariadb.jdbc:mariadb-java-client:3.5.1"),
}
ALL_OR_NOTHING = ("mysqlclient", "mysql-connector", "mariadb-connector", "mariadb-odbc")
IS_ENCRYPTED = {
    "postgres": "SELECT count(*) FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl",
    "mariadb": "SELECT count(*) FROM information_schema.session_status "
    "WHERE variable_name = 'Ssl_cipher' AND variable_value <> ''",
}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = Authority(folder)
    return SimpleNamespace(authority=authority, ca=authority.path, other_ca=Authority(folder).path)


@pytest.fixture(scope="module")
def servers(certificates, postgres):
    """Gives a server that is `plain`, `right` or `misnamed`. The user `certified` needs a certificate."""

    @cache
    def server(product, kind):
        if (product, kind) == ("postgres", "plain"):
            return postgres
        files = certificates.authority.issue(HOST if kind == "right" else "other.invalid")
        tls = () if kind == "plain" else (*files, certificates.ca)
        if product == "postgres":
            hba = "hostssl all certified all scram-sha-256 clientcert=verify-ca\nhost all certified all reject"
            started = stack.enter_context(running(PostgresServer, tls=tls, hba=hba))
            started.psql("postgres", "-c", f"CREATE USER certified PASSWORD '{started.password}'")
        else:
            started = stack.enter_context(running(MariaDbServer, tls=tls))
            started.run(None, f"CREATE USER certified IDENTIFIED BY '{started.password}' REQUIRE X509")
        started.certificate = files[0]
        return started

    with ExitStack() as stack:
        yield server


@pytest.fixture
def connect(driver, servers, tmp_path):
    """Opens a source whose secret has these further keys, and tells whether the server sees it encrypted."""
    product, module, part = DRIVERS[driver]
    if module == "pyodbc" and part not in installed(module).drivers():
        lacking("An ODBC driver is missing. Run: apt-get install odbc-postgresql odbc-mariadb")
    installed(module)

    def opened(kind, extra=(), url="", **keys):
        server, options = servers(product, kind), dict(extra)
        database = "postgres" if product == "postgres" else "information_schema"
        if module == "pyodbc":
            options["driver"] = part
        elif module == "jdbc":
            scheme = "postgresql" if product == "postgres" else "mariadb"
            try:
                options |= {
                    "url": f"jdbc:{scheme}://{HOST}:{server.port}/{database}{url}",
                    "jars": str(jar_folder(part)),
                }
            except ServerMissing as missing:
                lacking(missing)
        write_secrets(tmp_path, shop=login(server) | keys)
        source = DataSource("shop", module, HOST, server.port, database, "shop", options)
        with closing(SourceConnectionFactory(Credentials(["ini"], tmp_path), SqlRegistry(), tmp_path)) as sources:
            return bool(sources.session(source).summary(IS_ENCRYPTED[product])[0][0])

    return opened


def login(server):
    return {"username": server.user, "password": server.password}


def write_secrets(folder, **secrets):
    lines = [line for ref, keys in secrets.items() for line in (f"[{ref}]", *(f"{k} = {v}" for k, v in keys.items()))]
    (folder / "credentials.ini").touch(0o600)
    (folder / "credentials.ini").write_text("\n".join(lines), encoding="utf-8")


def through(*drivers):
    return pytest.mark.parametrize("driver", drivers or DRIVERS)


def refused(match="(?i)ssl|tls|certificate|encrypted|PKIX|host ?name"):
    return pytest.raises(MappingError, match=match)


@through()
def test_verify_full_takes_only_the_right_ca_and_name(connect, certificates):
    assert connect("right", sslmode="verify-full", sslrootcert=certificates.ca)
    for kind, ca in ("plain", certificates.ca), ("misnamed", certificates.ca), ("right", certificates.other_ca):
        with refused():
            connect(kind, sslmode="verify-full", sslrootcert=ca)
    with refused():
        connect("right", sslmode="verify-full")


@through()
def test_a_lower_level_is_kept_or_exceeded(connect, driver, certificates):
    for kind, keys in (
        ("plain", {"sslmode": "require"}),
        ("plain", {"sslrootcert": certificates.ca}),
        ("right", {"sslmode": "verify-ca", "sslrootcert": certificates.other_ca}),
    ):
        with refused():
            connect(kind, **keys)
    if driver not in ALL_OR_NOTHING:
        assert connect("misnamed", sslmode="require")
        assert connect("misnamed", sslmode="verify-ca", sslrootcert=certificates.ca)
    assert not connect("right", sslmode="disable")
    assert not connect("plain", sslmode="prefer")


@through(*(name for name in DRIVERS if name != "mariadb-jdbc"))
def test_a_client_certificate_is_presented(connect, driver, certificates):
    keys = {"username": "certified", "sslmode": "verify-full", "sslrootcert": certificates.ca}
    with refused("(?i)certificate|denied|password"):
        connect("right", **keys)
    if driver not in ALL_OR_NOTHING:
        keys["sslpassword"] = "key's #password"
    encoding = Encoding.DER if driver == "postgres-jdbc" else Encoding.PEM
    password = keys.get("sslpassword") if encoding == Encoding.PEM else None
    certificate, key = certificates.authority.issue("certified", password, encoding)
    assert connect("right", sslcert=certificate, sslkey=key, **keys)


@through()
def test_a_revoked_certificate_is_never_taken(connect, driver, servers, certificates):
    keys = {"sslmode": "verify-full", "sslrootcert": certificates.ca}
    with refused("(?i)revoked|verify failed|cannot honour sslcrl"):
        connect("right", sslcrl=certificates.authority.revoke(servers(DRIVERS[driver][0], "right").certificate), **keys)
    if driver in ("psycopg2", "psycopg", "pg8000", "postgres-odbc", "pymysql"):
        assert connect("right", sslcrl=certificates.authority.revoke(certificates.other_ca), **keys)


@through("psycopg2", "pymysql")
@pytest.mark.parametrize(
    "keys",
    [
        {"SSL-Mode": "VERIFY_IDENTITY"},
        {"sslmode": '"verify-full"  # as the auditors ask'},
        {"ssl_verify_cert": "true", "ssl_verify_identity": "true"},
        {"Encrypt": "yes", "TrustServerCertificate": "no"},
        {"protocol": "tcps"},
        {"sslmode": "prefer", "ssl": "verify-full"},
    ],
    ids=str,
)
def test_every_drivers_spelling_is_understood(connect, certificates, keys):
    assert connect("right", ssl_ca=certificates.ca, **keys)
    with refused():
        connect("misnamed", ssl_ca=certificates.ca, **keys)


@pytest.mark.parametrize(
    ("driver", "extra", "url"),
    [
        ("psycopg2", {"sslmode": "disable"}, ""),
        ("psycopg2", {"dsn": "sslmode=disable"}, ""),
        ("postgres-odbc", {"SSLmode": "disable"}, ""),
        ("postgres-jdbc", {}, "?sslmode=disable"),
        ("postgres-jdbc", {"sslfactory": "org.postgresql.ssl.NonValidatingFactory"}, ""),
        ("pymysql", {"ssl_disabled": True}, ""),
        ("pymysql", {"ssl": {"check_hostname": False}}, ""),
        ("mysql-connector", {"ssl_disabled": True}, ""),
        ("mysql-connector", {"use_pure": True}, ""),
        ("mariadb-odbc", {"SSLVERIFY": 0}, ""),
    ],
)
def test_extra_params_cannot_weaken_the_secret(connect, certificates, extra, url):
    for kind in "plain", "misnamed":
        with refused():
            connect(kind, extra, url, sslmode="verify-full", sslrootcert=certificates.ca)


@pytest.mark.parametrize(
    ("driver", "extra", "variables"),
    [
        ("psycopg2", {"sslmode": "verify-full"}, {}),
        ("psycopg2", {"dsn": "sslmode=verify-full"}, {}),
        ("psycopg2", {}, {"PGSSLMODE": "verify-full"}),
        ("postgres-jdbc", {"ssl": "true"}, {}),
        ("pymysql", {"ssl": {"ca": "outranked.pem"}}, {}),
    ],
)
def test_the_secret_cannot_weaken_what_is_set_elsewhere(connect, servers, certificates, extra, variables):
    servers("postgres", "right"), servers("postgres", "misnamed")
    os.environ.update(variables)
    assert connect("right", extra, sslmode="prefer", sslrootcert=certificates.ca)
    with refused():
        connect("misnamed", extra, sslmode="require", sslrootcert=certificates.ca)


@through("psycopg2", "postgres-odbc", "pymysql")
def test_a_relative_path_starts_from_home(connect, certificates, tmp_path):
    (tmp_path / "our CA's").mkdir()
    (tmp_path / "our CA's/ca.pem").write_bytes(certificates.ca.read_bytes())
    assert connect("right", sslmode="verify-full", sslrootcert="our CA's/ca.pem")
    with refused("sslrootcert names no file"):
        connect("right", sslmode="require", sslrootcert="ca.pem")


@through("psycopg2")
@pytest.mark.parametrize("key", ["sslmod", "slsmode", "ssl_mdoe", "tsl_mode", "sslrootcrt", "encrpyt", "db_sslmode"])
def test_a_misspelt_tls_key_is_named_and_no_connection_is_made(connect, key):
    with refused(f'unknown key "{key}". Did you mean') as caught:
        connect("plain", **{key: "private-value"})
    assert "private-value" not in str(caught.value)


@through("psycopg2")
@pytest.mark.parametrize("keys", [{"sslmode": "verify-ful"}, {"mode": "verify-full"}, {"ssl_verify_cert": "ture"}])
def test_a_doubtful_value_makes_no_connection(connect, keys):
    with refused("unknown"):
        connect("plain", **keys)


@through("psycopg2")
def test_other_keys_are_named_and_do_no_harm(connect, caplog):
    of_rds = {"engine": "postgres", "dbInstanceIdentifier": "shop-1", "dbClusterIdentifier": "shop", "masterarn": "a"}
    assert not connect("plain", **of_rds)
    assert not caplog.messages
    others = ("dbnme", "sql_mode", "access_level", "ssh_key", "client_secret", "old_password", "encryption_key")
    assert not connect("plain", **dict.fromkeys(others, "private-value"))
    assert (
        caplog.messages[0]
        == """The secret 'shop' has the unknown key "dbnme". Did you mean "dbname"? It is not used."""
    )
    assert len(caplog.messages) == len(others) and "private-value" not in caplog.text


def test_certificates_may_be_given_as_text(servers, certificates, tmp_path):
    server, (certificate, key) = servers("postgres", "right"), certificates.authority.issue("certified")
    files = {"sslrootcert": certificates.ca, "sslcert": certificate, "sslkey": key}
    secret = login(server) | {"username": "certified"} | {name: file.read_text() for name, file in files.items()}
    source = DataSource("shop", "psycopg2", HOST, server.port, "postgres")
    with closing(open_session(source, secret, SqlRegistry(), tmp_path)) as session:
        assert os.stat(session.connection.get_dsn_parameters()["sslkey"]).st_mode & 0o077 == 0


def test_a_run_uses_tls_for_its_stores_and_its_source(servers, certificates, tmp_path):
    server = servers("postgres", "right")
    site = Site(tmp_path, server)
    site.sql("CREATE TABLE t AS SELECT 1 AS id")
    site.node("Thing", "t", "f'Thing:{id}'")
    server.psql("postgres", "-c", "ALTER USER certified SUPERUSER")
    certificate, key = certificates.authority.issue("certified")
    keys = {"username": "certified", "sslmode": "verify-full", "sslrootcert": certificates.ca}
    variables = {
        f"DB_{k.upper()}": v for k, v in (login(server) | keys | {"sslcert": certificate, "sslkey": key}).items()
    }
    done = ekg(site, "--mode", "full", EKG_SECRET_PROVIDERS="env", **variables)
    assert done.returncode == 0, done.stderr
    assert list(site.graph()[0]) == ["Thing:1"]


def store_settings(folder, server, **fields):
    place = {"run_db_host": HOST, "run_db_port": server.port, "run_db_name": server.create_database()}
    tenant = {"gsr_client_id": CLIENT, "gsr_inst_id": INST, "ekg_secret_providers": "ini"}
    return Settings(home=folder, run_secret_ref="run", **tenant | place | fields)


@pytest.mark.parametrize("admin", [None, {}, {"host": HOST}, {"sslmode": "prefer"}], ids=str)
def test_a_store_and_its_admin_login_verify_the_server(servers, certificates, tmp_path, admin):
    def migrate(kind, ca):
        server = servers("postgres", kind)
        (tmp_path / "ca.pem").write_bytes(ca.read_bytes())
        ordinary = login(server) | {"sslmode": "verify-full", "sslrootcert": "ca.pem"}
        write_secrets(tmp_path, run=ordinary, admin=login(server) | (admin or {}))
        fields = {} if admin is None else {"run_admin_secret_ref": "admin"}
        return migrate_database("run", store_settings(tmp_path, server, **fields))

    assert migrate("right", certificates.ca).found is None
    for kind, ca in ("plain", certificates.ca), ("misnamed", certificates.ca), ("right", certificates.other_ca):
        with pytest.raises(EkgError, match=r"SSL|certificate"):
            migrate(kind, ca)


def test_a_stores_misspelt_key_is_a_wrong_setting(postgres, tmp_path):
    write_secrets(tmp_path, run=login(postgres) | {"sslmdoe": "verify-full"})
    with pytest.raises(SettingsError, match=r'"sslmdoe"\. Did you mean "sslmode"'):
        migrate_database("run", store_settings(tmp_path, postgres))


def test_the_pgvector_store_takes_its_tls_from_its_uri(postgres, tmp_path):
    uri = f"postgresql://{postgres.user}:{postgres.password}@{HOST}:{postgres.port}/postgres?sslmode=verify-full"
    settings = Site(tmp_path).settings(ekg_vector_store="pgvector", db_conn_uri=uri)
    with Workspace(settings, read_only=True) as workspace, pytest.raises(EkgError, match="does not support SSL"):
        open_store(workspace, read_only=True).model()


def test_init_takes_the_tls_of_a_stored_secret(postgres, tmp_path):
    write_secrets(tmp_path, shop=login(postgres) | {"sslmode": "verify-full"})
    url = f"postgresql://{HOST}:{postgres.port}/postgres"
    done = program("init", url, "--name", "shop", cwd=tmp_path, EKG_SECRET_PROVIDERS="ini")
    assert done.returncode == 1 and "does not support SSL" in done.stderr


def test_the_environment_gives_a_ref_only_its_own_tls_keys(tmp_path):
    own = {"password": "a", "sslmode": "require", "ssl_key_password": "b", "slsmode": "c"}
    others = {"admin_password": "d", "admin_sslmode": "disable", "schema": "e", "name": "f"}
    os.environ.update({f"META_DB_{name.upper()}": value for name, value in (own | others).items()})
    assert Credentials(["env"], tmp_path).resolve("meta-db") == own
