"""Northwind gives the graph of Neo4j's guide."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import date

import ladybug
import pytest

from ekg.root import root_file
from tests.integration.datasets import northwind
from tests.kit import CLIENT, INST, Site

PASSWORD = "northwind-test-password"
GRANTS = {
    "meta": """
        GRANT USAGE  ON SCHEMA meta TO {user};
        GRANT SELECT ON ALL TABLES IN SCHEMA meta TO {user};
    """,
    "run": """
        GRANT USAGE  ON SCHEMA run TO {user};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA run TO {user};
        GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA run TO {user};
    """,
    "northwind": "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}",
}


class ManualSetup:
    """What an administrator does by hand: three databases, a user for each, INSERTs, a secrets file and variables."""

    def __init__(self, folder, postgres, shared_data):
        self._folder = folder
        self._variables = {"GSR_CLIENT_ID": CLIENT, "GSR_INST_ID": INST, "EKG_SECRET_PROVIDERS": "ini,env"}
        scripts = {"meta": root_file("meta_schema.sql"), "run": root_file("run_schema.sql")}
        databases = {}
        for role, script in (scripts | {"northwind": northwind.dump(shared_data)}).items():
            database = databases[role] = postgres.create_database()
            user = f"ekg_{role}_user_{database}"
            postgres.psql(database, "-q", "-f", script)
            postgres.psql(database, "-c", f"CREATE USER {user} PASSWORD '{PASSWORD}'")
            postgres.psql(database, "-c", GRANTS[role].format(user=user))
            self.add_secret(f"prod/{role}-db", user, PASSWORD)
        for role in scripts:
            place = {"HOST": postgres.host, "PORT": str(postgres.port), "NAME": databases[role]}
            self._variables |= {f"{role.upper()}_DB_{name}": value for name, value in place.items()}
        with closing(postgres.connect(databases["meta"])) as connection, connection.cursor() as self._cursor:
            self._describe(host=postgres.host, port=postgres.port, database_name=databases["northwind"])

    def add_secret(self, ref, user, password):
        path = self._folder / "credentials.ini"
        path.touch(0o600)
        path.write_text(f"{path.read_text()}[{ref}]\nusername = {user}\npassword = {password}\n")

    def run(self, mode, target):
        """The counts that are not zero, from a real process."""
        command = [sys.executable, root_file("ekg_etl.py"), "--mode", mode, "--json"]
        done = subprocess.run(command, cwd=self._folder, env=self._variables | target, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {name: count for name, count in json.loads(done.stdout)["totals"].items() if count}

    def _describe(self, **server):
        tenant = {"gsr_client_id": CLIENT, "gsr_inst_id": INST}
        self._insert("control_sdts", **tenant, gsr_sdts="2026-01-01", is_active=True)
        login = {"driver_module": "psycopg2", "secret_ref": "prod/northwind-db"}
        source_id = self._insert("data_source", source_name="northwind", **login, **server)["source_id"]

        def add(table, id_expr, properties, entity, **columns):
            table_id = self._insert("source_table", source_id=source_id, schema_name="public", table_name=table)
            keys = {"table_id": table_id["table_id"], "entity_id": self._insert("graph_entity", **entity)["entity_id"]}
            row = self._insert(
                "entity_mapping", **tenant, **keys, id_column_expr=id_expr, change_mode="hash", **columns
            )
            for name, data_type in properties.items():
                attribute = {"source_column": name, "target_property": name, "data_type": data_type}
                self._insert("attribute_mapping", **tenant, mapping_id=row["mapping_id"], **attribute)

        for label, (table, id_expr, properties) in northwind.NODES.items():
            add(table, id_expr, properties, {"entity_name": label, "entity_type": "node"}, load_order=10)
        for label, (table, id_expr, (tail, head), properties) in northwind.EDGES.items():
            entity = {"entity_name": label, "entity_type": "edge", "from_node_label": tail, "to_node_label": head}
            ends = {"from_id_column_expr": northwind.NODES[tail][1], "to_id_column_expr": northwind.NODES[head][1]}
            add(table, id_expr, properties, entity, load_order=20, **ends)

    def _insert(self, table, **values):
        cursor = self._cursor
        cursor.execute(f"INSERT INTO meta.{table} ({', '.join(values)}) VALUES %s RETURNING *", [(*values.values(),)])
        return dict(zip((column.name for column in cursor.description), cursor.fetchone(), strict=True))


@pytest.fixture
def manual(tmp_path, postgres, shared_data):
    return ManualSetup(tmp_path, postgres, shared_data)


def check_loads(manual, target, query):
    def check_graph():
        assert query("MATCH (n) RETURN count(n)") == [(1035 + (target.get("EKG_GRAPH_TARGET") == "neo4j"),)], (
            "and the stamp"
        )
        assert query("MATCH ()-[e]->() RETURN count(e)") == [(3139,)]
        for label, count in northwind.NODE_COUNTS.items():
            assert query(f"MATCH (n:`{label}`) RETURN count(n)") == [(count,)]
        for label, (_, _, (tail, head), _) in northwind.EDGES.items():
            pattern = f"(:`{tail}`)-[e:{label}]->(:`{head}`)"
            assert query(f"MATCH {pattern} RETURN count(e)") == [(northwind.EDGE_COUNTS[label],)]
        assert query("""
            MATCH (c:Customer)-[:PURCHASED]->(o:`Order`)-[line:ORDERS]->(p:Product)-[:PART_OF]->(k:Category)
            WHERE o._ekg_id = 'Order_10248'
            RETURN c.company_name, p.product_name, k.category_name, line.quantity ORDER BY line.quantity
        """) == [
            ("Vins et alcools Chevalier", "Mozzarella di Giovanni", "Dairy Products", 5),
            ("Vins et alcools Chevalier", "Singaporean Hokkien Fried Mee", "Grains/Cereals", 10),
            ("Vins et alcools Chevalier", "Queso Cabrales", "Dairy Products", 12),
        ]

    assert manual.run("full", target) == {"read": 1035 + 3139, "written": 1035 + 3139}
    check_graph()
    assert manual.run("incremental", target) == {"read": 1035 + 3139, "unchanged": 1035 + 3139}
    check_graph()


def test_a_manual_setup_loads_neo4j(manual, neo4j):
    manual.add_secret("prod/ekg-target", neo4j.user, neo4j.password)
    target = {"EKG_GRAPH_TARGET": "neo4j", "EKG_TARGET_ENDPOINT": neo4j.uri, "EKG_TARGET_SECRET_REF": "prod/ekg-target"}
    check_loads(manual, target, neo4j.query)


def test_a_manual_setup_loads_ladybug(manual, tmp_path):
    path = str(tmp_path / "northwind.lbug")

    def query(text):
        with ladybug.Database(path, read_only=True) as database, ladybug.Connection(database) as connection:
            return [tuple(row) for row in connection.execute(text)]

    check_loads(manual, {"EKG_GRAPH_TARGET": "ladybug", "EKG_TARGET_ENDPOINT": path}, query)


@pytest.mark.parametrize("source", ["sqlite", "postgres"])
def test_a_site_gives_the_same_graph_from_either_source(request, tmp_path, shared_data, source):
    site = Site(tmp_path, request.getfixturevalue("postgres") if source == "postgres" else None)
    northwind.stage(site, shared_data)
    northwind.add_mappings(site)
    site.run()

    nodes, edges = site.graph()
    assert Counter(label for label, *_ in nodes.values()) == northwind.NODE_COUNTS
    assert Counter(label for label, *_ in edges.values()) == northwind.EDGE_COUNTS
    order = {"order_date": date(1996, 7, 4), "shipped_date": date(1996, 7, 16), "freight": pytest.approx(32.38)}
    assert nodes["Order_10248"] == ("Order", order)
