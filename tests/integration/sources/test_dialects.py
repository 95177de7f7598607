"""What only one kind of source does."""

import sqlite3
import traceback
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError, SourceUnavailable
from ekg.model.chunk import Outcome
from ekg.model.mapping import Attribute
from ekg.model.watermark import HighWater
from ekg.sources.factory import open_session
from tests.servers.process import free_port

from .conftest import only, seen
from .kinds import CLIENT

ONE_ROW = "CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)"


@only("postgres")
@pytest.mark.parametrize("login", ["shop", "plain"])
def test_a_late_commit_is_read_whether_or_not_the_login_sees_its_start(source, login):
    source.run(
        f"""CREATE TABLE t (id INTEGER, stamp TIMESTAMPTZ DEFAULT now()); INSERT INTO t VALUES (0);
        CREATE ROLE {source.database} LOGIN PASSWORD 'plain-password'; GRANT SELECT ON t TO PUBLIC"""
    )
    watermark, open_since = datetime(2000, 1, 1, tzinfo=UTC), {}

    def run():
        nonlocal watermark, open_since
        source.factory.close()
        reader = source.reader(source=replace(source.data_source, secret_ref=login), watermark_column="stamp")
        open_since = reader.clock.open_since(open_since)
        high = HighWater(reader.clock, reader.clock.bound(open_since))
        found = seen(reader.since(watermark, 0, high))
        watermark = high.greatest
        return found, reader.clock

    run()
    with closing(source.server.connect(source.database)) as slow:
        slow.cursor().execute("BEGIN; INSERT INTO t VALUES (1)")
        source.run("INSERT INTO t VALUES (2)")
        found, clock = run()
        assert found == ["N_0", "N_2"]
        assert (bool(clock.hidden), clock.oldest_open is None) == (login == "plain", login == "plain")
        run()
        slow.cursor().execute("COMMIT")
    assert "N_1" in run()[0]


@only("postgres", "psycopg")
def test_the_servers_zone_and_date_style_change_no_value(source):
    source.run(
        f"""ALTER DATABASE {source.database} SET timezone = 'Asia/Kolkata';
        ALTER DATABASE {source.database} SET datestyle = 'German';
        CREATE TABLE t AS SELECT 1 AS id, TIMESTAMPTZ '2024-01-02 23:00+00' AS stamp"""
    )
    reader = source.reader(Attribute("stamp::date", "day", "Date"))
    assert reader.clock.zone_offset == timedelta(hours=5, minutes=30)
    assert seen(reader.everything(), "day") == [("N_1", date(2024, 1, 2))]


@only("postgres", "psycopg")
def test_no_number_is_rounded(source):
    source.run(
        f"""CREATE TABLE t AS SELECT 1 AS id, 12345678901234567890.12 AS exact, ARRAY['{CLIENT}'::uuid] AS keys,
            '{{"b": 12345678901234567890.12, "a": null}}'::jsonb AS doc, INTERVAL '100000000 years' AS age"""
    )
    reader = source.reader("exact", "doc", Attribute("keys", "keys", "Any"), "age")
    assert seen(reader.everything(), "exact", "doc", "keys", "age") == [
        ("N_1", "12345678901234567890.12", '{"a":null,"b":12345678901234567890.12}', [CLIENT], "100000000 years")
    ]


@only("postgres", "psycopg", "duckdb")
def test_infinity_in_a_list_stays_text(source):
    source.run("CREATE TABLE t AS SELECT 1 AS id, ARRAY[DATE '2024-01-01', DATE 'infinity', NULL] AS days")
    assert seen(source.reader("days").everything(), "days") == [("N_1", '["2024-01-01","infinity",null]')]


@only("postgres")
def test_connection_errors_hold_no_password(source):
    for change, kind, message in [
        ({"secret_ref": "wrong"}, MappingError, "password authentication failed"),
        ({"port": free_port()}, SourceUnavailable, "Check its host, port"),
        ({"extra_params": {"dsn": "password=x not-the-password"}}, MappingError, "dsn in extra_params"),
        ({"host": "postgresql://ekg:not-the-password@127.0.0.1"}, MappingError, "has a URL"),
    ]:
        with pytest.raises(MappingError, match=message) as caught:
            source.reader(source=replace(source.data_source, name=message, **change))
        assert type(caught.value) is kind
        assert "not-the-password" not in "".join(traceback.format_exception(caught.value))


@only("postgres")
def test_a_table_without_a_grant_is_not_called_missing(source):
    source.run(f"{ONE_ROW}; CREATE ROLE {source.database} LOGIN PASSWORD 'plain-password'")
    with pytest.raises(MappingError, match="permission denied for table t"):
        source.reader(source=replace(source.data_source, secret_ref="plain"))


@only("postgres", "duckdb")
def test_schemas(source):
    source.run("CREATE SCHEMA shop; CREATE TABLE orders AS SELECT 2 AS id")
    catalog = source.database if hasattr(source, "database") else "shop"
    source.run(f"CREATE TABLE {catalog}.shop.orders AS SELECT 1 AS id")
    reader = source.reader(table="Orders", schema_name="SHOP", row_filter="orders.id > 0")
    assert seen(reader.everything()) == ["N_1"]
    with pytest.raises(MappingError, match=r'Did you mean "shop\.orders"'):
        source.reader(table="order", schema_name="shop")


