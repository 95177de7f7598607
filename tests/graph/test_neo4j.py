import logging
import socket
import socketserver
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from neo4j import GraphDatabase

from graph import GraphTargetConfig, create_graph_target, cypher
from graph.conformance import AWKWARD_NAMES, TargetConformance
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.neo4j import Neo4jTarget
from graph.records import Batch, BulkRecord, Kind
from tests.conftest import running
from tests.servers.neo4j import Neo4jServer
from tests.servers.process import HOST, free_port

A, B = Kind("A"), Kind("B")
A_TO_B, B_TO_A = Kind("R", "A", "B"), Kind("R", "B", "A")
SECRET = "s3cr3t"


def open_graph(server, **changes):
    config = GraphTargetConfig(endpoint=server.uri, username=server.user, password=server.password)
    return closing(create_graph_target("neo4j", replace(config, **changes)))


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def edge_counts(server):
    """How many edges there are, and how many ids they have."""
    return server.query("MATCH ()-[e]->() RETURN count(e), count(DISTINCT e._ekg_id)")[0]


def told(caught):
    return "".join(traceback.format_exception(caught.value))


def plan_steps(server, mode, statement):
    with GraphDatabase.driver(server.uri, auth=(server.user, server.password)) as driver:
        summary = driver.execute_query(f"{mode} {statement.text}", statement.parameters).summary
    steps = [summary.profile or summary.plan]
    for step in steps:
        steps.extend(step.get("children", []))
    return steps


@pytest.fixture
def target(neo4j):
    with open_graph(neo4j) as target:
        yield target


class TestNeo4j(TargetConformance):
    def add_stray_edges(self, target):
        with GraphDatabase.driver(target.config.endpoint, auth=(Neo4jServer.user, Neo4jServer.password)) as driver:
            driver.execute_query(
                "MATCH (a {_ekg_id: 'a'}) CREATE (a)-[:KNOWS {_ekg_id: 'e'}]->(:Person)-[:KNOWS {_ekg_id: 'back'}]->(a)"
            )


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
    assert list(target.scan("A", False)) == [Batch(A, ["a"])]
    (stray,) = target.scan("R", True)
    assert stray == Batch(Kind("R", "A", ""), ["e"], ["a"], [""])
    assert list(target.fetch(stray)) == []
    target.delete_batch(stray)
    assert edge_counts(neo4j) == (1, 0)
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(4,)]


def test_a_fresh_target_finds_nodes_without_their_labels(neo4j, target):
    target.upsert_node("a", "A", {})
    target.upsert_node("b", "B", {})
    with open_graph(neo4j) as other:
        other.upsert_edge("e", "R", "a", "b", {})
    assert edge_counts(neo4j) == (1, 1)
    with open_graph(neo4j) as other:
        other.delete_vertex("b")
    assert neo4j.query("MATCH (n) RETURN n._ekg_id") == [("a",)]


def test_bulk_records_go_in_batches_and_the_last_value_wins(neo4j):
    with open_graph(neo4j, bulk_batch=3) as target:
        for node_id, props in ("a", {"x": 1}), ("a", {"x": 2, "y": 2}), ("a", {"x": 3}), ("b", {}):
            target.write_bulk_node(BulkRecord(node_id, "A", props))
        assert neo4j.query("MATCH (n) RETURN n._ekg_id, n.x, n.y") == [("a", 3, 2)]
        target.commit_bulk()
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(2,)]


@pytest.mark.parametrize("size", [0, 500])
def test_no_plan_scans_the_nodes(neo4j, target, size):
    for kind in A, B:
        target.prepare(kind, {})
        target.write_batch(Batch(kind, names(kind.label, size)))
    target.write_batch(Batch(A_TO_B, names("e", size), names("A", size), names("B", size)))
    neo4j.query("CALL db.prepareForReplanning()")
    nodes, edges = Batch(A, ["a"], columns={"v": [1]}), Batch(A_TO_B, ["e"], ["a"], ["b"], {"v": [1]})
    builders = cypher.create, cypher.merge, cypher.select, cypher.delete
    seeks = [build(batch) for build in builders for batch in (nodes, edges)]
    seeks += [cypher.detach(nodes, 10), cypher.labels_of(["a"], ["A", "B"])]
    seeks += [cypher.count("A", False), cypher.count("R", True)]
    scans = [cypher.scan("A", False, []), cypher.scan("R", True, []), cypher.delete_edge_by_id("e")]
    scans += [cypher.delete_strays(Batch(Kind("R", "", ""), ["e"], [""], [""]))]
    for statements, banned in (seeks, "Scan"), (scans, "AllNodesScan"):
        for statement in statements:
            operators = [step["operatorType"] for step in plan_steps(neo4j, "EXPLAIN", statement)]
            assert not [name for name in operators if banned in name], statement.text


