"""The tables that Vedana's chat searches, on real pgvector."""

import pytest

from ekg.errors import EkgError, SettingsError
from tests.integration.embeddings.conftest import texts_of
from tests.servers.openai import vector_of

LARGE = "text-embedding-3-large"

# As Vedana's migrations leave a database.
VEDANA = """
CREATE EXTENSION vector;
CREATE TABLE nodes (node_id varchar, node_type varchar, attributes jsonb, PRIMARY KEY (node_id, node_type));
CREATE TABLE edges (
    from_node_id varchar, to_node_id varchar, from_node_type varchar, to_node_type varchar, edge_label varchar,
    attributes jsonb, PRIMARY KEY (from_node_id, to_node_id, from_node_type, to_node_type, edge_label));
CREATE TABLE rag_anchor_embeddings (
    node_id varchar, attribute_name varchar, node_type varchar, attribute_value varchar,
    embedding vector(1024) NOT NULL, PRIMARY KEY (node_id, attribute_name, node_type));
CREATE TABLE rag_edge_embeddings (
    from_node_id varchar, to_node_id varchar, edge_label varchar, attribute_name varchar, attribute_value varchar,
    embedding vector(1024) NOT NULL, PRIMARY KEY (from_node_id, to_node_id, edge_label, attribute_name));
CREATE INDEX rag_anchor_embeddings_hnsw_idx ON rag_anchor_embeddings USING hnsw (embedding vector_cosine_ops);
CREATE INDEX rag_edge_embeddings_hnsw_idx ON rag_edge_embeddings USING hnsw (embedding vector_cosine_ops);
INSERT INTO nodes VALUES
    ('P1', 'Product', '{"name": "red umbrella", "price": 9, "gone": 1}'), ('P2', 'Product', '{"name": "old kettle"}'),
    ('P9', 'Product', '{"name": "withdrawn"}'), ('U1', 'Person', '{"name": "Ada"}');
INSERT INTO edges VALUES
    ('U1', 'P1', 'Person', 'Product', 'REVIEWED', '{"body": "kept me dry"}'),
    ('U2', 'P2', 'Product', 'Person', 'REVIEWED', '{}'), ('U1', 'P9', 'Person', 'Product', 'REVIEWED', '{}');
"""


def as_vedana_left_it(shop, model):
    shop.pg(VEDANA)
    for node, text in ("P1", "red umbrella"), ("P2", "old kettle"), ("P9", "withdrawn"):
        vector = str(vector_of(text, model, 1024))
        shop.pg("INSERT INTO rag_anchor_embeddings VALUES (%s, 'name', 'Product', %s, %s)", node, text, vector)
    vector = str(vector_of("kept me dry", model, 1024))
    shop.pg("INSERT INTO rag_edge_embeddings VALUES ('U1', 'P1', 'REVIEWED', 'body', 'kept me dry', %s)", vector)


def assert_tables_equal_the_graph(shop, length):
    nodes, edges = shop.graph()
    assert sorted(shop.pg("SELECT * FROM nodes")) == sorted((name, *node) for name, node in nodes.items())
    assert sorted(shop.pg("SELECT * FROM edges")) == sorted(
        (a, b, nodes[a][0], nodes[b][0], label, props) for label, a, b, props in edges.values()
    )
    ids = {(a, b): name for name, (_, a, b, _) in edges.items()}
    rows = shop.pg("SELECT node_id, attribute_value, embedding::real[] FROM rag_anchor_embeddings")
    of_edges = shop.pg("SELECT from_node_id, to_node_id, attribute_value, embedding::real[] FROM rag_edge_embeddings")
    rows += [(ids[a, b], text, vector) for a, b, text, vector in of_edges]
    assert {name: text for name, text, _ in rows} == texts_of(nodes, edges)
    for _, text, vector in rows:
        assert vector == pytest.approx(vector_of(text, LARGE, length), abs=1e-6)
    indexes = shop.pg("SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%hnsw (embedding vector_cosine_ops)'")
    assert sorted(indexes) == [("rag_anchor_embeddings_hnsw_idx",), ("rag_edge_embeddings_hnsw_idx",)]


