"""Case 50: `query` reads the graph, and not the server's files."""

from contextlib import closing

import pytest

from graph import GraphTargetConfig, create_graph_target
from graph.errors import GraphError
from tests.integration.graph.bolt import SECRET, open_neo4j
from tests.kit import Site
from tests.program import ekg, only_error
from tests.servers.memgraph import MemgraphStandIn

LOADS = [
    "LOAD CSV FROM $url AS row RETURN row",
    "WITH 1 AS a load csv with headers from $url as row return keys(row)",
    "WITH 1 AS a LOAD/* ' */CSV FROM $url AS row RETURN row // '",
    "WITH 1 AS a LOAD // x\nCSV FROM $url AS row RETURN row",
    "WITH 1 AS a // x\rLOAD CSV FROM $url AS row RETURN row",
    "WITH 1 AS a LOAD\u00a0CSV FROM $url AS row RETURN row",
    r"WITH 1 AS a \u004cOAD\u0020CSV FROM $url AS row RETURN row",
    r"WITH 'a\u0027 AS a LOAD CSV FROM $url AS row RETURN row // '",
    r"WITH 1 AS `a\u0060 LOAD CSV FROM $url AS row RETURN row // `",
    r"WITH 1 AS a // \u000a LOAD CSV FROM $url AS row RETURN row",
    r"WITH '\\u0027' AS a LOAD CSV FROM $url AS row RETURN row // '",
    r"WITH '\\' AS a LOAD CSV FROM $url AS row RETURN row // '",
    r"WITH '//' AS a, '/*' AS b LOAD CSV FROM $url AS row RETURN row // */",
    "CALL { LOAD CSV FROM $url AS row RETURN row } RETURN row",
    "RETURN COLLECT { LOAD CSV FROM $url AS row RETURN row }",
    "RETURN [] AS row UNION LOAD CSV FROM $url AS row RETURN row",
    "CYPHER runtime=slotted LOAD CSV FROM $url AS row RETURN row",
]
# The test server has no plug-ins, and is no Memgraph, so it could not run these.
OTHER_WAYS = [
    "CALL apoc.load.json($url)",
    "WITH 1 AS a CALL `apoc` . /* */ `load`.csv($url) YIELD list RETURN list",
    "CALL apoc.cypher.run($text, {})",
    "CALL apoc.meta.graph.of($text)",
    "RETURN apoc.cypher.runFirstColumnSingle($text, {})",
    "RETURN [1, genai.vector.encode('a', 'OpenAI', {})]",
    "CALL dbms.listConfig",
    "CALL read_file($url)",
    "WITH 1 AS a LOAD PARQUET FROM $url AS row RETURN row",
    "WITH 1 AS a LIMIT 1LOAD JSONL FROM $url AS row RETURN row",
    "CALL json_util.load_from_path($url) YIELD objects RETURN objects",
    "CALL import_util.graphml($url) YIELD status RETURN status",
    "CALL mg.get_module_file($url) YIELD content RETURN content",
    "RECOVER SNAPSHOT $url",
]
ORDINARY = [
    'RETURN \'LOAD CSV FROM x\' AS `CALL apoc.load.json(x)`, "it\\"s load csv" // LOAD CSV',
    "/* LOAD CSV */ WITH {load: 1, csv: 2, call: 3} AS m RETURN m.load AS csv, m.call AS load ORDER BY load",
    "OPTIONAL MATCH (call:Call)-[load:LOAD]->(csv:CSV) WITH call WHERE (call.x IS NULL) RETURN call",
    "OPTIONAL MATCH (call) WITH call OPTIONAL MATCH (n) WHERE call IN n.calls RETURN count(call)",
    "CALL { RETURN 1.5 AS n } RETURN n, duration.between(date('2020-01-01'), date('2020-01-03')).days",
    r"RETURN 'caf\u00e9', 'C:\\users', 'https://example.com/load.csv'",
    "CALL db.labels() YIELD label RETURN count(label)",
    "SHOW INDEXES",
]


@pytest.fixture
def url(tmp_path):
    (path := tmp_path / "private.csv").write_text(f"{SECRET}\n{SECRET}\n")
    return path.as_uri()


@pytest.fixture(params=["neo4j", "memgraph"])
def target(request, neo4j):
    if request.param == "neo4j":
        with open_neo4j(neo4j) as target:
            yield target
        return
    with (
        MemgraphStandIn(neo4j) as server,
        closing(create_graph_target("memgraph", GraphTargetConfig(server.uri))) as it,
    ):
        yield it


def test_no_spelling_reads_a_file(target, url):
    for text in LOADS + OTHER_WAYS:
        with pytest.raises(GraphError, match="may only read the graph"):
            target.query(text, {"url": url, "text": LOADS[0]})


def test_the_command_refuses(neo4j, tmp_path, url):
    done = ekg(Site(tmp_path, neo4j=neo4j), "query", LOADS[0], "--param", f"url={url}")
    assert "LOAD CSV reads a file" in only_error(done, 1)


def test_the_same_words_are_harmless_as_text_or_names(neo4j):
    with open_neo4j(neo4j) as target:
        for text in ORDINARY:
            assert target.query(text)[1], text
