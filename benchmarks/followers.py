"""Programs that stay up and follow the log, and how long a change takes to reach their graph."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from random import Random
from typing import Any

import psutil

from tests.servers.maven import classpath
from tests.servers.neo4j import Neo4jServer

from .contestants import PROGRAM, RIVALS, Ours, Rival
from .environments import python_of
from .source import SEED, Source
from .stopwatch import BenchmarkFailed, Sample

DEBEZIUM = "3.7.1.Final"
_JARS = (
    *(f"io.debezium:debezium-{name}:{DEBEZIUM}" for name in ("embedded", "connector-postgres")),
    "org.neo4j.driver:neo4j-java-driver:5.28.15",
)
_SET = "UPDATE customers SET score = %s WHERE id BETWEEN %s AND %s"
_PATIENCE = 1800


class Follower:
    """A running program. A change gives some customers a score that none has had, so that it shows in the graph."""

    def __init__(self, loaded: Ours | Rival, process: psutil.Popen, folder: Path, cursor: Any) -> None:
        self._loaded, self._process, self._folder, self._cursor = loaded, process, folder, cursor
        self._scores, self._random = count(10_000), Random(SEED)

    def delays(self, changes: int, per_second: float) -> list[float]:
        """The seconds from each commit until the graph shows it. The commits do not wait for the graph."""
        ids = self._random.sample(range(1, self._loaded.source.rows + 1), changes)
        committed: SimpleQueue[tuple[int, int, float]] = SimpleQueue()

        def write() -> None:
            for customer in ids:
                # Even gaps could keep in step with a program's polling.
                time.sleep(self._random.uniform(0.5, 1.5) / per_second)
                committed.put((customer, self._change(customer, customer), time.perf_counter()))

        with ThreadPoolExecutor(1) as writer:
            writer.submit(write)
            waits = (committed.get(timeout=_PATIENCE) for _ in ids)
            return [self._await(customer, score) - at for customer, score, at in waits]

    def backlog(self, changes: int) -> Sample:
        """The time to catch up, after this many rows have changed while the process was suspended."""
        self._process.suspend()
        for first in range(1, changes + 1, 1000):
            score = self._change(first, min(first + 999, changes))
        cpu, start = self._cpu(), time.perf_counter()
        self._process.resume()
        self._await(changes, score, every=0.05)
        # A program may write a batch in any order, but it takes a later commit only after that batch.
        self.cycle()
        seconds = time.perf_counter() - start
        return Sample(seconds=round(seconds, 3), cpu_seconds=round(self._cpu() - cpu, 3), peak_mb=self.size()["memory"])

    def cycle(self) -> None:
        customer = self._random.randint(1, self._loaded.source.rows)
        self._await(customer, self._change(customer, customer))

    def size(self) -> dict[str, float]:
        """In MB. The temporary files include those that are open and have no name."""
        handles = (Path(f"/proc/{self._process.pid}/fd", str(number)) for number in range(1024))
        files = [*(self._folder / "tmp").rglob("*"), *(h for h in handles if h.is_file() and not h.stat().st_nlink)]
        sizes = {"memory": self._process.memory_info().rss, "files": sum(f.stat().st_size for f in files)}
        return {name: round(size / 1e6, 3) for name, size in sizes.items()}

    def _cpu(self) -> float:
        return float(sum(self._process.cpu_times()[:2]))

    def _change(self, first: int, last: int) -> int:
        self._cursor.execute(_SET, (score := next(self._scores), first, last))
        return score

    def _await(self, customer: int, score: int, every: float = 0.005) -> float:
        name, key = ("_ekg_id", f"C{customer}") if isinstance(self._loaded, Ours) else ("id", customer)
        deadline, question = time.perf_counter() + _PATIENCE, f"MATCH (c:Customer {{{name}: $key}}) RETURN c.score"
        while self._loaded.neo4j.query(question, key=key) != [(score,)]:
            if self._process.poll() is not None or time.perf_counter() > deadline:
                raise BenchmarkFailed(
                    f"A change did not reach the graph:\n{(self._folder / 'log').read_text()[-4000:]}"
                )
            time.sleep(every)
        return time.perf_counter()


@contextmanager
def following(name: str, source: Source, neo4j: Neo4jServer, folder: Path) -> Iterator[Follower]:
    """Load the graph, and start "ekg-etl", "loop" or "Debezium". At the end the graph must equal the source."""
    loaded: Ours | Rival
    if name == "ekg-etl":
        loaded = Ours(source, neo4j, folder, change_mode="log")
        command = [python_of(name), str(PROGRAM), "--mode", "incremental", "--follow"]
    else:
        loaded = Rival("script", source, neo4j, folder, "25000")
        source.sql("CREATE PUBLICATION rival FOR TABLE customers")
        source.sql("SELECT pg_create_logical_replication_slot('rival', 'pgoutput')")
        command = [python_of("script"), str(RIVALS / "with_loop.py")]
        if name == "Debezium":
            command = ["java", "-cp", classpath(*_JARS), str(RIVALS / "WithDebezium.java")]
    loaded.load()
    (folder / "tmp").mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder / "tmp")} | loaded.variables()
    with (
        closing(source.postgres.connect(source.database)) as connection,
        (folder / "log").open("w") as log,
        psutil.Popen(command, cwd=folder, env=variables, stdout=log, stderr=subprocess.STDOUT) as process,
    ):
        try:
            yield Follower(loaded, process, folder, connection.cursor())
        finally:
            process.kill()
    loaded.check()
    source.postgres.drop_slots()
