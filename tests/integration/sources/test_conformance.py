"""What every source must do. Each test runs on a real database of each kind."""

import traceback
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import product

import pytest

from ekg.errors import MappingError
from ekg.model.chunk import Outcome
from ekg.model.mapping import Attribute
from ekg.model.watermark import HighWater, decode, encode, moment

from .conftest import rows, seen
from .kinds import CLIENT, INSTANCE

PEOPLE = """
    CREATE TABLE t (id INTEGER, name TEXT, status INTEGER);
    INSERT INTO t VALUES (1, 'Ann', 1), (2, '50% off?', 0), (3, NULL, 1);
"""
KEY = "0b0e7c1e-5f0a-4c58-9d0e-3f6f5f1a2b3c"


def high_water(reader):
    return HighWater(reader.clock, reader.clock.now)


def test_rows_become_elements(source):
    source.run(PEOPLE)
    reader = source.reader("NAME", Attribute("status * 2", "double", "Int"), prefix="a:", table="T")
    assert seen(reader.everything(), "NAME", "double") == [
        ("a:N_1", "Ann", 2),
        ("a:N_2", "50% off?", 0),
        ("a:N_3", None, 2),
    ]
    assert not reader.uses_snapshot
    assert abs(reader.clock.now - datetime.now(UTC)) < timedelta(hours=1)


def test_a_large_table_comes_in_bounded_chunks_and_a_scan_can_be_abandoned(source):
    source.run(f"CREATE TABLE t AS SELECT i AS id FROM {source.numbers(45_000)} n; CREATE INDEX i ON t (id)")
    reader = source.reader()
    abandoned = reader.everything()
    next(abandoned)
    abandoned.close()
    assert [len(chunk) for chunk in reader.everything()] == [20_000, 20_000, 5_000]
    wanted = {f"N_{i}" for i in range(1, 45_000, 8)}
    assert seen(reader.rows_of(wanted)) == sorted(wanted, key=repr)


def test_an_empty_table_gives_no_chunk(source):
    source.run("CREATE TABLE t (id INTEGER)")
    assert list(source.reader(partition_column="id").everything()) == []


def test_awkward_names(source):
    source.run(
        """CREATE TABLE "Order ""Lines"" 5%?" ("Order ID" INTEGER, "select" TEXT, "a%s?{b}" TEXT);
        INSERT INTO "Order ""Lines"" 5%?" VALUES (7, 'x', 'y')"""
    )
    reader = source.reader(
        "select", "a%s?{b}", table='Order "Lines" 5%?', id="f\"O{row['Order ID']}\"", partition_column="order id"
    )
    assert seen(reader.everything(), "select", "a%s?{b}") == [("O7", "x", "y")]
    assert seen(reader.rows_of(["O7"])) == ["O7"]


@pytest.mark.parametrize(
    ("row_filter", "expected"),
    [
        ("t.status = 1", ["N_1", "N_3"]),
        ("id = 1 OR id = 2 -- it's the first two", ["N_1", "N_2"]),
        ("name LIKE '%off?' AND name <> '{x}%s;' AND id % 2 = 0;", ["N_2"]),
    ],
)
def test_a_filter_stays_as_typed(source, row_filter, expected):
    source.run(PEOPLE)
    reader = source.reader(row_filter=row_filter, partition_column="id", partition_size=1)
    assert seen(reader.everything()) == expected
    assert seen(reader.rows_of({"N_1", "N_2", "N_3"})) == expected


def test_override_query(source):
    source.run(PEOPLE)
    for ending in ["", ";", " -- done", "; -- done;\n", ";\n/* done */ ;"]:
        query = "WITH a AS (SELECT * FROM t) SELECT id, '%s?{}; -- ' AS mark FROM a ORDER BY id" + ending
        reader = source.reader("mark", table=None, override_query=query, row_filter="id < 3")
        assert seen(reader.rows_of({"N_2", "N_3"}), "mark") == [("N_2", "%s?{}; -- ")]


