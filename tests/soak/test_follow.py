"""pgbench writes without pause, while the follower is killed again and again and both servers restart."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from random import Random

from tests.conftest import running
from tests.integration.capture.logged import LOGICAL, Logged
from tests.program import COMMAND, environment
from tests.servers.postgres import PostgresServer

KILLS = 50
# Beside pgbench's own updates, rows come, go and change their keys. Each client has its own keys.
CHURN = r"""
\set id random(1, 300) * 4 + :client_id
\set other random(1, 300) * 4 + :client_id
\set aid random(1, 2100)
INSERT INTO card VALUES (:id, :aid) ON CONFLICT (id) DO UPDATE SET aid = :aid;
DELETE FROM card WHERE id = :other AND aid % 8 = 0;
UPDATE card SET id = :other WHERE id = :id AND NOT EXISTS (SELECT FROM card WHERE id = :other);
"""


def bank(folder, server, neo4j):
    site = Logged(folder, server, postgres=server, neo4j=neo4j, ekg_follow_interval=5)
    assert server.pgbench(site.source_database, "-i", "-q").wait() == 0
    site.sql("CREATE TABLE card (id INT PRIMARY KEY, aid INT)")
    site.logged_node("Account", "pgbench_accounts", "f'A{aid}'", {"abalance": "Int"}, row_filter="aid <= 2000")
    site.logged_node("Teller", "pgbench_tellers", "f'T{tid}'", {"tbalance": "Int"})
    site.logged_node("Card", "card", "f'C{id}'", {"aid": "Int"})
    site.edge("OF", "card", "f'O{id}'", "f'C{id}'", "f'A{aid}'", ends=("Card", "Account"), change_mode="log")
    # It has no key, so publishing it would make pgbench's updates fail.
    site.logged_node("Branch", "branch_total", "f'B{bid}'", {"total": "Int"})
    site.sql("CREATE TABLE branch_total AS SELECT 1 AS bid, 0 AS total")
    (folder / "churn.sql").write_text(CHURN + "UPDATE branch_total SET total = total + 1;")
    site.enable()
    return site


@contextmanager
def writing(site):
    """pgbench ends by itself only if one of its statements fails."""
    scripts = "-b", "tpcb-like", "-f", site.folder / "churn.sql"
    options = {"stderr": subprocess.PIPE, "text": True}
    with site.server.pgbench(site.source_database, "-n", "-c", "2", "-T", "3600", *scripts, **options) as pgbench:
        try:
            yield pgbench
        finally:
            pgbench.kill()


def stop_writing(pgbench):
    assert pgbench.poll() is None, pgbench.stderr.read()
    pgbench.kill()
    assert pgbench.stderr.read() == ""


@contextmanager
def follower(site):
    """It has finished no cycle yet."""
    command = [*COMMAND, "--mode", "incremental", "--follow", "--json"]
    with (
        (site.folder / "errors").open("a") as errors,
        subprocess.Popen(
            command, cwd=site.folder, env=environment(site.environment()), stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def test_the_graph_is_right_once_the_writes_stop(tmp_path, neo4j):
    random = Random(seed := os.urandom(4).hex())
    print("seed", seed)
    with running(PostgresServer, durable=True, settings=LOGICAL) as server:
        site = bank(tmp_path, server, neo4j)
        for restart in (lambda: neo4j.restart(kill=True), lambda: server.restart(signal.SIGQUIT)):
            with writing(site) as pgbench:
                for _ in range(KILLS // 2):
                    with follower(site) as process:
                        if random.random() < 0.8:
                            assert process.stdout.readline()
                        time.sleep(2 * random.random())
                        assert process.poll() is None
                with follower(site) as process:
                    assert process.stdout.readline()
                    stop_writing(pgbench)
                    with writing(site):
                        restart()
                    # The same process must come back, and load this.
                    site.sql("UPDATE pgbench_tellers SET tbalance = -1")
                    while neo4j.query("MATCH (t:Teller {tbalance: -1}) RETURN count(t)") != [(10,)]:
                        assert process.stdout.readline()
        result = site.run()
        assert (result.exit_code, result.reloaded) == (0, False)
        assert result.totals["read"] < 2000, "It scanned, which would hide a change that the follower had lost."
        assert not site.verify().has_drift
    assert "Traceback" not in (tmp_path / "errors").read_text()
