"""`query`, from Python and as a command."""

import csv
import io
import json
import subprocess
import sys
from datetime import UTC, date, datetime
from importlib import import_module

import pytest

from ekg.commands.query import Edge, Node, query_graph
from ekg.commands.query.formats import as_cell, as_text
from ekg.errors import SettingsError
from graph.errors import GraphError
from graph.ladybug.read_only import require_read_only
from tests.kit import Site
from tests.program import document, ekg, only_error

NAME = '=HYPERLINK("x"),\n\x1b[31m'


def load(site):
    site.sql("CREATE TABLE people (id INTEGER, name TEXT, born TEXT, seen TEXT, score FLOAT, boss INTEGER)")
    site.sql("INSERT INTO people VALUES (1, 'Zoë', '2000-01-02', '2026-01-02 03:04:05', -0.125, NULL)")
    site.sql("INSERT INTO people VALUES (2, %s, NULL, NULL, NULL, 1)", NAME)
    site.node("Person", "people", "f'P{id}'", {"name": "String", "born": "Date", "seen": "DateTime", "score": "Double"})
    site.edge("REPORTS_TO", "people", "f'R{id}'", "f'P{id}'", "f'P{boss}'", {"id": "Int"})
    site.run()
    return site


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return load(Site(tmp_path_factory.mktemp("query")))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_target_gives_the_same_nodes_edges_and_paths(site):
    settings = load(site).settings()
    text = "MATCH p = (a:Person {_ekg_id: $id})<-[r]-(b) RETURN a, r, p"
    answer = query_graph(settings, text, {"id": "P1"})
    ((node, edge, path),) = answer.rows
    seen = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert node == Node("P1", "Person", {"born": date(2000, 1, 2), "name": "Zoë", "score": -0.125, "seen": seen})
    assert edge == Edge("R2", "REPORTS_TO", "P2", "P1", {"id": 2})
    assert [as_text(edge), as_text(path)] == ["[R2:REPORTS_TO {id: 2}]", "(P1:Person)<-[:REPORTS_TO]-(P2:Person)"]
    assert answer.to_dict()["rows"][0][0]["properties"]["seen"] == "2026-01-02T03:04:05+00:00"
    ((edges, path),) = query_graph(settings, "MATCH p = (:Person)-[r*1..2]->(:Person) RETURN r, p").rows
    assert (edges, as_text(path)) == ([edge], "(P2:Person)-[:REPORTS_TO]->(P1:Person)")

    before = site.graph()
    for writing in ("MATCH (a:Person) SET a.name = 'x'", "MATCH (a:Person) DETACH DELETE a"):
        with pytest.raises(GraphError, match="only read"):
            query_graph(settings, writing)
    assert site.graph() == before


@pytest.mark.parametrize(
    "text",
    [
        "COPY (MATCH (a:Person) RETURN a.name) TO 'out.csv'",
        "COPY Person FROM 'credentials.ini'",
        "/* RETURN */ EXPORT DATABASE 'out'",
        "// RETURN\rEXPORT DATABASE 'out' //\nRETURN 1",
        "RETURN 1; EXPORT DATABASE 'out'",
        "PROFILE EXPORT DATABASE 'out'",
        "ATTACH 'source.db' AS other (dbtype lbug)",
        "LOAD EXTENSION 'absent'",
        "CHECKPOINT",
        "CALL threads = 1",
        "CALL read_csv_serial('credentials.ini') RETURN *",
        "WITH 1 AS a CALL `read_csv_serial`('credentials.ini') RETURN *",
        "WITH 1 AS a load /* */ from 'credentials.ini' (file_format = 'csv') RETURN *",
        "WITH 1 AS a LOAD WITH HEADERS (x STRING) FROM 'credentials.ini' (file_format = 'csv') RETURN *",
        "WITH 1 AS a CREATE (:Person {_ekg_id: 'new'})",
    ],
)
def test_the_embedded_graph_and_the_files_beside_it_stay_as_they_are(people, text, monkeypatch):
    monkeypatch.chdir(people.folder)
    before = files(people.folder)
    with pytest.raises(GraphError, match=r"only read|one statement"):
        query_graph(people.settings(), text)
    assert files(people.folder) == before


