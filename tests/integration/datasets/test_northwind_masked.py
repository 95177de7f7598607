"""Northwind from one mapping file into two graphs, one of them masked."""

import re
import sqlite3
from collections import Counter
from contextlib import closing

import duckdb
import pytest

from tests.integration.datasets import northwind
from tests.kit import CLIENT, INST
from tests.program import document, program
from tests.servers.openai import OpenAiServer

MAPPING = """
version: 2
sources:
  northwind: {driver: sqlite3, database: ../northwind.db}
policies:
  analytics: {PII: hash, QUASI_PII: {transform: value.year}, SENSITIVE: redact}
nodes:
  Customer:
    table: customers
    id: f'Customer:{customer_id}'
    properties:
      customer_id: {privacy_class: PII}
      contact_name: {privacy_class: PII, embeddable: true}
      greeting: {column: "'Dear ' || upper(contact_name)", embeddable: true}
      address: {privacy_class: SENSITIVE}
      phone: {security_class: CONFIDENTIAL}
      country: String
  Employee:
    override_query: |
      WITH staff AS (SELECT employee_id, lower(last_name) AS surname, birth_date, notes, title FROM employees)
      SELECT * FROM staff
    id: f'Employee:{surname}'
    properties:
      surname: {privacy_class: PII}
      birth_date: {type: Date, privacy_class: QUASI_PII}
      notes: {privacy_class: PII, embeddable: true}
      title: {embeddable: true}
  Order:
    table: orders
    id: f'Order:{order_id}'
    properties:
      customer_id: String
      freight: Double
  Product:
    table: products
    id: f'Product:{product_id}'
    properties:
      category_id: Long
edges:
  PLACED:
    table: orders
    id: f'Placed:{customer_id}:{order_id}'
    from: Customer
    from_id: f'Customer:{customer_id}'
    to: Order
    to_id: f'Order:{order_id}'
  SOLD:
    override_query: SELECT order_id, lower(e.last_name) AS seller FROM orders o JOIN employees e USING (employee_id)
    id: f'Sold:{order_id}'
    from_id: f'Employee:{seller}'
    to_id: f'Order:{order_id}'
  CONTAINS:
    table: order_details
    id: f'Contains:{order_id}:{product_id}'
    from_id: f'Order:{order_id}'
    to_id: f'Product:{product_id}'
"""
THREE_HOPS = """
    MATCH (c:Customer)-[:PLACED]->(o:`Order`)<-[:SOLD]-(e:Employee), (o)-[:`CONTAINS`]->(p:Product)
    WHERE o.customer_id = c.customer_id RETURN c.country, e.title, p.category_id, count(*)
"""
IN_SQL = """
    SELECT c.country, e.title, category_id, count(*) FROM customers c JOIN orders USING (customer_id)
    JOIN employees e USING (employee_id) JOIN order_details USING (order_id)
    JOIN products USING (product_id) GROUP BY 1, 2, 3
"""
PROTECTED = {"customers": "customer_id, contact_name, address, phone", "employees": "last_name, birth_date, notes"}


@pytest.fixture
def source(tmp_path, shared_data):
    tables = northwind.dump(shared_data).read_text(encoding="utf-8").partition("ALTER TABLE")[0]
    with closing(sqlite3.connect(tmp_path / "northwind.db")) as connection:
        connection.executescript(f"BEGIN; {re.sub('(?m)^SET .*', '', tables)} COMMIT")
        yield connection


def rows_of(path):
    """All that a DuckDB file's tables hold, which its compression might hide from a search of the bytes."""
    with duckdb.connect(path, read_only=True) as store:
        tables = store.execute("SELECT database_name, schema_name, table_name FROM duckdb_tables()").fetchall()
        return repr([store.execute(f'FROM "{a}"."{b}"."{c}"').fetchall() for a, b, c in tables])


def test_one_file_gives_a_clear_graph_and_a_masked_one(tmp_path, source):
    home = tmp_path / "workspace"
    home.mkdir()
    (home / "mapping.yaml").write_text(MAPPING)
    values = [
        v for table, names in PROTECTED.items() for row in source.execute(f"SELECT {names} FROM {table}") for v in row
    ]
    # As whole words, since a surname such as King is also part of ordinary ones.
    protected = re.compile(rf"(?<![a-z])({'|'.join(re.escape(value.lower()) for value in values)})(?![a-z])")

    def load(name, **variables):
        """The counts of the query, and the places that hold a protected value."""
        files = {"EKG_TARGET_ENDPOINT": f"{name}.lbug", "RUN_DB_PATH": f"{name}-run.duckdb"}
        variables |= files | {"VECTOR_DB_PATH": f"{name}-vectors.duckdb"} | shared
        endpoint.reset()
        program("apply", "mapping.yaml", cwd=home, **variables).check_returncode()
        run = program("--mode", "full", "--debug", "--json", cwd=home, **variables)
        assert document(run)["embeddings"]["embedded"] > 0
        assert not document(program("verify", "--json", cwd=home, **variables))["drift"]
        document(program("export", f"{name}.jsonl", "--json", cwd=home, **variables))
        places = {
            path.name.removeprefix(name): path.read_bytes().decode(errors="replace") for path in home.glob(f"{name}*")
        }
        for store in ("-run.duckdb", "-vectors.duckdb"):
            places[store] += rows_of(home / f"{name}{store}")
        places["log"] = run.stdout + run.stderr
        answer = document(program("query", THREE_HOPS, "--json", cwd=home, **variables))["rows"]
        return Counter(map(tuple, answer)), {place for place, text in places.items() if protected.search(text.lower())}

    with OpenAiServer() as endpoint:
        shared = {
            "GSR_CLIENT_ID": CLIENT,
            "GSR_INST_ID": INST,
            "META_DB_PATH": "meta.duckdb",
            "EKG_GRAPH_TARGET": "ladybug",
        }
        shared |= {"EKG_EMBEDDINGS_URL": endpoint.url, "OPENAI_API_KEY": endpoint.key, "EKG_EMBED_CLASSIFIED": "true"}
        shared |= {"EKG_SECRET_PROVIDERS": "env"}
        counts = Counter(source.execute(IN_SQL))
        assert load("masked", EKG_POLICY="analytics") == (counts, set())
        # Without the policy, the same search finds them.
        assert load("clear") == (counts, {".lbug", ".jsonl", "-run.duckdb", "-vectors.duckdb"})
