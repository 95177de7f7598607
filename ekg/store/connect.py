"""Opens the meta or run database that the settings name."""

from __future__ import annotations

from contextlib import closing
from typing import Any, Literal

from ekg.db.registry import SqlRegistry
from ekg.settings import Settings
from ekg.settings.credentials import Credentials
from ekg.settings.tls import TlsError, refuse_misspelt, tls_of
from ekg.store.database import Database
from ekg.store.migrations import Migration, check_version, migrate, newest_version

Role = Literal["meta", "run"]


def open_database(
    role: Role, settings: Settings, credentials: Credentials, read_only: bool, admin: bool = False
) -> Database:
    """The DuckDB file if its path is set, else the PostgreSQL server. Its schema must have the version that we know.

    A secret's host, port and dbname are used where the matching variable is not set.
    With `admin`, the login is that of the admin secret, if one is set.
    """
    database = _connect(role, settings, credentials, read_only, admin)
    try:
        check_version(database)
    except BaseException:
        database.close()
        raise
    return database


def migrate_database(role: Role, settings: Settings, dry_run: bool = False) -> Migration:
    """Create or upgrade the schema, with the admin login."""
    created = Migration(role, getattr(settings, f"{role}_db_schema"), None, newest_version(role))
    is_new = is_unmade(role, settings)
    if is_new and dry_run:
        return created
    with closing(_connect(role, settings, Credentials.from_settings(settings), dry_run, admin=True)) as database:
        done = created if is_new else migrate(database, dry_run)
        if done.found not in (None, done.version) and not dry_run:
            database.compact()
        return done


def is_unmade(role: Role, settings: Settings) -> bool:
    """Whether the database is a file that does not exist yet, and that opening it for writing would create."""
    path = getattr(settings, f"{role}_db_path")
    return bool(path and path.parent.is_dir() and not path.exists())


def _connect(role: Role, settings: Settings, credentials: Credentials, read_only: bool, admin: bool) -> Database:
    schema = getattr(settings, f"{role}_db_schema")
    registry = SqlRegistry(settings.ekg_queries_file, schema, settings.gsr_client_id, settings.gsr_inst_id)
    if path := getattr(settings, f"{role}_db_path"):
        from ekg.store.embedded import EmbeddedDatabase

        return EmbeddedDatabase(role, registry, read_only, path)
    from ekg.store.postgres import PostgresDatabase

    is_admin = admin and getattr(settings, f"{role}_admin_secret_ref")
    login = f"{role}_admin_secret_ref" if is_admin else f"{role}_secret_ref"
    arguments = server_arguments(role, settings, credentials, bool(is_admin))
    return PostgresDatabase(role, registry, read_only, login.upper(), stall_limit=settings.ekg_stall_limit, **arguments)


def server_arguments(role: Role, settings: Settings, credentials: Credentials, admin: bool) -> dict[str, Any]:
    """What PostgreSQL's driver needs to reach a store, with the ordinary secret or else the admin secret."""

    def address_from(secret: dict[str, Any]) -> dict[str, Any]:
        names = {"host": f"{role}_db_host", "port": f"{role}_db_port", "dbname": f"{role}_db_name"}
        given = settings.model_fields_set
        return {key: (name not in given and secret.get(key)) or getattr(settings, name) for key, name in names.items()}

    ref = getattr(settings, f"{role}_admin_secret_ref" if admin else f"{role}_secret_ref")
    secret = credentials.login(ref)
    credentials.require_username(ref)
    ordinary = (credentials.find(getattr(settings, f"{role}_secret_ref")) or {}) if admin else {}
    # An admin secret may hold just a login. It then uses the ordinary secret's server, and at least its TLS settings.
    address = address_from(secret if "host" in secret else ordinary | secret)
    if str(address["host"]).lower() != str(address_from(ordinary)["host"]).lower():
        ordinary = {}
    try:
        refuse_misspelt(ordinary)
        tls = tls_of(secret, settings.home, beside=ordinary)
        tls_arguments = tls.for_libpq() if tls else {}
    except TlsError as error:
        refs = f"{ref!r}" + (f" and {getattr(settings, f'{role}_secret_ref')!r}" if ordinary else "")
        raise TlsError(f"The {role} database's login, from {refs}: {error}") from None
    return {"user": secret.get("username"), "password": secret.get("password")} | address | tls_arguments
