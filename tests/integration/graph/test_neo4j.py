"""What the Neo4j target writes and reads."""

import logging
from datetime import UTC, date, datetime
from unittest.mock import ANY

import pytest
from neo4j import GraphDatabase

from ekg.commands.rejects import list_rejects
from graph.conformance import AWKWARD_NAMES, TargetConformance
from graph.errors import GraphError, GraphRefused
from graph.records import ALL_LABELS, Batch, BulkRecord, Kind
from tests.integration.graph.bolt import A_TO_B, SECRET, STRAY_EDGES, A, B, edge_counts, open_neo4j, told
from tests.integration.graph.stamps import WRITER, HiddenStamps
from tests.kit import Site
from tests.servers.neo4j import Neo4jServer


@pytest.fixture
def target(neo4j):
    with open_neo4j(neo4j) as target:
        yield target


class TestNeo4j(TargetConformance, HiddenStamps):
    def add_stray_edges(self, target):
        with GraphDatabase.driver(target.config.endpoint, auth=(Neo4jServer.user, Neo4jServer.password)) as driver:
            driver.execute_query(STRAY_EDGES)


def test_names_reach_the_server_as_they_are(neo4j, target):
    neo4j.clear()
    awkward = [*AWKWARD_NAMES, "\\u005Cu0060", "\\\\u0060", "\\uu0060", "a\\", "\\`", "\\u", "` {x: 1}) //", "a\r\nb"]
    for name in awkward:
        target.write_batch(Batch(Kind(name), ["a"], columns={name: [1]}, new=True))
    held = neo4j.query("MATCH (n) RETURN labels(n), [key IN keys(n) WHERE key <> '_ekg_id']")
    assert sorted(held) == sorted(([name], [name]) for name in awkward)
    assert sorted(neo4j.query("SHOW CONSTRAINTS YIELD labelsOrTypes")) == sorted(([name],) for name in awkward)


@pytest.mark.parametrize("name", ["", "a\0b", "_ekg_id"])
def test_an_impossible_property_name_fails_the_mapping(target, name):
    with pytest.raises(GraphError, match=r"Rename it|another name") as caught:
        target.upsert_node("a", "A", {name: 1})
    assert not isinstance(caught.value, GraphRefused)


def test_values_are_native_where_neo4j_has_a_type(neo4j, target):
    moment = datetime(2024, 2, 29, 1, 2, 3, 4, UTC)
    columns = {"d": [moment.date()], "t": [moment], "same": [[1, 2]], "mixed": [[1, 2.5]], "gap": [["é", None]]}
    target.write_batch(Batch(A, ["a"], columns=columns, types={"d": "Date", "t": "DateTime"}, new=True))
    found = "MATCH (n:A {d: $d, t: $t}) RETURN n.same, n.mixed, n.gap"
    assert neo4j.query(found, d=moment.date(), t=moment) == [([1, 2], "[1, 2.5]", '["é", null]')]


@pytest.mark.parametrize("new", [True, False])
def test_an_edge_without_an_end_fails_its_whole_batch(neo4j, target, new):
    target.write_batch(Batch(A, ["a"]))
    target.write_batch(Batch(B, ["b"]))
    with pytest.raises(GraphError, match="not in the graph"):
        target.write_batch(Batch(A_TO_B, ["e1", "e2"], ["a", "a"], ["b", "absent"], new=new))
    with pytest.raises(GraphError, match="not in the graph"):
        target.upsert_edge("e3", "R", "absent", "b", {})
    assert edge_counts(neo4j) == (0, 0)


