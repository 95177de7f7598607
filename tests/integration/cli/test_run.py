import logging
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from ekg.cli import progress
from ekg.workspace import Workspace
from tests.program import COMMAND, document, ekg, environment, fresh, line_of, only_error

HOSTILE = "[bold]x[/red]\x1b[2J\n\u202e"
SPELLED_OUT = r"[bold]x[/red]\x1b[2J\n\u202e"


def add_friends(shop, **columns):
    return shop.edge("KNOWS", "customers", "f'K_{id}'", "f'Cust_{id}'", "f'Cust_{friend}'", **columns)


def test_a_run_ends_with_a_line_per_mapping(shop):
    add_friends(shop)
    assert line_of(ekg(shop, "--mode", "full"), "KNOWS")[:6] == ["2", "2", "0", "0", "0", "0"]
    shop.sql("DELETE FROM customers WHERE id = 2; INSERT INTO customers VALUES (3, '50', 1)")
    done = ekg(shop, "--mode", "incremental")
    assert (done.returncode, done.stderr) == (0, "")
    assert line_of(done, "mapping") == ["read", "written", "unchanged", "deleted", "waiting", "rejected", "seconds"]
    assert line_of(done, "Customer")[:6] == ["2", "1", "1", "1", "0", "0"]
    assert "1 element waiting" in done.stdout
    assert "Run 2 (incremental) succeeded" in done.stdout
    assert set(shop.graph()[0]) == {"Cust_1", "Cust_3"}


def test_a_long_name_is_neither_wrapped_nor_cut(shop):
    name = "long name " * 30 + "end"
    shop.edit(shop.customers, mapping_name=name)
    assert len(line_of(ekg(shop, "--mode", "full", COLUMNS=40), name)) == 7


def test_the_summary_tells_of_everything_unusual(shop):
    shop.sql("INSERT INTO customers VALUES (1, '31', 2), (3, '5', NULL), (4, 'old', 1)")
    add_friends(shop)
    shop.node("Idle", "customers", "f'Idle_{id}'", is_active=False)
    shop.node("Broken", "absent", "f'Broken_{id}'")
    done = ekg(shop, "--mode", "full")
    assert done.returncode == 1
    notes = ("Customer: 1 duplicate row", "Customer: 1 conflict", "KNOWS: 1 row without an endpoint", "Idle: paused")
    for text in (*notes, "Broken: failed: ", "ekg-etl rejects", "Run 1 (full) failed"):
        assert text in done.stdout


def test_json_is_one_document_and_logs_go_to_standard_error(shop):
    done = ekg(shop, "--mode", "full", "--json", "--debug", EKG_LOG_TARGETS="console")
    assert document(done)["totals"]["written"] == 2
    shop.sql("DELETE FROM customers")
    (shop.folder / "ekg.env").write_text("EKG_BATCH_SIZ=5\n")
    done = ekg(shop, "--mode", "incremental", "--json")
    assert [(item["name"], item["deleted"]) for item in document(done)["mappings"]] == [("Customer", 2)]
    assert "Did you mean EKG_BATCH_SIZE" in done.stderr


def test_rejects_exit_3_unless_allowed(shop):
    shop.sql("INSERT INTO customers VALUES (3, 'old', NULL)")
    assert document(ekg(shop, "--mode", "full", "--json", start=fresh), 3)["exit_code"] == 3
    assert ekg(shop, "--mode", "incremental", EKG_MAX_REJECTS=1).returncode == 0


def test_a_dry_run_shows_ids_and_changes_nothing(shop):
    done = ekg(shop, "--mode", "full", "--dry-run")
    assert done.returncode == 0
    assert "Customer: written, such as Cust_1, Cust_2" in done.stdout
    assert shop.graph() == ({}, {})
    assert shop.store("run", "SELECT count(*) FROM run.load_run") == [(0,)]