@pytest.mark.parametrize("kind", [A_TO_B, B_TO_A], ids=["from the hub", "to the hub"])
def test_finding_an_edge_does_not_walk_a_hub(neo4j, target, kind):
    spokes = names("b", 3000)
    ends = [["hub"] * len(spokes), spokes]
    edges = Batch(kind, names("e", len(spokes)), *(ends if kind is A_TO_B else reversed(ends)), new=True)
    for batch in Batch(A, ["hub"]), Batch(B, spokes), edges:
        target.write_batch(batch)
    neo4j.query("CALL db.prepareForReplanning()")
    few = next(edges.split(3))
    for build in cypher.select, cypher.merge, cypher.delete, cypher.merge:
        assert sum(step["dbHits"] for step in plan_steps(neo4j, "PROFILE", build(few))) < 300, build.__name__
    assert edge_counts(neo4j) == (3000, 3000)


@pytest.mark.parametrize("new", [True, False])
def test_four_writers_on_three_hubs_lose_no_edge(neo4j, target, new):
    count = 10_000
    target.write_batch(Batch(A, names("hub", 3)))
    target.write_batch(Batch(B, names("b", count), new=True))
    hubs = [f"hub{number % 3}" for number in range(count)]
    edges = Batch(B_TO_A, names("e", count), names("b", count), hubs, new=new)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(target.write_batch, edges.split(250)))
    assert edge_counts(neo4j) == (count, count)


def test_several_targets_prepare_one_label_at_once(neo4j):
    neo4j.clear()

    def write(node_id):
        with open_graph(neo4j) as target:
            for label in names("L", 4):
                target.upsert_node(node_id, label, {})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, names("n", 4)))
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(16,)]


@contextmanager
def relay(server, request=b"\x00\x02\xb0\x12"):
    """A URI that leads to the server, and a list. Each item put in it loses the answer to one `request`: a COMMIT."""
    losses = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, server.port)) as upstream, suppress(OSError):
                self.losing = False
                threading.Thread(target=self.answer, args=[upstream], daemon=True).start()
                while data := self.request.recv(65536):
                    if losses and request in data:
                        self.losing = losses.pop()
                    upstream.sendall(data)
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream):
            with suppress(OSError):
                while (data := upstream.recv(65536)) and not self.losing:
                    self.request.sendall(data)
                self.request.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"bolt://{HOST}:{listener.server_address[1]}", losses
        finally:
            listener.shutdown()


def test_a_commit_whose_answer_is_lost_makes_no_second_edge(neo4j):
    with relay(neo4j) as (uri, losses), open_graph(neo4j, endpoint=uri) as target:
        target.write_batch(Batch(A, ["a"]))
        target.write_batch(Batch(B, ["b"]))
        losses += [True, True]
        target.write_batch(Batch(A_TO_B, ["e"], ["a"], ["b"], new=True))
        assert losses == []
    assert edge_counts(neo4j) == (1, 1)


def test_a_scan_outlasts_a_fault_before_its_first_row(neo4j):
    with relay(neo4j, request=b"MATCH (e:`A`)") as (uri, losses), open_graph(neo4j, endpoint=uri) as target:
        target.write_batch(Batch(A, ["a"]))
        losses += [True, True]
        assert list(target.scan("A", False)) == [Batch(A, ["a"])]
        assert losses == []


def test_a_server_that_stays_away_ends_the_run(neo4j):
    with relay(neo4j) as (uri, losses), open_graph(neo4j, endpoint=uri, options={"retry_seconds": "0"}) as target:
        losses += [True] * 10
        with pytest.raises(GraphUnavailable, match="Cannot reach"):
            target.upsert_node("a", "A", {})


@pytest.mark.parametrize("kill", [True, False])
def test_writes_outlast_a_restart(neo4j, target, kill):
    target.write_batch(Batch(A, ["a"]))
    target.write_batch(Batch(B, ["b"]))
    written = 0
    with ThreadPoolExecutor(1) as pool:
        restart = pool.submit(neo4j.restart, kill)
        while not restart.done():
            target.write_batch(Batch(A_TO_B, [f"e{written}"], ["a"], ["b"], new=True))
            written += 1
        restart.result()
    assert edge_counts(neo4j) == (written, written)
    assert written


