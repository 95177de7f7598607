"""One class per kind of source. A new driver joins the conformance suite by adding its own to SOURCES."""

import faulthandler
import os
import re
import sqlite3
import time
import uuid
from contextlib import closing, suppress
from datetime import datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import duckdb

from ekg.db.registry import SqlRegistry
from ekg.model.mapping import Attribute, DataSource, Mapping, Scope, SourceTable
from ekg.settings.credentials import Credentials
from ekg.sources.factory import SourceConnectionFactory
from tests.conftest import lacking
from tests.integration.sources.shaped import ShapedReader
from tests.servers.maven import SHORT_LIVED, classpath

CLIENT = "aaaaaaaa-1111-4111-8111-111111111111"
INSTANCE = "bbbbbbbb-2222-4222-8222-222222222222"
SCOPE = Scope(CLIENT, INSTANCE, datetime(2024, 3, 1))
H2_JAR = "com.h2database:h2:2.3.232"

_COMPILED = "apt-get install gcc python3-dev pkg-config libmariadb-dev && .venv/bin/pip install"
_INSTALL = {
    "pyodbc": "apt-get install unixodbc odbc-postgresql odbc-mariadb",
    "MySQLdb": f"{_COMPILED} mysqlclient",
    "mariadb": f"{_COMPILED} mariadb",
}


def installed(driver):
    """The driver's module. The dev extra has all but those that need more than pip."""
    try:
        return import_module({"jdbc": "jpype"}.get(driver, driver))
    except ImportError as error:
        if driver not in _INSTALL:
            raise
        lacking(f"{error}. Run: {_INSTALL[driver]}")


class Source:
    """`run` takes PostgreSQL's spelling of a script. The other attributes say where a database cannot follow it."""

    has_concurrent_writers = True
    has_snapshot = True
    streams = True
    knows_key_types = True
    knows_bad_options = True
    prunes_views = True
    """Whether it leaves out a view's columns that are not selected."""
    blob, long_text = "BLOB", "TEXT"
    beyond_python = ("0044-03-15 (BC)", "-infinity", "infinity", "10000-01-02")
    """Dates that it holds and Python does not."""
    ten_utc = "2024-01-01 12:00:00+02:00"
    fails_on_name = "CAST(name AS INTEGER)"
    late_row = 20_500
    """A row that it has not yet computed when it hands over the first."""

    def __init__(self, request, home):
        self.home = home
        self.credentials = Credentials(["ini"], home, home / "logins.ini")
        self.factory = SourceConnectionFactory(self.credentials, SqlRegistry(), home)

    def mapping(self, *attributes, table="t", id="'N_' + str(id)", **settings):
        """A mapping of `table`. An attribute is an Attribute, or a column that becomes a String of its name."""
        of_table = {key: settings.pop(key) for key in list(settings) if key in SourceTable.__dataclass_fields__}
        attributes = tuple(Attribute(a, a) if isinstance(a, str) else a for a in attributes)
        table = SourceTable(**{"source": self.data_source, "table_name": table} | of_table)
        return Mapping("m", "M", table, "Thing", id, attributes=attributes, **settings)

    def reader(self, *attributes, prefix="", **settings):
        return ShapedReader.of(self.factory, self.mapping(*attributes, **settings), SCOPE, prefix)

    def literal(self, digits):
        return f"x'{digits}'"

    def numbers(self, count):
        """A relation whose column i holds 1 to `count`."""
        return f"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) SELECT i FROM n)"

    def missing(self):
        """What to change in the data source so that it names a database called "absent"."""
        return {"database_name": "absent"}

    def close(self):
        self.factory.close()


