"""SQL Server and Oracle, of which no server is run. Their sessions get a connection that parses with sqlglot."""

import re
import struct
from datetime import UTC, datetime, timedelta

import oracledb
import pymssql
import pytest
import sqlglot
from pymssql import _mssql
from sqlglot import exp

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError, SourceUnavailable
from ekg.model.mapping import Attribute, DataSource
from ekg.model.watermark import HighWater
from ekg.sources.dialects import DIALECTS
from ekg.sources.factory import open_session
from ekg.sources.fragments import parenthesized
from tests.servers.process import HOST, free_port

from .kinds import SCOPE, Source, installed

NOW = datetime(2024, 3, 1, 10, 0, 0, 500)
LOGIN = {"username": "ekg", "password": "p;w}d"}
# Name: its type to pymssql's server, to pyodbc and to oracledb.
COLUMNS = {
    "ID": ("int", int, oracledb.DB_TYPE_NUMBER),
    "A]B": ("nvarchar(9)", str, oracledb.DB_TYPE_VARCHAR),
    "STAMP": ("datetime2(7)", datetime, oracledb.DB_TYPE_TIMESTAMP_TZ),
    "OLD_STAMP": ("datetime", datetime, oracledb.DB_TYPE_DATE),
    "VERSION": ("timestamp", bytes, oracledb.DB_TYPE_RAW),
    "GSR_SDTS": ("smalldatetime", datetime, oracledb.DB_TYPE_DATE),
    "GSR_CLIENT_ID": ("varbinary(16)", bytes, oracledb.DB_TYPE_RAW),
    "GSR_INST_ID": ("char(36)", str, oracledb.DB_TYPE_CHAR),
}

NOT_A_DATETIME = b"Conversion failed when converting date and/or time from character string."
NOT_BEGUN_AS_SNAPSHOT = (
    b"Transaction failed in database 'sales' because the statement was run under snapshot isolation but the "
    b"transaction did not start in snapshot isolation."
)


class Parsing:
    """A connection and its cursor. It parses each statement, and holds the servers' limits on values.

    For SQL Server it also keeps the rules for transactions and for `datetime` literals. Its table has only `versions`.
    """

    def __init__(self, driver, allows_snapshot=True):
        self.driver, self.allows_snapshot, self.statements = driver, allows_snapshot, []
        self.policies, self.versions, self.arguments = [], [], {}
        self.level, self.least_open_version = "READ COMMITTED", bytes(8)
        self.rollback()

    def rollback(self):
        """pymssql begins the next transaction at once. Through ODBC, the next read does."""
        self.begun_as = self.level if self.driver == "pymssql" else None

    def _keep_sql_servers_rules(self, text, tree):
        if level := re.fullmatch(r"SET TRANSACTION ISOLATION LEVEL (.*)", text):
            self.level = level[1]
        elif any(table.name == "ORDERS" for table in tree.find_all(exp.Table)):
            self.begun_as = self.begun_as or self.level
            if self.level == "SNAPSHOT" != self.begun_as:
                raise pymssql.OperationalError(3951, NOT_BEGUN_AS_SNAPSHOT)
        if re.search(r"\[(OLD_STAMP|GSR_SDTS)\] [<>=]+ N?'[^']*\.\d{4}", text):
            raise pymssql.OperationalError(241, NOT_A_DATETIME)

    def execute(self, text, values=None):
        is_oracle = self.driver == "oracledb"
        if self.driver == "pymssql" and values:
            text = _mssql.substitute_params(text, values, use_datetime2=self.arguments["use_datetime2"]).decode()
        # sqlglot knows only the standard's isolation levels.
        standard = text.replace("LEVEL SNAPSHOT", "LEVEL SERIALIZABLE")
        tree = sqlglot.parse_one(standard, dialect="oracle" if is_oracle else "tsql")
        self.statements.append(text)
        # sqlglot reads a session's settings as bare commands. It lets pass some forms that these servers lack.
        assert isinstance(tree, exp.Select) or text.startswith(("SET ", "ALTER SESSION SET "))
        assert not tree.find(exp.Limit) and len(values or ()) <= 2_100
        if self.driver != "pymssql" and isinstance(tree, exp.Select):
            assert len(list(tree.find_all(exp.Placeholder))) == len(values or ())
        if is_oracle:
            assert all(len(found.expressions) <= 1_000 for found in tree.find_all(exp.In))
            aliases = [found.alias for found in tree.find_all(exp.Subquery) if found.alias]
            assert not any(re.search(f'AS "?{alias}', text) for alias in aliases)
        else:
            self._keep_sql_servers_rules(text, tree)
        self._answer(text, tree)

    def _answer(self, text, tree):
        self.rows, self.description = [], [("x", None)] if isinstance(tree, exp.Select) else None
        if "DATEPART" in text or "SYSTIMESTAMP" in text:
            self.rows = [(NOW, None if "transaction" in text else 0)]
        elif "snapshot_isolation_state" in text:
            self.rows = [(1,)] * self.allows_snapshot
        elif "_policies" in text:
            self.rows = list(self.policies)
        elif "describe_first_result_set" in text:
            self.rows = [(COLUMNS.get(name, ("int",))[0],) for name in self.described]
        elif "MIN_ACTIVE_ROWVERSION" in text:
            self.rows = [(self.least_open_version,)]
        elif text.startswith("SELECT [ID], [VERSION]") and "1 = 0" not in text:
            self.rows = [] if "IS NULL" in text else list(enumerate(self.versions))
        elif "ekg_rank" in text:
            self.rows = [(NOW,), (NOW + timedelta(1),)]
        elif "all_objects" in text or "INFORMATION_SCHEMA" in text:
            self.rows = [("SHOP", "ORDERS")]
        elif any(table.name == "orders" for table in tree.find_all(exp.Table)):
            raise ValueError("no such table")
        elif self.description and any(isinstance(column.unnest(), exp.Predicate) for column in tree.expressions):
            raise ValueError("a condition is not a value")
        elif tree.is_star:
            index = ["pymssql", "pyodbc", "oracledb"].index(self.driver)
            self.description = [(name, types[index]) for name, types in COLUMNS.items()]
        self.described = [name for name, _ in self.description or ()]

    def fetchall(self, _size=None):
        rows, self.rows = self.rows, []
        return rows

    fetchmany = fetchall

    def cursor(self):
        return self

    def getinfo(self, _what):
        return "Microsoft SQL Server"

    def _ignore(self, *_, **__):
        pass

    close = setinputsizes = add_output_converter = _ignore