@pytest.mark.parametrize("types", [("TIMESTAMP", "UUID"), ("TIMESTAMPTZ", "TEXT"), ("TEXT", "TEXT")])
def test_only_the_runs_tenant_and_snapshot_are_read(source, types):
    source.run(
        f"""CREATE TABLE t (id INTEGER, gsr_sdts {types[0]}, gsr_client_id {types[1]}, gsr_inst_id {types[1]});
        INSERT INTO t VALUES
            (1, '2024-03-01 00:00:00+00:00', '{CLIENT}', '{INSTANCE}'),
            (2, '2024-03-01T00:00:00.000Z', '{CLIENT.upper()}', '{INSTANCE.replace("-", "")}'),
            (3, '2024-02-01 00:00:00', '{CLIENT}', '{INSTANCE}'),
            (4, '2024-03-01 00:00:00', '{INSTANCE}', '{INSTANCE}'),
            (5, '2024-03-01 00:00:00', '{CLIENT}', NULL)"""
    )
    reader = source.reader(partition_column="id", partition_size=1)
    assert reader.uses_snapshot
    assert seen(reader.everything()) == seen(reader.rows_of({f"N_{i}" for i in range(6)})) == ["N_1", "N_2"]
    unscoped = source.reader(is_scoped=False)
    assert (len(seen(unscoped.everything())), unscoped.uses_snapshot) == (5, False)


@pytest.mark.parametrize("quote", ["", "'"])
def test_placeholders_work_quoted_or_bare(source, quote):
    source.run(
        f"""CREATE TABLE t (id INTEGER, loaded TIMESTAMP, client UUID, tag TEXT);
        INSERT INTO t VALUES (1, '2024-03-01 00:00:00', '{CLIENT}', 'of {INSTANCE}'),
            (2, '2024-03-02 00:00:00', '{CLIENT}', 'of {INSTANCE}')"""
    )
    reader = source.reader(
        override_query=f"SELECT * FROM t WHERE loaded = {quote}{{gsr_sdts}}{quote}",
        row_filter=f"t.client = {quote}{{gsr_client}}{quote} AND tag = 'of {{gsr_inst}}'",
    )
    assert (seen(reader.everything()), reader.uses_snapshot) == (["N_1"], True)


def test_partitions_lose_and_repeat_nothing(source):
    amounts = [-5, 0, 7, 7, 7, 7, 7, 8, 10**15, "NULL", "NULL"]
    days = [
        "NULL",
        "'0001-01-01'",
        *["'2024-01-01'"] * 6,
        "'9999-12-31'",
        *[f"'{source.beyond_python[i]}'" for i in (0, -1)],
    ]
    values = ", ".join(f"({i}, {a}, {d}, {i % 4 / 10})" for i, (a, d) in enumerate(zip(amounts, days, strict=True)))
    source.run(f"CREATE TABLE t (id INTEGER, amount BIGINT, day DATE, ratio REAL); INSERT INTO t VALUES {values}")
    for column, size in product(["amount", "day", "ratio", "amount % 3"], [1, 3, 100]):
        chunks = list(source.reader(partition_column=column, partition_size=size).everything())
        assert seen(chunks) == sorted((f"N_{i}" for i in range(11)), key=repr), (column, size)
        assert (len(chunks) > 1) == (size < 100 and source.has_snapshot)


def test_partitions_share_one_snapshot(source):
    if not source.has_concurrent_writers:
        pytest.skip("No process can write the file while it is read.")
    if not source.has_snapshot:
        pytest.skip("DB-API has no way to ask for a snapshot.")
    source.run(PEOPLE)
    scan = source.reader("name", partition_column="id", partition_size=1).everything()
    first = next(scan)
    source.run("UPDATE t SET id = 0 WHERE id = 3; INSERT INTO t VALUES (9, 'Late', 1)")
    assert seen([first, *scan]) == seen(source.reader().everything()) == ["N_1", "N_2", "N_3"]