@pytest.mark.parametrize("new", [True, False])
@pytest.mark.parametrize(
    ("node_id", "value"),
    [("b", 2**64), ("b", f"{SECRET}\ud800"), ("b", {"k": SECRET}), ("b", object()), ("b", SECRET), (SECRET * 2000, 1)],
    ids=["huge", "surrogate", "map", "object", "not unique", "long id"],
)
def test_a_refusal_writes_nothing_and_quotes_no_value(neo4j, target, caplog, node_id, value, new):
    neo4j.query("CREATE CONSTRAINT FOR (n:A) REQUIRE n.v IS UNIQUE")
    caplog.set_level(logging.DEBUG)
    with pytest.raises(GraphRefused) as caught:
        target.write_batch(Batch(A, ["a", node_id], columns={"v": [SECRET, value]}, new=new))
    assert SECRET not in told(caught) + caplog.text
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(0,)]
    target.write_batch(Batch(A, ["a"], new=new))
    assert not target.is_empty("A", False)


def test_copies_of_an_id_stop_the_constraint_with_the_fix(neo4j, target):
    neo4j.clear()
    neo4j.query("CREATE (:A {_ekg_id: $id}), (:A {_ekg_id: $id})", id=SECRET)
    with pytest.raises(GraphError, match="Delete the copies") as caught:
        target.prepare(A, {})
    assert SECRET not in told(caught)


def test_what_other_programs_wrote_is_told_apart(neo4j, target):
    target.write_batch(Batch(A, ["a"]))
    neo4j.query("MATCH (a:A) SET a:Extra CREATE (:A), (a)-[:R]->(a), (a)-[:R {_ekg_id: 'e'}]->()")
    neo4j.query("CREATE (:A {_ekg_id: 7})")
    assert list(target.scan("A", False)) == [Batch(A, ["a"], columns={ALL_LABELS: [ANY]})]
    (stray,) = target.scan("R", True)
    assert stray == Batch(Kind("R", "A", ""), ["e"], ["a"], [""])
    assert list(target.fetch(stray)) == []
    target.delete_batch(stray)
    assert edge_counts(neo4j) == (1, 0)
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(4,)]


def test_a_fresh_target_finds_nodes_without_their_labels(neo4j, target):
    target.upsert_node("a", "A", {})
    target.upsert_node("b", "B", {})
    with open_neo4j(neo4j) as other:
        other.upsert_edge("e", "R", "a", "b", {})
    assert edge_counts(neo4j) == (1, 1)
    with open_neo4j(neo4j) as other:
        other.delete_vertex("b")
    assert neo4j.query("MATCH (n) RETURN n._ekg_id") == [("a",)]


def test_bulk_records_go_in_batches_and_the_last_value_wins(neo4j):
    with open_neo4j(neo4j, bulk_batch=2) as target:
        for node_id, props in ("a", {"x": 1}), ("a", {"x": 2, "y": 2}), ("a", {"x": 3}), ("b", {}), ("c", {}):
            target.write_bulk_node(BulkRecord(node_id, "A", props))
        assert sorted(neo4j.query("MATCH (n) RETURN n._ekg_id, n.x, n.y")) == [("a", 3, 2), ("b", None, None)]
        target.commit_bulk()
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(3,)]


def test_a_query_gives_plain_values(target):
    target.upsert_node("a", "A", {"born": date(2000, 1, 2)})
    target.upsert_edge("e", "R", "a", "a", {})
    [(node_id, edge_id)] = target.query("MATCH (n)-[e]->() RETURN elementId(n), elementId(e)")[1]
    node = {"_ID": node_id, "_LABEL": "A", "_ekg_id": "a", "born": date(2000, 1, 2)}
    edge = {"_ID": edge_id, "_LABEL": "R", "_SRC": node_id, "_DST": node_id, "_ekg_id": "e"}
    answer = target.query("MATCH p = (n {_ekg_id: $id})-[e]->() RETURN n, e, p", {"id": "a"})
    assert answer == (["n", "e", "p"], [(node, edge, {"_NODES": [node, node], "_RELS": [edge]})])
    assert target.query("MATCH (n:Absent) RETURN n.x AS x") == (["x"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (n) DETACH DELETE n", "only read"),
        ("CREATE INDEX FOR (n:A) ON (n.x)", "only read"),
        ("RETURN 1; MATCH (n) DELETE n", "one statement"),
        ("MATCH (n RETURN n", "Invalid input"),
        (" ", "empty"),
        ("MATCH (n) RETURN date(n.v)", "Neo4j"),
    ],
)
def test_a_query_only_reads_and_fails_clearly(neo4j, target, text, message):
    target.upsert_node("a", "A", {"v": SECRET})
    with pytest.raises(GraphError, match=message) as caught:
        target.query(text)
    assert SECRET not in told(caught)
    assert neo4j.query("MATCH (n) RETURN n.v") == [(SECRET,)]


