"""Faults that other loaders have had: keys that match in another spelling, hidden columns, and spoiled values."""

import duckdb
import pytest

from ekg.pipeline import EKGETLPipeline
from ekg.settings import load_settings
from tests.integration.init.newcomer import notes, on_postgres, sql, url

COLOURS = """
CREATE TABLE colours (name {} PRIMARY KEY);
CREATE TABLE cars (id integer PRIMARY KEY, colour {}, FOREIGN KEY (colour) REFERENCES colours (name));
INSERT INTO colours VALUES ({}); INSERT INTO cars VALUES (1, {});
"""
PG_TYPES = """
CREATE EXTENSION citext; CREATE DOMAIN word AS citext;
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
"""


def run(me):
    return EKGETLPipeline(load_settings(me.folder / "ekg.env")).run("incremental")


def assert_both_cars_have_their_colour(me, key="Red"):
    assert run(me).totals["waiting"] == 0
    assert me.edges() == {(f"Car:{n}", "HAS_COLOUR", f"Colour:{key}") for n in (1, 2)}


@pytest.mark.parametrize(
    ("parent", "child", "key", "later"),
    [
        ("citext", "citext", "Red", "red"),
        ("word", "word", "Red", "RED"),
        ("text COLLATE any_case", "text COLLATE any_case", "Red", "red"),
        ("numeric", "numeric", "1.0", "1.00"),
        ("char(5)", "varchar", "Red  ", "Red"),
        ("numeric(5,1)", "integer", "1.0", "1"),
    ],
)
def test_a_key_on_postgresql_that_matches_in_another_spelling(me, postgres, parent, child, key, later):
    """Case 55."""
    first = key if child != "integer" else later
    address = on_postgres(postgres, PG_TYPES + COLOURS.format(parent, child, f"'{key}'", f"'{first}'"))
    me.loads(address)
    sql(postgres, address.rpartition("/")[2], f"INSERT INTO cars VALUES (2, '{later}')")
    assert_both_cars_have_their_colour(me, key)


@pytest.mark.parametrize(("collation", "later"), [("utf8mb4_general_ci", "réd"), ("utf8mb4_bin", "Red ")])
def test_a_key_on_mysql_that_matches_by_collation(me, any_mysql, collation, later):
    """Case 55."""
    database, own = any_mysql.create_database(), f"varchar(9) COLLATE {collation}"
    any_mysql.run(database, COLOURS.format(own, own, "'Red'", "'Red'"))
    me.loads(url(any_mysql, database, "mysql"))
    any_mysql.run(database, f"INSERT INTO cars VALUES (2, '{later}')")
    assert_both_cars_have_their_colour(me)


@pytest.mark.parametrize(("collation", "later"), [("NOCASE", "red"), ("RTRIM", "Red ")])
def test_a_key_on_sqlite_that_matches_by_collation(me, collation, later):
    """Case 55."""
    me.loads(me.sqlite(COLOURS.format(f"text COLLATE {collation}", "text", "'Red'", "'Red'")))
    me.sqlite(f"PRAGMA foreign_keys = ON; INSERT INTO cars VALUES (2, '{later}')")
    assert_both_cars_have_their_colour(me)


def test_a_key_on_duckdb_that_matches_by_collation(me):
    """Case 55. DuckDB's foreign keys ignore collations, but its joins do not."""
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("CREATE TABLE colours (id text COLLATE NOCASE PRIMARY KEY); INSERT INTO colours VALUES ('Red')")
        shop.execute("CREATE TABLE cars (id integer PRIMARY KEY, colour_id text); INSERT INTO cars VALUES (1, 'Red')")
    me.loads("shop.duckdb")
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("INSERT INTO cars VALUES (2, 'red')")
    assert_both_cars_have_their_colour(me)


def test_a_key_that_is_spelled_one_way_needs_no_join(me, postgres):
    draft = me.draft(on_postgres(postgres, COLOURS.format("text", "varchar(9)", "'Red'", "'Red'")))
    assert "override_query" not in draft["edges"]["HAS_COLOUR"]


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize(
    ("parent", "child", "value"),
    [
        *(("integer", child, "7") for child in ("bigint", "numeric(10,2)", "float8", "varchar(9)", "char(9)")),
        ("text", "integer", "7"),
        ("uuid", "text", UUID),
        ("varchar(36)", "uuid", UUID),
    ],
)
def test_an_undeclared_foreign_key_of_another_type_is_found(me, postgres, parent, child, value):
    script = f"""
        CREATE TABLE colours (id {parent} PRIMARY KEY); INSERT INTO colours VALUES ('{value}');
        CREATE TABLE cars (id integer PRIMARY KEY, colour_id {child});
        INSERT INTO cars VALUES (1, '{value}'), (2, '{value}')
    """
    me.loads(on_postgres(postgres, script))
    assert_both_cars_have_their_colour(me, value)


