"""`dump`: the tenant's mappings as a mapping file."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ekg.cli.invocation import Invocation, shared_options
from ekg.cli.output import counted, echo, print_bytes, printable
from ekg.errors import SettingsError


@shared_options(has_json=False)
def dump(
    invocation: Invocation,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A new file to write. By default, standard output.")
    ] = None,
) -> None:
    """Write the tenant's mappings as YAML, for `apply`.

    \b
    Examples:
      ekg-etl dump
      ekg-etl dump mapping.yaml
    """
    if invocation.as_json:
        raise SettingsError("dump writes YAML. Leave out --json.")
    invocation.prints_data = True
    settings = invocation.start()
    from ekg.authoring.last_applied import record_dump
    from ekg.authoring.meta_reader import dump_document
    from ekg.authoring.writer import write_document, write_file

    document = dump_document(settings)
    text = write_document(document)
    if file is None:
        print_bytes(text.encode())
        # The shell may have sent it into the mapping file.
        with suppress(OSError):
            record_dump(settings, os.fstat(sys.stdout.fileno()), text.encode())
    else:
        write_file(file, text)
        record_dump(settings, file.stat(), text.encode())
        echo(f"Wrote {counted(len(document.mappings), 'mapping')} to {printable(str(file))}.")
