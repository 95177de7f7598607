"""`demo`: a full load, some edits, an incremental run, a comparison and a query, with no server."""

import shlex
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.next_steps import print_commands
from ekg.cli.output import echo, print_json, print_table, printable
from ekg.cli.summary import print_drift, print_run


@shared_options(env_file_help="Not read: the demo has its own.")
def demo(
    invocation: Invocation,
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to leave the demo.")] = Path("ekg-demo"),
) -> None:
    """Load, edit, verify and query a small shop, with no server.

    Your own settings are not read, so no real graph is touched.

    \b
    Example:
      ekg-etl demo my-shop
    """
    invocation.log_to(("console",))
    from ekg.authoring.document import MAPPING_FILE
    from ekg.commands.demo import shop, workspace
    from ekg.commands.demo.folder import staging_folder
    from ekg.commands.query import query_graph
    from ekg.pipeline import EKGETLPipeline

    variables = workspace.clear_variables()
    with staging_folder(folder) as draft:
        settings = workspace.create_workspace(draft)
        pipeline = EKGETLPipeline(settings)
        full = pipeline.run("full")
        shop.edit_shop(draft / workspace.SHOP_FILE)
        incremental = pipeline.run("incremental")
        comparison = pipeline.verify()
        answer = query_graph(settings, shop.CYPHER)

    if invocation.as_json:
        steps = {"full": full.to_dict(), "incremental": incremental.to_dict(), "verify": comparison.to_dict()}
        print_json({"folder": str(folder), **steps, "answer": answer.to_dict()})
    else:
        echo("1. A full load of a small shop, from SQLite into LadybugDB.\n")
        print_run(full)
        echo(f"\n2. An incremental run, after {shop.EDITS}.\n")
        print_run(incremental)
        echo("\n3. The graph, read back and compared with the shop.\n")
        print_drift(comparison)
        echo(f"\n4. {shop.QUESTION}\n\n{indent(shop.CYPHER, '  ')}\n")
        print_table(answer.columns, answer.rows)
        echo()
        _print_next_steps(folder / workspace.SHOP_FILE, folder / MAPPING_FILE, variables)
    raise typer.Exit(full.exit_code or incremental.exit_code or comparison.exit_code)


def _print_next_steps(shop: Path, mapping: Path, variables: list[str]) -> None:
    echo(printable(f"To go on, edit {mapping}, or {shop} with any SQLite tool, and run:") + "\n")
    if variables:
        echo(f"  unset {shlex.join(variables)}  # or these would outrank the demo's settings")
    commands = (["apply", str(mapping)], ["--mode", "incremental"], ["verify"], ["explain", "Cust_7"])
    print_commands(commands, shop.with_name("ekg.env"))
    echo("\nFor a database of your own, in a new folder: ekg-etl init SOURCE")
