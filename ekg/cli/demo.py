"""`demo`: a full load, some edits, an incremental run, a comparison and a query, with no server."""

import shlex
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from ekg.cli.invocation import Debug, Invocation, Json
from ekg.cli.next_steps import say_commands
from ekg.cli.output import printable, say, say_json, say_table
from ekg.cli.summary import say_drift, say_run


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to leave the demo.")] = Path("ekg-demo"),
    as_json: Json = False,
    env_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Not read: the demo has its own.")] = None,
    debug: Debug = False,
) -> None:
    """Load, edit, verify and query a small shop, with no server.

    Your own settings are not read, so no real graph is touched.

    \b
    Example:
      ekg-etl demo my-shop
    """
    invocation = Invocation.of(context, debug, env_file, as_json)
    invocation.log_to(("console",))
    from ekg.authoring.document import MAPPING_FILE
    from ekg.commands.demo import shop
    from ekg.commands.demo import workspace as site
    from ekg.commands.demo.folder import drafting
    from ekg.commands.query import query_graph
    from ekg.pipeline import EKGETLPipeline

    variables = site.forget_variables()
    with drafting(folder) as draft:
        settings = site.create_site(draft)
        pipeline = EKGETLPipeline(settings)
        full = pipeline.run("full")
        shop.edit_shop(draft / site.SHOP_FILE)
        incremental = pipeline.run("incremental")
        comparison = pipeline.verify()
        answer = query_graph(settings, shop.CYPHER)

    if invocation.as_json:
        steps = {"full": full.to_dict(), "incremental": incremental.to_dict(), "verify": comparison.to_dict()}
        say_json({"folder": str(folder), **steps, "answer": answer.to_dict()})
    else:
        say("1. A full load of a small shop, from SQLite into LadybugDB.\n")
        say_run(full)
        say(f"\n2. An incremental run, after {shop.EDITS}.\n")
        say_run(incremental)
        say("\n3. The graph, read back and compared with the shop.\n")
        say_drift(comparison)
        say(f"\n4. {shop.QUESTION}\n\n{indent(shop.CYPHER, '  ')}\n")
        say_table(answer.columns, answer.rows)
        say()
        _say_how_to_go_on(folder / site.SHOP_FILE, folder / MAPPING_FILE, variables)
    raise typer.Exit(full.exit_code or incremental.exit_code or comparison.exit_code)


def _say_how_to_go_on(shop: Path, mapping: Path, variables: list[str]) -> None:
    say(printable(f"To go on, edit {mapping}, or {shop} with any SQLite tool, and run:") + "\n")
    if variables:
        say(f"  unset {shlex.join(variables)}  # or these would outrank the demo's settings")
    commands = (["apply", str(mapping)], ["--mode", "incremental"], ["verify"], ["explain", "Cust_7"])
    say_commands(commands, shop.with_name("ekg.env"))
    say("\nFor a database of your own, in a new folder: ekg-etl init SOURCE")
