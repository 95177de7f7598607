# ruff: noqa: F811
"""Cases 26 and 40: no setting of a server or a role cuts a result, or changes a value unnoticed."""

from contextlib import closing, contextmanager

import pytest

from ekg.errors import MappingError
from tests.integration.sources.conftest import mariadb, only, seen, source  # noqa: F401
from tests.integration.sources.kinds import ON_MARIADB, ON_POSTGRES

from .source_kit import plain_login, site_of


@contextmanager
def _at_each_login(source, statements):
    plain_login(source)
    source.run(f"SET GLOBAL init_connect = '{statements}'")
    try:
        yield
    finally:
        source.run("SET GLOBAL init_connect = ''")


@only(*ON_MARIADB)
def test_mariadbs_limits_and_modes_are_pinned(source):
    source.run("CREATE TABLE t (id INTEGER, code CHAR(6)); INSERT INTO t VALUES (1, 'Ω'), (2, 'b'), (3, 'c')")
    settings = "sql_select_limit = 0, group_concat_max_len = 4, sql_mode = PAD_CHAR_TO_FULL_LENGTH"
    codes = "(SELECT GROUP_CONCAT(code ORDER BY id) FROM t)"
    names = "utf8mb4" if source.driver == "mariadb" else "latin1"  # That driver refuses any other.
    with _at_each_login(source, f"SET NAMES {names}, {settings}"):
        found = seen(source.reader("code", codes).everything(), "code", codes)
    assert found == [("N_1", "Ω", "Ω,b,c"), ("N_2", "b", "Ω,b,c"), ("N_3", "c", "Ω,b,c")]


@only(*ON_MARIADB)
def test_a_result_that_mariadb_cuts_with_a_warning_fails(source):
    source.run("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)")
    deep = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 5000) SELECT id FROM n"
    with pytest.raises(MappingError, match="max_recursive_iterations"):
        list(source.reader(override_query=deep).everything())
    with pytest.raises(MappingError, match="max_allowed_packet"):
        list(source.reader("REPEAT('x', id * 100000000)").rows_of({"N_1"}))
    assert seen(source.reader().everything()) == ["N_1"]


@only("pymysql", "generic")
@pytest.mark.parametrize("table", ["t", "v"])
def test_without_a_snapshot_a_row_cannot_slip_between_partitions(source, table):
    engine = "ENGINE = MyISAM" if source.driver == "pymysql" else ""
    source.run(
        f"""CREATE TABLE t (id INTEGER, place INTEGER) {engine}; INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
        CREATE VIEW v AS SELECT * FROM t"""
    )
    scan = source.reader(table=table, partition_column="place", partition_size=1).everything()
    first = next(scan)
    source.run("UPDATE t SET place = 0 WHERE id = 3")
    assert seen([first, *scan]) == ["N_1", "N_2", "N_3"]


@only(*ON_POSTGRES)
def test_a_roles_settings_in_postgresql_are_pinned(source):
    plain_login(source)
    source.run(
        r"""CREATE TABLE t AS SELECT i AS id, ARRAY[1] AS tags, '\x41'::bytea AS raw FROM generate_series(1, 3000) i;
        CREATE INDEX ON t USING gin (tags)"""
    )
    for setting in "gin_fuzzy_search_limit = 10", "enable_seqscan = off", "bytea_output = escape", "array_nulls = off":
        source.run(f"ALTER ROLE {source.database} SET {setting}")
    names = ["raw::text", "('{NULL}'::text[])[1]"]
    found = seen(source.reader(*names, row_filter="tags @> ARRAY[1]").everything(), *names)
    assert (len(found), found[0]) == (3000, ("N_1", r"\x41", None))


@only("postgres")
def test_a_value_whose_text_alone_changes_gets_another_sum(source):
    source.run(
        """CREATE TABLE named (); CREATE TYPE mood AS ENUM ('sad'); CREATE FUNCTION f() RETURNS int RETURN 1;
        CREATE FUNCTION label(mood) RETURNS text RETURN 'any'; CREATE CAST (mood AS text) WITH FUNCTION label;
        CREATE TABLE t AS SELECT 1 AS id, 'named'::regclass AS a, ARRAY['named'::regclass] AS b, 'named'::regtype AS c,
            'f'::regproc AS d, 'sad'::mood AS e"""
    )

    def sums():
        with closing(source.factory):
            return [source.reader(column).checksums().total() for column in "abcde"]

    before = sums()
    source.run(
        "ALTER TABLE named RENAME TO n; ALTER FUNCTION f RENAME TO g; ALTER TYPE mood RENAME VALUE 'sad' TO 'ok'"
    )
    assert [old != new for old, new in zip(before, sums(), strict=True)] == [True] * 5


@only("postgres")
def test_a_regclass_is_loaded_again_when_its_table_is_renamed(source):
    source.run("CREATE TABLE named (); CREATE TABLE t AS SELECT 1 AS id, 'named'::regclass AS place")
    site, table = site_of(source)
    site.node("Thing", table("t"), "f'T{id}'", {"place": "String"})
    site.run()
    source.run("ALTER TABLE named RENAME TO renamed")
    site.run()
    assert site.graph()[0]["T1"][1]["place"] == "renamed"