def test_install_never_reaches_the_database():
    for text in ("INSTALL json", "/* MATCH */ force install json", "UPDATE json", "UNINSTALL json"):
        with pytest.raises(GraphError, match="only read"):
            require_read_only(text)


def test_a_refused_word_is_harmless_as_text_or_as_a_name(people):
    text = "WITH {call: 1} AS m, 2 AS load RETURN 'it\\'s LOAD FROM x' AS `CALL y`, m.call AS c, load; // CALL z"
    assert query_graph(people.settings(), text).rows == [("it's LOAD FROM x", 1, 2)]
    assert ("Person",) in query_graph(people.settings(), "call show_tables() RETURN name").rows


def test_a_newcomers_slips_get_their_fix(people):
    for label, fix in (("Order", "needs backticks"), ("Persn", "show_tables")):
        with pytest.raises(GraphError, match=fix):
            query_graph(people.settings(), f"MATCH (a:{label}) RETURN a")


def test_what_a_killed_writer_confirmed_is_seen(tmp_path):
    site = Site(tmp_path)
    code = (
        "import os, sys; from graph import *; g = create_graph_target('ladybug', GraphTargetConfig(sys.argv[1]));"
        "g.upsert_node('a', 'A', {}); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "graph.lbug"], check=True)
    before = files(tmp_path)
    assert query_graph(site.settings(), "MATCH (a) RETURN a").rows == [(Node("a", "A", {}),)]
    assert files(tmp_path) == before


def test_no_graph_is_made_and_a_target_without_queries_says_so(people):
    with pytest.raises(GraphError, match=r"no graph at .*--mode full"):
        query_graph(people.settings(ekg_target_endpoint="absent.lbug"), "RETURN 1")
    assert not (people.folder / "absent.lbug").exists()
    with pytest.raises(SettingsError, match="takes no query"):
        query_graph(people.settings(ekg_graph_target="neptune"), "RETURN 1")


def test_values_that_json_lacks_are_spelled_out(people):
    text = "MATCH (a:Person) RETURN 0.0 / 0.0, BLOB('\\\\xAA'), map([date('2020-01-01')], [true]), sum(size(a.name))"
    rows = query_graph(people.settings(), text).to_dict()["rows"]
    assert json.loads(json.dumps(rows, allow_nan=False)) == [["NaN", "aa", {"2020-01-01": True}, 3 + len(NAME)]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", "\tx", "\r=1", "  =1"])
def test_a_cell_is_never_a_formula(text):
    assert as_cell(text) == f"'{text}"


def test_the_three_forms(people):
    text = "MATCH (a:Person) WHERE a._ekg_id IN $ids RETURN a.name AS name, a.score AS `=score` ORDER BY a._ekg_id"
    ask = ("query", text, "--param", 'ids=["P1", "P2"]')
    assert ekg(people, *ask).stdout.splitlines() == [
        "name                        =score",
        "Zoë                         -0.125",
        r'=HYPERLINK("x"),\n\x1b[31m    null',
        "",
        "2 rows",
    ]
    cells = list(csv.reader(io.StringIO(ekg(people, *ask, "--format", "csv", "--debug").stdout)))
    assert cells == [["name", "'=score"], ["Zoë", "-0.125"], [f"'{NAME}", ""]]
    answer = document(ekg(people, *ask, "--format", "json"))
    assert answer == {"columns": ["name", "=score"], "rows": [["Zoë", -0.125], [NAME, None]]}


def test_bad_usage(people):
    assert "NAME=VALUE" in only_error(ekg(people, "query", "RETURN $a", "--param", "a"), 2)
    assert "UTF-8" in only_error(ekg(people, "query", "RETURN '\udcff'"), 2)
    assert "one of them" in document(ekg(people, "query", "RETURN 1", "--json", "--format", "csv"), 2)["error"]


def test_a_very_large_table_is_printed_in_parts(monkeypatch, capsys):
    command = import_module("ekg.cli.query")
    monkeypatch.setattr(command, "_TABLE_BYTES", 100)
    command._write_table(["n"], [(number,) for number in range(3)])
    assert capsys.readouterr().out.split() == ["n", "0", "1", "n", "2", "3", "rows"]


def test_an_answer_without_rows(people):
    text = "MATCH (a:Person) WHERE a.name = 'nobody' RETURN a.name AS name"
    assert document(ekg(people, "query", text, "--json")) == {"columns": ["name"], "rows": []}