@pytest.fixture
def connected(monkeypatch):
    """Makes a driver's connect() give a Parsing, which keeps the arguments."""

    def patch(driver, **options):
        installed(driver)
        connection = Parsing(driver, **options)

        def connect(*arguments, **keywords):
            connection.arguments = arguments or keywords
            return connection

        monkeypatch.setattr(f"{driver}.connect", connect)
        return connection

    return patch


def opened(tmp_path, driver, **columns):
    source = DataSource("shop", driver, **{"host": HOST, "port": 14330, "database_name": "sales"} | columns)
    return open_session(source, LOGIN, SqlRegistry(), tmp_path)


@pytest.mark.parametrize("driver", ["pymssql", "pyodbc", "oracledb"])
def test_every_statement_of_a_run_parses_in_the_servers_dialect(tmp_path, connected, driver):
    connection, source = connected(driver), Source(None, tmp_path)
    extra = {"driver": "ODBC Driver 18 for SQL Server"} if driver == "pyodbc" else {}
    source.data_source = DataSource("shop", driver, extra_params=extra)
    for table in ({"schema_name": "shop"}, {"override_query": "SELECT * FROM shop.ORDERS;"}):
        reader = source.reader(
            *("a]b", Attribute("id * 2", "double")),
            table="orders",
            row_filter="ORDERS.id > 0 AND 'a' LIKE '%s'",
            watermark_column="stamp",
            partition_column="stamp",
            delete_flag_column="id = 1",
            **table,
        )
        assert reader.can_look_up and reader.session.sees_transactions
        list(reader.everything())
        for watermark in (NOW, "2024-01-01", 5):
            list(reader.since(watermark, 300, HighWater(reader.clock, reader.clock.now)))
    list(reader.rows_of({f"N_{i}" for i in range(2_200)}, idless=True))
    sent = "\n".join(connection.statements)
    expected = {
        "oracledb": ["SET TRANSACTION READ ONLY", '"SHOP"."ORDERS"', ') "ORDERS"', 'SYS_EXTRACT_UTC("STAMP")', "MOD("],
        "pyodbc": ["LEVEL SNAPSHOT", "[SHOP].[ORDERS]", "[A]]B]", "[STAMP] >= ?"],
        "pymssql": ["LEVEL SNAPSHOT", "[GSR_CLIENT_ID] = 0xaaaaaaaa1111", "'2024-03-01 10:00:00.000"],
    }
    assert [piece for piece in [*expected[driver], "LIKE '%s'", "CASE WHEN (id = 1"] if piece not in sent] == []


def on_sql_server(tmp_path, connected):
    connection, source = connected("pymssql"), Source(None, tmp_path)
    source.data_source = DataSource("shop", "pymssql")
    return connection, source


def test_sql_servers_transaction_begins_as_a_snapshot(tmp_path, connected):
    """Case 60."""
    connection, source = on_sql_server(tmp_path, connected)
    list(source.reader(table="ORDERS").everything())
    assert connection.begun_as == "SNAPSHOT"


