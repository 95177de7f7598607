"""What every source on a server must do, whichever driver reaches it."""

import traceback
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ekg.errors import MappingError, SourceUnavailable
from ekg.model.chunk import Outcome
from ekg.model.mapping import Attribute
from ekg.model.watermark import HighWater
from tests.kit import Site
from tests.servers.process import free_port

from .conftest import only, seen
from .kinds import CLIENT, INSTANCE, ON_MARIADB, ON_POSTGRES, Postgres

ONE_ROW = "CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)"


@only(*ON_POSTGRES, *ON_MARIADB)
def test_rows_are_streamed_a_lost_connection_fails_the_scan_and_the_next_reader_reconnects(source):
    source.run(f"CREATE TABLE t AS SELECT i AS id FROM {source.numbers(60_000)} n")
    # More than the sockets can hold, so that the server is still sending.
    reader = source.reader("repeat('x', 500)")
    scan = reader.everything()
    chunks = [next(scan)]
    source.end_connections()
    with pytest.raises(SourceUnavailable):
        for chunk in scan:
            chunks.append(chunk)
    assert sum(map(len, chunks)) < 60_000 or not source.streams
    assert seen(source.reader().rows_of({"N_1"})) == ["N_1"]
    with pytest.raises(SourceUnavailable):
        list(reader.everything())


@only(*ON_POSTGRES, *ON_MARIADB, "generic")
def test_a_wrong_password_is_final_a_closed_port_is_transient_and_neither_shows_it(source):
    for name, change, kind in [
        ("wrong", {"secret_ref": "wrong"}, MappingError),
        ("down", {"secret_ref": "wrong"} | source.at_port(free_port()), SourceUnavailable),
    ]:
        with pytest.raises(MappingError, match=f"cannot open data source {name}: .*(assword|onnect)") as caught:
            source.reader(source=replace(source.data_source, name=name, **change))
        assert type(caught.value) is kind
        assert "not-the-password" not in "".join(traceback.format_exception(caught.value))


@only(*ON_POSTGRES, *ON_MARIADB)
def test_a_mapping_cannot_write(source):
    source.run(f"{ONE_ROW}; CREATE SEQUENCE s")
    with pytest.raises(MappingError, match=r"25006|1792|READ ONLY"):
        list(source.reader("nextval('s')" if isinstance(source, Postgres) else "nextval(s)").everything())


@only(*ON_POSTGRES, *ON_MARIADB, "h2")
def test_a_failed_statement_leaves_the_snapshot_to_the_other_mappings(source):
    source.run("CREATE TABLE t (id INTEGER, name TEXT); INSERT INTO t VALUES (1, 'Ann'); CREATE TABLE u (id INTEGER)")
    assert seen(source.reader().everything()) == ["N_1"]
    source.run("INSERT INTO t VALUES (2, 'Bob'); INSERT INTO u VALUES (3)")
    for bad in ("nope(", "nope(1)", source.fails_on_name):
        with pytest.raises(MappingError):
            list(source.reader(bad).everything())
    assert (seen(source.reader().everything()), seen(source.reader(table="u").everything())) == (["N_1"], [])


@only(*ON_POSTGRES, *ON_MARIADB)
def test_the_clock_knows_the_oldest_open_transaction(source):
    source.run(ONE_ROW)
    with closing(source.server.connect(source.database)) as slow:
        before = datetime.now(UTC)
        slow.cursor().execute("BEGIN")
        slow.cursor().execute("INSERT INTO t VALUES (2)")
        after = datetime.now(UTC)
        source.await_transaction_list()
        reader = source.reader()
    assert reader.session.sees_transactions
    assert before - timedelta(seconds=3) < reader.clock.oldest_open < after < reader.clock.now


@only("postgres", "psycopg", "postgres-jdbc", "h2")
def test_arrays_are_lists(source):
    source.run("CREATE TABLE t AS SELECT 1 AS id, ARRAY[1, 2] AS sizes, ARRAY['a', NULL] AS names")
    reader = source.reader(Attribute("sizes", "sizes", "Any"), "names")
    assert seen(reader.everything(), "sizes", "names") == [("N_1", [1, 2], '["a",null]')]


@only("pymysql")
def test_a_login_without_process_does_without_the_open_transactions(source):
    user = f"{source.database} IDENTIFIED BY 'plain-password'"
    source.run(f"{ONE_ROW}; CREATE USER {user}; GRANT SELECT ON t TO {source.database}")
    reader = source.reader(source=replace(source.data_source, secret_ref="plain"))
    assert (seen(reader.everything()), reader.session.sees_transactions) == (["N_1"], False)


@only("pymysql")
def test_the_servers_zone_changes_no_value(source):
    source.run("CREATE TABLE t (id INTEGER, stamp TIMESTAMPTZ); INSERT INTO t VALUES (1, '2024-01-02 23:00:00')")
    west = replace(source.data_source, extra_params={"init_command": "SET time_zone = '-05:00'"})
    reader = source.reader(Attribute("stamp", "stamp", "DateTime"), source=west)
    assert reader.clock.zone_offset == timedelta(hours=-5)
    assert seen(reader.everything(), "stamp") == [("N_1", datetime(2024, 1, 2, 23, tzinfo=UTC))]


