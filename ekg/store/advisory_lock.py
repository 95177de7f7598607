"""The run's lock on PostgreSQL: an advisory lock in a transaction that stays open, on a connection of its own.

A session-level lock would not work behind a transaction pooler, which hands one session to many clients.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import Any

import psycopg2
from psycopg2 import extensions

from ekg.db.postgres import first_line, timed_cursor
from ekg.db.registry import SqlRegistry
from ekg.db.stall import Stalled
from ekg.errors import EkgError

HEARTBEAT_SECONDS = 2


class AdvisoryLock:
    """It sends a heartbeat, by which other runs tell a live holder from a frozen one."""

    def __init__(self, connection: extensions.connection, registry: SqlRegistry, stall_limit: int) -> None:
        self._connection = connection
        self._registry = registry
        self._stall_limit = stall_limit
        self._mutex = threading.Lock()
        self._is_closing = threading.Event()
        self._loss: str | None = None
        self._run("store.begin_lock")
        threading.Thread(target=self._beat, name="lock heartbeat", daemon=True).start()

    def take(self, key: int) -> bool:
        return bool(self._run("store.try_lock", key=key)[0])

    def release(self) -> None:
        """Keep the connection for the next `take`."""
        with suppress(EkgError):
            self._run("store.rollback")
            self._run("store.begin_lock")

    def check(self) -> None:
        self._run("store.ping")

    def close(self) -> None:
        self._is_closing.set()
        # The server frees a closed session's locks only a moment later.
        with suppress(EkgError):
            self._run("store.rollback")
        with self._mutex:
            self._connection.close()

    def _beat(self) -> None:
        with suppress(EkgError):
            while not self._is_closing.wait(HEARTBEAT_SECONDS):
                self.check()

    def _run(self, name: str, **params: Any) -> tuple[Any, ...]:
        with self._mutex:
            try:
                if self._loss is None:
                    with timed_cursor(self._connection, self._stall_limit) as cursor:
                        cursor.execute(self._registry.get(name), params or None)
                        return (cursor.fetchone() if cursor.description else None) or ()
            except Stalled:
                self._loss = f"it gave no answer for {self._stall_limit} s (EKG_STALL_LIMIT)"
            except psycopg2.Error as error:
                self._loss = first_line(error)
            raise EkgError(
                f"The run database: {self._loss}. The connection was lost, so the work stopped. "
                "The next run takes it up."
            )
