"""`report`: the graph's model, lineage and runs as a web page."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import counted, echo, print_json, printable


@shared_options()
def report(
    invocation: Invocation,
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="The page to write or replace.")] = Path("report.html"),
) -> None:
    """Write one HTML page: the model with its counts, runs, rejects, personal data and lineage.

    The page works offline, and holds no row's id or value. It needs the extra report.

    \b
    Example:
      ekg-etl report shop.html
    """
    settings = invocation.start()
    from ekg.commands.report import write_report

    done = write_report(settings, file)
    if invocation.as_json:
        print_json(asdict(done))
    else:
        counts = f"{counted(done.labels, 'label')}, {counted(done.nodes, 'node')} and {counted(done.edges, 'edge')}"
        echo(f"Wrote {printable(done.file)}, on {counts}. Open it in a browser.")
