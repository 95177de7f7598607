"""PostgreSQL through psycopg 3, with the same statements and values as through psycopg2."""

from __future__ import annotations

from typing import IO, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from ekg.db.postgres import CONNECT_OPTIONS
from ekg.sources.postgres.psycopg2 import READERS, PostgresSession
from ekg.sources.session import VALUE_ERRORS, Parser


def _loader(parse: Parser) -> type[Loader]:
    class Parsing(Loader):
        def load(self, data: Buffer) -> Any:
            return parse(str(data, "utf-8"))

    return Parsing


class PsycopgSession(PostgresSession):
    errors = (psycopg.Error, *VALUE_ERRORS)

    def _open(self, arguments: dict[str, Any]) -> Any:
        required: dict[str, Any] = {
            "autocommit": True,
            "cursor_factory": psycopg.ClientCursor,
            "prepare_threshold": None,  # A prepared statement would stay on a pooler's connection.
        }
        given: dict[str, Any] = CONNECT_OPTIONS | arguments
        connection = psycopg.connect(**given | required)
        connection.adapters.register_loader("uuid", TextLoader)
        for oid, read in READERS.items():
            connection.adapters.register_loader(oid, _loader(read))
        return connection

    def _copy(self, cursor: Any, statement: Any, file: IO[bytes]) -> None:
        with cursor.copy(statement) as copy:
            file.writelines(copy)
