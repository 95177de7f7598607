"""`query TEXT`: ask the graph."""

import csv
import sys
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import typer

from ekg.cli.arguments import named_values, require_text
from ekg.cli.invocation import Debug, EnvFile, Invocation, Json
from ekg.cli.output import counted, say, say_json, say_table
from ekg.errors import SettingsError


class Form(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def query(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One Cypher statement; on Spanner, GQL or SQL.")],
    form: Annotated[Form | None, typer.Option("--format", help="How to print the rows. By default, a table.")] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="The value of $NAME: JSON, or else plain text. Repeat for more."),
    ] = None,
    as_json: Json = False,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Ask the graph a question. It can only read.

    Works on LadybugDB, Neo4j, Memgraph and Spanner. The answer is held in memory, and shows classified values and
    other tenants' elements too. In CSV, text that a spreadsheet would run as a formula gets an apostrophe before it.

    \b
    Examples:
      ekg-etl query "MATCH (c:Customer) RETURN c LIMIT 5"
      ekg-etl query 'MATCH (c {_ekg_id: $id})-->(o) RETURN o' --param id=Cust_7
      ekg-etl query "MATCH (c:Customer) RETURN c.name, c.city" --format csv
    """
    invocation = Invocation.of(context, debug, env_file, as_json or form is Form.JSON)
    if invocation.as_json and form not in (None, Form.JSON):
        raise SettingsError(f"--json and --format {form} ask for different things. Give one of them.")
    require_text(text, "The query")
    parameters = named_values(param, "--param", "id=Cust_7")
    invocation.prints_data = True
    settings = invocation.start()
    from ekg.query import query_graph
    from ekg.query.spelling import as_cell, as_text

    answer = query_graph(settings, text, parameters)
    if invocation.as_json:
        say_json(answer.to_dict())
    elif form is Form.CSV:
        csv.writer(sys.stdout).writerows(map(as_cell, row) for row in (answer.columns, *answer.rows))
        sys.stdout.flush()
    else:
        # A Decimal is set to the right with all its digits, where a float would be rounded.
        numbers = (int, float, Decimal)
        rows = ([Decimal(str(cell)) if type(cell) in numbers else as_text(cell) for cell in row] for row in answer.rows)
        say_table(answer.columns, rows)
        say(f"\n{counted(len(answer.rows), 'row')}")
