import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import ekg_etl
from ekg.cli import app
from ekg.version import VERSION
from tests.program import COMMAND, document, ekg, environment, fresh, only_error, program

COMMANDS = list(typer.main.get_command(app).commands)


def imported(stderr):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in stderr.splitlines()}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example_and_imports_nothing_heavy(command, tmp_path):
    done = program(*command.split(), "--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME=1)
    assert done.returncode == 0
    assert f"ekg-etl {command}" in done.stdout.partition("Example")[2]
    modules = imported(done.stderr)
    assert "typer" in modules
    assert not modules & {"duckdb", "pyarrow", "pydantic", "psycopg2", "neo4j", "ladybug", "sqlite3", "rich"}


def test_a_run_without_a_terminal_imports_neither_rich_nor_unused_drivers(shop):
    modules = imported(ekg(shop, "--mode", "full", PYTHONPROFILEIMPORTTIME=1).stderr)
    assert "duckdb" in modules
    assert not modules & {"rich", "neo4j", "psycopg2"}


def test_no_arguments_give_the_help(tmp_path):
    done = fresh(cwd=tmp_path)
    assert done.returncode == 2
    assert "Usage:" in done.stderr and "--mode" in done.stderr


def test_version(tmp_path):
    done = program("--version", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"ekg-etl {VERSION}\n")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("--mode fast", "'full', 'incremental'"),
        ("--mdoe full", "--mode"),
        ("verfy", "verify"),
        ("explain", "ID"),
        ("--dry-run", "--mode full"),
        ("rejects --limit 0", "--limit"),
        ("--dry-run verify --repair", "--dry-run cannot come before verify"),
        ("--env-file absent.env verify", "absent.env"),
    ],
)
def test_bad_usage(arguments, text, tmp_path):
    assert text in only_error(program(*arguments.split(), cwd=tmp_path), 2)
    answer = document(program("--json", *arguments.split(), cwd=tmp_path), 2)
    assert (answer["status"], answer["exit_code"]) == ("failed", 2)
    assert text in answer["error"]


@pytest.mark.parametrize("is_before", [True, False])
def test_shared_options_go_before_or_after_the_command(shop, is_before):
    (shop.folder / "other.env").write_text("".join(f"{name}={value}\n" for name, value in shop.environment().items()))
    options = ["--env-file", "other.env", "--debug", "--json"]
    done = program(*(*options, "explain", "X") if is_before else ("explain", "X", *options), cwd=shop.folder)
    assert "made or rejected that id" in document(done, 1)["error"]
    assert "Traceback" in done.stderr


def test_json_logs_have_an_error_once_and_as_json(shop):
    for arguments in (["dump"], ["status"], ["query", "RETURN 1"]):
        done = ekg(shop, *arguments, EKG_LOG_FORMAT="json", META_DB_PATH="absent/a", RUN_DB_PATH="absent/b")
        assert [json.loads(line)["level"] for line in done.stderr.splitlines()] == ["ERROR"]


def test_a_folder_without_settings_points_to_init(tmp_path):
    done = program("status", cwd=tmp_path)
    assert done.returncode == 2 and "ekg-etl init SOURCE" in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a device that is always full.")
@pytest.mark.parametrize("arguments", ["dump", "status --json"])
def test_a_full_disk_is_named(shop, arguments):
    env = environment(shop.environment() | {"PYTHONUNBUFFERED": None})
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, *arguments.split()], cwd=shop.folder, env=env, stdout=full, stderr=subprocess.PIPE, text=True
        )
    done.stdout = ""
    assert "No space left on device. Make room" in only_error(done, 1)


def test_the_public_names_load_when_used():
    assert [getattr(ekg_etl, name).__name__ for name in ekg_etl.__all__] == ekg_etl.__all__
    assert not hasattr(ekg_etl, "Absent")
    code = "import sys, ekg_etl; sys.exit('ekg' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(COMMAND[1]).parent).returncode == 0
