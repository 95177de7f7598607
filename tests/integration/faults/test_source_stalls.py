# ruff: noqa: F811
"""Cases 41 and 42: a source behind a transaction pooler, and one that stops answering."""

import os
import signal
import socket
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread

import pytest

from ekg.authoring.inference import Choice, draft_mappings
from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError, SourceUnavailable
from ekg.sources.drivers import session_class
from ekg.sources.factory import open_session
from tests.conftest import running
from tests.integration.sources.conftest import mariadb, only, seen, source  # noqa: F401
from tests.integration.sources.kinds import ON_MARIADB, ON_POSTGRES, Postgres
from tests.servers.pgbouncer import PgBouncer
from tests.servers.process import HOST

from .source_kit import site_of

TABLE = "CREATE TABLE t (id INTEGER, name TEXT); INSERT INTO t VALUES (1, 'Ann'), (2, 'Bob')"
# PgBouncer sets these itself, to each client's own values.
KEPT_PER_CLIENT = ["application_name", "client_encoding", "DateStyle", "standard_conforming_strings", "TimeZone"]


@pytest.fixture
def _short_waits(monkeypatch):
    monkeypatch.setattr("ekg.sources.threaded_session.with_grace", lambda seconds: seconds + 1)
    monkeypatch.setattr("ekg.sources.threaded_session._MIN_PROBE_SECONDS", 1)


def _session(source, **changes):
    data_source = replace(source.data_source, **changes)
    secret = source.credentials.resolve("shop") | {"ekg_stall_limit": 1}
    return session_class(data_source)(data_source, secret, SqlRegistry(), source.home)


def _unless_it_hangs(call):
    result = Future()

    def run():
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result.result(timeout=40)


def _ask(source, statement):
    with closing(source.server.connect(source.database)) as connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


@contextmanager
def _stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@only(*ON_POSTGRES, *ON_MARIADB)
@pytest.mark.usefixtures("_short_waits")
def test_a_frozen_server_is_given_up_for_good(source):
    session = _session(source)
    if isinstance(source, Postgres):
        ((pid,),) = session.summary("SELECT pg_backend_pid()")
    else:
        pid = int(Path(_ask(source, "SELECT @@pid_file")[0][0]).read_text())
    with _stopped(pid), pytest.raises(MappingError, match="EKG_STALL_LIMIT") as caught:
        _unless_it_hangs(lambda: list(session.rows("SELECT 1")))
    assert not isinstance(caught.value, SourceUnavailable) and not session.is_open


@only("postgres")
@pytest.mark.usefixtures("_short_waits")
def test_a_backend_frozen_in_a_query_fails_the_run(source):
    source.run(TABLE)
    site, table = site_of(source, ekg_stall_limit=1)
    site.node("Thing", table("t"), "f'T{id}'", row_filter="pg_sleep(0.4) IS NOT NULL")
    frozen = []

    def freeze():
        while not frozen:
            frozen.extend(_ask(source, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
            time.sleep(0.01)
        os.kill(frozen[0][0], signal.SIGSTOP)

    Thread(target=freeze, daemon=True).start()
    try:
        result = _unless_it_hangs(lambda: site.pipeline().run("incremental"))
    finally:
        os.kill(frozen[0][0], signal.SIGCONT)
    assert result.exit_code == 1 and "EKG_STALL_LIMIT" in str(result.errors)


@only("postgres", "postgres-odbc", "postgres-jdbc", "generic", "pymysql", "mariadb-odbc")
@pytest.mark.usefixtures("_short_waits")
def test_a_long_pause_in_a_healthy_result_is_waited_for(source):
    if source.driver == "pg8000.dbapi":
        source.data_source.extra_params["ekg_dialect"] = "postgres"
    sleep = "length(pg_sleep(1.3)::text)" if isinstance(source, Postgres) else "SLEEP(1.6)"
    statement = f"SELECT i, CASE WHEN i = 40001 THEN {sleep} END FROM {source.numbers(40_002)} n"
    with closing(_session(source)) as session:
        assert [row[0] for rows in session.rows(statement) for row in rows] == list(range(1, 40_003))


@only("postgres", "postgres-odbc", "pymysql", "mariadb-connector")
def test_a_connection_that_is_never_answered_is_given_up(source):
    with socket.create_server((HOST, 0)) as silent, pytest.raises(MappingError, match="EKG_STALL_LIMIT"):
        _unless_it_hangs(lambda: _session(source, **source.at_port(silent.getsockname()[1])))


@pytest.fixture(scope="module")
def pooler(postgres):
    with running(lambda: PgBouncer(postgres, {"default_pool_size": 1})) as server:
        yield server


def _state(pooler, database):
    with closing(pooler.connect(database)) as connection, connection.cursor() as cursor:
        cursor.execute(
            """SELECT name, setting FROM pg_settings WHERE source = 'session' AND name <> ALL(%s)
            UNION ALL SELECT name, statement FROM pg_prepared_statements
            UNION ALL SELECT name, statement FROM pg_cursors""",
            [KEPT_PER_CLIENT],
        )
        return cursor.fetchall()


@only(*ON_POSTGRES)
def test_nothing_stays_on_a_poolers_connection(source, pooler):
    source.run(TABLE)
    pooled = replace(source.data_source, **source.at_port(pooler.port))
    for _ in range(2):
        reader = source.reader("name", source=pooled)
        for _ in range(7):
            assert seen(reader.rows_of({"N_2"})) == ["N_2"]
        # A pooler drops the connection of a client that leaves inside a transaction, and with it the evidence.
        cursor = reader.session.connection.cursor()
        reader.session.connection.rollback() if source.driver in ("pyodbc", "jdbc") else cursor.execute("COMMIT")
        source.factory.close()
        assert _state(pooler, source.database) == []


@only("postgres", "psycopg")
def test_init_leaves_nothing_on_a_poolers_connection(source, postgres):
    source.run(
        """CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE SCHEMA IF NOT EXISTS sales;
        CREATE TABLE sales.u (id INTEGER PRIMARY KEY, t_id INTEGER REFERENCES t)"""
    )
    with running(lambda: PgBouncer(postgres)) as pooler:
        pooled = replace(source.data_source, **source.at_port(pooler.port))
        secret = source.credentials.resolve("shop")
        connect = partial(open_session, secret=secret, registry=SqlRegistry(), home=source.home)
        draft = draft_mappings(pooled, connect, SqlRegistry(), Choice(schemas=["public", "sales"]), has_tenant=False)
        state = _state(pooler, source.database)
    source.run("DROP SCHEMA sales CASCADE")
    assert state == [] and "edges:" in draft.text
