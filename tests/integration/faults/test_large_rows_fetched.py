"""Case 43: a source hands over batches that are bounded by bytes, wherever in the table the large rows are."""

import pytest

from tests.integration.sources.conftest import mariadb, source  # noqa: F401

SMALL, LARGE, LARGE_BYTES = 300, 400, 200_000


def test_large_rows_after_small_ones_come_in_small_batches(source):  # noqa: F811
    is_sqlite = source.data_source.driver_module == "sqlite3"
    if source.data_source.driver_module == "pg8000.dbapi":
        source.data_source.extra_params["ekg_dialect"] = "postgres"
    source.run(f"CREATE TABLE t AS SELECT i AS id FROM {source.numbers(SMALL + LARGE)} n ORDER BY 1")
    length = f"CASE WHEN id > {SMALL} THEN {LARGE_BYTES} ELSE 2 END"
    text = f"hex(zeroblob({length} / 2))" if is_sqlite else f"repeat('0', CAST({length} AS INTEGER))"
    sizes, ids = [], []
    for chunk in source.reader(text).everything():
        sizes.append(sum(map(len, chunk.columns[text])))
        ids += chunk.keys["id"].to_pylist()
    assert sorted(ids) == sorted(f"N_{i + 1}" for i in range(SMALL + LARGE))
    assert sum(sizes) == 2 * SMALL + LARGE * LARGE_BYTES
    assert max(sizes) < 32_000_000


@pytest.mark.parametrize("source", ["postgres", "duckdb"], indirect=True)
def test_text_inside_a_list_counts_and_a_row_larger_than_a_batch_arrives(source):  # noqa: F811
    source.run(f"CREATE TABLE t AS SELECT i AS id FROM {source.numbers(3)} n")
    session = source.reader().session
    batches = list(session.rows("SELECT id, ARRAY[repeat('x', 25000000)], NULL FROM t ORDER BY id"))
    assert [[(i, len(texts[0]), null) for i, texts, null in rows] for rows in batches] == [
        [(i, 25_000_000, None)] for i in (1, 2, 3)
    ]


@pytest.mark.parametrize("source", ["duckdb"], indirect=True)
def test_duckdb_gets_the_memory_that_its_large_rows_need(source, monkeypatch):  # noqa: F811
    monkeypatch.setattr("ekg.sources.duckdb.session.MEMORY_LIMIT", "16MB")
    source.run("CREATE TABLE t AS SELECT range AS id, repeat(md5(range::text), 3000) AS note FROM range(300)")
    assert sum(map(len, source.reader("note").everything())) == 300
