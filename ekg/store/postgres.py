"""A meta or run database on a PostgreSQL server."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from io import BytesIO
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2 import errors, extensions

from ekg.errors import EkgError
from ekg.retry import patiently
from ekg.store.database import Database
from ekg.store.registry import SqlRegistry

if TYPE_CHECKING:
    import pyarrow as pa

_COLUMN_TYPES = {"string": "text", "int32": "integer", "int64": "bigint", "bool": "boolean"}
_PASSING = ("starting up", "shutting down", "recovery mode", "too many clients", "connection slots", "unexpectedly")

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
    retrying = patiently(lambda error: any(phrase in str(error) for phrase in _PASSING))
    connection: extensions.connection = retrying(psycopg2.connect, **(CONNECT_OPTIONS | arguments))
    connection.autocommit = True
    return connection


class PostgresDatabase(Database):
    """`login` is the variable that named the secret, for messages."""

    def __init__(self, role: str, registry: SqlRegistry, read_only: bool, login: str, **arguments: Any) -> None:
        super().__init__(role, registry)
        self._login = login
        self._turn = threading.RLock()
        try:
            self._connection = connect(**arguments)
        except psycopg2.Error as error:
            prefix = role.upper()
            raise EkgError(
                f"Cannot connect to the {role} database: {_first_line(error)}. "
                f"Check {prefix}_DB_HOST, {prefix}_DB_PORT, {prefix}_DB_NAME and the secret in {login}."
            ) from error
        if read_only:
            self.run("store.read_only")
        self.run("store.tune")

    def run(self, name: str, batch: pa.Table | None = None, /, **params: Any) -> list[dict[str, Any]]:
        with self._cursor() as cursor:
            cursor.execute(self._statement(cursor, name, batch, params))
            if cursor.description is None:
                return []
            names = [column.name for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def run_script(self, script: str) -> None:
        with self._cursor() as cursor:
            cursor.execute(script)

    def stream(
        self, name: str, schema: pa.Schema, batch: pa.Table | None = None, /, **params: Any
    ) -> Iterator[pa.RecordBatch]:
        from pyarrow import csv

        with TemporaryFile() as file:
            with self._cursor() as cursor:
                query = self._statement(cursor, name, batch, params)
                cursor.copy_expert(self.registry.get("store.copy_out").format(query=query), file)
            if not file.tell():
                return
            file.seek(0)
            yield from csv.open_csv(
                file,
                csv.ReadOptions(column_names=schema.names, block_size=1 << 20, use_threads=False),
                csv.ParseOptions(newlines_in_values=True),
                csv.ConvertOptions(
                    column_types=schema,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                    true_values=["t"],
                    false_values=["f"],
                ),
            )

    def append(self, name: str, batch: pa.Table) -> None:
        from pyarrow import csv

        text = BytesIO()
        csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
        text.seek(0)
        with self._cursor() as cursor:
            cursor.copy_expert(self.registry.get(name), text, size=1 << 20)

    def try_lock(self, name: str) -> bool:
        return bool(self.run("store.try_lock", key=self._lock_key(name))[0]["locked"])

    def check_lock(self) -> None:
        self.run("store.ping")

    def lock_holder(self, name: str) -> int | None:
        return next((row["pid"] for row in self.run("store.lock_holder", key=self._lock_key(name))), None)

    def close(self) -> None:
        with self._turn:
            # Unlock first: the server frees a closed session's locks only a moment later.
            if not self._connection.closed and self._connection.get_transaction_status() == 0:
                with suppress(EkgError):
                    self.run("store.unlock")
            self._connection.close()

    def _lock_key(self, name: str) -> int:
        return int.from_bytes(sha256(f"{self.registry.schema} {name}".encode()).digest()[:8]) >> 1

    def _statement(self, cursor: extensions.cursor, name: str, batch: pa.Table | None, params: dict[str, Any]) -> str:
        sql = self.registry.get(name)
        if batch is not None:
            arrays = ", ".join(f"%(batch_{f.name})s::{_COLUMN_TYPES[str(f.type)]}[]" for f in batch.schema)
            sql = self.registry.get("store.batch").format(
                arrays=arrays,
                names=", ".join(batch.column_names),
                joint="," if sql.startswith("WITH ") else "",
                query=sql.removeprefix("WITH "),
            )
            params = params | {f"batch_{column}": values for column, values in batch.to_pydict().items()}
        return cursor.mogrify(sql, params).decode() if params else sql

    @contextmanager
    def _cursor(self) -> Iterator[extensions.cursor]:
        try:
            with self._turn, self._connection.cursor() as cursor:
                yield cursor
        except psycopg2.Error as error:
            raise EkgError(f"The {self.role} database: {_first_line(error)}. {self._remedy(error)}") from error

    def _remedy(self, error: psycopg2.Error) -> str:
        if isinstance(error, errors.UndefinedTable | errors.InvalidSchemaName | errors.UndefinedColumn):
            return f"Run `ekg-etl migrate`, or check {self.role.upper()}_DB_SCHEMA."
        if isinstance(error, errors.InsufficientPrivilege):
            admin = f"{self.role.upper()}_ADMIN_SECRET_REF"
            other = "" if self._login == admin else f" `apply` and `migrate` log in with {admin}, if it is set."
            return f"Give the user of {self._login} the grants in docs/setup.md.{other}"
        if self._connection.closed:
            return "The connection was lost, so the work stopped. The next run takes it up."
        return "Run with --debug to see where."


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
