"""The stores behind a transaction pooler, and on a server that stops answering."""

import os
import signal
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from ekg.errors import EkgError, LockHeld
from ekg.pipeline import EKGETLPipeline
from tests.customers import create_tables, held, map_customers
from tests.kit import Site
from tests.program import ekg

SETTINGS = "SELECT name, setting FROM pg_settings WHERE name NOT IN ('application_name') ORDER BY 1"


def shop(folder, server):
    site = Site(folder, server)
    create_tables(site)
    map_customers(site)
    return site


def run_with(site, meanwhile, **settings):
    """A run that calls `meanwhile` once, while it reads the source."""
    pending = [meanwhile]
    result = EKGETLPipeline(site.settings(**settings), lambda *_: pending and pending.pop()()).run()
    assert not pending
    return result


@contextmanager
def frozen(pids):
    """Stop these backends of the test's own server. They resume after 40 s anyway, so that a run cannot hang."""

    def resume():
        for pid in pids:
            os.kill(pid, signal.SIGCONT)

    assert pids
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    timer = threading.Timer(40, resume)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        resume()


def backends(site, holding_the_lock):
    rows = site.store(
        "run",
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ekg-etl' "
        "AND (pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')) = ANY(%s)",
        holding_the_lock,
    )
    return [pid for (pid,) in rows]


def test_behind_a_pooler_a_second_run_does_not_get_the_lock(tmp_path, pgbouncer):
    """Case 41."""
    site = shop(tmp_path, pgbouncer)
    elsewhere = {"ekg_graph_name": "shop", "ekg_target_endpoint": str(tmp_path / "other.lbug")}

    def second_run():
        with pytest.raises(LockHeld):
            site.pipeline(**elsewhere).run()

    assert run_with(site, second_run, ekg_graph_name="shop").exit_code == 0
    assert site.pipeline(ekg_graph_name="shop").run().exit_code == 0


def test_no_setting_stays_on_a_pooled_connection(tmp_path, pgbouncer, postgres):
    """Case 41."""
    site = shop(tmp_path, pgbouncer)
    site.run()
    site.verify()
    with ExitStack() as stack:
        direct = stack.enter_context(closing(postgres.connect(site.database))).cursor()
        direct.execute(SETTINGS)
        untouched = direct.fetchall()
        # Each open transaction takes another of the pool's connections.
        for _ in range(4):
            cursor = stack.enter_context(closing(pgbouncer.connect(site.database))).cursor()
            cursor.execute(f"BEGIN; {SETTINGS}")
            assert cursor.fetchall() == untouched


@pytest.mark.parametrize("holding_the_lock", [[True], [True, False]], ids=["the lock's", "all"])
def test_a_run_database_that_stops_answering_ends_the_run(tmp_path, postgres, holding_the_lock):
    """Case 42."""
    site = shop(tmp_path, postgres)
    with ExitStack() as stack:
        with pytest.raises(EkgError, match="no answer for 1 s") as failure:
            run_with(site, lambda: stack.enter_context(frozen(backends(site, holding_the_lock))), ekg_stall_limit=1)
        assert failure.value.exit_code == 1
        time.sleep(1.5)
        later = ekg(site, "--mode", "incremental", EKG_STALL_LIMIT=1)
        assert (later.returncode, "has been silent" in later.stderr) == (1, True)
    while backends(site, [True]):
        time.sleep(0.05)
    site.run()
    assert held(site).keys() == {"C1", "C2"}


def test_a_slow_statement_in_the_run_database_is_not_cut_off(tmp_path, postgres):
    """Case 42."""
    site = shop(tmp_path, postgres)
    site.store(
        "run",
        """CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.3); RETURN NULL; END';
        CREATE TRIGGER slow AFTER INSERT ON run.row_hash EXECUTE FUNCTION slow();
        CREATE TRIGGER slow AFTER INSERT ON run.load_run EXECUTE FUNCTION slow()""",
    )
    assert site.pipeline(ekg_stall_limit=1).run().exit_code == 0
    assert site.store("run", "SELECT (SELECT count(*) FROM run.row_hash), count(*) FROM run.load_run") == [(2, 1)]
