"""`migrate`: create or upgrade the meta and run schemas."""

from dataclasses import asdict
from typing import Annotated

import typer

from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import echo, print_json, printable


@shared_options()
def migrate(
    invocation: Invocation,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the versions, and change nothing.")] = False,
) -> None:
    """Create or upgrade the meta and run schemas.

    \b
    Example:
      ekg-etl migrate
    """
    settings = invocation.start()
    from ekg.authoring.record_migration import find_applied_files
    from ekg.store.connect import migrate_database

    schemas = []
    for role in ("meta", "run"):
        done = migrate_database(role, settings, dry_run)
        schemas.append(asdict(done))
        if done.found == done.version:
            outcome = f"is up to date, at version {done.version}"
        else:
            step = "created at" if done.found is None else f"upgraded from version {done.found} to"
            outcome = f"{'would be' if dry_run else 'was'} {step} version {done.version}"
        if not invocation.as_json:
            echo(f'The schema "{done.schema}" of the {role} database {outcome}.')
    found = {} if dry_run or schemas[0]["found"] is None else find_applied_files(settings)
    if invocation.as_json:
        files = [{"file": name, "is_applied": is_applied} for name, is_applied in found.items()]
        return print_json({"dry_run": dry_run, "schemas": schemas, "mapping_files": files})
    for name, is_applied in found.items():
        applied = f"From now on, a run stops if {name} has changes that are not applied."
        differs = f"{name} differs from the meta database, so runs stop until you `apply` it or `dump` into it."
        echo(printable(applied if is_applied else differs))
