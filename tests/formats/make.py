"""Makes a set of fixtures with today's code, from the mapping.yaml, vectors.yaml and source.sql in its folder.

    python -m tests.formats.make 2

Add a set when a format gets a new version. Never make a released set again: it stands for what users have stored.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from ekg.authoring.apply import apply_document
from ekg.authoring.reader import read_document, read_file
from ekg.authoring.workspace_setup import new_workspace
from ekg.embeddings import EMBEDDERS
from ekg.pipeline import EKGETLPipeline
from ekg.store.connect import migrate_database
from tests.formats.installation import FIXTURES, LEDGER, Letters, mapping_for_postgres, on_postgres
from tests.kit import CLIENT, INST
from tests.servers.postgres import PostgresServer


def load(settings, document):
    apply_document(settings, document)
    result = EKGETLPipeline(settings).run("full")
    assert not result.errors, result.errors


def make_postgres(fixtures, folder):
    """Its graph is not kept, since the embedded installation has the same."""
    with PostgresServer() as postgres:
        database = postgres.create_database()
        postgres.psql(database, "-f", fixtures / "source.sql")
        settings = on_postgres(folder, postgres, database)
        for role in ("meta", "run"):
            migrate_database(role, settings)
        load(settings, read_document(mapping_for_postgres(fixtures)))
        address = f"postgresql://{postgres.user}:{postgres.password}@{postgres.host}:{postgres.port}/{database}"
        dump = subprocess.check_output(["pg_dump", "--no-owner", address], encoding="utf-8")
    # Without the lines that only some versions of PostgreSQL know.
    dump = re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET \w+_timeout.*|)\n", "", dump)
    (fixtures / "postgres.sql").write_text(dump, encoding="utf-8")


def load_embedded(fixtures, folder, mapping, variables):
    with closing(sqlite3.connect(folder / "source.db")) as source:
        source.executescript((fixtures / "source.sql").read_text(encoding="utf-8"))
    os.environ.update(GSR_CLIENT_ID=CLIENT, GSR_INST_ID=INST)
    with new_workspace(folder, None, variables) as made:
        load(made.settings, read_file(fixtures / mapping))


def pack(path, folder, *more):
    with tarfile.open(path, "w:xz") as archive:
        for name in ("ekg.env", "source.db", "meta.duckdb", "run.duckdb", "graph.lbug", *more):
            archive.add(folder / name, name)


def make_embedded(fixtures, folder):
    load_embedded(fixtures, folder, "mapping.yaml", {})
    with duckdb.connect() as ledger:
        ledger.execute(f"ATTACH '{folder / 'run.duckdb'}' AS store (READ_ONLY); USE store")
        rows = ledger.execute(f"{LEDGER} ORDER BY ALL").fetchall()
    fingerprints = {f"{mapping} {element}": fingerprint for mapping, element, fingerprint in rows}
    (fixtures / "fingerprints.json").write_text(json.dumps(fingerprints, indent=2) + "\n")
    pack(fixtures / "embedded.tar.xz", folder)


def make_vectors(fixtures, folder):
    EMBEDDERS["letters"] = Letters
    load_embedded(fixtures, folder, "vectors.yaml", {"EKG_EMBEDDER": "letters"})
    pack(fixtures / "vectors.tar.xz", folder, "vectors.duckdb")


if __name__ == "__main__":
    for make in (make_postgres, make_embedded, make_vectors):
        with TemporaryDirectory() as scratch:
            make(FIXTURES / sys.argv[1], Path(scratch))
