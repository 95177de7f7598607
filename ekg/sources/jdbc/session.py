"""A session over a JDBC driver, from its jar and a URL. The product name that the server reports picks the dialect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ekg.errors import MappingError
from ekg.sources.dialects import GENERIC, dialect_of
from ekg.sources.jdbc.dbapi import Connection, JavaError, connect
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS

_JARS = "jdbc"


class JdbcSession(ServerSession):
    errors = (JavaError, *VALUE_ERRORS)
    connection_remedy = 'Check "url" and "jars" in its extra_params, and the secret in its secret_ref.'

    def _connect(self, secret: dict[str, Any]) -> Connection:
        properties = dict(self.source.extra_params)
        chosen, url = properties.pop("ekg_dialect", None), properties.pop("url", None)
        self._choose_dialect(chosen or GENERIC)
        self._url = str(url)
        if not self._url.startswith("jdbc:"):
            raise MappingError(f'data source {self.source.name} has no JDBC URL. Set "url" in extra_params: jdbc:...')
        jars, driver_class = self._jars(properties.pop("jars", _JARS)), properties.pop("driver_class", None)
        login = {"user": secret.get("username"), "password": secret.get("password")}
        # H2 would make an empty database in place of a missing one.
        defaults = {"IFEXISTS": "TRUE"} if self._url.startswith("jdbc:h2:") else {}
        if self._url.startswith("jdbc:postgresql:"):
            # Otherwise prepared statements, and the driver's own SETs, would stay on a pooler's connection.
            defaults = {"prepareThreshold": "0", "assumeMinServerVersion": "12"}
        given = defaults | {name: value for name, value in login.items() if value} | properties
        connection = connect(self._url, jars, driver_class, given)
        connection.set_read_only()
        self._choose_dialect(chosen or dialect_of(connection.product))
        if self.dialect == GENERIC and connection.quote:
            self.traits = replace(self.traits, quotes=connection.quote[0] * 2)
        if self.dialect == "postgres":
            connection.fetch_size = 0  # Each FETCH is bounded already.
        return connection

    def _jars(self, places: str | list[str]) -> tuple[Path, ...]:
        jars: list[Path] = []
        for place in [places] if isinstance(places, str) else places:
            path = self._path(place)
            if not (found := [path] if path.is_file() else sorted(path.glob("*.jar"))):
                raise MappingError(
                    f"data source {self.source.name}: there is no jar at {path}. "
                    'Put the JDBC driver there, or name its file or folder as "jars" in extra_params.'
                )
            jars += found
        return tuple(jars)

    def _column_type(self, column: Sequence[Any]) -> str:
        return "datetime" if column[1] == "zoned" else str(column[1])

    def _error_number(self, error: Exception) -> int | None:
        return getattr(error, "number", None)

    def _message(self, error: Exception) -> str:
        # A URL may hold a password.
        message = super()._message(error).removesuffix("; SQL statement:")
        return message.replace(self._url, "the URL") if hasattr(self, "_url") else message