def test_only_may_be_repeated(shop):
    shop.node("A", "customers", "f'A_{id}'")
    shop.node("B", "customers", "f'B_{id}'")
    assert "Customer" not in ekg(shop, "--mode", "full", "--only", "A", "--only", "B").stdout
    assert set(shop.graph()[0]) == {"A_1", "A_2", "B_1", "B_2"}
    assert 'Did you mean "Customer"' in only_error(ekg(shop, "--mode", "full", "--only", "Custmer"), 2)


def test_sweep_finds_a_hard_delete(shop):
    shop.edit(shop.customers, change_mode="timestamp", watermark_column="id")
    shop.run()
    shop.sql("DELETE FROM customers WHERE id = 1")
    assert document(ekg(shop, "--mode", "incremental", "--sweep", "--json"))["totals"]["deleted"] == 1


def test_a_mass_delete_needs_its_option(shop):
    shop.sql(f"INSERT INTO customers (id) VALUES {', '.join(f'({n})' for n in range(3, 201))}")
    shop.run()
    shop.sql("DELETE FROM customers")
    assert "--allow-mass-delete" in only_error(ekg(shop, "--mode", "incremental"), 1)
    assert document(ekg(shop, "--mode", "incremental", "--allow-mass-delete", "--json"))["totals"]["deleted"] == 200


@pytest.mark.parametrize("fixture", ["shop", "postgres_shop"])
def test_a_second_writer_exits_75(fixture, request):
    site = request.getfixturevalue(fixture)
    with Workspace(site.settings(), read_only=False) as workspace:
        workspace.runs.lock()
        assert "Try again" in only_error(ekg(site, "--mode", "full", start=fresh), 75)
    assert ekg(site, "--mode", "full").returncode == 0


def test_names_stay_text(shop):
    shop.sql("INSERT INTO customers VALUES (3, 'old', NULL)")
    shop.edit(shop.customers, mapping_name=HOSTILE)
    shop.run()
    for arguments in ("--mode full --dry-run", "verify", "rejects", "explain Cust_1", "status"):
        output = ekg(shop, *arguments.split()).stdout
        assert SPELLED_OUT in output, arguments
        assert "\x1b" not in output and "\u202e" not in output, arguments


def test_names_stay_text_in_logs_and_in_an_ascii_locale(shop):
    shop.sql("UPDATE customers SET age = '2099-01-01'")
    shop.node(
        "Late", "customers", "f'L{id}'", mapping_name=f"é{HOSTILE}", change_mode="timestamp", watermark_column="age"
    )
    done = ekg(shop, "--mode", "full", "--only", "Late", PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, "")
    assert rf"WARNING [run 1, \xe9{SPELLED_OUT}] mapping \xe9{SPELLED_OUT}: 2 rows" in done.stdout


def test_a_terminal_shows_bars(shop):
    shop.edit(shop.customers, mapping_name="[/red]Customer")
    ours, theirs = pty.openpty()
    variables = environment(shop.environment() | {"TERM": "xterm", "COLUMNS": 100, "PYTHONIOENCODING": "utf-8"})
    with subprocess.Popen([*COMMAND, "--mode", "full"], cwd=shop.folder, env=variables, stdout=theirs) as process:
        os.close(theirs)
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a pty with EIO.
            while piece := terminal.read(4096):
                screen += piece
    assert process.returncode == 0
    for text in ("Writing [/red]Customer", "━", "2 of 2", "\x1b[?25h", "Run 1 (full) succeeded"):
        assert text in screen.decode()


def test_cron_gets_a_plain_line_now_and_then(caplog, monkeypatch):
    clock = iter([0, 1, 11, 11, 12, 25, 25])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.INFO, "ekg"), progress.showing_progress(as_json=True) as show:
        for done in (1000, 2000, 3000, 4000):
            show("Writing Customer", done, 4000)
    assert caplog.messages == ["Writing Customer: 2,000 of 4,000", "Writing Customer: 4,000 of 4,000"]
