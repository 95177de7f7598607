"""With PostgreSQL's checksums, unchanged rows are not fetched, and the graph and the counts are as without them."""

import pytest

from ekg.db.registry import SqlRegistry
from tests.checksums import portable_preview, run
from tests.kit import Site

ROWS = 2000


@pytest.fixture
def shop(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql(f"""
        CREATE TABLE person AS SELECT i AS id, 'a' || i AS x, 'b' || i AS y, i::text AS n
        FROM generate_series(1, {ROWS}) i;
        CREATE TABLE knows AS SELECT i AS id, i AS a, nullif(i % 10, 0) * 230 AS b FROM generate_series(1, {ROWS}) i;
        INSERT INTO person VALUES (5, 'a5', 'b5', '5'), (6, 'other', 'b6', '6'),
            (NULL, '', '', '1'), (9999, '', '', '?')
    """)
    site.node("Person", "person", "'P%_' + str(id)", {"x": "String", "y": "String", "n": "Int"})
    site.edge("KNOWS", "knows", "f'K{id}'", "'P%_' + str(a)", "'P%_' + str(b)", {"a": "Int"})
    return site


@pytest.mark.parametrize(
    "edit",
    [
        "SELECT 1",
        "UPDATE person SET x = y, y = x WHERE id = 7",
        "UPDATE person SET x = CASE id WHEN 7 THEN 'a8' ELSE 'a7' END WHERE id IN (7, 8)",
        "UPDATE person SET x = NULL WHERE id = 7",
        "DELETE FROM person WHERE id % 100 = 1",
        "DELETE FROM person WHERE x = 'other'; UPDATE person SET n = '1' WHERE id = 9999",
        "UPDATE person SET n = 'bad' WHERE id = 12; UPDATE knows SET b = NULL WHERE id = 3",
        "UPDATE knows SET id = -id WHERE id < 5",
    ],
)
def test_a_small_change_fetches_a_small_part(shop, edit):
    shop.run("full")
    shop.sql(edit)
    for _ in range(2):
        expected = portable_preview(shop)
        totals, fetched = run(shop)
        assert totals == expected
        assert fetched < ROWS / 2
    assert totals["read"] == sum(totals[n] for n in ("unchanged", "waiting", "rejected", "duplicates", "no_endpoint"))
    assert not shop.verify().has_drift


def test_with_no_change_and_no_reject_no_row_is_fetched(shop):
    shop.sql("DELETE FROM person WHERE id IS NULL OR n = '?'")
    shop.store("meta", "UPDATE meta.entity_mapping SET duplicates = 'any'")
    shop.run("full")
    assert run(shop)[1] == 0
    assert run(shop, ekg_source_checksums=False)[1] == 2 * ROWS + 2


def test_waiting_edges_in_unchanged_buckets_appear_with_their_end(shop):
    assert shop.run().totals["waiting"] == 200
    shop.sql("INSERT INTO person VALUES (2070, '', '', '1')")
    totals, _ = run(shop)
    assert (totals["written"], totals["waiting"]) == (201, 0)
    assert not shop.verify().has_drift


def test_a_change_that_is_undone_while_checksums_are_off_is_not_missed(shop):
    shop.run()
    shop.sql("UPDATE person SET x = 'new' WHERE id = 7")
    assert run(shop, ekg_source_checksums=False)[0]["written"] == 1
    shop.sql("UPDATE person SET x = 'a7' WHERE id = 7")
    assert run(shop)[0]["written"] == 1


def test_ids_that_the_source_cannot_spell_still_meet(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE t AS SELECT 'k' || i AS code, i AS v FROM generate_series(1, 500) i")
    site.node("T", "t", "code.upper()", {"v": "Int"}, watermark_column="v")
    site.run()
    assert run(site)[1] == 0
    site.sql("INSERT INTO t VALUES ('K7', 1)")
    totals, _ = run(site)
    assert (totals["written"], totals["duplicates"]) == (0, 1)


def test_types_with_no_binary_form_are_summed_too(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE EXTENSION seg; CREATE TABLE t AS SELECT 1 AS id, '1 .. 2'::seg AS v, '=r/ekg'::aclitem AS w")
    site.node("T", "t", "id", {"v": "String", "w": "String", "c": {"source_column": "'fixed'"}})
    site.run()
    site.sql("UPDATE t SET v = '1 .. 3'")
    site.run()
    assert site.graph()[0] == {"1": ("T", {"v": "1 .. 3", "w": "=r/ekg", "c": "fixed"})}


def test_a_changed_column_type_is_noticed_though_the_text_is_the_same(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE t AS SELECT 1 AS id, '1'::text AS v")
    site.node("T", "t", "id", {"v": "Any"})
    site.run()
    site.sql("ALTER TABLE t ALTER v TYPE integer USING v::integer")
    site.run()
    assert site.graph()[0] == {"1": ("T", {"v": 1})}


def test_the_sums_by_bucket_outlast_a_quiet_run_that_stores_its_checkpoint(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE t AS SELECT generate_series(1, 3) AS id")
    site.node("N", "t", "id")
    site.run()
    site.store("run", "UPDATE run.table_watermark SET coverage = '{}'")
    assert site.run().totals["unchanged"] == 3
    site.sql("DELETE FROM t")
    assert site.run().totals["deleted"] == 3
    assert site.graph() == ({}, {})


def test_rows_that_workers_read_are_found_in_their_buckets_later(tmp_path, postgres):
    site = Site(tmp_path, postgres)
    site.sql("CREATE TABLE person AS SELECT i AS id FROM generate_series(1, 200) i")
    site.node("Person", {"table_name": "person", "partition_column": "id", "partition_size": 100}, "id")
    site.run(workers=2)
    site.sql("DELETE FROM person WHERE id = 7")
    totals, fetched = run(site)
    assert (totals["deleted"], totals["written"]) == (1, 0)
    assert fetched < 50


def test_the_ledger_is_asked_for_buckets_with_a_list_of_their_own_type(shop):
    """PostgreSQL hashes only such a list. With another, the time is the ledger's size times the change's."""
    shop.run("full")
    [(column_type,)] = shop.store("run", "SELECT DISTINCT pg_typeof(bucket)::text FROM run.row_hash")
    statement = SqlRegistry(schema="run").get("ledger.in_buckets") % {"key": 1, "mask": 255, "buckets": "ARRAY[1, 2]"}
    plan = str(shop.store("run", f"EXPLAIN {statement}"))
    assert f"= ANY ('{{1,2}}'::{column_type}[])" in plan
