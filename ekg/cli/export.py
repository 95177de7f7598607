"""`export`: the tenant's graph as a file."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import counted, echo, print_json, printable


@shared_options()
def export(
    invocation: Invocation,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write or replace.")],
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="graphml, gml or jsonl. By default, the extension.")
    ] = None,
) -> None:
    """Write the tenant's graph as GraphML, GML or JSON Lines.

    \b
    Example:
      ekg-etl export shop.graphml
    """
    settings = invocation.start()
    from ekg.commands.export import export_graph

    done = export_graph(settings, file, file_format)
    if invocation.as_json:
        print_json(asdict(done))
    else:
        echo(f"Wrote {counted(done.nodes, 'node')} and {counted(done.edges, 'edge')} to {printable(done.file)}.")
