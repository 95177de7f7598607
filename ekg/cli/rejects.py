"""`rejects`: the rows that could not be loaded."""

from __future__ import annotations

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

import typer

from ekg.cli.invocation import Invocation, Only, shared_options
from ekg.cli.output import counted, echo, print_json, print_table

if TYPE_CHECKING:
    from ekg.commands.rejects import Reject, Waiting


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

    if waiting:
        _print_waiting(*list_waiting(settings, only or [], limit), invocation.as_json)
    else:
        _print_rejected(*list_rejects(settings, only or [], limit), invocation.as_json)


def _print_rejected(found: list[Reject], total: int, as_json: bool) -> None:
    if as_json:
        print_json({"total": total, "rejects": [asdict(reject) for reject in found]})
    elif not found:
        echo("No row is rejected.")
    else:
        print_rejects(found)
        echo(f"\n{counted(total, 'rejected row')}{_limit_note(len(found), total)}. A row is loaded once it is mended.")


def _print_waiting(found: list[Waiting], total: int, as_json: bool) -> None:
    if as_json:
        print_json({"total": total, "waiting": [asdict(element) for element in found]})
    elif not found:
        echo("No element waits.")
    else:
        print_table(("mapping", "id", "from", "to"), map(astuple, found))
        echo(
            f"\n{counted(total, 'waiting element')}{_limit_note(len(found), total)}. For the reason: ekg-etl explain ID"
        )


def _limit_note(shown: int, total: int) -> str:
    return f", of which {shown} shown. Raise --limit for more" if total > shown else ""


def print_rejects(found: list[Reject]) -> None:
    rows = ([reject.mapping, reject.id, reject.column, reject.run_id, reject.reason] for reject in found)
    print_table(("mapping", "id", "column", "run", "reason"), rows)
