"""`export`: the tenant's graph as a file."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ekg.cli.invocation import Debug, EnvFile, Invocation, Json
from ekg.cli.output import counted, echo, print_json, printable


def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write or replace.")],
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="graphml, gml or jsonl. By default, the extension.")
    ] = None,
    as_json: Json = False,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Write the tenant's graph as GraphML, GML or JSON Lines.

    \b
    Example:
      ekg-etl export shop.graphml
    """
    invocation = Invocation.of(context, debug, env_file, as_json)
    settings = invocation.start()
    from ekg.commands.export import export_graph

    done = export_graph(settings, file, file_format)
    if invocation.as_json:
        print_json(asdict(done))
    else:
        echo(f"Wrote {counted(done.nodes, 'node')} and {counted(done.edges, 'edge')} to {printable(done.file)}.")
