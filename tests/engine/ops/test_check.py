"""`check`: every problem at one go, and none where there is none."""

import re

import pytest

from ekg.commands.check import check_setup
from tests.engine.authoring.shop import dump
from tests.integration.datasets import northwind
from tests.kit import Site
from tests.program import document, ekg
from tests.servers.process import free_port


def add_tables(site):
    site.sql("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, city TEXT, boss INTEGER, seen TIMESTAMP)")
    site.sql(
        "INSERT INTO people VALUES (1, 'Ann', 'Oslo', NULL, '2020-01-01 00:00:00'),"
        "(2, 'Bob', 'Oslo', 1, '2020-01-02 00:00:00'), (3, 'Eve', NULL, 1, '2020-01-03 00:00:00')"
    )
    return site


@pytest.fixture
def people(tmp_path):
    return add_tables(Site(tmp_path))


def assert_found(site, *patterns, **settings):
    """Each pattern matches one problem, and there is no other."""
    findings = check_setup(site.settings(**settings))
    lines = [f"{problem.severity}: {problem.subject}: {problem.message}" for problem in findings.problems]
    matched = [line for pattern in patterns for line in lines if re.search(pattern, line)]
    assert sorted(matched) == sorted(lines) and len(lines) == len(patterns), "\n".join(lines)
    return findings


def test_five_mistakes_in_five_mappings(stores):
    add_tables(stores).node("Person", "people", "f'P{id}'", {"nmae": "String"})
    stores.node("Twin", "poeple", "f'T{id}'")
    stores.node("Named", "people", "'N' + str(id")
    stores.node("Aged", "people", "f'A{id}'", {"name": "Int"})
    stores.edge("KNOWS", "people", "f'K{id}'", "f'P{id}'", "f'P{boss}'", ends=("Person", "Persn"))
    findings = assert_found(
        stores,
        'error: mapping Person: .*"nmae" is not in people. Did you mean "name"',
        'error: mapping Twin: table "poeple" .* Did you mean "people"',
        "error: mapping Named: id_column_expr: .* not valid Python",
        'error: mapping Aged: "name" is rejected in 3 of the 3 rows',
        'warning: mapping Aged: "name" looks personal',
        'error: mapping KNOWS: no mapping makes "Persn" nodes.* Did you mean "Person"',
    )
    assert findings.exit_code == 1
    assert not re.search("Ann|Bob|Eve", str(findings))


def test_every_mistake_of_one_mapping(stores):
    properties = {
        "nmae": "String",
        "name": "Int",
        "city": "Date",
        "boss": {"transform_expr": "open(value)"},
        "id": {"transform_expr": "str(value) + titel"},
        "_ekg_id": {"source_column": "id"},
    }
    wrong = {"row_filter": "id >", "hash_columns": ["cty"], "watermark_column": "sen", "delete_flag_column": "gone"}
    add_tables(stores).node("Person", "people", "f'P{key}{part}'", properties, **wrong)
    assert_found(
        stores,
        *(f'column "{name}" is not in' for name in ("nmae", "key", "part", "titel", "cty", "sen", "gone")),
        '"name" is rejected in 3 of',
        '"name" looks personal',
        '"city" is rejected in 2 of',
        'transform_expr of "boss"',
        '"_ekg_id" is reserved',
        "row_filter does not work",
    )


def test_northwind_has_none(tmp_path, shared_data):
    site = Site(tmp_path)
    northwind.stage(site, shared_data)
    northwind.add_mappings(site)
    findings = assert_found(site)
    assert (findings.exit_code, findings.unchecked, findings.checked[-1]) == (0, [], "9 mappings")


def test_nothing_is_written_before_the_first_run_or_after(people):
    people.node("Person", "people", "f'P{id}'")
    for run_database in ("new.duckdb", "run_store.duckdb"):
        before = {path.name: path.read_bytes() for path in people.folder.iterdir()}
        assert_found(people, run_db_path=run_database)
        assert {path.name: path.read_bytes() for path in people.folder.iterdir()} == before
        people.run()


