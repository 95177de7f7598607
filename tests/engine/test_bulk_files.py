"""`--bulk-files` as far as the files. tests/integration/manual/test_bulk_files.py imports them."""

import csv
import errno
import json
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from ekg.errors import SettingsError
from graph.errors import GraphConfigError, GraphUnavailable
from graph.neo4j import import_files, import_merge
from graph.neo4j.import_csv import to_table
from graph.records import Batch, Kind
from tests.customers import create_tables, map_customers, map_sales
from tests.kit import Site
from tests.program import document, ekg, only_error
from tests.servers.process import HOST, free_port


@pytest.fixture
def shop(tmp_path):
    """Its Neo4j is not running."""
    site = Site(tmp_path, neo4j=SimpleNamespace(user="neo4j", password="secret", uri=f"bolt://{HOST}:{free_port()}"))
    create_tables(site, customers=3, sales=2)
    site.customers = map_customers(site)
    site.files = tmp_path / "files"
    return site


def rows(folder, label):
    found = []
    for path in sorted(folder.glob(f"*-{label}.csv")):
        with path.open(newline="") as file:
            found += ({name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file))
    return found


def test_the_command_names_every_file_and_only_their_owner_can_read_them(shop):
    map_sales(shop)
    result = document(ekg(shop, "--mode", "full", "--bulk-files", "files", "--json", EKG_TARGET_DATABASE="shop"))
    command = shlex.split(result["bulk_files"]["command"])
    assert command[:5] == ["neo4j-admin", "database", "import", "full", "shop"]
    named = {Path(word.partition("=")[2]) for word in command[6:]}
    assert named | {shop.files / ".gitignore"} == set(shop.files.iterdir())
    assert {path.stat().st_mode & 0o777 for path in shop.files.iterdir()} == {0o600}
    assert (shop.files.stat().st_mode & 0o777, result["totals"]["written"]) == (0o700, 7)


def test_files_can_be_written_again_and_leave_out_what_is_paused(shop):
    map_sales(shop)
    shop.run("full", bulk_files=shop.folder / "first")
    shop.edit(shop.customers, is_active=False)
    assert not shop.run("full", bulk_files=shop.files).reloaded
    assert [len(rows(shop.files, label)) for label in ("Customer", "Sale", "MADE")] == [0, 2, 0]


def test_shares_of_a_node_make_one_row_however_many_passes_that_takes(shop, monkeypatch):
    monkeypatch.setattr(import_merge, "_BYTES_PER_PASS", 20)
    shop.node("Customer", "sale", "'C' + str(id)", {"n": "Int"}, enrich_only=True)
    shop.run("full", bulk_files=shop.files)
    found = [(row["_ekg_id:ID(nodes)"], row["email:string"], row.get("n:long")) for row in rows(shop.files, "Customer")]
    assert sorted(found) == [("C1", "1@x", "1"), ("C2", "2@x", "2"), ("C3", "3@x", None)]


