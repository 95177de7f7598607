"""The program as a process of its own."""

import json
import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from tests import ROOT

COMMAND = [sys.executable, str(ROOT / "ekg_etl.py")]
TIMEOUT = 300

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_one_fork_at_a_time = threading.Lock()


def environment(variables):
    """This process's environment with these variables. None takes one away."""
    return {name: str(value) for name, value in (os.environ | variables).items() if value is not None}


def fresh(*arguments, cwd, **variables):
    """Run it in a new interpreter, as a shell does."""
    command, env = [*COMMAND, *map(str, arguments)], environment(variables)
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=TIMEOUT)


def program(*arguments, cwd, **variables):
    """The same in a fork, which spares the imports, unless a variable is one that only a new interpreter reads."""
    env = environment(variables)
    if _read_at_start(env) != _AT_START:
        return fresh(*arguments, cwd=cwd, **variables)
    command = [*COMMAND, *map(str, arguments)]
    with _one_fork_at_a_time, NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        request = {"arguments": command[1:], "cwd": os.path.abspath(cwd), "environment": env, "timeout": TIMEOUT}
        print(json.dumps(request | {"outputs": [stdout.name, stderr.name]}), file=_parent().stdin, flush=True)
        return subprocess.CompletedProcess(command, int(_parent().stdout.readline()), stdout.read(), stderr.read())


def _read_at_start(variables):
    return {name: value for name, value in variables.items() if name.startswith(_READ_AT_START)}


_AT_START = _read_at_start(os.environ)


@cache
def _parent():
    """It ends when this process does, which closes its input."""
    command = [sys.executable, Path(__file__).with_name("forking.py"), ROOT]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ekg(site, *arguments, start=program, **variables):
    return start(*arguments, cwd=site.folder, **site.environment() | variables)


def document(done, exit_code=0):
    """The one JSON document on standard output."""
    assert done.returncode == exit_code, done.stdout + done.stderr
    return json.loads(done.stdout)


def only_error(done, exit_code):
    """The one line that the process printed."""
    assert (done.returncode, done.stdout) == (exit_code, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: ")
    return line


def line_of(done, mapping):
    """The words of a mapping's line in the table, after its name."""
    (line,) = [line for line in done.stdout.splitlines() if line.startswith(f"{mapping}  ")]
    return line.removeprefix(mapping).split()
