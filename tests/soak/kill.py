"""Kills real runs at random moments, and checks that the next run mends the graph. Uses real PostgreSQL and Neo4j.

    python -m tests.soak.kill --kills 100

The seed fixes the edits and the draws. Where a drawn moment falls in a run also depends on the machine.
"""

import argparse
import logging
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

from ekg.root import root_file
from tests.kit import Site
from tests.servers.neo4j import Neo4jServer
from tests.servers.postgres import PostgresServer
from tests.soak.shop import ChangingShop

KILL, CUT, RESTART = "SIGKILL", "connection cut", "Neo4j restart"
STARTING, READING, IN_DOUBT = "while starting", "while reading or planning", "with entries in doubt"
BETWEEN, ENDED = "after a confirm, nothing in doubt", "after the run was recorded as done"
SURVIVED = "during a run that still succeeded"
RECOVERIES = "recoveries checked"

# Small batches give a run many moments between writes. Without an overlap, a watermark that moved early loses rows.
SETTINGS = {"ekg_batch_size": 5, "ekg_target_bulk_batch": 10, "ekg_watermark_overlap": 0}
_PATIENCE = 600

log = logging.getLogger(__name__)


class Ordeal:
    """`tally` counts the faults by (fault, where it fell), and the recoveries. A broken promise fails an assert."""

    def __init__(self, site, watcher, seed):
        self._site, self._watcher = site, watcher
        self._seed = seed
        self._shop = ChangingShop(site, Random(f"edits {seed}"))
        self._cut_short = []
        self._run_seconds = self._start_seconds = 0.5
        self.tally = Counter()

    def suffer(self, kills, cuts, restarts):
        random = Random(self._seed)
        faults = [KILL] * kills + [CUT] * cuts + [RESTART] * restarts
        random.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            draws = Random(f"moments {self._seed} {number}")
            place = None
            while place is None:
                self._shop.change()
                place = self._strike(fault, draws)
            log.info("%d of %d: %s %s", number, len(faults), fault, place)
            self.tally[fault, place] += 1
            if random.random() < 0.6 or number == len(faults):
                if random.random() < 0.7:
                    self._shop.change()
                self._recover()

    def _strike(self, fault, random):
        """Start a run and hit it. Gives where the fault fell, or None if the run was over by then."""
        mode = random.choices(["incremental", "full"], [5, 1])[0]
        after = random.choices(["launch", "start", "intent"], [1, 6, 5])[0] if fault == KILL else "intent"
        last = self._value("SELECT coalesce(max(run_id), 0) FROM run.load_run")
        with self._process(mode) as (process, output):
            self._await_moment(process, last, after, random.random())
            was_running = process.poll() is None
            if fault == KILL:
                process.kill()
            elif fault == CUT:
                self._value("""
                    SELECT count(pg_terminate_backend(pid)) FROM pg_locks WHERE locktype = 'advisory'
                    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                """)
            elif was_running:
                self._site.neo4j.restart(kill=not sum(n for key, n in self.tally.items() if RESTART in key) % 2)
            code = process.wait(_PATIENCE)
        printed = output.read_text()
        assert code in (0, -signal.SIGKILL if fault == KILL else 1) and "Traceback" not in printed, (code, printed)
        if code == 0 and not (fault == RESTART and was_running):
            self._run_seconds *= 0.7
            return None
        return self._place(last, fault)

    def _await_moment(self, process, last, after, share):
        """Wait for a landmark of the run, then for a share of the time that a run takes from there."""
        if after == "launch":
            time.sleep(share * self._start_seconds)
            return
        launched = time.monotonic()
        self._wait_for(lambda: process.poll() is not None or self._has("load_run", last))
        self._start_seconds = time.monotonic() - launched
        if after == "intent":
            self._wait_for(lambda: process.poll() is not None or self._has("open_write", last))
        time.sleep(share * self._run_seconds * (0.5 if after == "intent" else 1))

    def _place(self, last, fault):
        # The server may still be carrying out the run's last statement.
        self._wait_for(
            lambda: (
                not self._value("""
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ekg-etl'
        """)
            )
        )
        run_id = self._value("SELECT max(run_id) FROM run.load_run")
        if not self._has("load_run", last):
            return STARTING
        status = self._value("SELECT status FROM run.load_run WHERE run_id = %s", run_id)
        if status == "succeeded":
            return SURVIVED if fault == RESTART else ENDED
        assert status == ("failed" if fault == RESTART else "running"), f"run {run_id} is {status} after a {fault}"
        if fault != RESTART:
            self._cut_short.append(run_id)
        in_doubt = "SELECT count(*) FROM run.row_hash JOIN run.open_write USING (mapping_key, run_id) WHERE run_id = %s"
        if self._value(in_doubt, run_id):
            return IN_DOUBT
        confirmed = (
            "SELECT count(*) FROM run.table_watermark, run.load_run WHERE run_id = %s AND updated_at > started_at"
        )
        return BETWEEN if self._value(confirmed, run_id) else READING

    def _recover(self):
        started = time.monotonic()
        result = self._site.run()
        self._run_seconds = (self._run_seconds + time.monotonic() - started) / 2
        assert result.exit_code == 0, result.totals
        # A reload would hide whatever the ledger had got wrong.
        assert not result.reloaded, f"run {result.run_id} reloaded the graph"
        drift = self._site.verify()
        assert not drift.has_drift, [mapping for mapping in drift.mappings if mapping.faults]
        for held, expected in zip(self._site.graph(), self._shop.expected(), strict=True):
            wrong = {
                key: (held.get(key), expected.get(key)) for key in held | expected if held.get(key) != expected.get(key)
            }
            assert not wrong, f"(held, expected): {wrong}"
        assert not self._value("SELECT count(*) FROM run.open_write"), "entries are still in doubt"
        for run_id in self._cut_short:
            status = self._value("SELECT status FROM run.load_run WHERE run_id = %s", run_id)
            assert status == "interrupted", f"run {run_id} shows as {status}"
        self._cut_short.clear()
        self.tally[RECOVERIES, ""] += 1

    @contextmanager
    def _process(self, mode):
        site = self._site
        output = site.folder / "run.log"
        command = [sys.executable, root_file("ekg_etl.py"), "--mode", mode, "--json"]
        with output.open("w") as file:
            process = subprocess.Popen(command, cwd=site.folder, env=site.environment(), stdout=file, stderr=file)
        try:
            yield process, output
        finally:
            process.kill()
            process.wait()

    def _has(self, table, last):
        return self._value(f"SELECT count(*) FROM run.{table} WHERE run_id > %s", last)

    def _value(self, query, *params):
        with self._watcher.cursor() as cursor:
            cursor.execute(query, params or None)
            return cursor.fetchone()[0]

    def _wait_for(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "the run hangs"
            time.sleep(0.01)


def run_ordeal(folder, postgres, neo4j, *, kills, cuts, restarts, seed):
    """The tally of an ordeal on a new installation. Its first load is among the runs that are hit."""
    site = Site(folder, postgres, neo4j, **SETTINGS)
    with closing(postgres.connect(site.database)) as watcher:
        ordeal = Ordeal(site, watcher, seed)
        ordeal.suffer(kills, cuts, restarts)
    return ordeal.tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100, help="runs to end with SIGKILL")
    parser.add_argument("--cuts", type=int, default=10, help="runs that lose their connection to the run database")
    parser.add_argument("--restarts", type=int, default=2, help="restarts of Neo4j, by SIGKILL and SIGTERM in turn")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as postgres, Neo4jServer() as neo4j:
        tally = run_ordeal(Path(folder), postgres, neo4j, **vars(options))
    for (what, place), count in sorted(tally.items()):
        print(f"{count:5} {what} {place}".rstrip())


if __name__ == "__main__":
    main()
