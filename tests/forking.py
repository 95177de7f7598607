"""Runs ekg_etl.py in forks of a process that has imported the engine and opened nothing.

Each line of standard input asks for one run, and is answered with its exit code. A fork ends as any Python does.
"""

import gc
import json
import os
import runpy
import signal
import sys
from importlib import import_module

IMPORTED = (
    *(
        "ekg.cli",
        "ekg.pipeline",
        "ekg.commands.check",
        "ekg.commands.export",
        "ekg.commands.explain",
        "ekg.commands.query",
        "ekg.commands.status",
    ),
    *("ekg.authoring.apply", "ekg.authoring.writer", "graph.ladybug", "ekg.store.embedded", "ekg.sources.sqlite"),
    *("ekg.sources.factory", "ekg.sources.postgres.psycopg2", "psycopg2.extras", "pyarrow.compute"),
)


def next_request():
    """Returns only in a fork."""
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def become(arguments, cwd, environment, outputs, timeout):
    signal.alarm(timeout)
    for number, path in enumerate([os.devnull, *outputs]):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[:] = arguments
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    sys.path[0] = sys.argv[1]
    for name in IMPORTED:
        import_module(name)
    gc.freeze()
    become(**next_request())