@only("postgres")
def test_columns_that_differ_in_case_alone(source):
    source.run("""CREATE TABLE t AS SELECT 1 AS id, 'x' AS "Name", 'y' AS "NAME" """)
    assert seen(source.reader("Name", "NAME").everything(), "Name", "NAME") == [("N_1", "x", "y")]
    with pytest.raises(MappingError, match="ambiguous"):
        source.reader("name")


@only("sqlite")
def test_undecodable_text_rejects_only_its_row(source):
    source.run("CREATE TABLE t (id, name); INSERT INTO t VALUES (1, 'ok'), (2, CAST(x'4dfc6c' AS TEXT))")
    reader = source.reader("name", watermark_column="name", partition_column="name", partition_size=1)
    assert seen(reader.everything(), "outcome") == [("N_1", Outcome.OK), ("N_2", Outcome.REJECTED)]
    hashed = source.reader(hash_columns=("name",))
    assert seen(hashed.everything(), "outcome") == [("N_1", Outcome.OK), ("N_2", Outcome.OK)]


@only("sqlite")
def test_a_key_column_may_mix_types(source):
    source.run("CREATE TABLE t (id); INSERT INTO t VALUES (10), ('10'), (x'10'), (10.0), ('010'), (''), (NULL)")
    reader = source.reader(id="id", partition_column="id", partition_size=1)
    assert len(seen(reader.everything())) == 7
    assert seen(reader.rows_of({"10"})) == ["10"] * 3
    assert seen(reader.rows_of({"10.0", "010"}, idless=True)) == ["010", "10.0", None, None]


@only("sqlite")
def test_a_text_watermark_is_read_in_every_spelling(source):
    source.run(
        """CREATE TABLE t (id, stamp TIMESTAMP); INSERT INTO t VALUES (1, '2024-01-02 01:00:00'), (2, ''),
            (3, '2024-01-01T23:00:00-05:00'), (4, '2024-01-02T02:00:00+05:00'), (5, 1704160000)"""
    )
    reader = source.reader(watermark_column="stamp")
    high = HighWater(reader.clock, reader.clock.now)
    assert seen(reader.since("2024-01-02T01:00:00", 0, high)) == ["N_1", "N_2", "N_3", "N_5"]
    assert not high.is_ordered


@only("sqlite")
def test_scope_held_as_seconds_and_bytes(source):
    source.run(
        f"""CREATE TABLE t (id, gsr_sdts, gsr_client_id); INSERT INTO t VALUES
            (1, 1709251200, x'{CLIENT.replace("-", "")}'), (2, '2024-03-01', '{{{CLIENT}}}'), (3, 'soon', 'nobody')"""
    )
    assert seen(source.reader().everything()) == ["N_1", "N_2"]


@only("sqlite")
def test_a_locked_file_is_transient(source):
    with closing(sqlite3.connect(source.home / source.data_source.database_name)) as writer:
        writer.executescript(f"{ONE_ROW}; BEGIN EXCLUSIVE")
        with pytest.raises(SourceUnavailable, match="locked"):
            source.reader(source=replace(source.data_source, extra_params={"timeout": 0}))
    assert seen(source.reader().everything()) == ["N_1"]


@only("sqlite", "duckdb")
def test_a_file_of_another_kind_is_refused_and_left_alone(source):
    path = source.home / source.data_source.database_name
    path.write_text("id,name\n" * 100)
    with pytest.raises(MappingError, match="cannot open data source shop"):
        source.reader()
    assert (list(source.home.iterdir()), path.read_text()) == ([path], "id,name\n" * 100)


@only("psycopg")
def test_both_drivers_give_the_same_values_and_sums_and_share_a_snapshot(source):
    source.run(
        """CREATE TABLE t AS SELECT i AS id, '10.0.0.0/8'::cidr AS net, ARRAY['::1'::inet] AS hosts,
            INTERVAL '1 year 2 months 3 seconds' AS age, 1.5::money AS price, TIME '09:30' AS at, B'101' AS bits
        FROM generate_series(1, 50) i"""
    )
    names = ["net", "hosts", "age", "price", "at", "bits", "ROW(id, 'x')"]
    new, old = (
        source.reader(
            *names, source=replace(source.data_source, name=driver, driver_module=driver), row_filter="id % 2 = 0"
        )
        for driver in ("psycopg", "psycopg2")
    )
    assert seen(new.everything(), "outcome", *names) == seen(old.everything(), "outcome", *names)
    sums = [reader.checksums() for reader in (new, old)]
    assert sums[0].total() == sums[1].total() and sums[0].total()[0] == 25
    buckets = [sorted(tuple(row.values()) for batch in s.by_bucket(3) for row in batch.to_pylist()) for s in sums]
    assert buckets[0] == buckets[1] and len(buckets[0]) == 4
    source.run("DELETE FROM t")
    secret = source.credentials.resolve("shop")
    with closing(
        open_session(source.data_source, secret, SqlRegistry(), source.home, new.session.share_snapshot())
    ) as worker:
        assert worker.summary("SELECT count(*) FROM t") == [(50,)]
