import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import duckdb
import pytest

from tests.program import COMMAND, environment

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS id, 1 AS age FROM n"
# The program, with less patience for a driver that does not return.
IMPATIENT = [sys.executable, "-c", "from ekg.cli import main, signals; signals.SECONDS_TO_STOP = 0.5; main()"]


def stop(site, number, is_under_way, linger=0, command=COMMAND):
    """Start a run, send the signal `linger` seconds after `is_under_way()`, and give the run's JSON document."""
    with subprocess.Popen(
        [*command, "--mode", "full", "--json"],
        cwd=site.folder,
        env=environment(site.environment()),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            give_up = time.monotonic() + 120
            while not is_under_way():
                assert time.monotonic() < give_up, "The run never got that far."
                assert process.poll() is None, process.communicate()
                time.sleep(0.05)
            time.sleep(linger)
            process.send_signal(number)
            stdout, stderr = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 1
    assert "Traceback" not in stderr
    return json.loads(stdout)


def statuses(site):
    return [status for (status,) in site.store("run", "SELECT status FROM run.load_run ORDER BY run_id")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_run_cleanly(postgres_shop, number):
    site = postgres_shop
    site.edit(site.customers, change_mode="full")  # Hash mode would first ask the server for checksums of it all.
    site.store("meta", "UPDATE meta.source_table SET override_query = %s", ENDLESS)
    answer = stop(site, number, lambda: site.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'FETCH%'"))
    assert answer["status"] == "interrupted" and f"Stopped by {number.name}" in answer["error"]
    assert statuses(site) == ["interrupted"]
    site.store("meta", "UPDATE meta.source_table SET override_query = NULL")
    site.run()
    assert set(site.graph()[0]) == {"Cust_1", "Cust_2"}


def test_a_signal_ends_a_run_that_waits_for_a_locked_table(postgres_shop, postgres):
    site = postgres_shop
    with closing(postgres.connect(site.source_database)) as other:
        other.cursor().execute("BEGIN; LOCK TABLE customers")
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
        answer = stop(site, signal.SIGTERM, lambda: site.sql(waiting), command=IMPATIENT)
    assert answer["status"] == "interrupted"
    site.run()
    assert statuses(site) == ["interrupted", "succeeded"]


def test_a_signal_inside_duckdb_is_an_interruption_too(postgres_shop):
    """DuckDB raises a RuntimeError of its own in place of the signal's exception."""
    site = postgres_shop
    duckdb.connect(site.folder / "slow.duckdb").close()
    site.store("meta", "UPDATE meta.data_source SET driver_module = 'duckdb', database_name = 'slow.duckdb'")
    slow = "SELECT sum(hash(i)) AS id, 1 AS age FROM range(1000000000000000) AS t (i)"
    site.store("meta", "UPDATE meta.source_table SET override_query = %s", slow)
    site.store("meta", """UPDATE meta.data_source SET extra_params = '{"config": {"threads": 1}}'""")
    answer = stop(site, signal.SIGTERM, lambda: statuses(site), linger=3)
    assert answer["status"] == "interrupted"
    assert statuses(site) == ["interrupted"]
