"""Connects to PostgreSQL, for the stores and the sources alike."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg2
from psycopg2 import extensions

from ekg.db.retry import with_retries
from ekg.db.stall import cut_socket, deadline, with_grace

_TRANSIENT = ("starting up", "shutting down", "recovery mode", "too many clients", "connection slots", "unexpectedly")

# Keepalives let both ends notice a dead peer, so that a lost run's lock does not outlive it for hours.
CONNECT_OPTIONS = {
    "application_name": "ekg-etl",
    "client_encoding": "UTF8",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}


def connect(**arguments: Any) -> extensions.connection:
    """Connect, waiting for a server that is busy or restarting."""
    retrying = with_retries(lambda error: any(phrase in str(error) for phrase in _TRANSIENT))
    connection: extensions.connection = retrying(psycopg2.connect, **(CONNECT_OPTIONS | arguments))
    connection.autocommit = True
    return connection


@contextmanager
def timed_cursor(connection: extensions.connection, seconds: int) -> Iterator[extensions.cursor]:
    """If the block outlasts these seconds and a grace period, the connection is cut and `Stalled` is raised."""
    with deadline(with_grace(seconds), partial(cut_socket, connection.fileno())), connection.cursor() as cursor:
        yield cursor


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