def test_since_reads_the_overlap_ties_and_nulls(source):
    source.run(
        """CREATE TABLE t (id INTEGER, stamp TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 09:54:59'), (2, '2024-01-01T09:55:00'), (3, '2024-01-01 10:00:00'),
            (4, NULL), (5, '2999-01-01 00:00:00')"""
    )
    reader = source.reader(change_mode="timestamp", watermark_column="stamp")
    first = high_water(reader)
    list(reader.everything(first))
    assert (moment(first.greatest), first.future) == (datetime(2024, 1, 1, 10, tzinfo=UTC), 1)
    watermark = decode(*encode(first.greatest))
    second = high_water(reader)
    assert seen(reader.since(watermark, 300, second)) == ["N_2", "N_3", "N_4", "N_5"]
    assert seen(reader.since(watermark, 0, second)) == ["N_3", "N_4", "N_5"]
    assert second.greatest == watermark


def test_since_marks_filtered_rows_and_computes_nothing_for_them(source):
    source.run("CREATE TABLE t (id INTEGER, v INTEGER, code TEXT); INSERT INTO t VALUES (1, 1, '4'), (2, 5, '6')")
    source.run("INSERT INTO t VALUES (3, 6, 'n/a'), (4, 7, NULL)")
    code = Attribute("CAST(code AS INTEGER)", "code", "Int")
    reader = source.reader(code, watermark_column="v", row_filter="code <> 'n/a'")
    assert seen(reader.since(5, 0, high_water(reader)), "outcome", "code") == [
        ("N_2", Outcome.OK, 6),
        ("N_3", Outcome.FILTERED, None),
        ("N_4", Outcome.FILTERED, None),
    ]


ID_EXPRESSIONS = [
    ("id", True),
    ("f'{id}{n}'", True),
    ("'C_' + code + '_' + str(id)", True),
    ("code", True),
    ("f'U{uid}'", True),
    ("'C_' + id", True),
    ("code.upper()", False),
    ("str(id or 0)", False),
    ("f'{day}/{id}'", None),
    ("data", None),
    ("ratio", None),
]
"""Each with whether it can be looked up, or None if that depends on the source."""


def test_rows_of_finds_what_a_scan_finds(source):
    source.run(
        f"""CREATE TABLE t (id INTEGER, n INTEGER, code TEXT, uid UUID, day DATE, data {source.blob}, ratio FLOAT8);
        INSERT INTO t VALUES (1, 11, 'a_1', '{KEY}', '2024-01-01', {source.literal("01")}, 1.0),
            (11, 1, 'O''N %s?', NULL, NULL, NULL, 0.1), (-1, NULL, '', '{CLIENT}', '2024-01-02', NULL, NULL),
            (NULL, 2, '007', NULL, NULL, NULL, 1e20), (1, 11, 'A_1', NULL, NULL, NULL, 1.0),
            (5, 5, NULL, NULL, NULL, NULL, NULL)"""
    )
    for expression, can_look_up in ID_EXPRESSIONS:
        reader = source.reader(id=expression, prefix="p:")
        assert can_look_up in (None, reader.can_look_up) or not source.knows_key_types
        everything = seen(reader.everything())
        strangers = {"p:nope", "1", "p:01", "p:" + "9" * 30, "p:U1"}
        for element_id in set(everything) - {None}:
            assert seen(reader.rows_of({element_id} | strangers)) == [element_id] * everything.count(element_id)
        assert seen(reader.rows_of([], idless=True)) == [None] * everything.count(None)
        assert seen(reader.rows_of(set(everything) - {None}, idless=True)) == everything
        assert seen(reader.rows_of([])) == []


