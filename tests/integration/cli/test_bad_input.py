"""Each mistake gives one message with the fix, its exit code and no traceback, and moves no state."""

import socket
from contextlib import ExitStack

import pytest

from ekg.root import root_file
from tests.integration.cli.conftest import with_customers
from tests.kit import Site
from tests.program import document, ekg, only_error

RUN = ("--mode", "incremental")


def state(site):
    """The graph and the run database, less the record of runs."""
    tables = site.store(
        "run",
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'run' AND table_type = 'BASE TABLE' "
        "AND table_name NOT IN ('load_run', 'audit_log', 'mapping_stat')",
    )
    assert ("row_hash",) in tables
    rows = " UNION ALL ".join(f"SELECT '{name}', t::TEXT FROM run.{name} t" for (name,) in tables)
    return site.graph(), sorted(site.store("run", rows))


def with_a_change_pending(site):
    """Loads the site, then edits the source, so that a run that went ahead would show. Gives it with its state."""
    with_customers(site).run()
    site.sql("UPDATE customers SET age = '77'")
    return site, state(site)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return with_a_change_pending(Site(tmp_path_factory.mktemp("embedded")))


@pytest.fixture(scope="module")
def on_postgres(tmp_path_factory, postgres):
    return with_a_change_pending(Site(tmp_path_factory.mktemp("postgres"), postgres))


@pytest.fixture
def loaded(embedded):
    site, before = embedded
    yield site
    assert state(site) == before


@pytest.fixture
def loaded_on_postgres(on_postgres):
    site, before = on_postgres
    yield site
    assert state(site) == before


@pytest.fixture
def undo():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def edit(undo):
    """Sets a column of a meta table that has one row, until the test ends."""

    def edit(site, table, column, value):
        ((before,),) = site.store("meta", f"SELECT {column} FROM meta.{table}")
        site.store("meta", f"UPDATE meta.{table} SET {column} = %s", value)
        undo.callback(site.store, "meta", f"UPDATE meta.{table} SET {column} = %s", before)

    return edit


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def mapping_error(done):
    assert (done.returncode, done.stderr) == (1, "")
    assert "Traceback" not in done.stdout
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("Customer: ")]
    return line


@pytest.mark.parametrize(
    ("variables", "text"),
    [
        ({"GSR_CLIENT_ID": None}, "GSR_CLIENT_ID is not set. Set it"),
        ({"GSR_INST_ID": "x' OR 1=1"}, "GSR_INST_ID is not valid. Set it to a UUID"),
        ({"EKG_GRAPH_TARGET": "neo5j"}, "Unknown graph target 'neo5j'. Set EKG_GRAPH_TARGET"),
        ({"EKG_LOG_TARGETS": "paper"}, "Set EKG_LOG_TARGETS"),
        ({"EKG_SECRET_PROVIDERS": "drawer"}, "EKG_SECRET_PROVIDERS"),
        ({"META_DB_PATH": "absent.duckdb"}, "Check META_DB_PATH"),
        ({"META_DB_PATH": None}, "No secrets provider could resolve ref 'prod/meta-db'"),
    ],
)
def test_a_bad_setting(loaded, variables, text):
    assert text in only_error(ekg(loaded, *RUN, **variables), 2)


def test_a_missing_section_of_queries_ini(loaded, tmp_path):
    edited = tmp_path / "edited.ini"
    edited.write_text(root_file("queries.ini").read_text().replace("ctes = control_sdts", "ctes = X"))
    assert "SqlRegistry: no section [meta.cte.X]" in only_error(ekg(loaded, *RUN, EKG_QUERIES_FILE=edited), 2)


def test_no_active_snapshot(loaded, edit):
    edit(loaded, "control_sdts", "is_active", False)
    assert "No active control_sdts row found" in only_error(ekg(loaded, *RUN), 1)
    assert "No active control_sdts row found" in document(ekg(loaded, *RUN, "--json"), 1)["error"]


