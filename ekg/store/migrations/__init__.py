"""Creates and upgrades the meta and run schemas.

meta_schema.sql and run_schema.sql make the newest version. A file here such as meta_2.sql brings version 1 to 2.
One of the same name in the folder of a dialect follows it there.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ekg.errors import EkgError
from ekg.model.tenant_key import new_secret
from ekg.root import root_file
from ekg.store.database import Database

STEPS = Path(__file__).parent
# A table that a migration adds gets the grants of this one, so that the logins in use keep working.
_MODEL_TABLES = {"meta": "entity_mapping", "run": "applied_mapping"}


@dataclass(frozen=True)
class Migration:
    role: str
    schema: str
    found: int | None
    """The version before, or None if there was no schema."""
    version: int


def newest_version(role: str) -> int:
    return max((int(step.stem.rpartition("_")[2]) for step in STEPS.glob(f"{role}_*.sql")), default=1)


def check_version(database: Database) -> None:
    try:
        found = database.run("store.version")[0]["version"]
    except EkgError:
        if _stored_version(database, _tables(database)) is not None:
            raise
        role = database.role
        raise EkgError(
            f'The {role} database has no tables of ekg-etl in the schema "{database.registry.schema}". '
            f"Run `ekg-etl migrate` to create them, or check {role.upper()}_DB_SCHEMA."
        ) from None
    if found != newest_version(database.role):
        raise _other_version(database.role, found)


def migrate(database: Database, dry_run: bool = False) -> Migration:
    """Bring the schema to the newest version in one transaction."""
    role, newest = database.role, newest_version(database.role)
    with database.transaction():
        database.run("store.lock_migration")
        tables = _tables(database)
        found = version = _stored_version(database, tables)
        if found and found > newest:
            raise _other_version(role, found)
        if not dry_run:
            if version is None:
                # PostgreSQL demands the right to create schemas even if the schema exists already.
                _run(database, root_file(f"{role}_schema.sql"), without="CREATE SCHEMA[^;]*;" if tables else "")
                version = database.run("store.version")[0]["version"]
            for number in range(version + 1, newest + 1):
                for step in filter(
                    Path.exists, (at / f"{role}_{number}.sql" for at in (STEPS, STEPS / database.dialect))
                ):
                    _run(database, step)
                database.run("store.add_version", version=number)
            if role == "meta" and (found or 1) == 1:
                # DuckDB's random UUIDs are not fit for a secret.
                database.run("store.set_secret", secret=new_secret())
            if found and (added := sorted(filter(None, _tables(database) - tables))):
                for row in database.run("store.missing_grants", tables=added, model=_MODEL_TABLES[role]):
                    database.run_script(row["statement"])
    return Migration(role, database.registry.schema, found, newest)


def _run(database: Database, file: Path, without: str = "") -> None:
    script = re.sub(without, "", file.read_text(encoding="utf-8"))
    database.run_script(re.sub(rf"\b{database.role}(?=[.;])", database.registry.schema, script))


def _tables(database: Database) -> set[str | None]:
    return {row["name"] for row in database.run("store.tables")}


def _stored_version(database: Database, tables: set[str | None]) -> int | None:
    """None if the schema has none of our tables. Another program's tables with our names are an error."""
    role = database.role
    script = root_file(f"{role}_schema.sql").read_text(encoding="utf-8")
    ours = sorted(tables & set(re.findall(rf"CREATE TABLE IF NOT EXISTS {role}\.(\w+)", script)), key=str)
    if not ours:
        return None
    version: int | None = database.run("store.version")[0]["version"] if "schema_version" in ours else None
    if version is None or len(ours) == 1:
        raise EkgError(
            f'The schema "{database.registry.schema}" of the {role} database has a table {ours[0]}, and is not a '
            f"{role} schema of ekg-etl. Set {role.upper()}_DB_SCHEMA to a schema of its own, and run `ekg-etl migrate`."
        )
    return version


def _other_version(role: str, found: int | None) -> EkgError:
    newest = newest_version(role)
    remedy = "Upgrade ekg-etl." if found and found > newest else "Run `ekg-etl migrate`."
    return EkgError(f"The {role} database has schema version {found}, and this ekg-etl needs {newest}. {remedy}")