class TestUnderAMemoryCap:
    @pytest.fixture(scope="class")
    @classmethod
    def neo4j_server(cls):
        with running(Neo4jServer, settings={"db.memory.transaction.max": "4m"}) as server:
            yield server

    def test_large_batches_are_split_and_a_hub_goes_edge_by_edge(self, neo4j_server):
        count, server = 100_000, neo4j_server
        with open_graph(server) as target:
            target.write_batch(Batch(A, ["hub"]))
            target.write_batch(Batch(B, names("b", 1000)))
            edges = Batch(A_TO_B, names("e", count), ["hub"] * count, names("b", 1000) * 100, new=True)
            for batch in edges.split(25_000):
                target.write_batch(batch)
            assert server.query("MATCH ()-[e]->() RETURN count(e)") == [(count,)]
            with pytest.raises(Exception, match=r"db\.memory\.transaction\.max"):
                server.query("MATCH (n:A) DETACH DELETE n")
            target.delete_vertex("hub")
            assert [target.is_empty(*what) for what in (("A", False), ("R", True), ("B", False))] == [True, True, False]

    def test_a_half_written_batch_can_come_again_as_new(self, neo4j_server):
        count, kind = 20_000, Kind("S", "C", "C")
        ends = names("c", count)
        edges = Batch(kind, names("e", count), ends, ends, {"v": [*range(count - 1), {}]}, new=True)
        with open_graph(neo4j_server) as target:
            target.write_batch(Batch(Kind("C"), ends, new=True))
            with pytest.raises(GraphRefused):
                target.write_batch(edges)
            assert not target.is_empty("S", True)
            target.write_batch(next(edges.split(count - 1)))
            assert neo4j_server.query("MATCH ()-[e:S]->() RETURN count(e)") == [(count - 1,)]
            target.delete_batch(Batch(Kind("C"), ends))
            assert target.is_empty("C", False)


def test_a_wrong_password_names_the_fix(neo4j):
    with pytest.raises(GraphUnavailable, match=r"login.*EKG_TARGET_SECRET_REF") as caught:
        open_graph(neo4j, password=SECRET)
    assert SECRET not in told(caught)
    with pytest.raises(GraphUnavailable, match=r"login.*EKG_TARGET_SECRET_REF"):
        open_graph(neo4j, username=None, password=None)


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_a_closed_port_names_the_fix(scheme, caplog):
    with pytest.raises(GraphUnavailable, match=r"Cannot reach Neo4j at 127.0.0.1.*EKG_TARGET_ENDPOINT"):
        Neo4jTarget(GraphTargetConfig(f"{scheme}://{HOST}:{free_port()}"))
    assert caplog.records == []


def test_a_wrong_scheme_or_database_names_the_fix(neo4j):
    with pytest.raises(GraphUnavailable, match="TLS"):
        open_graph(neo4j, endpoint=neo4j.uri.replace("bolt", "bolt+s"))
    with pytest.raises(GraphConfigError, match=r"'absent'.*EKG_TARGET_DATABASE"):
        open_graph(neo4j, database="absent")


def test_a_routing_uri_works(neo4j):
    with open_graph(neo4j, endpoint=neo4j.uri.replace("bolt", "neo4j")) as target:
        target.upsert_node("a", "A", {})
        assert target.query("MATCH (n) RETURN n._ekg_id AS id") == (["id"], [("a",)])


@pytest.mark.parametrize(
    "endpoint", ["", "localhost:7687", "http://localhost", "bolt://localhost:x", f"bolt://u:{SECRET}@localhost"]
)
def test_a_bad_endpoint_is_a_config_error(endpoint):
    with pytest.raises(GraphConfigError, match="EKG_TARGET_ENDPOINT") as caught:
        Neo4jTarget.address(GraphTargetConfig(endpoint))
    assert SECRET not in told(caught)


def test_a_bad_retry_time_is_a_config_error(neo4j):
    with pytest.raises(GraphConfigError, match="EKG_TARGET_RETRY_SECONDS"):
        open_graph(neo4j, options={"retry_seconds": "soon"})


def test_one_graph_has_one_address():
    def address(endpoint, database=None):
        return Neo4jTarget.address(GraphTargetConfig(endpoint, database=database))

    spellings = ["bolt://db", "neo4j://DB:7687/", "neo4j+s://db?policy=eu", "bolt+ssc://db:7687"]
    assert {address(uri, name) for uri in spellings for name in (None, "", "neo4j", "Neo4j")} == {"db:7687/neo4j"}
    assert [address("bolt://[::1]:1"), address("bolt://db", "other")] == ["[::1]:1/neo4j", "db:7687/other"]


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
