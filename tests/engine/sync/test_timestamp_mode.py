"""The watermark only chooses which rows to read. What it misses, the check of the keys finds."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from ekg.errors import SourceUnavailable
from tests.conftest import running
from tests.customers import EARLY, LATER, create_tables, held, map_customers
from tests.kit import Site
from tests.servers.mariadb import MariaDbServer


@pytest.fixture(scope="module")
def mariadb():
    with running(MariaDbServer) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres", "mariadb", "duckdb"])
def shop(request, tmp_path):
    """A site whose source is of each kind. Its `sql` runs there."""
    site = Site(tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None)
    move = "UPDATE meta.data_source SET driver_module = %s, database_name = %s, host = %s, port = %s, secret_ref = %s"
    if request.param == "duckdb":

        def sql(script):
            with duckdb.connect(tmp_path / "shop.duckdb") as connection:
                connection.execute(script.replace("at ", '"at" ').replace("at)", '"at")'))

        site.sql = sql
        site.store("meta", move, "duckdb", "shop.duckdb", None, None, None)
    elif request.param == "mariadb":
        server = request.getfixturevalue("mariadb")
        database = server.create_database()
        site.sql = lambda script: server.run(database, script.replace("TIMESTAMP", "DATETIME"))
        (tmp_path / "credentials.ini").write_text(f"[m]\nusername = {server.user}\npassword = {server.password}\n")
        site.store("meta", move, "pymysql", database, server.host, server.port, "m")
    return site


def fill(site, count, **columns):
    site.sql(f"CREATE TABLE customer (id INTEGER, email TEXT, gone INTEGER DEFAULT 0, at TIMESTAMP DEFAULT {EARLY})")
    site.sql("INSERT INTO customer (id, email) VALUES " + ", ".join(f"({n}, '{n}@x')" for n in range(1, count + 1)))
    mapping = map_customers(site, "timestamp", **columns)
    site.run()
    return mapping


def counts(result):
    return [result.totals[count] for count in ("read", "written", "deleted")]


def test_a_hard_delete_and_a_changed_id_are_found_without_a_scan(shop):
    """Case 31."""
    fill(shop, 300)
    shop.sql("DELETE FROM customer WHERE id = 2; UPDATE customer SET id = 900 WHERE id = 3")
    result = shop.run()
    assert held(shop).keys() == {f"C{n}" for n in (1, *range(4, 301), 900)}
    assert counts(result) == [1, 1, 2]

    shop.sql(f"DELETE FROM customer WHERE id = 4; INSERT INTO customer (id, at) VALUES (901, {LATER})")
    assert counts(shop.run()) == [1, 1, 1]
    shop.sql(f"INSERT INTO customer (id, email, at) VALUES (5, 'second version', {LATER})")
    shop.run()
    shop.sql("DELETE FROM customer WHERE email = 'second version'")
    shop.run()
    assert held(shop)["C5"] == {"email": "5@x"}
    assert not shop.verify().has_drift


def test_a_row_that_comes_back_while_a_read_is_tried_again_is_not_deleted(tmp_path, monkeypatch):
    site = Site(tmp_path)
    create_tables(site, customers=3)
    map_customers(site, "timestamp")
    site.sql(f"UPDATE customer SET at = {LATER} WHERE id = 3")
    site.run()
    wanted = site.graph()
    site.sql("CREATE TABLE aside AS SELECT * FROM customer WHERE id = 1; DELETE FROM customer WHERE id = 1")

    def lose_connection(reader, ids, idless):
        monkeypatch.undo()
        reader.session.close()
        site.sql("INSERT INTO customer SELECT * FROM aside")
        raise SourceUnavailable("The connection was lost.")

    monkeypatch.setattr("ekg.sync.reader.Reader.rows_of", lose_connection)
    assert site.run().totals["deleted"] == 0
    assert len(site.sql("SELECT * FROM customer")) == 3
    assert site.graph() == wanted


def test_a_quiet_run_does_not_read_a_bulk_load_again(shop):
    fill(shop, 50)
    assert counts(shop.run()) == [0, 0, 0]


def test_edits_and_inserts_need_no_second_look_at_the_keys(shop, monkeypatch):
    fill(shop, 50)
    monkeypatch.delattr("ekg.sources.key_sums.KeySums.by_bucket")
    now = f"'{datetime.now(UTC) - timedelta(seconds=30):%F %T}'"
    shop.sql(f"UPDATE customer SET gone = 1, at = {now} WHERE id = 1")
    assert counts(shop.run()) == [1, 0, 1]
    shop.sql(
        f"UPDATE customer SET email = 'new', at = {now} WHERE id = 2; INSERT INTO customer (id, at) VALUES (51, {now})"
    )
    assert counts(shop.run()) == [3, 2, 0]


def test_an_edit_that_keeps_its_time_arrives_with_the_daily_sweep(site):
    """Case 31."""
    fill(site, 3)
    site.sql(f"UPDATE customer SET at = {LATER} WHERE id = 3")
    site.run()
    site.sql("UPDATE customer SET email = 'quiet' WHERE id = 1")
    assert (site.run().totals["written"], site.verify().totals["until_sweep"]) == (0, 1)
    site.store("run", "UPDATE run.table_watermark SET swept_at = swept_at - INTERVAL '25 hours'")
    site.run()
    assert held(site)["C1"] == {"email": "quiet"}


def test_without_detect_deletes_only_a_sweep_that_was_asked_for_deletes(site):
    fill(site, 3, detect_deletes=False)
    site.sql("DELETE FROM customer WHERE id = 1")
    site.store("run", "UPDATE run.table_watermark SET swept_at = swept_at - INTERVAL '25 hours'")
    assert counts(site.run()) == [0, 0, 0]
    assert site.pipeline(ekg_sweep_interval=86_400).run().totals["deleted"] == 1


def test_one_epoch_in_milliseconds_hides_no_edit(site):
    """Case 32."""
    site.sql("""
        CREATE TABLE customer (id INTEGER, email TEXT, gone INTEGER, at BIGINT);
        INSERT INTO customer VALUES (1, 'old', 0, 1700000000), (2, 'old', 0, 1700000000000)
    """)
    map_customers(site, "timestamp")
    site.run()
    site.sql("UPDATE customer SET email = 'new', at = 1700000900 WHERE id = 1")
    site.run()
    assert held(site)["C1"] == {"email": "new"}


@pytest.mark.parametrize("columns", [{}, {"detect_deletes": False}], ids=["default", "no check of the keys"])
def test_the_hour_that_repeats_in_autumn_is_not_lost(tmp_path, postgres, columns):
    """Case 32. The server's zone goes from four hours behind UTC to five, as New York's does."""
    site = Site(tmp_path, postgres)
    site.sql(f"ALTER DATABASE {site.source_database} SET timezone = 'Etc/GMT+4'")
    create_tables(site)
    site.sql("UPDATE customer SET at = localtimestamp - INTERVAL '10 minutes'")
    map_customers(site, "timestamp", **columns)
    site.run()
    site.sql(f"ALTER DATABASE {site.source_database} SET timezone = 'Etc/GMT+5'")
    for key in 1, 2:
        site.sql(f"UPDATE customer SET email = 'new', at = localtimestamp WHERE id = {key}")
        site.run()
        assert held(site)[f"C{key}"] == {"email": "new"}


def test_a_second_edit_on_the_same_day_is_read_where_the_watermark_is_a_date(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE customer AS SELECT 1 AS id, 'old' AS email, 0 AS gone, current_date AS at")
    map_customers(site, "timestamp")
    site.run()
    site.sql("UPDATE customer SET email = 'new'")
    site.run()
    assert held(site) == {"C1": {"email": "new"}}


@pytest.mark.parametrize("columns", [{}, {"detect_deletes": False}], ids=["default", "no check of the keys"])
def test_a_watermark_column_that_changes_type_is_scanned(site, columns):
    """Case 45."""
    fill(site, 2, **columns)
    if site.postgres:
        site.sql("ALTER TABLE customer ALTER at DROP DEFAULT, ALTER at TYPE bigint USING extract(epoch FROM at)")
    else:
        site.sql("UPDATE customer SET at = 1704103200")
    for email, at in ("new", 1704200000), ("newer", 1704300000):
        site.sql(f"UPDATE customer SET email = '{email}', at = {at} WHERE id = 1")
        result = site.run()
        assert held(site)["C1"] == {"email": email}
    assert result.totals["read"] == 1