@only(*ON_MARIADB[:4])
def test_mysqls_own_types_are_the_same_through_each_driver(source):
    source.run(
        """CREATE TABLE t (id BIGINT UNSIGNED, flag BIT(1), bits BIT(16), size ENUM('S', 'L'), tags SET('a', 'b'),
            doc JSON, span TIME, made YEAR, raw VARBINARY(4), code VARCHAR(4) COLLATE utf8mb4_bin);
        INSERT INTO t VALUES (18446744073709551615, 1, 258, 'L', 'a,b', '{"a": 1}', '-25:00:01', 2024, 'ab', 'ab')"""
    )
    names = ["bits", "size", "tags", "doc", "span", "made", "raw", "code"]
    reader = source.reader(Attribute("flag", "flag", "Bool"), *names)
    assert seen(reader.rows_of({f"N_{2**64 - 1}"}), "flag", *names) == [
        (f"N_{2**64 - 1}", True, "258", "L", "a,b", '{"a": 1}', "-P1DT3601S", "2024", "6162", "ab")
    ]


@only(*ON_MARIADB)
def test_a_zero_date_is_read_once_and_counts_as_no_watermark(source):
    source.run(
        """CREATE TABLE t (id INTEGER, stamp TIMESTAMP NOT NULL);
        INSERT INTO t VALUES (1, 0), (2, 0), (3, '2020-01-01'), (4, '2024-01-01')"""
    )
    reader = source.reader(watermark_column="stamp", partition_column="stamp", partition_size=1)
    assert seen(reader.everything()) == ["N_1", "N_2", "N_3", "N_4"]
    high = HighWater(reader.clock, reader.clock.now)
    assert seen(reader.since(datetime(2024, 1, 1), 0, high)) == ["N_1", "N_2", "N_4"]
    assert (high.greatest, high.is_ordered) == (datetime(2024, 1, 1), True)
    flagged = source.reader(delete_flag_column="stamp")
    assert seen(flagged.rows_of({"N_1", "N_3"}), "outcome") == [("N_1", Outcome.OK), ("N_3", Outcome.FLAGGED)]


@only(*ON_MARIADB[:4])
def test_an_id_that_the_key_cannot_hold_is_just_not_found(source):
    source.run("CREATE TABLE t (id VARCHAR(9) CHARSET latin1 PRIMARY KEY); INSERT INTO t VALUES ('Zoë'), ('?')")
    assert seen(source.reader(id="id").rows_of({"Zoë", "zoë", "😀"})) == ["Zoë"]


@only("postgres", "pymysql", "mariadb-odbc", "h2", "duckdb")
def test_a_tenant_and_a_key_held_as_bytes(source):
    ours, theirs = (source.literal(name.replace("-", "")) for name in (CLIENT, INSTANCE))
    kind = "BINARY(16)" if source.data_source.driver_module not in ("psycopg2", "duckdb") else source.blob
    source.run(
        f"CREATE TABLE t (id {kind}, gsr_client_id {kind}); INSERT INTO t VALUES ({theirs}, {ours}), ({ours}, {theirs})"
    )
    reader, key = source.reader(id="id"), INSTANCE.replace("-", "")
    assert reader.can_look_up
    assert seen(reader.everything()) == seen(reader.rows_of({key, "no hex"})) == [key]


@only(*ON_MARIADB[:4])
def test_mysqls_own_strings_and_comments_stay_as_typed(source):
    source.run(f"{ONE_ROW}, (8)")
    reader = source.reader(row_filter="id = 5--3 AND 'it\\'s; {gsr_inst}' LIKE '%bbbb%' # it's; eight")
    assert seen(reader.rows_of({"N_1", "N_8"})) == ["N_8"]


@only("pymysql")
def test_whole_runs_in_timestamp_mode_keep_in_step_over_one_unbuffered_connection(source):
    source.run(
        """CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER, stamp TIMESTAMP DEFAULT NOW(6) ON UPDATE NOW(6));
        INSERT INTO t (id, boss) VALUES (1, NULL), (2, 3)"""
    )
    site = Site(source.home / "site")
    (site.folder / "credentials.ini").write_bytes((source.home / "logins.ini").read_bytes())
    login = {"driver_module": "pymysql", "database_name": source.database, "secret_ref": "shop"}
    table = {"source_id": site.insert("data_source", "source_id", source_name="staff", **login), "table_name": "t"}
    by_time = {"change_mode": "timestamp", "watermark_column": "stamp"}
    site.node("Person", table, "f'P{id}'", **by_time)
    site.edge("REPORTS_TO", table, "f'R{id}'", "f'P{id}'", "f'P{boss}'", **by_time)
    assert site.run().totals["waiting"] == 1
    source.run("INSERT INTO t (id) VALUES (3); UPDATE t SET boss = 2 WHERE id = 1")
    site.run()
    nodes, edges = site.graph()
    assert (nodes.keys(), {edge[1:3] for edge in edges.values()}) == ({"P1", "P2", "P3"}, {("P1", "P2"), ("P2", "P3")})
    assert not site.verify().has_drift
