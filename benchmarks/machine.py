"""The hardware and the versions that a measurement was made with."""

import os
import platform
import re
import subprocess
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from ekg.version import VERSION
from tests.servers.neo4j import Neo4jServer
from tests.servers.postgres import PostgresServer

from .environments import versions_in


def hardware() -> str:
    processors = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", processors.read_text()) if processors.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    model = models[0] if models else platform.machine()
    return f"{os.cpu_count()} cores of {model}, {memory:.0f} GiB of memory, {platform.system()}"


def versions(postgres: PostgresServer, rivals: set[str]) -> dict[str, str]:
    """By program. The entry of a contestant lists its packages."""
    with closing(postgres.connect()) as connection:
        server = connection.get_parameter_status("server_version").split()[0]
    java = subprocess.check_output(["java", "--version"], text=True).split()[1]
    ours = {name: version(name) for name in ("duckdb", "neo4j", "neo4j-rust-ext", "psycopg2-binary")}
    packages = {"ekg-etl": {"ekg-etl": VERSION} | ours} | {rival: versions_in(rival) for rival in sorted(rivals)}
    graph = f"{Neo4jServer.version} on Java {java}"
    found = {"Python": platform.python_version(), "PostgreSQL": server, "Neo4j": graph}
    return found | {name: ", ".join(map(" ".join, listed.items())) for name, listed in packages.items()}
