"""`query TEXT`: ask the graph."""

import csv
import json
import shutil
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from decimal import Decimal
from enum import StrEnum
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

import typer

from ekg.cli.arguments import named_values, require_text
from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import counted, echo, print_table
from ekg.errors import SettingsError

Rows = Iterable[tuple[Any, ...]]

_SPOOL_BYTES = 16 * 2**20
_TABLE_BYTES = 32 * 2**20
_CELL_OVERHEAD = 50


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


@shared_options()
def query(
    invocation: Invocation,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One Cypher statement; on Spanner, GQL or SQL.")],
    form: Annotated[
        OutputFormat | None, typer.Option("--format", help="How to print the rows. By default, a table.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="The value of $NAME: JSON, or else plain text. Repeat for more."),
    ] = None,
) -> None:
    """Ask the graph a question. It can only read.

    Works on LadybugDB, Neo4j, Memgraph and Spanner. The answer shows classified values and other tenants' elements
    too. In CSV, text that a spreadsheet would run as a formula gets an apostrophe before it.

    \b
    Examples:
      ekg-etl query "MATCH (c:Customer) RETURN c LIMIT 5"
      ekg-etl query 'MATCH (c {_ekg_id: $id})-->(o) RETURN o' --param id=Cust_7
      ekg-etl query "MATCH (c:Customer) RETURN c.name, c.city" --format csv
    """
    invocation.as_json |= form is OutputFormat.JSON
    if invocation.as_json and form not in (None, OutputFormat.JSON):
        raise SettingsError(f"--json and --format {form} ask for different things. Give one of them.")
    require_text(text, "The query")
    parameters = named_values(param, "--param", "id=Cust_7")
    invocation.prints_data = True
    settings = invocation.start()
    from ekg.commands.query import query_pages

    write = _write_json if invocation.as_json else _write_csv if form is OutputFormat.CSV else _write_table
    # Nothing is printed until the statement has succeeded. A large answer is spooled to a temporary file.
    with SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="utf-8", newline="", errors="surrogatepass") as spool:
        pages = query_pages(settings, text, parameters)
        first = next(pages)
        with redirect_stdout(spool):
            write(first.columns, (row for page in chain([first], pages) for row in page.rows))
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
    sys.stdout.flush()


def _write_json(columns: list[str], rows: Rows) -> None:
    from ekg.commands.query.formats import as_json

    def indented(value: Any, depth: int) -> str:
        return json.dumps(value, indent=2).replace("\n", "\n" + "  " * depth)

    print(f'{{\n  "columns": {indented(columns, 1)},\n  "rows": [', end="")
    comma = ""
    for row in rows:
        print(f"{comma}\n    {indented(as_json(row), 2)}", end="")
        comma = ","
    print("\n  ]\n}" if comma else "]\n}")


def _write_csv(columns: list[str], rows: Rows) -> None:
    from ekg.commands.query.formats import as_cell

    csv.writer(sys.stdout).writerows(map(as_cell, row) for row in chain([columns], rows))


def _write_table(columns: list[str], rows: Rows) -> None:
    """A table is aligned in memory, so a very large one is printed in parts, each with the headings."""
    from ekg.commands.query.formats import as_text

    # A Decimal is right-aligned with all its digits, where a float would be rounded.
    numbers = (int, float, Decimal)
    part: list[list[Decimal | str]] = []
    count = widest = 0
    for row in rows:
        cells = [Decimal(str(cell)) if type(cell) in numbers else as_text(cell) for cell in row]
        width = sum(len(str(cell)) + _CELL_OVERHEAD for cell in cells)
        if part and len(part) * max(widest, width) > _TABLE_BYTES:
            print_table(columns, part)
            part, widest = [], 0
        part.append(cells)
        count, widest = count + 1, max(widest, width)
    print_table(columns, part)
    echo(f"\n{counted(count, 'row')}")
