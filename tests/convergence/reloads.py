"""Rewrites a source's table, with the same rows, in a transaction that commits while a run is under way."""

import sqlite3
import threading
from contextlib import closing, contextmanager

_SWAP = "CREATE TABLE fresh AS SELECT * FROM {0}; DROP TABLE {0}; ALTER TABLE fresh RENAME TO {0}"
_REFILL = "CREATE TABLE kept AS SELECT * FROM {0}; {1} {0}; INSERT INTO {0} SELECT * FROM kept; DROP TABLE kept"
_RETYPE = "ALTER TABLE {0} ALTER pk TYPE bigint USING pk + 0"


@contextmanager
def reloading(site, table, dice):
    """On PostgreSQL, the commit comes once the run waits for the table, and so after its snapshot."""
    if site.postgres:
        connection = site.postgres.connect(site.source_database)
        connection.cursor().execute("BEGIN;" + dice.choice((_SWAP, _REFILL, _RETYPE)).format(table, "TRUNCATE"))
    else:
        connection = sqlite3.connect(site.folder / "source.db", 60, isolation_level=None, check_same_thread=False)
        connection.executescript("BEGIN;" + dice.choice((_SWAP, _REFILL)).format(table, "DELETE FROM"))
    has_ended, delay = threading.Event(), dice.random() / 4

    def commit():
        while not has_ended.wait(0.02 if site.postgres else delay):
            if not site.postgres or site.sql("SELECT 1 FROM pg_locks WHERE NOT granted"):
                break
        connection.cursor().execute("COMMIT")

    with closing(connection):
        thread = threading.Thread(target=commit)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()