def test_the_tables_follow_edits_and_are_refilled_when_emptied(make_shop, endpoint):
    shop = make_shop("vedana")
    shop.fields["db_conn_uri"] = shop.fields["db_conn_uri"].replace("postgresql:", "postgresql+psycopg:")
    shop.run()
    assert_tables_equal_the_graph(shop, 64)
    shop.sql(
        """UPDATE product SET name = 'blue cape', price = NULL WHERE id = 1; DELETE FROM person WHERE id = 2;
        UPDATE review SET product = 3 WHERE id = 1;"""
    )
    shop.run()
    assert_tables_equal_the_graph(shop, 64)

    endpoint.take()
    shop.pg("TRUNCATE nodes, rag_edge_embeddings")
    shop.run()
    assert_tables_equal_the_graph(shop, 64)
    shop.pg("""UPDATE nodes SET attributes = '{"name": "Eve"}' WHERE node_id = 'U1'""")
    assert [m.samples for m in shop.verify(repair=True).mappings if m.faults] == [{"differing": ["U1"]}]
    assert_tables_equal_the_graph(shop, 64)
    assert endpoint.take() == []


def test_vedanas_tables_are_adopted_with_their_vectors(make_shop, endpoint):
    shop = make_shop("vedana", embeddings_dim=None, embeddings_max_batch_size=1)
    as_vedana_left_it(shop, LARGE)
    shop.run()
    assert_tables_equal_the_graph(shop, 1024)
    # One of the two that Vedana had is embedded again, to see that the model is the same.
    assert len(endpoint.take()) == 3


def test_vectors_of_another_model_are_not_adopted(make_shop, endpoint):
    shop = make_shop("vedana", embeddings_dim=None, embeddings_max_batch_size=1)
    as_vedana_left_it(shop, "text-embedding-3-small")
    shop.run()
    assert_tables_equal_the_graph(shop, 1024)


@pytest.mark.parametrize("table", ["review", "person"])
def test_a_mapping_that_cannot_be_read_loses_none_of_vedanas_rows(make_shop, table):
    shop = make_shop("vedana", embeddings_dim=None)
    as_vedana_left_it(shop, LARGE)
    shop.sql(f"ALTER TABLE {table} RENAME TO away")
    assert shop.pipeline().run().exit_code == 1
    assert shop.pg("SELECT count(*) FROM edges UNION ALL SELECT count(*) FROM rag_edge_embeddings") == [(3,), (1,)]


def test_another_dimension_waits_for_a_full_run(make_shop, endpoint):
    shop = make_shop("vedana")
    as_vedana_left_it(shop, LARGE)
    (error,) = shop.pipeline().run().errors
    assert "holds vectors of 1024 dimensions, and the model gives 64" in error and "--mode full" in error
    assert shop.pg("SELECT node_id FROM rag_anchor_embeddings") == [("P1",)]
    shop.run("full")
    assert_tables_equal_the_graph(shop, 64)


def test_a_wrong_database_is_named_without_its_password(make_shop, pgvector):
    shop = make_shop("pgvector")
    good = shop.fields["db_conn_uri"]
    for password, kind in ("hunter2", EkgError), ("a@hunter2", SettingsError), ("a/hunter2", SettingsError):
        with pytest.raises(kind, match="DB_CONN_URI") as caught:
            shop.pipeline(db_conn_uri=good.replace(pgvector.password, password)).run()
        assert "hunter2" not in str(caught.value)
    with pytest.raises(EkgError, match="run CREATE EXTENSION vector"):
        shop.pipeline(create_pgvector_extension=False).run()
    assert shop.store("run", "SELECT count(*) FROM run.load_run") == [(0,)]