def test_two_active_snapshots(loaded, undo):
    undo.callback(loaded.store, "meta", "DELETE FROM meta.control_sdts WHERE gsr_sdts = '2026-02-01'")
    loaded.insert("control_sdts", None, **loaded.tenant, gsr_sdts="2026-02-01")
    assert "on just one" in only_error(ekg(loaded, *RUN), 1)


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (("source_table", "table_name", "custmers"), 'Did you mean "customers"?'),
        (("attribute_mapping", "source_column", "agee"), 'Did you mean "age"?'),
        (("entity_mapping", "id_column_expr", '__import__("os")'), "__import__"),
    ],
)
@pytest.mark.parametrize("fixture", ["loaded", "loaded_on_postgres"])
def test_a_bad_mapping(fixture, mistake, text, edit, request):
    site = request.getfixturevalue(fixture)
    edit(site, *mistake)
    assert text in mapping_error(ekg(site, *RUN))


@pytest.mark.parametrize("role", ["META", "RUN"])
def test_an_unreachable_store(loaded_on_postgres, closed_port, role):
    assert f"{role}_DB_PORT" in only_error(ekg(loaded_on_postgres, *RUN, **{f"{role}_DB_PORT": closed_port}), 1)


def test_an_unreachable_source(loaded_on_postgres, closed_port, edit):
    edit(loaded_on_postgres, "data_source", "port", closed_port)
    assert "refused" in mapping_error(ekg(loaded_on_postgres, *RUN))


def test_an_unreachable_graph(loaded, closed_port):
    graph = {"EKG_GRAPH_TARGET": "neo4j", "EKG_TARGET_ENDPOINT": f"bolt://127.0.0.1:{closed_port}"}
    login = {"EKG_TARGET_SECRET_REF": "g", "G_USERNAME": "neo4j", "G_PASSWORD": "not-the-password"}
    assert "EKG_TARGET_ENDPOINT" in only_error(ekg(loaded, *RUN, **graph, **login), 1)


@pytest.mark.parametrize("role", ["META", "RUN"])
def test_a_wrong_password_for_a_store(loaded_on_postgres, postgres, role):
    login = {f"{role}_SECRET_REF": "bad", "BAD_USERNAME": postgres.user, "BAD_PASSWORD": "not-the-password"}
    assert f"{role}_SECRET_REF" in only_error(ekg(loaded_on_postgres, *RUN, **login), 1)
    done = ekg(loaded_on_postgres, *RUN, "--debug", **login)
    assert "Traceback" in done.stderr and "password authentication failed" in done.stderr
    assert "not-the-password" not in done.stdout + done.stderr


def test_a_wrong_password_for_a_source(loaded_on_postgres, postgres, edit):
    edit(loaded_on_postgres, "data_source", "secret_ref", "bad")
    line = mapping_error(ekg(loaded_on_postgres, *RUN, BAD_USERNAME=postgres.user, BAD_PASSWORD="not-the-password"))
    assert "password authentication failed" in line and "not-the-password" not in line


def test_a_wrong_password_for_neo4j(tmp_path, neo4j):
    site = Site(tmp_path, neo4j=neo4j)
    login = {"EKG_TARGET_SECRET_REF": "bad", "BAD_USERNAME": neo4j.user, "BAD_PASSWORD": "not-the-password"}
    line = only_error(ekg(site, *RUN, **login), 1)
    assert "EKG_TARGET_SECRET_REF" in line and "not-the-password" not in line
    assert site.store("run", "SELECT count(*) FROM run.load_run") == [(0,)]


def test_an_unexpected_error_shows_only_its_type(loaded, tmp_path):
    (tmp_path / "faulty.py").write_text("value = 'a private' + ' value'\nraise ZeroDivisionError(value)\n")
    (tmp_path / "faulty-1.dist-info").mkdir()
    (tmp_path / "faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1\n")
    (tmp_path / "faulty-1.dist-info/entry_points.txt").write_text("[ekg_etl.graph_targets]\nfaulty = faulty:X\n")
    variables = {"PYTHONPATH": tmp_path, "EKG_GRAPH_TARGET": "faulty"}
    line = only_error(ekg(loaded, *RUN, **variables), 1)
    assert line == "Error: Unexpected ZeroDivisionError. Run again with --debug for the details."
    shown = ekg(loaded, *RUN, "--debug", **variables).stderr
    assert "raise ZeroDivisionError(value)" in shown and "a private value" not in shown


def test_a_missing_package_is_named(loaded, tmp_path):
    (tmp_path / "duckdb.py").write_text("raise ModuleNotFoundError(name='duckdb')\n")
    assert "module duckdb is missing" in only_error(ekg(loaded, *RUN, PYTHONPATH=tmp_path), 1)
