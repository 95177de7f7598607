"""`rejects`: the rows that could not be loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ekg.cli.invocation import Invocation, Only, shared_options
from ekg.cli.output import counted, echo, print_json, print_table

if TYPE_CHECKING:
    from ekg.commands.rejects import Reject


@shared_options()
def rejects(
    invocation: Invocation,
    waiting: Annotated[
        bool, typer.Option("--waiting", help="List the edges and enrichments that wait for a node instead.")
    ] = False,
    only: Only = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000_000, metavar="N", help="Show at most N rows.")] = 100,
) -> None:
    """List the rows that could not be loaded, and why.

    \b
    Examples:
      ekg-etl rejects --only Customer --limit 20
      ekg-etl rejects --waiting
    """
    settings = invocation.start()
    from ekg.commands.rejects import list_rejects, list_waiting

    found: Sequence[Any]
    found, total = (list_waiting if waiting else list_rejects)(settings, only or [], limit)
    more = f", of which {len(found)} shown. Raise --limit for more" if total > len(found) else ""
    if invocation.as_json:
        print_json({"total": total, "waiting" if waiting else "rejects": [asdict(item) for item in found]})
    elif not found:
        echo("No element waits." if waiting else "No row is rejected.")
    elif waiting:
        print_table(("mapping", "id", "from", "to"), map(astuple, found))
        echo(f"\n{counted(total, 'waiting element')}{more}. For the reason: ekg-etl explain ID")
    else:
        print_rejects(found)
        echo(f"\n{counted(total, 'rejected row')}{more}. A row is loaded once it is mended.")


def print_rejects(found: Sequence[Reject]) -> None:
    rows = ([reject.mapping, reject.id, reject.column, reject.run_id, reject.reason] for reject in found)
    print_table(("mapping", "id", "column", "run", "reason"), rows)
