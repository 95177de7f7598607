"""PostgreSQL through psycopg 3, with the same statements and values as through psycopg2."""

from __future__ import annotations

from typing import IO, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from ekg.db.postgres import CONNECT_OPTIONS
from ekg.sources.json_text import json_or_text
from ekg.sources.postgres.psycopg2 import PostgresSession
from ekg.sources.session import VALUE_ERRORS, Parser
from ekg.sources.times import date_or_text, datetime_or_text


def _loader(parse: Parser) -> type[Loader]:
    class Parsing(Loader):
        def load(self, data: Buffer) -> Any:
            return parse(str(data, "utf-8"))

    return Parsing


_LOADERS: dict[str, type[Loader]] = {
    "date": _loader(date_or_text),
    **dict.fromkeys(("timestamp", "timestamptz"), _loader(datetime_or_text)),
    **dict.fromkeys(("json", "jsonb"), _loader(json_or_text)),
    "uuid": TextLoader,
}


class PsycopgSession(PostgresSession):
    errors = (psycopg.Error, *VALUE_ERRORS)

    def _connect(self, secret: dict[str, Any]) -> Any:
        required = {
            "autocommit": True,
            "cursor_factory": psycopg.ClientCursor,
            "client_encoding": "UTF8",
            "prepare_threshold": None,  # A prepared statement would stay on a pooler's connection.
        }
        login = self._login(secret, database="dbname")
        arguments: dict[str, Any] = CONNECT_OPTIONS | login | self.source.extra_params | required
        connection = psycopg.connect(**arguments)
        own = self.source.extra_params.get("client_encoding")
        if own and connection.info.parameter_status("server_encoding") == "SQL_ASCII":
            connection.close()
            connection = psycopg.connect(**arguments | {"client_encoding": own})
        for name, loader in _LOADERS.items():
            connection.adapters.register_loader(name, loader)
        return connection

    def _copy(self, cursor: Any, statement: Any, file: IO[bytes]) -> None:
        with cursor.copy(statement) as copy:
            file.writelines(copy)