def test_reading_stamps_changes_nothing_and_another_label_does_not_show_them(neo4j, target):
    neo4j.clear()
    assert target.read_stamps() == {}
    assert neo4j.query("SHOW CONSTRAINTS") + neo4j.query("MATCH (n) RETURN n") == []
    target.write_stamp(WRITER, "{}")
    neo4j.query("MATCH (n) SET n:Seen")
    assert (list(target.scan("Seen", False)), target.read_stamps()) == ([], {WRITER: "{}"})
    neo4j.empty()
    assert target.read_stamps() == {}


class TestRefusals:
    def rejects(self, neo4j, folder, *rows):
        """The reasons of the rejects, after a run that must load the first row and no other."""
        site = Site(folder, neo4j=neo4j)
        site.sql("CREATE TABLE person (id TEXT, email TEXT)")
        site.node("Person", "person", "id", {"email": "String"})
        for row in rows:
            site.sql("INSERT INTO person VALUES (%s, %s)", *row)
            result = site.run()
        assert (result.totals["rejected"], list(site.graph()[0])) == (len(rows) - 1, [rows[0][0]])
        return [reject.reason for reject in list_rejects(site.settings(), [], 100)[0]]

    def test_an_oversized_key_is_one_reject(self, neo4j, tmp_path):
        """Case 64."""
        neo4j.query("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.email IS UNIQUE")
        (reason,) = self.rejects(neo4j, tmp_path, ("ann", None), ("bo", "x" * 9000))
        assert "over Neo4j's limit of about 8 kB" in reason

    def test_a_reject_names_the_constraint_and_not_the_value(self, neo4j, tmp_path):
        """Case 59."""
        neo4j.query("CREATE CONSTRAINT one_email FOR (n:Person) REQUIRE n.email IS UNIQUE")
        (reason,) = self.rejects(neo4j, tmp_path, ("ann", SECRET), ("bo", SECRET))
        assert "breaks the constraint one_email on Person(email)." in reason and SECRET not in reason

    def test_constraints_on_several_properties_and_on_edges_are_named(self, neo4j, target):
        """Case 59, with a value that looks like the names around it in the server's message."""
        neo4j.query("CREATE CONSTRAINT pair FOR (n:A) REQUIRE (n.`first name`, n.town) IS UNIQUE")
        neo4j.query("CREATE CONSTRAINT once FOR ()-[e:R]-() REQUIRE e.v IS UNIQUE")
        values = [f"', `{SECRET}` = 'with label `{SECRET}` and property `{SECRET}` = too large to index"] * 2
        target.write_batch(Batch(A, ["a"]))
        target.write_batch(Batch(B, ["b"]))
        for batch, named in (
            (Batch(A, ["x", "y"], columns={"first name": values, "town": values}), "pair on A(first name, town)."),
            (Batch(A_TO_B, ["e", "f"], ["a", "a"], ["b", "b"], columns={"v": values}), "once on R(v)."),
        ):
            with pytest.raises(GraphRefused) as caught:
                target.write_batch(batch)
            assert f"the constraint {named}" in str(caught.value) and SECRET not in told(caught)

    def test_an_oversized_key_of_another_program_stops_the_constraint(self, neo4j, target):
        """Case 64, of the same kind: no row of ours is at fault."""
        neo4j.query("CREATE (:Wide {k: $key})", key="x" * 9000)
        with pytest.raises(GraphError, match="has a key over Neo4j's limit") as caught:
            target.make_unique("Wide", "k")
        assert not isinstance(caught.value, GraphRefused)