def test_mappings_that_do_not_fit_together(people):
    people.node("Person", "people", "f'P{id}'", {"name": "String"})
    people.node("Person", "people", "f'P{id}'", {"name": "String"}, mapping_name="Again")
    people.node("Boss", "people", "f'P{boss}'", row_filter="boss IS NOT NULL AND id = 2", is_active=False)
    people.node("City", "people", "city", {"name": "String"}, row_filter="city IS NOT NULL")
    people.node("Town", "people", "city", row_filter="city IS NOT NULL")
    people.node("Pet", "people", "f'X{id}'", enrich_only=True)
    people.node("Nobody", "people", "f'N{id}'", row_filter="id > 9")
    ends = ("Person", "Person")
    people.edge("KNOWS", "people", "f'K{id}'", "f'P{id}'", "f'P_{boss}'", ends=ends, load_order=100)
    people.edge("EARLY", "people", "f'E{id}'", "f'P{id}'", "f'N{boss}'", ends=(None, "Nobody"), load_order=5)
    findings = assert_found(
        people,
        'warning: mappings Person, Again: both give "name"',
        *(f'warning: mapping {name}: "name" looks personal' for name in ("Person", "Again", "City")),
        "warning: mapping City: 1 of the 2 rows tried differ",
        "error: mappings City, Town: they give the same ids",
        'error: mapping Pet: no mapping makes "Pet" nodes',
        "warning: mapping Nobody: it reads no row",
        "error: mapping KNOWS: to_id_column_expr gives ids that no Person has",
        "warning: mapping EARLY: to_id_column_expr gives ids that no Nobody has",
        "warning: mapping EARLY: its load_order 5 is below the 100",
    )
    assert findings.unchecked == ["what is paused: mapping Boss"]


def test_an_end_beyond_the_sample_is_looked_up(people):
    people.sql(
        "CREATE TABLE many (id INTEGER PRIMARY KEY);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 20010) INSERT INTO many SELECT i FROM n"
    )
    people.node("Item", "many", "f'I{id}'")
    people.edge("OWNS", "people", "f'O{id}'", "f'I{id + 20005}'", "f'I{id + 30000}'", ends=("Item", "Item"))
    assert_found(people, "to_id_column_expr gives ids that no Item has")


def test_rejects_within_the_allowance_only_warn(people):
    people.node("Person", "people", "f'P{id}'", {"city": {"nullable": False}})
    assert_found(people, 'error: .*"city" is rejected in 1 of the 3')
    assert assert_found(people, 'warning: .*"city" is rejected in 1 of the 3', ekg_max_rejects=1).exit_code == 0


def test_watermarks(stores):
    mapping = add_tables(stores).node("Person", "people", "f'P{id}'", change_mode="timestamp", watermark_column="seen")
    assert_found(stores, 'warning: .*no index of people starts with the watermark "seen"')
    stores.edit(mapping, detect_deletes=False)
    blind = () if stores.postgres else ("warning: .*does not tell how far back",)
    stores.sql("CREATE INDEX second ON people (name, seen)")
    assert_found(stores, 'warning: .*no index of people starts with the watermark "seen"', *blind)
    stores.sql("CREATE INDEX first ON people (seen, name)")
    assert_found(stores, *blind)
    stores.sql("UPDATE people SET seen = '2999-01-01 00:00:00' WHERE id = 1")
    assert_found(stores, '"seen" is in the future in 1 of', *blind)
    stores.edit(mapping, watermark_column="name")
    assert_found(stores, "does not hold only times or only numbers")


