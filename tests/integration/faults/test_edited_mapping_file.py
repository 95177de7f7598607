"""Case 38: a run does not ignore an edit of the mapping file that was last applied."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from uuid import uuid4

import duckdb
import pytest

from tests import ROOT
from tests.program import COMMAND, document, environment, only_error, program

EMAIL = "      email: {type: String, privacy_class: PII}  # the class is a guess\n"
RUN = ("--mode", "incremental")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with closing(sqlite3.connect(folder / "shop.db")) as shop:
        shop.executescript(
            """CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT, town TEXT);
            INSERT INTO people VALUES (1, 'ann@example.com', 'Graz')"""
        )
    ok("init", "shop.db", cwd=folder)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    """A copy of the folder that init made."""
    return shutil.copytree(made, tmp_path / "copy")


def ok(*arguments, cwd):
    done = program(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stops(*arguments, cwd, file="mapping.yaml"):
    assert f"ekg-etl apply {file}" in only_error(program(*arguments, cwd=cwd), 2)


def edit(path, old=EMAIL, new=""):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def by_sql(folder, row_filter="id > 0"):
    with duckdb.connect() as meta:
        meta.execute(f"ATTACH '{folder / 'meta.duckdb'}' AS store")
        meta.execute("UPDATE store.meta.entity_mapping SET row_filter = ?", [row_filter])


def forget(folder):
    """As the first release leaves a folder."""
    shutil.rmtree(folder / ".ekg-applied", ignore_errors=True)


def second_env(folder, old, new):
    lines = [line for line in (folder / "ekg.env").read_text().splitlines() if not line.startswith(old)]
    own = ["RUN_DB_PATH=b.duckdb", "EKG_TARGET_ENDPOINT=b.lbug", f"{old}={new}"]
    (folder / "b.env").write_text("\n".join([*lines, *own]))
    shutil.copy(folder / "mapping.yaml", folder / "b.yaml")
    return "--env-file", "b.env"


def test_an_edit_stops_every_run_until_it_is_applied(folder):
    edit(folder / "mapping.yaml")
    ok("apply", "mapping.yaml", "--dry-run", cwd=folder)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for command in (RUN, ("--mode", "full"), (*RUN, "--dry-run"), ("verify", "--repair")):
        stops(*command, cwd=folder)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
    problems = document(program("check", "--json", cwd=folder), 1)["problems"]
    assert ["apply mapping.yaml" in item["message"] for item in problems if item["severity"] == "error"] == [True]

    ok("apply", "mapping.yaml", cwd=folder)
    ok(*RUN, cwd=folder)
    answer = ok("query", "MATCH (n) RETURN n", cwd=folder)
    assert "Graz" in answer and "ann@" not in answer


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nodes:", "nodes: ["),
        ("table: people", "tabel: people"),
        ("shop.db", "other.db"),
        ("sources:", "snapshot: 2020-01-01\nsources:"),
        ("privacy_class: PII", "privacy_class: PHI"),
    ],
)
def test_other_edits_that_stop_a_run(folder, old, new):
    edit(folder / "mapping.yaml", old, new)
    stops(*RUN, cwd=folder)


def test_comments_layout_and_sql_stop_nothing(folder):
    by_sql(folder)
    ok(*RUN, cwd=folder)
    path = folder / "mapping.yaml"
    edit(path)
    edit(path, "town: String\n", "town: {type: String}\n      email: {privacy_class: 'PII'}\n\n# Mine\n")
    ok(*RUN, cwd=folder)

    script = "import sys; from ekg.pipeline import *; EKGETLPipeline().run(); sys.exit('yaml' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment({"PYTHONPATH": ROOT})).returncode
        == 0
    )
    edit(path, "      town: {type: String}\n")
    stops(*RUN, cwd=folder)
    path.unlink()
    ok(*RUN, cwd=folder)


def test_only_the_file_that_was_applied_last_counts_wherever_it_is(folder, tmp_path):
    shutil.copy(folder / "mapping.yaml", outside := tmp_path / "people.yml")
    ok("apply", "../people.yml", cwd=folder)
    edit(folder / "mapping.yaml")
    ok(*RUN, cwd=folder)
    edit(outside)
    stops(*RUN, cwd=folder, file="../people.yml")
    (tmp_path / "deeper").mkdir()
    folder = folder.rename(tmp_path / "deeper" / "moved")
    stops(*RUN, cwd=folder, file=outside)
    ok("apply", "mapping.yaml", cwd=folder)
    edit(outside, "town", "id AS town")
    ok(*RUN, cwd=folder)


@pytest.mark.parametrize("variable", [("GSR_INST_ID", uuid4()), ("META_DB_PATH", "meta_b.duckdb")], ids=lambda v: v[0])
def test_env_files_may_share_a_folder(folder, variable):
    other = second_env(folder, *variable)
    ok("apply", "b.yaml", *other, cwd=folder)
    edit(folder / "mapping.yaml")
    stops(*RUN, cwd=folder)
    ok(*RUN, *other, cwd=folder)

    ok("apply", "mapping.yaml", *other, cwd=folder)
    stops(*RUN, cwd=folder)


def test_another_address_of_the_meta_database_changes_nothing(folder):
    (folder / "meta.duckdb").rename(folder / "mappings.duckdb")
    edit(folder / "ekg.env", "meta.duckdb", "mappings.duckdb")
    edit(folder / "mapping.yaml")
    stops(*RUN, cwd=folder)


@pytest.mark.parametrize("by_shell", [False, True])
def test_a_dump_into_the_file_is_applied(folder, by_shell):
    path = folder / "mapping.yaml"
    by_sql(folder)
    edit(path)
    ok("dump", "backup.yaml", cwd=folder)
    stops(*RUN, cwd=folder)
    path.unlink()
    if by_shell:
        with path.open("w") as file:
            subprocess.run([*COMMAND, "dump"], cwd=folder, stdout=file, check=True)
    else:
        ok("dump", "mapping.yaml", cwd=folder)
    by_sql(folder, "id > -1")
    ok(*RUN, cwd=folder)
    edit(path, "      town: String\n")
    stops(*RUN, cwd=folder)


def test_an_edit_that_was_applied_from_elsewhere_stops_nothing(folder, tmp_path):
    edit(folder / "mapping.yaml")
    stops(*RUN, cwd=folder)
    elsewhere = shutil.copytree(folder, tmp_path / "elsewhere")
    edit(elsewhere / "ekg.env", "meta.duckdb", str(folder / "meta.duckdb"))
    ok("apply", "mapping.yaml", cwd=elsewhere)
    ok(*RUN, cwd=folder)


def test_migrate_finds_the_file_of_each_tenant(folder):
    other = second_env(folder, "GSR_INST_ID", uuid4())
    edit(folder / "b.yaml", "Person", "Human")
    ok("apply", "b.yaml", *other, cwd=folder)
    forget(folder)
    ok("migrate", cwd=folder)
    edit(folder / "b.yaml")
    stops(*RUN, *other, cwd=folder, file="b.yaml")
    ok(*RUN, cwd=folder)
    edit(folder / "mapping.yaml")
    ok("migrate", cwd=folder)
    stops(*RUN, cwd=folder)


@pytest.mark.parametrize("new", ["", "  [\n"])
def test_migrate_does_not_take_an_earlier_edit_for_applied(folder, new):
    forget(folder)
    text = (path := folder / "mapping.yaml").read_text()
    edit(path, new=new)
    said = ok("migrate", cwd=folder)
    stops(*RUN, cwd=folder)
    assert "mapping.yaml differs from the meta database" in said
    path.write_text(text)
    ok(*RUN, cwd=folder)


def test_the_demos_file_counts(tmp_path):
    ok("demo", cwd=tmp_path)
    edit(tmp_path / "ekg-demo/mapping.yaml", "price: Double", "price: String")
    stops(*RUN, cwd=tmp_path / "ekg-demo")
