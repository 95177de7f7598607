"""Vedana's demo, on real pgvector with the real all-MiniLM-L6-v2."""

import json
import shutil
import sqlite3
from contextlib import closing

from ekg.embeddings import open_embedder
from ekg.workspace import Workspace
from tests.integration.embeddings.conftest import command, query
from tests.integration.grist.conftest import VedanaSite

# The join and the filters of the chat's vector search.
CHAT_SEARCH = """
SELECT n.node_id, n.attributes FROM rag_anchor_embeddings r JOIN nodes n ON n.node_id = r.node_id
WHERE r.node_type = %s AND r.attribute_name = %s AND 1 - (r.embedding <=> %s::vector) > 0.8
ORDER BY r.embedding <=> %s::vector LIMIT 15
"""


def test_limit(pgvector, minilm, shared_data, tmp_path):
    database, folder = pgvector.create_database(), shared_data / "grist" / "limit"
    site = VedanaSite(tmp_path, ekg_embedder="onnx", db_conn_uri=pgvector.uri(database))
    data = shutil.copyfile(folder / "data.grist", tmp_path / "data.grist")
    site.put(data_model=folder / "data_model.grist", data=data, test_set=folder / "golden.grist")

    def rows(statement, *params):
        return query(pgvector, database, statement, *params)

    def made_after(*edits):
        with closing(sqlite3.connect(data)) as file:
            file.executescript(";".join(edits))
        return site.run().embeddings.embedded

    with Workspace(site.settings(), read_only=True) as workspace:
        embedder = open_embedder(workspace)

    def chat_search(label, text):
        vector = str(embedder.embed([text])[0])
        return rows(CHAT_SEARCH, label, f"{label}_name", vector, vector)

    assert made_after() == 1114
    assert rows("SELECT count(*), max(vector_dims(embedding)) FROM rag_anchor_embeddings") == [(1114, 384)]
    for table in "nodes", "edges":
        expected = map(json.loads, (folder / f"expected_{table}.jsonl").read_text().splitlines())
        held = [row for (row,) in rows(f"SELECT to_jsonb({table}) FROM {table}")]
        assert sorted(json.dumps(r, sort_keys=True) for r in held) == sorted(
            json.dumps(r, sort_keys=True) for r in expected
        )
    assert chat_search("interest", "quokka")[0] == ("interest:1", {"interest_name": "Quokkas"})
    assert chat_search("person", "geneva durben") == [("person:1", {"person_name": "Geneva Durben"})]

    done = command(site, "eval", "--fail-under", "0.95", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, len(report["questions"]), report["k"]) == (0, 100, 2)
    assert report["graph"]["recall"] >= 0.95 and report["vectors_only"]["recall"] < 0.1

    assert made_after() == 0
    assert made_after("UPDATE Anchor_interest SET interest_name = 'Wombat burrows' WHERE id = 1") == 1
    assert chat_search("interest", "wombat burrows")[0][0] == "interest:1"
    assert made_after("DELETE FROM Anchor_interest WHERE id = 1") == 0
    assert rows("SELECT count(*), count(*) FILTER (WHERE node_id = 'interest:1') FROM rag_anchor_embeddings") == [
        (1113, 0)
    ]
    assert rows("SELECT count(*) FROM edges WHERE 'interest:1' IN (from_node_id, to_node_id)") == [(0,)]

    # The demo has no other attribute, so it gets one.
    model = shutil.copyfile(folder / "data_model.grist", tmp_path / "model.grist")
    with closing(sqlite3.connect(model)) as file, file:
        file.execute("UPDATE Anchor_attributes SET attribute_name = 'town' WHERE attribute_name = 'person_id'")
    site.put(data_model=model)
    assert (
        made_after(
            "ALTER TABLE Anchor_person ADD town TEXT DEFAULT 'Oslo'",
            """INSERT INTO _grist_Tables_column (parentId, parentPos, colId, label, type, displayCol)
        SELECT id, 99, 'town', 'town', 'Text', 0 FROM _grist_Tables WHERE tableId = 'Anchor_person'""",
        )
        == 0
    )
    assert made_after("UPDATE Anchor_person SET town = 'Lima' WHERE id = 1") == 0
    assert rows("SELECT attributes ->> 'town' FROM nodes WHERE node_id = 'person:1'") == [("Lima",)]


def test_the_edge_cases_have_vedanas_embeddings(pgvector, endpoint, shared_data, tmp_path):
    database, folder = pgvector.create_database(), shared_data / "grist" / "edge-cases"
    site = VedanaSite(tmp_path, ekg_embedder=None, ekg_embeddings_url=endpoint.url, db_conn_uri=pgvector.uri(database))
    site.put(data_model=folder / "data_model.grist", data=folder / "data.grist").run()
    for table, count in ("rag_anchor_embeddings", 11), ("rag_edge_embeddings", 2):
        found = query(pgvector, database, f"SELECT count(*), max(vector_dims(embedding)) FROM {table}")
        assert found == [(count, 1024)]
    assert not site.verify().has_drift