class OnServer(Source):
    """Its secrets are `shop`, which may do anything, `wrong`, and `plain`, whose user a test may create."""

    fixture: str
    driver: str
    odbc_driver = None

    def __init__(self, request, home):
        self.require()
        self.server = server = request.getfixturevalue(self.fixture)
        self.database = self.create_database(request)
        self.data_source = DataSource(
            "shop", self.driver, database_name=self.database, secret_ref="shop", extra_params=self.options()
        )
        logins = [
            ("shop", server.user, server.password),
            ("wrong", server.user, "not-the-password"),
            ("plain", self.database, "plain-password"),
        ]
        (home / "logins.ini").touch(0o600)
        (home / "logins.ini").write_text(
            "".join(
                f"[{ref}]\nusername={user}\npassword={password}\nhost={server.host}\nport={server.port}\n"
                for ref, user, password in logins
            ),
            encoding="utf-8",
        )
        super().__init__(request, home)

    def options(self):
        return {"driver": self.odbc_driver} if self.odbc_driver else {}

    def create_database(self, request):
        return self.server.create_database()

    def at_port(self, port):
        """What to change in the data source so that it names another port."""
        return {"port": port}

    def await_transaction_list(self):
        pass

    def require(self):
        module = installed(self.driver)
        if self.odbc_driver and self.odbc_driver not in module.drivers():
            lacking("An ODBC driver is missing. Run: apt-get install odbc-postgresql odbc-mariadb")


class Postgres(OnServer):
    fixture, driver = "postgres", "psycopg2"
    blob = "BYTEA"
    beyond_python = ("0044-03-15 BC", "-infinity", "infinity", "10000-01-02")

    def create_database(self, request):
        """A new schema is much quicker, and only PostgreSQL's own tests change anything outside it."""
        if request.module.__name__.endswith("test_dialects"):
            return self.server.create_database()
        self.database = _shared_database(self.server)
        self.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.database

    def run(self, sql):
        _writer(self.server, self.database).cursor().execute(sql)

    def literal(self, digits):
        return f"'\\x{digits}'"

    def end_connections(self):
        self.run(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )

    def close(self):
        super().close()
        if self.database != _shared_database(self.server):
            _writer(self.server, self.database).close()


class Psycopg(Postgres):
    driver = "psycopg"


class PostgresOdbc(Postgres):
    driver, odbc_driver = "pyodbc", "PostgreSQL Unicode"
    knows_bad_options = False


class Generic(Postgres):
    """A driver that the product knows nothing of."""

    driver = "pg8000.dbapi"
    has_snapshot = knows_key_types = False
    beyond_python = ("-infinity", "infinity", "10000-01-02")  # The driver itself misreads a time BC.


class PyMySql(OnServer):
    fixture, driver = "mariadb", "pymysql"
    long_text = "LONGTEXT"
    beyond_python = ("0000-00-00",)
    ten_utc = "2024-01-01 10:00:00"
    fails_on_name = "ABS(-9223372036854775807 - LENGTH(name))"

    def run(self, sql):
        sql = re.sub(r"\bTIMESTAMP\b", "DATETIME(6)", sql).replace("TIMESTAMPTZ", "TIMESTAMP(6) NULL")
        self.server.run(self.database, f"SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'; {sql}")

    def numbers(self, count):
        return f"(SELECT CAST(seq AS SIGNED) AS i FROM seq_1_to_{count})"

    def end_connections(self):
        with closing(self.server.connect()) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT id FROM information_schema.processlist WHERE db = %s", [self.database])
            for (number,) in cursor.fetchall():
                with suppress(connection.OperationalError):  # It has ended by itself.
                    cursor.execute(f"KILL {number}")

    def await_transaction_list(self):
        """The server renews the list only when it has not been read for a tenth of a second."""
        time.sleep(0.15)


class MySqlClient(PyMySql):
    driver = "MySQLdb"


class MySqlConnector(PyMySql):
    driver = "mysql.connector"


class MariaDbConnector(PyMySql):
    driver = "mariadb"


class MariaDbOdbc(PyMySql):
    driver, odbc_driver = "pyodbc", "MariaDB Unicode"
    knows_bad_options = streams = False


class OverJdbc:
    driver = "jdbc"
    knows_bad_options = False

    def options(self):
        url = f"jdbc:{self.scheme}://{self.server.host}:{self.server.port}/{self.database}"
        return {"url": url, "jars": str(jar_folder(self.jar))}

    def missing(self):
        return {"extra_params": self.options() | {"url": self.options()["url"].replace(self.database, "absent")}}

    def at_port(self, port):
        return {
            "extra_params": self.options() | {"url": self.options()["url"].replace(f":{self.server.port}", f":{port}")}
        }


