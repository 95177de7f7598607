# ruff: noqa: F811
"""Case 24: a reload that commits after the snapshot was taken never looks like deletes."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ekg.db.registry import SqlRegistry
from ekg.errors import SourceUnavailable
from ekg.sources.factory import SourceConnectionFactory
from tests.integration.sources.conftest import mariadb, only, seen, source  # noqa: F401
from tests.integration.sources.kinds import ON_MARIADB, ON_POSTGRES, SCOPE
from tests.integration.sources.shaped import ShapedReader

from .source_kit import ids_read, plain_login, site_of

ALL = ["N_1", "N_2", "N_3"]
ROWS = "VALUES (1), (2), (3)"
TABLE = f"CREATE TABLE t (id INTEGER); INSERT INTO t {ROWS}"
RELOAD = f"TRUNCATE t; INSERT INTO t {ROWS}"
SPARE = f"{TABLE}; CREATE TABLE spare (id INTEGER)"
PARTS = f"""CREATE TABLE t (id INTEGER) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3);
    CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t {ROWS}; CREATE TABLE spare (id INTEGER)"""
FUNCTION = "CREATE FUNCTION f() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END'"
VIEW = "CREATE VIEW v AS SELECT * FROM t"
# What exists before the snapshot, what commits after it, and the mapping.
IN_POSTGRES = [
    (TABLE, RELOAD, {}),
    (TABLE, "ALTER TABLE t ALTER id TYPE bigint", {}),
    (TABLE, f"CREATE TABLE n (id INTEGER); INSERT INTO n {ROWS}; DROP TABLE t; ALTER TABLE n RENAME TO t", {}),
    (SPARE, f"INSERT INTO spare {ROWS}; ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t", {}),
    (PARTS, "TRUNCATE low; INSERT INTO t VALUES (1), (2)", {}),
    (
        PARTS,
        """INSERT INTO spare TABLE low; ALTER TABLE t DETACH PARTITION low;
        ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (0) TO (3)""",
        {},
    ),
    (
        PARTS,
        """INSERT INTO spare TABLE rest; DELETE FROM rest;
        ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (3) TO (9)""",
        {"row_filter": "id BETWEEN 1 AND 3"},
    ),
    (f"{TABLE}; {VIEW}", RELOAD, {"table": "v"}),
    (f"{SPARE}; {VIEW}", f"INSERT INTO spare {ROWS}; CREATE OR REPLACE VIEW v AS TABLE spare", {"table": "v"}),
    (f"{TABLE}; CREATE MATERIALIZED VIEW m AS TABLE t", "REFRESH MATERIALIZED VIEW m", {"table": "m"}),
    (TABLE, RELOAD, {"override_query": "WITH c AS (SELECT * FROM t) SELECT * FROM c"}),
    (f"{TABLE}; {FUNCTION}", RELOAD, {"override_query": "SELECT * FROM f()"}),
    (f"{TABLE}; CREATE TABLE u AS TABLE t", RELOAD, {"table": "u", "row_filter": "id IN (SELECT id FROM t)"}),
]
IN_MARIADB = [
    (TABLE, RELOAD, {}),
    (TABLE, "ALTER TABLE t MODIFY id BIGINT", {}),
    (TABLE, f"CREATE TABLE n (id INTEGER); INSERT INTO n {ROWS}; RENAME TABLE t TO old, n TO t", {}),
    (TABLE, f"DROP TABLE t; {TABLE}", {}),
    (SPARE, f"INSERT INTO spare {ROWS}; RENAME TABLE t TO old, spare TO t", {}),
    (f"{SPARE}; {VIEW}", f"INSERT INTO spare {ROWS}; RENAME TABLE t TO old, spare TO t", {"table": "v"}),
    (f"{SPARE}; {VIEW}", f"INSERT INTO spare {ROWS}; ALTER VIEW v AS SELECT * FROM spare", {"table": "v"}),
    (
        f"{SPARE}; ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 2",
        "INSERT INTO spare VALUES (2); ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE spare",
        {},
    ),
    (
        f"{TABLE}; ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 2",
        "ALTER TABLE t TRUNCATE PARTITION p0; INSERT INTO t VALUES (2)",
        {},
    ),
]


def _wrong(source, cases, clear):
    wrong = []
    for before, reload, settings in cases:
        source.factory.close()
        clear()
        source.run(before)
        source.factory.session(source.data_source)
        source.run(reload)
        if ids_read(source, **settings) != ALL:
            wrong.append((reload, settings))
    return wrong


@only(*ON_POSTGRES)
def test_no_reload_in_postgresql_gives_a_short_read(source):
    def clear():
        source.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        plain_login(source)

    # The check is the same SQL through each driver, and these take long to connect.
    cases = IN_POSTGRES[::4] if source.driver in ("pyodbc", "jdbc") else IN_POSTGRES
    assert _wrong(source, cases, clear) == []


@only(*ON_MARIADB)
def test_no_reload_in_mariadb_gives_a_short_read(source):
    plain_login(source)
    assert (
        _wrong(source, IN_MARIADB, lambda: source.run("DROP VIEW IF EXISTS v; DROP TABLE IF EXISTS t, old, spare"))
        == []
    )


@only("sqlite")
def test_sqlite_keeps_its_tables_as_the_snapshot_has_them(source):
    source.run(SPARE)
    source.factory.session(source.data_source)
    source.run(f"BEGIN; INSERT INTO spare {ROWS}; DROP TABLE t; ALTER TABLE spare RENAME TO t; COMMIT")
    assert seen(source.reader().everything()) == ALL


@only("sqlite", "duckdb")
def test_a_file_that_is_replaced_is_read_as_it_was(source):
    source.run(TABLE)
    source.factory.session(source.data_source)
    (source.home / "new").touch()
    (source.home / "new").replace(source.home / source.data_source.database_name)
    assert seen(source.reader().everything()) == ALL


@only("postgres", "psycopg")
def test_sums_notice_a_reload_although_their_locks_are_rolled_back(source):
    source.run(f"{TABLE}; {FUNCTION}")
    sums = source.reader(override_query="SELECT * FROM f()").checksums()
    assert sum(sum(batch["rows"].to_pylist()) for batch in sums.by_bucket(1)) == 3
    source.run(RELOAD)
    with pytest.raises(SourceUnavailable, match="reloaded"):
        list(sums.by_bucket(1))


@only("postgres")
def test_other_changes_leave_the_snapshot_alone(source):
    source.run(f"{TABLE}; CREATE TABLE other (id INTEGER)")
    source.run("BEGIN; TRUNCATE t; ROLLBACK")
    session = source.factory.session(source.data_source)
    source.run("BEGIN; TRUNCATE t; ROLLBACK")
    source.run("TRUNCATE other; ANALYZE t; CREATE INDEX ON t (id); DELETE FROM t")
    reader = source.reader()
    source.run("GRANT SELECT ON t TO PUBLIC")
    assert seen(reader.everything()) == ALL
    with closing(_worker(source, session.share_snapshot())) as worker:
        assert seen(ShapedReader.of(worker, source.mapping(), SCOPE).everything()) == ALL


def _worker(source, snapshot):
    return SourceConnectionFactory(source.credentials, SqlRegistry(), source.home, snapshot)


def _await_lock_wait(source):
    with closing(source.server.connect(source.database)) as connection, connection.cursor() as cursor:
        for _ in range(3_000):
            cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
            if cursor.rowcount:
                return
            time.sleep(0.01)
    raise AssertionError("nobody waits for a lock")


@only("postgres")
def test_a_worker_notices_a_reload(source):
    source.run(TABLE)
    snapshot = source.factory.session(source.data_source).share_snapshot()
    source.run(RELOAD)
    with closing(_worker(source, snapshot)) as worker, pytest.raises(SourceUnavailable, match="reloaded"):
        list(ShapedReader.of(worker, source.mapping(), SCOPE).everything())


@only("postgres")
def test_a_reload_that_waits_for_the_run_does_not_hold_up_its_workers(source):
    source.run(TABLE)
    reader = source.reader()
    snapshot = reader.session.share_snapshot()
    with ThreadPoolExecutor() as pool, closing(source.factory), closing(_worker(source, snapshot)) as worker:
        pool.submit(source.run, RELOAD)
        _await_lock_wait(source)
        assert reader.session.share_snapshot() is None
        with pytest.raises(SourceUnavailable):
            ShapedReader.of(worker, source.mapping(), SCOPE)
        assert seen(reader.everything()) == ALL


@only("postgres")
def test_a_run_during_a_reload_changes_nothing(source):
    source.run("CREATE TABLE t AS SELECT generate_series(1, 60) AS id")
    site, table = site_of(source)
    site.node("Thing", table("t"), "f'T{id}'")
    site.run()
    with closing(source.server.connect(source.database)) as writer, ThreadPoolExecutor() as pool:
        writer.cursor().execute("BEGIN; TRUNCATE t; INSERT INTO t SELECT generate_series(1, 60)")
        run = pool.submit(site.run)
        try:
            _await_lock_wait(source)
        finally:
            writer.cursor().execute("COMMIT")
        run.result()
    assert len(site.graph()[0]) == 60
