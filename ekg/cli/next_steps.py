"""Commands that a user can paste."""

import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from ekg.cli.output import echo, printable


def print_commands(commands: Iterable[list[str]], env_file: Path | None) -> None:
    options = ["--env-file", str(env_file)] if env_file else []
    for command in commands:
        echo("  " + printable(shlex.join([*_program(), *options, *command])))


def _program() -> list[str]:
    """The words that start this program again. After `make demo`, ekg-etl is not on the PATH."""
    path = sys.argv[0]
    if path.endswith(".py"):
        return [sys.executable, path]
    return ["ekg-etl" if shutil.which("ekg-etl") == path else path]
