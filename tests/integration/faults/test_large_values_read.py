"""Case 43, for what is read back: large values pass through `fetch`, `export` and `query` a few at a time."""

import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import pytest

from ekg.commands.export import export_graph
from tests import ROOT
from tests.kit import Site
from tests.program import environment

ROWS, SIZE = 150, 10**6
# The peak that `getrusage` gives would include the test process's own.
MEASURED = """import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
from ekg.cli import main
main()"""


@contextmanager
def holding_less_than(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


def peak_of_query(site, text, form):
    """The most memory that the command held, and the size of its output, in bytes."""
    command = [sys.executable, "-c", MEASURED, "query", text, "--format", form]
    env = environment(site.environment() | {"PYTHONPATH": ROOT})
    with (site.folder / "answer").open("w") as answer:
        done = subprocess.run(command, cwd=site.folder, env=env, stdout=answer, stderr=subprocess.PIPE, check=True)
    return int(done.stderr) * 1024, (site.folder / "answer").stat().st_size


@pytest.fixture
def site(neo4j, tmp_path):
    site = Site(tmp_path, neo4j=neo4j)
    site.sql(f"CREATE TABLE doc (id); INSERT INTO doc VALUES {', '.join(f'({n})' for n in range(ROWS))};")
    site.node("Doc", "doc", "id")
    site.run()
    for start in range(0, ROWS, 15):
        ids = [str(number) for number in range(start, start + 15)]
        neo4j.query("MATCH (n:Doc) WHERE n._ekg_id IN $ids SET n.body = $body", ids=ids, body="x" * SIZE)
    return site


def test_large_values_are_never_all_in_memory(site, tmp_path):
    most = ROWS * SIZE * 2 // 3
    with site.target() as target, holding_less_than(most):
        (batch,) = target.scan("Doc", False)
        assert sum(len(record.props["body"]) for record in target.fetch(batch)) == ROWS * SIZE
    with holding_less_than(most):
        assert export_graph(site.settings(), tmp_path / "out.jsonl").nodes == ROWS
    (tmp_path / "out.jsonl").unlink()
    idle, _ = peak_of_query(site, "RETURN 1", "csv")
    for form in "csv", "json":
        peak, printed = peak_of_query(site, "MATCH (n:Doc) RETURN n.body", form)
        assert peak - idle < ROWS * SIZE < printed
    (site.folder / "answer").unlink()
