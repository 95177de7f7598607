"""`erase ID`: remove an element, and keep it out."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ekg.cli.arguments import require_text
from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import counted, echo, print_json, printable

if TYPE_CHECKING:
    from ekg.erasure import Receipt


@shared_options()
def erase(
    invocation: Invocation,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="A node's or an edge's id, clear or as stored.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would go, and change nothing.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take ids, or receipts' references, off the erase list.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="List an id although this graph does not have it.")] = False,
) -> None:
    """Remove an element now, and keep it out of later runs.

    Its edges and vectors go too. The tenant's other graphs follow at their next run.

    \b
    Examples:
      ekg-etl erase Customer:7 --dry-run
      ekg-etl erase Customer:7 Customer:9
      ekg-etl erase --undo Customer:7
    """
    for element_id in ids:
        require_text(element_id, "An id")
    settings = invocation.start()
    from ekg import erasure

    if undo:
        receipt = erasure.undo_erasure(settings, ids, dry_run=dry_run)
    else:
        receipt = erasure.erase(settings, ids, dry_run=dry_run, force=force)
    if invocation.as_json:
        print_json(asdict(receipt))
    else:
        _print_receipt(receipt)


def _print_receipt(receipt: Receipt) -> None:
    removed = (
        f"{counted(receipt.nodes, 'node')}, {counted(receipt.edges, 'edge')} and {counted(receipt.rejects, 'reject')}"
    )
    if receipt.dry_run:
        echo(
            f"Dry run: would {'lift the erasure' if receipt.action == 'undo' else f'erase {removed}'}. Nothing changed."
        )
    elif receipt.action == "undo":
        echo("The erasure is lifted. The next run of each graph loads what the source still has.")
    else:
        echo(f"Erased {removed}.")
    lines = {
        "time": "" if receipt.dry_run else f"{receipt.at} UTC",
        "reference": ", ".join(receipt.references),
        "run": receipt.run_id,
        "rewritten": ", ".join(receipt.rewritten),
        "to follow": ", ".join(receipt.other_graphs),
    }
    for name, value in lines.items():
        if value:
            echo(printable(f"  {name:<12}{value}"))