class PostgresJdbc(OverJdbc, Postgres):
    scheme, jar = "postgresql", "org.postgresql:postgresql:42.7.4"


class H2(Source):
    """In memory, in the JVM that the product starts."""

    beyond_python = ("-0044-03-15", "10000-01-02")
    long_text = "CLOB"
    knows_bad_options = prunes_views = False

    def __init__(self, request, home):
        folder = jar_folder(H2_JAR)
        url = f"jdbc:h2:mem:{uuid.uuid4().hex};NON_KEYWORDS=DAY"
        self._writer = self.connect(url)
        self.data_source = DataSource("shop", "jdbc", secret_ref="shop", extra_params={"url": url, "jars": str(folder)})
        (home / "logins.ini").touch(0o600)
        (home / "logins.ini").write_text("[shop]\nusername=ekg\npassword=h2-test-password\n")
        super().__init__(request, home)

    def connect(self, url):
        from ekg.sources.jdbc import dbapi

        login = {"user": "ekg", "password": "h2-test-password"}
        connection = dbapi.connect(url, tuple(sorted(jar_folder(H2_JAR).glob("*.jar"))), None, login).java
        connection.setAutoCommit(True)
        return connection

    def run(self, sql):
        self._writer.createStatement().execute(sql.replace("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"))

    def numbers(self, count):
        return f"(SELECT x AS i FROM SYSTEM_RANGE(1, {count}))"

    def missing(self):
        return {"extra_params": self.data_source.extra_params | {"url": f"jdbc:h2:{self.home}/absent"}}

    def close(self):
        super().close()
        self._writer.close()


class Sqlite(Source):
    data_source = DataSource("shop", "sqlite3", database_name="my shop #1?.db")
    fails_on_name = "json_extract('{}', name)"

    def run(self, sql):
        with closing(sqlite3.connect(self.home / self.data_source.database_name)) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {sql}")


class DuckDb(Source):
    has_concurrent_writers = False
    late_row = 250_000
    data_source = DataSource("shop", "duckdb", database_name="shop.duckdb")

    def run(self, sql):
        self.factory.close()
        with duckdb.connect(self.home / "shop.duckdb", config={"autoinstall_known_extensions": False}) as connection:
            connection.execute(sql)

    def numbers(self, count):
        return f"(SELECT range AS i FROM range(1, {count + 1}))"

    def literal(self, digits):
        return f"unhex('{digits}')"


SOURCES = {
    "postgres": Postgres,
    "psycopg": Psycopg,
    "postgres-odbc": PostgresOdbc,
    "postgres-jdbc": PostgresJdbc,
    "generic": Generic,
    "pymysql": PyMySql,
    "mysqlclient": MySqlClient,
    "mysql-connector": MySqlConnector,
    "mariadb-connector": MariaDbConnector,
    "mariadb-odbc": MariaDbOdbc,
    "h2": H2,
    "sqlite": Sqlite,
    "duckdb": DuckDb,
}
ON_POSTGRES = ("postgres", "psycopg", "postgres-odbc", "postgres-jdbc")
ON_MARIADB = ("pymysql", "mysqlclient", "mysql-connector", "mariadb-connector", "mariadb-odbc")


def jar_folder(artifact):
    # A JVM handles segmentation faults as part of its work, and pytest would take its handler away at the end.
    faulthandler.disable()
    folder = Path(classpath(artifact)).parent
    _start_jvm()
    return folder


@cache
def _start_jvm():
    """As the product does, but with options for a short life."""
    from ekg.sources.jdbc import dbapi

    with patch.dict(os.environ, JAVA_TOOL_OPTIONS=" ".join(SHORT_LIVED)):
        dbapi._start_jvm()


@cache
def _shared_database(server):
    return server.create_database()


@cache
def _writer(server, database):
    return server.connect(database)
