"""A gigabyte of text in few rows, loaded with default settings."""

from contextlib import closing
from hashlib import md5
from pathlib import Path

from tests.kit import Site
from tests.servers.neo4j import Neo4jServer
from tests.servers.postgres import PostgresServer

from .contestants import PROGRAM
from .environments import python_of
from .stopwatch import BenchmarkFailed, Sample, measure

SHAPES = {"100,000 rows of 10 kB": (100_000, 10_000), "1,000 rows of 1 MB": (1000, 1_000_000)}

# Each row is another stretch of 2 MB of hex digits, so that no two are alike and none packs well.
_FILL = """
CREATE TABLE documents (id integer PRIMARY KEY, body text NOT NULL);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
WITH digits AS MATERIALIZED (SELECT string_agg(md5(i::text), '')::bytea AS d FROM generate_series(1, 65536) AS i)
INSERT INTO documents SELECT id, encode(substr(d, 1 + id * 7, %s), 'escape') FROM digits, generate_series(1, %s) AS id
"""
_SAMPLED = 50


def fill(postgres: PostgresServer, rows: int, size: int) -> str:
    """The name of a new database with the table."""
    database = postgres.create_database()
    with closing(postgres.connect(database)) as connection:
        connection.cursor().execute(_FILL, (size, rows))
    return database


def load(postgres: PostgresServer, database: str, neo4j: Neo4jServer | None, folder: Path, mode: str) -> Sample:
    """A first load, into LadybugDB unless there is a Neo4j. Every length, and some of the texts, are then compared."""
    site = Site(folder, postgres, neo4j)
    site.store("meta", "UPDATE meta.data_source SET database_name = %s", database)
    site.source_database = database
    site.node("Document", "documents", "'D' + str(id)", {"body": "String"})
    sample, _ = measure([python_of("ekg-etl"), str(PROGRAM), "--mode", mode], site.environment(), folder)
    ((rows, size),) = site.sql("SELECT count(*), sum(octet_length(body)) FROM documents")
    wanted = dict(site.sql("SELECT 'D' || id, md5(body) FROM documents WHERE mod(id, %s) = 0", rows // _SAMPLED))
    with site.target() as target:
        totals = target.query("MATCH (d:Document) RETURN count(d), sum(size(d.body))")[1]
        lookup = "MATCH (d:Document {_ekg_id: $id}) RETURN d.body"
        found = {key: md5(target.query(lookup, {"id": key})[1][0][0].encode()).hexdigest() for key in wanted}
    if (totals, found) != ([(rows, size)], wanted):
        raise BenchmarkFailed("The graph does not hold the documents of the source.")
    (folder / "graph.lbug").unlink(missing_ok=True)
    return sample
