"""Someone in an empty folder. The commands run in this process, where an error is raised and not printed."""

import json
import sqlite3
import sys
from contextlib import closing
from urllib.parse import quote

import typer
import yaml
from typer.testing import CliRunner

from ekg.cli import app
from ekg.cli.invocation import Invocation

PROGRAM = typer.main.get_command(app)


def url(server, database, scheme="postgresql"):
    return f"{scheme}://{server.user}:{quote(server.password, safe='')}@{server.host}:{server.port}/{database}"


def sql(server, database, statement):
    with closing(server.connect(database)) as connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else []


def on_postgres(server, script):
    """The URL of a new database that the script has filled."""
    database = server.create_database()
    sql(server, database, script)
    return url(server, database)


def notes(report, kind):
    return {note["subject"]: note["text"] for note in report[kind]}


class Newcomer:
    def __init__(self, folder):
        self.folder = folder

    def types(self, *arguments):
        """What the command prints."""
        with CliRunner().isolation() as (stdout, stderr, *_):
            code = PROGRAM.main(list(map(str, arguments)), "ekg-etl", standalone_mode=False, obj=Invocation())
            sys.stdout.flush()
            printed, logged = stdout.getvalue().decode(), stderr.getvalue().decode()
        assert not code, printed + logged
        return printed

    def json(self, *arguments):
        return json.loads(self.types(*arguments, "--json"))

    def sqlite(self, script):
        with closing(sqlite3.connect(self.folder / "shop.db")) as connection:
            connection.executescript(script)
        return "shop.db"

    def draft(self, *arguments):
        """The report of a dry run, with the parts of the file as a YAML reader sees them."""
        report = self.json("init", *arguments, "--dry-run")
        return report | yaml.safe_load(report["text"])

    def loads(self, *arguments):
        """The two commands, which must leave no row behind. Gives the report of the first."""
        report = self.json("init", *arguments)
        totals = self.json("--mode", "full")["totals"]
        assert (totals["rejected"], totals["waiting"]) == (0, 0)
        return report

    def query(self, text):
        return [tuple(row) for row in self.json("query", text)["rows"]]

    def ids(self):
        return {row[0] for row in self.query("MATCH (n) RETURN n._ekg_id")}

    def edges(self):
        rows = self.query("MATCH (a)-[r]->(b) RETURN a._ekg_id, label(r), b._ekg_id")
        assert len(rows) == len(set(rows))
        return set(rows)

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