def test_a_datetime_column_is_compared_with_three_digits(tmp_path, connected):
    """Case 61."""
    connection, source = on_sql_server(tmp_path, connected)
    for column, literal in {"OLD_STAMP": "'2024-03-01T10:00:00.003'", "STAMP": "'2024-03-01 10:00:00.003333'"}.items():
        reader = source.reader(table="ORDERS", watermark_column=column, partition_column=column)
        list(reader.everything())
        list(reader.since(NOW.replace(microsecond=3333), 0, HighWater(reader.clock, reader.clock.now)))
        assert any(re.search(rf"\[{column}\] >= N?{literal}", text) for text in connection.statements), column


def test_a_rowversion_watermark_stays_below_an_open_transaction(tmp_path, connected):
    """Case 62. Version 11 is not committed yet."""
    connection, source = on_sql_server(tmp_path, connected)
    connection.versions, connection.least_open_version = [n.to_bytes(8) for n in (9, 10, 12)], (11).to_bytes(8)
    reader = source.reader(table="ORDERS", watermark_column="VERSION")
    seen = HighWater(reader.clock, reader.clock.now)
    assert sum(map(len, reader.everything(seen))) == 3
    assert seen.greatest == (10).to_bytes(8)
    first = [
        next(at for at, text in enumerate(connection.statements) if word in text) for word in ("MIN_ACT", "ORDERS")
    ]
    assert first == sorted(first)


def test_sql_server_without_snapshots_is_read_with_a_warning(tmp_path, connected, caplog):
    connection = connected("pymssql", allows_snapshot=False)
    opened(tmp_path, "pymssql")
    assert "ALLOW_SNAPSHOT_ISOLATION" in caplog.text
    assert not any("SNAPSHOT" in statement for statement in connection.statements)
    assert "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE" in connection.statements


def test_odbc_picks_microsofts_newest_driver_and_escapes_the_password(tmp_path, connected, monkeypatch):
    connection = connected("pyodbc")
    monkeypatch.setattr("pyodbc.drivers", lambda: ["FreeTDS"])
    with pytest.raises(MappingError, match="Those installed are: FreeTDS"):
        opened(tmp_path, "pyodbc")
    monkeypatch.setattr("pyodbc.drivers", lambda: [f"ODBC Driver {n} for SQL Server" for n in (18, 9)])
    opened(tmp_path, "pyodbc", extra_params={"Encrypt": True})
    place = f"DRIVER={{ODBC Driver 18 for SQL Server}};SERVER={HOST},14330;DATABASE=sales"
    assert connection.arguments == (place + ";UID=ekg;PWD={p;w}}d};ENCRYPT=yes",)


def test_odbc_reads_a_datetimeoffset():
    installed("pyodbc")
    from ekg.sources.odbc import datetimeoffset

    raw = struct.pack("<6hI2h", 2024, 3, 1, 10, 0, 0, 123456700, -3, -30)
    assert datetimeoffset(raw) == datetime(2024, 3, 1, 13, 30, 0, 123456, UTC)


def test_oracle_takes_a_service_a_sid_or_an_alias(tmp_path, connected):
    connection = connected("oracledb")
    for columns, expected in [
        ({}, {"host": HOST, "port": 14330, "service_name": "sales"}),
        ({"extra_params": {"sid": "XE"}}, {"host": HOST, "port": 14330, "sid": "XE"}),
        ({"host": None, "port": None}, {"dsn": "sales"}),
    ]:
        opened(tmp_path, "oracledb", **columns)
        assert connection.arguments == expected | {"user": "ekg", "password": LOGIN["password"]}


@pytest.mark.parametrize("driver", ["pymssql", "oracledb"])
def test_the_real_driver_takes_our_arguments_and_a_closed_port_is_transient(tmp_path, driver):
    with pytest.raises(SourceUnavailable, match=r"cannot open data source shop: .*onnect") as caught:
        opened(tmp_path, driver, port=free_port())
    assert LOGIN["password"] not in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(("dialect", "text"), [("mssql", "[it's;]]] = 1"), ("oracle", "a = q'[it's;]' || Q'!';!'")])
def test_a_semicolon_in_the_dialects_own_quotes_ends_nothing(dialect, text):
    assert parenthesized(f"{text};", "row_filter", SCOPE, DIALECTS[dialect]) == f"({text}\n)"


@pytest.mark.parametrize("driver", ["pymssql", "oracledb"])
def test_a_new_policy_on_a_mappings_table_is_a_loss_of_coverage(tmp_path, connected, driver):
    connection, source = connected(driver), Source(None, tmp_path)
    source.data_source = DataSource("shop", driver)
    reader = source.reader(table="ORDERS")
    before = reader.coverage()
    connection.policies = [("OTHER", "elsewhere", "f()")]
    assert reader.session.coverage_loss(before, reader.coverage()) is None
    connection.policies.append(("ORDERS", "own_region", "f()"))
    assert "own_region" in reader.session.coverage_loss(before, reader.coverage())
