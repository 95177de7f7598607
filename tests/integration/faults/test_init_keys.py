"""Case 39: `init` takes only a key that is unique over the whole table, so that its draft drops no row."""

import psycopg2
import pytest

from tests.integration.init import conftest
from tests.integration.init.newcomer import notes, on_postgres, sql

me = conftest.me


def write(me, files):
    for name, text in files.items():
        (path := me.folder / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return "exports"


def count(me, pattern):
    return me.query(f"MATCH {pattern} RETURN count(*)")[0][0]


def test_payments_that_share_an_id_are_all_loaded(me):
    rows = "".join(f"{number % 46},{number}\n" for number in range(50))
    report = me.loads(write(me, {"payments.csv": "payment_id,amount\n" + rows, "refunds.csv": "id,payment_id\n1,2\n"}))
    assert me.query("MATCH (p:Payment) RETURN count(*), sum(p.amount)") == [(50, sum(range(50)))]
    assert notes(report, "skipped") == {"refunds.payment_id": "no edge, since payments.payment_id is not unique"}


def test_a_table_whose_rows_nothing_tells_apart_is_reported(me):
    script = """
        CREATE TABLE shops (id INTEGER PRIMARY KEY);
        CREATE TABLE payments (id INT, amount REAL);
        WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5999)
        INSERT INTO payments SELECT i % 5996, i / 8.0 FROM n;
    """
    said = me.types("init", me.sqlite(script))
    assert "payments: it has no unique key, so rows would be lost: id is missing or repeated in 4 of 6,000 rows" in said
    assert "Payment" not in (me.folder / "mapping.yaml").read_text()


def test_history_and_link_tables_lose_no_row(me, postgres):
    source = on_postgres(
        postgres,
        """
        CREATE TABLE shops (id int PRIMARY KEY); CREATE TABLE goods (id int PRIMARY KEY);
        CREATE TABLE prices (id int, amount numeric(6, 2), valid_from timestamp);
        CREATE TABLE stock (shop_id int REFERENCES shops, good_id int REFERENCES goods, quantity int);
        INSERT INTO shops VALUES (1); INSERT INTO goods VALUES (1), (2);
        INSERT INTO prices SELECT n, 1, '2024-01-01' FROM generate_series(1, 19) n;
        INSERT INTO prices VALUES (1, 2, '2024-02-01 10:00');
        INSERT INTO stock VALUES (1, 1, 5), (1, 1, 6), (1, 2, 5)
        """,
    )
    guessed = notes(me.loads(source), "guessed")
    assert (count(me, "(:Price)"), count(me, "(:Shop)<--(:Stock)-->(:Good)")) == (20, 3)
    assert "id is missing or repeated in 1 of 20 rows" in guessed["prices(id, valid_from)"]


def test_a_key_is_unique_across_a_folders_files(me):
    first = "id,day\n" + "".join(f"{number},2024-01-31\n" for number in range(30))
    me.loads(write(me, {"sales/jan.csv": first, "sales/feb.csv": "id,day\n0,2024-02-29\n"}))
    assert count(me, "(:Sale)") == 31


def test_an_invalid_unique_index_is_not_believed(me, postgres):
    script = """
        CREATE TABLE codes (code text NOT NULL, rank int); INSERT INTO codes VALUES ('a', 1), ('a', 2)
    """
    source = on_postgres(postgres, script)
    with pytest.raises(psycopg2.errors.UniqueViolation):
        sql(postgres, source.rpartition("/")[2], "CREATE UNIQUE INDEX CONCURRENTLY ON codes (code)")
    me.loads(source)
    assert count(me, "(:Code)") == 2


def test_sqlites_primary_key_may_give_one_id_twice(me):
    me.loads(me.sqlite("CREATE TABLE things (id PRIMARY KEY, size INT); INSERT INTO things VALUES (1, 5), ('1', 6)"))
    assert count(me, "(:Thing)") == 2


def test_rows_without_a_key_are_reported(me):
    rows = "".join(f"{number},x\n" for number in (*range(20), ""))
    draft = me.draft(write(me, {"carriers.csv": "id,name\n" + rows}))
    assert notes(draft, "skipped") == {"carriers.id": "it is empty in 1 of 21 rows, which a run lists as rejects"}


def test_willibald_with_its_conflicting_product(me, shared_data):
    """Its authors plant a second product 21, which differs from the first."""
    header, *rows = (shared_data / "willibald/period1/produkt.csv").read_text("utf-8-sig").splitlines()
    (first,) = [row for row in rows if row.startswith("21;")]
    second = ";".join([*first.split(";")[:2], "Another", *first.split(";")[3:]])
    me.loads(write(me, {"produkt.csv": "\n".join([header, *rows, second, ""])}))
    assert count(me, "()") == len(rows) + 1