def test_a_watermarks_index_on_mariadb(tmp_path, mariadb):
    site, database = Site(tmp_path), mariadb.create_database()
    (tmp_path / "credentials.ini").write_text(
        f"[m]\nusername = {mariadb.user}\npassword = {mariadb.password}\n", "utf-8"
    )
    source = {"host": mariadb.host, "port": mariadb.port, "database_name": database, "secret_ref": "m"}
    site.source_id = site.insert("data_source", "source_id", source_name="maria", driver_module="pymysql", **source)
    mariadb.run(
        database, "CREATE TABLE t (id INT, seen DATETIME, KEY (id, seen)); INSERT INTO t VALUES (1, '2020-01-01')"
    )
    site.node("Thing", "t", "f'T{id}'", change_mode="timestamp", watermark_column="seen")
    assert_found(site, "no index of t starts with")
    mariadb.run(database, "CREATE INDEX first ON t (seen)")
    assert_found(site)


def test_a_source_that_is_gone_is_told_once_and_its_expressions_are_still_read(people):
    people.node("Person", "people", "f'P{id}'")
    people.node("Named", "people", "'N' +")
    (people.folder / "source.db").unlink()
    assert_found(people, "mappings Person, Named: .*there is no file", "mapping Named: id_column_expr")


def test_one_broken_part_hides_no_other(people):
    people.node("Person", "people", "f'P{key}'")
    column, files = 'column "key"', {"ekg_metrics_file": "absent/a.prom", "run_db_path": "absent/run.duckdb"}
    findings = assert_found(
        people,
        column,
        "settings: .*EKG_METRICS_FILE",
        "run database: .*RUN_DB_PATH",
        "settings: Unknown graph target",
        ekg_graph_target="neo5j",
        **files,
    )
    assert findings.exit_code == 2
    graph = {"ekg_graph_target": "neo4j", "ekg_target_endpoint": f"bolt://127.0.0.1:{free_port()}"}
    assert_found(people, column, "error: graph: ", "run database: No secrets provider", run_db_path=None, **graph)
    findings = assert_found(people, "meta database: There is no meta database", meta_db_path="absent.duckdb")
    assert findings.unchecked == ["the mappings, until they can be read"]


def test_a_mapping_file_that_is_not_applied_is_told_of(people):
    people.node("Person", "people", "f'P{id}'")
    path, text = people.folder / "mapping.yaml", dump(people)
    path.write_text(text.replace("snapshot: 2026", "snapshot: 2025"))
    assert_found(people)
    path.write_text(text.replace("P{id}", "Q{id}"))
    assert_found(people, "warning: mapping.yaml: .* not applied, as to the node Person")
    path.write_text(text.replace("table:", "tabel:"))
    assert_found(people, "warning: mapping.yaml: it cannot be applied")


def test_a_data_model_that_is_required_and_not_named(people):
    assert_found(people, "EKG_VEDANA is true", ekg_vedana=True)


def test_the_grants_that_it_gives_are_enough_for_a_run(tmp_path, postgres):
    site = add_tables(Site(tmp_path, postgres, meta_secret_ref="low", run_secret_ref="low"))
    site.node("Person", "people", "f'P{id}'")
    user = f"low_{site.database}"
    site.store(
        "run",
        f"CREATE ROLE {user} LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA meta, run TO {user};"
        f"GRANT SELECT ON meta.schema_version, run.schema_version, run.reject TO {user}",
    )
    with (tmp_path / "credentials.ini").open("a") as file:
        file.write(f"[low]\nusername = {user}\npassword = pw\n")
    findings = assert_found(site, "meta database: .*GRANT SELECT ON meta", "run database: .*DELETE ON run.reject TO")
    for problem in findings.problems:
        site.store("run", problem.message.partition("run: ")[2])
    assert_found(site)
    assert site.run().totals["written"] == 3


def test_the_command(people):
    people.node("Person", "people", "f'P{key}'")
    done = ekg(people, "check")
    assert done.returncode == 1
    assert done.stdout.startswith('error: mapping Person: id_column_expr: column "key" is not in people.')
    assert done.stdout.endswith("\n1 error, 0 warnings.\n")
    found = document(ekg(people, "check", "--json", GSR_INST_ID=None, EKG_BATCH_SIZE="many"), 2)
    assert [problem["message"].split()[0] for problem in found["problems"]] == ["GSR_INST_ID", "EKG_BATCH_SIZE"]