def test_vectors_in_the_graph_are_left_to_the_next_run(shop):
    shop.attribute(shop.customers, "town", embeddable=True)
    done = ekg(shop, "--mode", "full", "--bulk-files", "files", EKG_VECTOR_STORE="graph")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        "That run also writes Customer again, with the vectors.",
    )


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("--mode incremental --bulk-files files", {}, "Use it with --mode full"),
        ("--mode full --dry-run --bulk-files files", {}, "Leave out --dry-run"),
        ("--mode full --only Customer --bulk-files files", {}, "Leave out --only"),
        ("--mode full --label source=shop --bulk-files files", {}, "Leave out --label"),
        ("--mode full --label stage=transform --bulk-files files", {}, "Leave out --label"),
        ("--mode full --bulk-files=", {}, "needs a folder"),
        ("--mode incremental --follow --bulk-files files", {}, "is for a single run"),
        ("--bulk-files files verify", {}, "cannot come before verify"),
        ("--mode full --bulk-files files", {"EKG_GRAPH_TARGET": "memgraph"}, "memgraph has no import files"),
        ("--mode full --bulk-files .", {}, "is not empty"),
        ("--mode full --bulk-files source.db", {}, "Cannot write the import files"),
        ("--mode full --bulk-files a,b", {}, "without a comma"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_changes(shop, arguments, variables, message):
    assert message in only_error(ekg(shop, *arguments.split(), **variables), 2)
    assert not shop.files.exists() and not shop.store("run", "SELECT * FROM run.load_run")


def test_a_graph_that_another_tenant_writes_is_refused(shop):
    shop.run("full", bulk_files=shop.folder / "first")
    with pytest.raises(SettingsError, match=r"Another tenant .* an import needs an empty database"):
        shop.neighbour(ekg_id_prefix="b_").run("full", bulk_files=shop.files)


def test_a_name_that_the_importer_would_change_is_refused_and_no_file_is_left(shop):
    shop.node("Sale", "sale", "'S' + str(id)", {"n (net)": {"source_column": "n"}}, load_order=150)
    with pytest.raises(GraphConfigError, match=r"cannot take the property name 'n \(net\)' of Sale"):
        shop.run("full", bulk_files=shop.files)
    assert not any(shop.files.iterdir())


def test_a_failed_mapping_leaves_no_file_and_no_command_and_the_run_can_be_repeated(shop):
    map_sales(shop)
    shop.sql("ALTER TABLE sale RENAME TO moved")
    done = ekg(shop, "--mode", "full", "--bulk-files", "files")
    assert (done.returncode, list(shop.files.iterdir())) == (1, [])
    assert "its import files are removed" in done.stdout and "neo4j-admin" not in done.stdout
    shop.sql("ALTER TABLE moved RENAME TO sale")
    assert shop.run("full", bulk_files=shop.files).totals["written"] == 7


def test_git_ignores_the_files_and_the_folder_can_be_used_again(shop):
    subprocess.run(["git", "init", "--quiet"], cwd=shop.folder, check=True)
    for _ in range(2):
        shop.run("full", bulk_files=shop.files)
        assert rows(shop.files, "Customer")
        assert not subprocess.check_output(["git", "status", "--short", "files"], cwd=shop.folder)
        for path in shop.files.glob("*.csv"):
            path.unlink()


def test_too_many_mixes_of_types_are_refused(shop, monkeypatch):
    monkeypatch.setattr(import_files, "_MOST_FILES_PER_KIND", 2)
    shop.sql("CREATE TABLE mixed (id, v); INSERT INTO mixed VALUES (1, 1), (2, 1.5), (3, 'a')")
    shop.node("Mixed", "mixed", "id", {"v": "Any"})
    with pytest.raises(GraphConfigError, match="a data type other than Any"):
        shop.run("full", bulk_files=shop.files)


def test_a_full_disk_ends_the_run_and_no_file_is_left(shop, monkeypatch):
    as_csv = import_files._as_csv

    def fill_up(columns):
        if b"S1" in (text := as_csv(columns)):
            raise OSError(errno.ENOSPC, "No space left on device")
        return text

    map_sales(shop)
    monkeypatch.setattr(import_files, "_as_csv", fill_up)
    with pytest.raises(GraphUnavailable, match=r"No space left on device\. Give --bulk-files a writable folder"):
        shop.run("full", bulk_files=shop.files)
    assert not any(shop.files.iterdir())


@pytest.mark.parametrize("lists", [[[], [1]], [[1], []], [[], ["a"], [True], [""], [1.5]]])
def test_each_list_is_in_one_column_whatever_the_types_and_their_order(lists):
    table = to_table(Batch(Kind("T"), list("abcde"[: len(lists)]), columns={"v": lists}))
    left = table["_ekg_list_v:string"].to_pylist()
    assert left == [json.dumps(items) if items in ([], [""]) else None for items in lists]
    assert [sum(cell is not None for cell in row.values()) for row in table.to_pylist()] == [3] * len(lists)