def test_rows_of_touches_no_other_row_and_no_unused_column(source):
    source.run("CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    overflows = "abs(-9223372036854775806 - id)"
    source.run(f"CREATE VIEW v AS SELECT id, {overflows} AS trap FROM t")
    if source.prunes_views:
        assert seen(source.reader(table="v").everything()) == ["N_1", "N_2"]
    reader = source.reader("trap", table="v")
    if source.knows_key_types:
        assert seen(reader.rows_of({"N_1"}, idless=True)) == ["N_1"]
    with pytest.raises(MappingError, match="failed while rows were read"):
        list(reader.everything())


def test_a_delete_flag_is_a_column_sql_or_python(source):
    source.run(
        """CREATE TABLE t (id INTEGER, gone BOOLEAN, state TEXT, removed DATE);
        INSERT INTO t VALUES (1, TRUE, 'D', '2024-01-01'), (2, FALSE, 'A', NULL), (3, NULL, NULL, NULL)"""
    )
    for flag in ["gone", "state = 'D'", "state == 'D'", 'state == "D"', "state.startswith('D')", "removed is not None"]:
        found = seen(source.reader(delete_flag_column=flag).everything(), "outcome")
        assert found == [("N_1", Outcome.FLAGGED), ("N_2", Outcome.OK), ("N_3", Outcome.OK)], flag


@pytest.mark.parametrize(
    ("column", "data_type"), [("DATE", "Date"), ("TIMESTAMP", "DateTime"), ("TIMESTAMPTZ", "DateTime")]
)
def test_a_date_beyond_python_rejects_only_its_row(source, column, data_type):
    odd = dict(enumerate(source.beyond_python, 2))
    values = ", ".join(f"({i}, '{day}')" for i, day in ({1: "2024-02-29"} | odd).items())
    source.run(f"CREATE TABLE t (id INTEGER, born {column}); INSERT INTO t VALUES {values}")
    reader = source.reader(Attribute("born", "born", data_type), watermark_column="born")
    assert seen(reader.everything(high_water(reader)), "outcome", "column_name") == [
        ("N_1", Outcome.OK, None),
        *((f"N_{i}", Outcome.REJECTED, "born") for i in odd),
    ]
    texts = dict(seen(source.reader("born").everything(), "born"))
    assert all(day[:10].removeprefix("-") in texts[f"N_{i}"] for i, day in odd.items())


def test_driver_types_give_the_same_values_everywhere(source):
    source.run(
        f"""CREATE TABLE t (id INTEGER, uid UUID, data {source.blob}, day DATE, stamp TIMESTAMPTZ);
        INSERT INTO t VALUES (1, '{KEY}', {source.literal("00ff")}, '2024-02-29', '{source.ten_utc}')"""
    )
    reader = source.reader("uid", "data", Attribute("day", "day", "Date"), Attribute("stamp", "stamp", "DateTime"))
    assert seen(reader.everything(), "uid", "data", "day", "stamp") == [
        ("N_1", KEY, "00ff", date(2024, 2, 29), datetime(2024, 1, 1, 10, tzinfo=UTC))
    ]
    assert rows(reader.everything()) == rows(reader.rows_of({"N_1"}))


def test_text_and_numbers_arrive_whole(source):
    text, exact = "Zoë 😀 \n 'x' 50% " + "long " * 20_000, "12345678901234567890.12"
    kind = "TEXT" if source.data_source.driver_module == "sqlite3" else "DECIMAL(30, 2)"
    source.run(
        f"""CREATE TABLE t (id BIGINT, note {source.long_text}, exact {kind}, ratio FLOAT8, yes BOOLEAN,
            stamp TIMESTAMP);
        INSERT INTO t VALUES ({2**63 - 1}, '{text.replace("'", "''")}', '{exact}', 0.30000000000000004, TRUE,
            '2024-03-31 02:30:00.123456'), (2, '', NULL, NULL, NULL, NULL)"""
    )
    typed = {"ratio": "Double", "yes": "Bool", "stamp": "DateTime"}
    reader = source.reader("note", "exact", *(Attribute(name, name, data_type) for name, data_type in typed.items()))
    assert seen(reader.rows_of({"N_2", f"N_{2**63 - 1}"}), "note", "exact", *typed) == [
        ("N_2", "", None, None, None, None),
        (f"N_{2**63 - 1}", text, exact, 0.30000000000000004, True, datetime(2024, 3, 31, 2, 30, 0, 123456, UTC)),
    ]


BAD_MAPPINGS = [
    (["naem"], {}, 'column "naem" is not in t. Did you mean "name"?'),
    (['"naem"'], {}, 'column "naem" is not in t. Did you mean "name"?'),
    (["zzz"], {}, 'Its columns are "id", "name", "status".'),
    ([], {"id": "str(idd)"}, 'column "idd" is not in t. Did you mean "id"?'),
    ([], {"watermark_column": "statsu"}, 'Did you mean "status"?'),
    ([], {"delete_flag_column": "statsu"}, 'Did you mean "status"?'),
    ([], {"delete_flag_column": "statsu == 1"}, 'Did you mean "status"?'),
    ([], {"partition_column": "statsu"}, 'Did you mean "status"?'),
    ([], {"hash_columns": ("statsu",)}, 'Did you mean "status"?'),
    ([], {"table": "tt"}, 'table "tt" is not in data source shop. Did you mean "t"?'),
    (["nofunction(name)"], {}, 'source_column "nofunction(name)" does not work on t'),
    ([], {"row_filter": "nope = 1"}, "row_filter does not work on t"),
    ([], {"override_query": "SELEC 1"}, "override_query does not work"),
    ([], {"override_query": "DELETE FROM t RETURNING id"}, "override_query does not work"),
    ([], {"override_query": "SELECT * FROM t; DELETE FROM t"}, "more than one statement"),
    ([], {"id": "__import__('os')"}, "id_column_expr: expression"),
    ([], {"id": "'one'"}, "reads no column"),
    (["count(*)"], {}, "override_query"),
]


def test_a_bad_mapping_is_refused_at_once_and_spoils_no_other(source):
    source.run(PEOPLE)
    good = source.reader()
    for attributes, settings, message in BAD_MAPPINGS:
        with pytest.raises(MappingError) as caught:
            source.reader(*attributes, **settings)
        # H2 lists its names in upper case.
        assert message.lower() in str(caught.value).lower()
        assert seen(good.everything()) == ["N_1", "N_2", "N_3"]


def test_a_failed_scan_shows_no_value_and_spoils_no_other(source):
    source.run(PEOPLE.replace("Ann", "Classified"))
    good = source.reader()
    with pytest.raises(MappingError, match="failed while rows were read") as caught:
        list(source.reader(source.fails_on_name).everything())
    assert "lassified" not in "".join(traceback.format_exception(caught.value))
    assert seen(good.everything()) == ["N_1", "N_2", "N_3"]


def test_a_scan_that_fails_late_does_not_look_complete(source):
    source.run(f"CREATE TABLE t AS SELECT i AS id FROM {source.numbers(source.late_row)} n ORDER BY 1")
    overflows_on_the_last_row = Attribute(f"abs({source.late_row - 2**63} - id)", "trap", "Long")
    with pytest.raises(MappingError, match="failed while rows were read"):
        for _ in source.reader(overflows_on_the_last_row).everything():
            pass


def test_a_bad_data_source_is_named(source):
    source.run(PEOPLE)
    bad_option = {"extra_params": source.data_source.extra_params | {"no_such_option": 1}}
    for change, message in [
        (source.missing(), "absent"),
        *([(bad_option, "extra_params")] if source.knows_bad_options else []),
        ({"driver_module": "sqlite"}, 'Did you mean "sqlite3"'),
        ({"secret_ref": "nowhere"}, "No secrets provider could resolve ref 'nowhere'"),
    ]:
        with pytest.raises(MappingError, match=message) as caught:
            source.reader(source=replace(source.data_source, name=str(change), **change))
        assert type(caught.value) is MappingError
    assert not list(source.home.glob("absent*"))