def test_a_change_in_the_seventh_digit_of_a_float(me, any_mysql):
    """Case 52."""
    database = any_mysql.create_database()
    any_mysql.run(database, "CREATE TABLE t (id int PRIMARY KEY, f float); INSERT INTO t VALUES (1, 1234567), (2, 0.1)")
    me.loads(url(any_mysql, database, "mysql"))
    assert me.query("MATCH (n) RETURN n.f ORDER BY n.id") == [(1234567,), (0.1,)]
    any_mysql.run(database, "UPDATE t SET f = 1234571 WHERE id = 1")
    assert run(me).totals["written"] == 1
    assert me.query("MATCH (n {id: 1}) RETURN n.f") == [(1234571,)]


def test_arrays_of_enums_and_money_are_not_the_servers_text(me, postgres):
    """Case 53."""
    script = """
        CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE TABLE t (id int PRIMARY KEY, moods mood[], price money);
        INSERT INTO t VALUES (1, '{sad,"so so"}', 1234.56)
    """
    me.loads(on_postgres(postgres, script))
    assert me.query("MATCH (n) RETURN n.moods, n.price") == [(["sad", "so so"], 1234.56)]


def test_an_invisible_key(me, any_mysql):
    """Case 54."""
    database = any_mysql.create_database()
    script = """
        CREATE TABLE colours (name varchar(9) PRIMARY KEY); INSERT INTO colours VALUES ('Red');
        CREATE TABLE cars (
            my_row_id bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY, note varchar(9) INVISIBLE,
            colour varchar(9), FOREIGN KEY (colour) REFERENCES colours (name)
        );
        INSERT INTO cars (colour, note) VALUES ('Red', 'a'), ('red', 'b')
    """
    any_mysql.run(database, script)
    me.loads(url(any_mysql, database, "mysql"))
    assert_both_cars_have_their_colour(me)
    assert me.query("MATCH (n:Car) RETURN n.note ORDER BY n.note") == [("a",), ("b",)]


GRANTED = """
CREATE TABLE colours (name varchar(9) PRIMARY KEY); INSERT INTO colours VALUES ('Red');
CREATE TABLE cars (id integer PRIMARY KEY, price integer, colour varchar(9));
ALTER TABLE cars ADD FOREIGN KEY (colour) REFERENCES colours (name);
INSERT INTO cars VALUES (1, 10, 'Red'), (2, 20, 'Red');
GRANT SELECT ON colours TO {0}; GRANT SELECT (id, colour), UPDATE (price) ON cars TO {0};
"""


def assert_loads_the_granted_columns(me, address):
    assert notes(me.loads(address), "skipped") == {"cars.price": "the login may not read it"}
    assert_both_cars_have_their_colour(me)
    assert me.json("check")["exit_code"] == 0


def test_column_grants_on_mysql(me, any_mysql):
    """Case 54."""
    name = any_mysql.create_database()
    any_mysql.run(name, f"CREATE USER {name} IDENTIFIED BY 'plain'; {GRANTED.format(name)}")
    assert_loads_the_granted_columns(me, f"mysql://{name}:plain@{any_mysql.host}:{any_mysql.port}/{name}")


def test_column_grants_on_postgresql(me, postgres):
    """Case 54. A tenant's column that the login may not read must not leave the table unscoped."""
    name = postgres.create_database()
    sql(postgres, name, f"CREATE USER {name} PASSWORD 'plain'; {GRANTED.format(name)}")
    assert_loads_the_granted_columns(me, f"postgresql://{name}:plain@{postgres.host}:{postgres.port}/{name}")
    sql(postgres, name, "ALTER TABLE cars ADD gsr_client_id uuid")
    assert 'may not read "gsr_client_id"' in run(me).errors[0]


@pytest.mark.parametrize("scheme", ["postgresql", "postgresql+psycopg"])
def test_one_byte_that_is_not_utf8_rejects_one_row(me, postgres, scheme):
    """Case 56."""
    name = f"ascii_{len(scheme)}"
    sql(postgres, "postgres", f"CREATE DATABASE {name} ENCODING SQL_ASCII TEMPLATE template0")
    script = r"""
        CREATE TABLE towns (id integer PRIMARY KEY, name text, names text[], about jsonb);
        INSERT INTO towns VALUES (1, 'Bern', '{Bern}', '{}'), (2, E'Z\xfcrich', ARRAY[E'Z\xfcrich'], E'["Z\xfcrich"]')
    """
    sql(postgres, name, script)
    me.types("init", url(postgres, name, scheme))
    for written in (1, 0):
        result = run(me)
        assert (result.exit_code, result.totals["written"], result.totals["rejected"]) == (3, written, 1)
    assert "client_encoding" in me.json("rejects")["rejects"][0]["reason"]

    path = me.folder / "mapping.yaml"
    path.write_text(path.read_text().replace("    driver:", "    extra_params: {client_encoding: LATIN1}\n    driver:"))
    me.types("apply", path)
    assert run(me).exit_code == 0
    assert me.query("MATCH (n {id: 2}) RETURN n.name, n.names, n.about") == [("Zürich", ["Zürich"], '["Zürich"]')]
