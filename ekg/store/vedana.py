"""The PostgreSQL database that DB_CONN_URI names, where Vedana's chat reads its tables."""

from __future__ import annotations

import re

import psycopg2
from psycopg2 import errors, extensions

from ekg.db.postgres import first_line
from ekg.db.registry import SqlRegistry
from ekg.errors import EkgError, SettingsError
from ekg.settings import Settings
from ekg.store.postgres import PostgresDatabase

_FORM = "postgresql://user:password@host:5432/name"


class VedanaDatabase(PostgresDatabase):
    """Vedana's tables are named without a schema, as Vedana does. `schema` is for our own. The caller closes it."""

    def __init__(self, settings: Settings, read_only: bool = False, schema: str = "public") -> None:
        if not settings.db_conn_uri:
            raise SettingsError(f"DB_CONN_URI is not set. Set it, in the environment or in ekg.env, to {_FORM}.")
        # Vedana's URIs are SQLAlchemy's, which may name a driver.
        uri = re.sub(r"^(\w+)\+\w+://", r"\1://", settings.db_conn_uri.get_secret_value())
        try:
            arguments = extensions.parse_dsn(uri)
        except psycopg2.ProgrammingError:
            arguments = {}
        # libpq would quote, as a host or port, the rest of a password with a bare @ or / in it.
        if not arguments or "@" in arguments.get("host", "") + arguments.get("dbname", ""):
            raise SettingsError(f"DB_CONN_URI is not valid. Set it to {_FORM}, with the password percent-encoded.")
        registry = SqlRegistry(settings.ekg_queries_file, schema)
        try:
            super().__init__("DB_CONN_URI", registry, read_only, "DB_CONN_URI", settings.ekg_stall_limit, **arguments)
        except EkgError as error:
            reason = first_line(error.__cause__ or error)
            raise EkgError(f"Cannot connect to the database of DB_CONN_URI: {reason}. Check that variable.") from error

    def _remedy(self, error: psycopg2.Error) -> str:
        if isinstance(error, errors.UndefinedObject | errors.UndefinedFile | errors.FeatureNotSupported):
            return "Install pgvector on the server, and run CREATE EXTENSION vector in this database."
        if isinstance(error, errors.UndefinedTable):
            return "Check DB_CONN_URI. A run makes the tables."
        if isinstance(error, errors.UndefinedColumn | errors.InvalidColumnReference | errors.NotNullViolation):
            return "The table is not as Vedana defines it. Apply Vedana's migrations, or name another database."
        if isinstance(error, errors.InsufficientPrivilege):
            return "Let its user create a schema and tables there, and have a superuser run CREATE EXTENSION vector."
        return super()._remedy(error)
