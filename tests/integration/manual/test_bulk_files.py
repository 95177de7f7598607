"""`--bulk-files` on Neo4j's real importer. One import has all the cases, since each takes several seconds."""

import json
import os
import shlex
import subprocess

import pytest

from tests.conftest import running
from tests.customers import create_tables, faults, map_customers
from tests.engine.privacy.people import ANN, ANNS_VALUES, BOB, erasing, load_people
from tests.kit import Site
from tests.program import document, ekg
from tests.servers.neo4j import Neo4j2026Server

PAGE = "docs/guides/bulk-files.md"
TEXTS = ["", " a ", "a\nb", "a\r\nb", "\r", '"', '""', 'a\\"b', "a\\", "a,b;c", "\x1f", "\ufeff😀", "null", None]
LISTS = [["a;b", "c,d"], ["", ""], [" a ", '"', "b\n"], None]
UNFIT_LISTS = [[], [""], ["a\x1fb", "c"]]
SCALARS = {
    "Byte": ["-128", "127"],
    "Short": ["-32768", "0"],
    "Int": ["2147483647", "1"],
    "Long": ["-9223372036854775808", "9223372036854775807"],
    "Float": ["0.5", "1"],
    "Double": ["5e-324", "1.7976931348623157e308", "0.30000000000000004", "1e22", "3"],
    "Bool": ["true", "false"],
    "Date": ["0001-01-01", "9999-12-31"],
    "DateTime": ["0001-01-01T00:00:00.000001Z", "9999-12-31T23:59:59.999999Z", "2024-02-29T12:00:00+02:00"],
    "Point": ["POINT(0.0000001 -52.5)", "POINT(-180 90)"],
    "Duration": ["P1Y2M3DT1H30M", "-PT0.5S", "P-1M2DT-3.000001S", "PT0S"],
}
CUSTOMERS = ("Customer", "Customer")
ODD_NAMES = ["a:b", ' "c", d ', "V"]


def fill(site):
    """Give how many lists the importer cannot take."""
    columns = {"String": TEXTS, "String[]": [v if v is None else json.dumps(v) for v in LISTS + UNFIT_LISTS]} | SCALARS
    columns |= {f"{name}[]": ["[]", json.dumps(values)] for name, values in SCALARS.items()}
    site.sql(f"CREATE TABLE typed (id, mixed, {', '.join(f'c{n}' for n in range(len(columns)))})")
    for row, text in enumerate(TEXTS):
        cells = [values[row] if row < len(values) else None for values in columns.values()]
        mixed = [1, 1.5, "1", None][row % 4]
        site.sql(f"INSERT INTO typed VALUES (%s, %s{', %s' * len(cells)})", f"T{text}.", mixed, *cells)
    properties = {f"c{n}": name for n, name in enumerate(columns)} | {"mixed": "Any"}
    properties |= {name: {"source_column": "c0"} for name in [*ODD_NAMES, "v"]}
    typed = site.node("Typed: a=b", "typed", "id", properties, further_labels=["Thing", "x;y"])
    site.edge("SAME `AS`", "typed", "'E' + id", "id", "id", properties, ends=("Typed: a=b",) * 2)
    site.sql("CREATE TABLE large AS SELECT 1 AS id, replace(hex(zeroblob(2500000)), '0', '\"') AS text")
    site.node("Large", "large", "'L' + str(id)", {"text": "String"})

    create_tables(site, customers=4, sales=5)
    site.sql("ALTER TABLE sale RENAME TO deal")
    customers = map_customers(site, "timestamp", {"email": {"index_kind": "unique"}, "id": "Long"})
    given = {"email": {"source_column": "n"}, "n": "Any"}
    more = site.node("Customer", "deal", "'C' + str(id + 2)", given, load_order=150, further_labels=["Buyer"])
    site.node("Customer", "customer", "'C' + str(id)", {"town": "String"}, enrich_only=True)
    site.node("Row", "deal", "'R' + str(id)", label_expr="'Odd' if id % 2 else 'Even'")
    for name in "n", "customer":
        site.edge("MADE", "deal", "'M' + str(id)", "'C' + str(customer)", "'C1'", {name: "Int"}, ends=CUSTOMERS)
    site.edge("WAITS", "deal", "'W' + str(id)", "'C' + str(id)", "'nobody'", ends=CUSTOMERS)
    tag = site.tag("People", customers, more, typed)
    site.node("Namesake", "large", f"{tag!r} if id else None")

    load_people(site)
    site.fields["ekg_policy"] = "analytics"
    return 2 * (len(UNFIT_LISTS) + len(SCALARS))


def everything(neo4j):
    """Each element with its labels and the exact types of its values, and the schema."""
    values = "[name IN keys(e) | [name, e[name], valueType(e[name])]]"
    nodes = neo4j.query(f"MATCH (e:!__EkgSync) RETURN e._ekg_id, labels(e), {values}")
    edges = neo4j.query(f"MATCH (a)-[e]->(b) RETURN [e._ekg_id, a._ekg_id, b._ekg_id], [type(e)], {values}")
    schema = neo4j.query("SHOW INDEXES YIELD type, labelsOrTypes, properties, owningConstraint")
    return (
        sorted(ascii((key, sorted(labels), sorted(props))) for key, labels, props in nodes + edges),
        sorted(repr((*index, constraint is None)) for *index, constraint in schema),
        neo4j.query("MATCH (s:__EkgSync) RETURN count(s)"),
    )


def test_an_import_and_one_run_give_what_a_load_over_bolt_does(walk, tmp_path, neo4j):
    neo4j.clear()
    site = Site(tmp_path, neo4j=neo4j, ekg_target_database=neo4j.database)
    unfit = fill(site)
    site.run("full")
    erasing(site, f"Person:{ANN}")
    over_bolt = everything(neo4j)

    def write_and_import(block):
        with neo4j.without_database():
            done = ekg(site, *shlex.split(block)[1:])
            assert (done.returncode, done.stderr) == (0, "")
            assert f"That run also writes {unfit} lists" in done.stdout
            (printed,) = (line for line in done.stdout.splitlines() if line.startswith("neo4j-admin "))
            command, variables = neo4j.admin(shlex.split(printed))
            imported = subprocess.run(command, env=os.environ | variables, cwd=tmp_path, capture_output=True, text=True)
            assert imported.returncode == 0, imported.stdout + imported.stderr
        files = "".join(path.read_text() for path in (tmp_path / "my files").iterdir())
        assert "York" in files and not any(text in files for text in (*ANNS_VALUES, "Leeds", BOB))
        return done.stdout

    def finish(block):
        early = ekg(site, "verify")
        assert (early.returncode, early.stdout.count("has had no run since")) == (3, 1)
        assert ekg(site, "export", "early.jsonl").stdout.count("has had no run since") == 1
        result.update(document(ekg(site, *shlex.split(block)[1:], "--json")))

    result = {}
    walk.follow(PAGE, {"/srv/import": "'my files'"}, write_and_import=write_and_import, finish=finish)
    assert (result["reloaded"], result["totals"]["written"], result["totals"]["deleted"]) == (False, 0, 0)
    assert result["indexes"]["made"] == ["unique index on Customer.email"]
    assert everything(neo4j) == over_bolt
    assert not faults(site.verify())
    assert site.run().is_idle


@pytest.mark.soak
def test_the_same_on_neo4j_2026(walk, tmp_path):
    with running(Neo4j2026Server) as server:
        test_an_import_and_one_run_give_what_a_load_over_bolt_does(walk, tmp_path, server)
