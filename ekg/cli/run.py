"""`--mode full|incremental`: a run. It is the program's own options, with no command name."""

import gc
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from ekg.cli.follow import follow_until_stopped
from ekg.cli.invocation import AllowMassDelete, AllTenants, Debug, EnvFile, Invocation, Json, Only
from ekg.cli.output import echo, print_json
from ekg.cli.progress import showing_progress
from ekg.cli.summary import print_run, print_stored_tables
from ekg.errors import SettingsError


class Mode(StrEnum):
    FULL = "full"
    INCREMENTAL = "incremental"


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from ekg.version import VERSION

        echo(f"ekg-etl {VERSION}")
        raise typer.Exit


def run(
    context: typer.Context,
    mode: Annotated[Mode | None, typer.Option(help="Write everything, or only what changed.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what a run would do, and change nothing.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Read log and timestamp mappings whole.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Stay up, and load each change as it comes.")] = False,
    all_tenants: AllTenants = False,
    only: Only = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="K=V", help="Just the parts of a run with this flow, stage or source."),
    ] = None,
    allow_mass_delete: AllowMassDelete = False,
    workers: Annotated[
        int | None, typer.Option(help="Read partitions and write batches in N processes.", metavar="N")
    ] = None,
    bulk_files: Annotated[
        str | None,
        typer.Option(help="With --mode full: write files for Neo4j's importer, not the graph.", metavar="DIR"),
    ] = None,
    as_json: Json = False,
    env_file: EnvFile = None,
    debug: Debug = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Keep a graph database in step with relational sources, driven only by metadata.

    \b
    Examples:
      ekg-etl demo
      ekg-etl --mode full
      ekg-etl --mode incremental --follow
      ekg-etl --mode incremental --all-tenants
      ekg-etl --mode incremental --only Customer --dry-run
      ekg-etl --mode incremental --label stage=data-model
    """
    invocation = Invocation.of(context, debug, env_file, as_json)
    if command := context.invoked_subcommand:
        # Ignoring one would be unsafe: `--dry-run verify --repair` would write.
        run_options = {"--mode": mode, "--dry-run": dry_run, "--sweep": sweep, "--only": only, "--workers": workers}
        run_options |= {"--label": labels, "--allow-mass-delete": allow_mass_delete, "--follow": follow}
        run_options |= {"--bulk-files": bulk_files is not None, "--all-tenants": all_tenants}
        if given := [name for name, value in run_options.items() if value]:
            raise SettingsError(f"{given[0]} cannot come before {command}. See: ekg-etl {command} --help")
        return
    if mode is None:
        if sys.argv[1:]:
            raise SettingsError("There is nothing to do. Give --mode full, --mode incremental or a command.")
        echo(context.get_help(), sys.stderr)
        raise typer.Exit(2)

    if all_tenants and (follow or bulk_files is not None):
        option = "--follow" if follow else "--bulk-files"
        raise SettingsError(f"{option} is for one tenant. Drop --all-tenants, and set GSR_CLIENT_ID and GSR_INST_ID.")

    if follow:
        once = {"--mode full": mode is Mode.FULL, "--dry-run": dry_run, "--sweep": sweep, "--label": labels}
        once |= {"--bulk-files": bulk_files is not None}
        for name in (name for name, value in (once | {"--allow-mass-delete": allow_mass_delete}).items() if value):
            raise SettingsError(f"{name} is for a single run. Make that without --follow, even while a follower is up.")
        follow_until_stopped(invocation, only or [], workers)
        return

    chosen = {"only": only or (), "labels": labels or (), "allow_mass_delete": allow_mass_delete, "workers": workers}
    if all_tenants:
        from ekg.cli.tenants import run_all

        raise typer.Exit(run_all(invocation, mode.value, dry_run, sweep=sweep, **chosen))
    raise typer.Exit(run_once(invocation, mode, dry_run, sweep=sweep, bulk_files=bulk_files, **chosen))


def run_once(invocation: Invocation, mode: Mode, dry_run: bool = False, **options: Any) -> int:
    """Gives the exit code. `options` are those of `EKGETLPipeline.run`."""
    settings = invocation.start()
    from ekg.pipeline import EKGETLPipeline

    gc.freeze()  # The collection after each write need not look at what the imports have made.
    with showing_progress(invocation.as_json) as progress:
        result = EKGETLPipeline(settings, progress).run(mode.value, dry_run=dry_run, **options)
    if invocation.as_json:
        print_json(result.to_dict() | {"dry_run": dry_run})
    else:
        if result.mappings or not result.vedana:
            print_run(result)
        print_stored_tables(result, dry_run)
    return result.exit_code
