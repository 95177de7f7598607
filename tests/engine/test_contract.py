"""The names, defaults, columns and error texts that users of the original EKG ETL pipeline rely on."""

import os
import re
import runpy
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

import ekg_etl
import graph
import logging_
from ekg.errors import EkgError
from ekg.root import root_file
from ekg.settings import Settings
from ekg.settings.credentials import Credentials
from ekg.store.connect import open_database
from ekg.workspace import Workspace
from graph.neptune.settings import NeptuneSettings
from tests.kit import CLIENT, INST, Site

# Each variable's default, and another value.
VARIABLES = {
    "EKG_GRAPH_TARGET": ("neptune", "neo4j"),
    "META_DB_HOST": ("localhost", "meta.example"),
    "META_DB_PORT": (5432, 5433),
    "META_DB_NAME": ("meta", "m"),
    "META_DB_SCHEMA": ("meta", "ms"),
    "META_SECRET_REF": ("prod/meta-db", "test/meta"),
    "RUN_DB_HOST": ("run-db-host", "run.example"),
    "RUN_DB_PORT": (5432, 5434),
    "RUN_DB_NAME": ("run", "r"),
    "RUN_DB_SCHEMA": ("run", "rs"),
    "RUN_SECRET_REF": ("prod/run-db", "test/run"),
    "EKG_TARGET_CONCURRENCY": (2, 8),
    "EKG_TARGET_NODE_TABLE": ("EKGNode", "Thing"),
    "EKG_TARGET_EDGE_TABLE": ("EKGEdge", "Link"),
    "EKG_LOG_GROUP": ("/ekg-etl", "/other"),
    "EKG_LOG_STREAM": ("ekg-etl", "run-20240101T120000"),
    "EKG_BATCH_SIZE": (None, 50),
    "EKG_TARGET_BULK_BATCH": (None, 500),
    "EKG_TARGET_FAIL_ON_ERROR": (False, True),
    "AWS_REGION": (None, "eu-west-1"),
    "GCP_PROJECT": (None, "project"),
}
# Each data type, a source_column that is SQL, and the value that the graph gets.
TYPES = {
    "String": ("id", "7"),
    "Byte": ("id + 1", 8),
    "Short": ("id * 1000", 7_000),
    "Int": ("id * 100000", 700_000),
    "Long": ("id * 1000000000", 7_000_000_000),
    "Float": ("id / 2.0", 3.5),
    "Double": ("id * 3", 21.0),
    "Bool": ("id > 5", True),
    "Date": ("date(at)", date(2024, 3, 1)),
    "DateTime": ("at", datetime(2024, 3, 1, 10, tzinfo=UTC)),
}
TENANT = "gsr_client_id gsr_inst_id"
COLUMNS = {
    "data_source": "source_id source_name driver_module host port database_name secret_ref extra_params is_active",
    "source_table": "table_id source_id schema_name table_name override_query partition_column partition_size",
    "graph_entity": "entity_id entity_name entity_type from_node_label to_node_label",
    "entity_mapping": f"mapping_id {TENANT} table_id entity_id id_column_expr from_id_column_expr to_id_column_expr "
    "row_filter change_mode watermark_column delete_flag_column hash_columns load_order is_active",
    "attribute_mapping": f"attr_id {TENANT} mapping_id source_column target_property data_type nullable "
    "transform_expr privacy_class security_class",
    "concept_tag": f"tag_id {TENANT} tag_name tag_category display_name",
    "entity_tag": f"entity_tag_id {TENANT} mapping_id tag_id",
    "control_sdts": f"{TENANT} gsr_sdts is_active",
}


def settings_of(**variables):
    os.environ.update(GSR_CLIENT_ID=CLIENT, GSR_INST_ID=INST, **variables)
    return Settings()


def target_config(**variables):
    with Workspace(settings_of(EKG_SECRET_PROVIDERS="env", **variables), read_only=True) as workspace:
        return workspace.target_config


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("contract"))


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """A site after a full load of one row, and the id and properties that each label got, in the order of writing."""
    written = {}

    class Recording(graph.GraphTarget):
        upsert_node = upsert_edge = delete_vertex = delete_edge = None
        upsert_tagged_as = begin_bulk = close = lambda *_: None

        def upsert_concept_tag(self, tag_id, *names):
            written["ConceptTag"] = (tag_id, names)

        def write_bulk_node(self, record):
            written[record.label] = (record.id, record.props)

        write_bulk_edge = write_bulk_node

        def commit_bulk(self):
            return "job-1"

    site = Site(tmp_path_factory.mktemp("loaded"), ekg_graph_target="recording")
    site.sql("CREATE TABLE t AS SELECT 7 AS id, ' desk@shop ' AS email, '2024-03-01 10:00:00' AS at")
    properties = {kind: {"data_type": kind, "source_column": sql} for kind, (sql, _) in TYPES.items()}
    properties["email"] = {"transform_expr": "value.strip().upper()"}
    properties["email"] |= {"privacy_class": "PII", "security_class": "CONFIDENTIAL"}
    customer, shop = "'Cust_' + str(id)", "'Shop_' + str(id)"
    site.edge("LIKES", "t", "'Likes_' + str(id)", customer, shop, load_order=40)
    site.edge("VISITS", "t", "'Visits_' + str(id)", customer, shop, load_order=30)
    site.node("Customer", "t", customer, properties, load_order=20, change_mode="timestamp", watermark_column="at")
    site.tag("Retail", site.node("Shop", "t", shop, load_order=10))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(graph._REGISTRY, "recording", Recording)
        site.run("full")
    return site, written


@pytest.mark.parametrize("name", VARIABLES)
def test_a_variable_has_its_default_and_can_be_set(name):
    default, other = VARIABLES[name]
    assert getattr(settings_of(), name.lower()) == default
    assert getattr(settings_of(**{name: str(other)}), name.lower()) == other


def test_neptunes_variables_reach_its_loader():
    found = NeptuneSettings(
        target_config(
            EKG_TARGET_ENDPOINT="https://shop.cluster-c1a2b3.eu-central-1.neptune.amazonaws.com:8182",
            EKG_TARGET_S3_STAGING="s3://shop-graph/staging",
            EKG_TARGET_IAM_ROLE="arn:aws:iam::123456789012:role/Load",
            EKG_TARGET_CONCURRENCY="4",
            EKG_TARGET_FAIL_ON_ERROR="true",
        )
    )
    assert (found.region, found.bucket, found.prefix) == ("eu-central-1", "shop-graph", "staging/")
    assert (found.iam_role.split("/")[1], found.parallelism, found.fail_on_error) == ("Load", "HIGH", True)


def test_spanners_variables_reach_its_target():
    config = target_config(
        EKG_GRAPH_TARGET="spanner",
        GCP_PROJECT="project",
        EKG_TARGET_INSTANCE="instance",
        EKG_TARGET_DATABASE="database",
        EKG_TARGET_NODE_TABLE="Thing",
        EKG_TARGET_EDGE_TABLE="Link",
        EKG_TARGET_BULK_BATCH="7",
    )
    address = graph.target_class("spanner").address(config).lower()
    assert [part for part in ("project", "instance", "database", "thing", "link") if part not in address] == []
    assert config.bulk_batch == 7


def test_a_targets_secret_may_say_where_the_graph_is():
    secret = {
        "USERNAME": "u",
        "PASSWORD": "p",
        "ENDPOINT": "bolt://graph:7687",
        "DBNAME": "shop",
        "REGION": "eu-west-1",
    }
    variables = {f"PROD_EKG_TARGET_{key}": value for key, value in secret.items()}
    config = target_config(EKG_GRAPH_TARGET="neo4j", EKG_TARGET_SECRET_REF="prod/ekg-target", **variables)
    assert [config.username, config.password, config.endpoint, config.database, config.region] == [*secret.values()]
    config = target_config(EKG_TARGET_ENDPOINT="bolt://other:7687", EKG_TARGET_DATABASE="neo4j")
    assert (config.endpoint, config.database) == ("bolt://other:7687", "neo4j")


def test_a_full_load_writes_tags_then_nodes_then_edges_each_in_load_order(loaded):
    _, written = loaded
    assert list(written) == ["ConceptTag", "Shop", "TAGGED_AS", "Customer", "VISITS", "LIKES"]


def test_a_node_has_each_data_type_and_its_classes(loaded):
    _, written = loaded
    classes = {"email__privacy_class": "PII", "email__security_class": "CONFIDENTIAL"}
    expected = {kind: value for kind, (_, value) in TYPES.items()} | {"email": "DESK@SHOP", **classes}
    assert written["Customer"] == ("Cust_7", expected)
    assert [type(written["Customer"][1][kind]) for kind in TYPES] == [type(value) for _, value in TYPES.values()]


def test_the_run_tables_keep_the_job_the_watermark_and_the_hashes(loaded):
    site, _ = loaded
    assert site.store("run", "SELECT bulk_load_job_id FROM run.load_run") == [("job-1",)]
    marks = site.store("run", "SELECT watermark_value FROM run.table_watermark WHERE watermark_value IS NOT NULL")
    assert marks == [("2024-03-01 10:00:00",)]
    hashes = dict(site.store("run", "SELECT element_id, fingerprint FROM run.row_hash"))
    assert hashes.keys() == {"Cust_7", "Shop_7", "Likes_7", "Visits_7"}
    assert all(re.fullmatch("[0-9a-f]{64}", digest) for digest in hashes.values())


def test_the_files_are_where_users_look():
    files = ["ekg_etl.py", "queries.ini", "requirements.txt", "credentials.ini.example"]
    files += ["meta_schema.sql", "run_schema.sql"]
    for folder, modules in {
        "graph": "__init__ base neptune/__init__ neo4j/__init__ cosmos/__init__ spanner/__init__",
        "secrets": "__init__ base aws azure google vault ini_file env",
        "logging_": "__init__ builder cloudwatch azure_monitor google_logging",
    }.items():
        files += [f"{folder}/{module}.py" for module in modules.split()]
    assert [name for name in files if not root_file(name).is_file()] == []
    assert "credentials.ini" in root_file(".gitignore").read_text().splitlines()


def test_the_classes_and_functions_keep_their_names():
    from ekg.secrets import base as secrets_base

    for module, names in {
        ekg_etl: "EKGETLPipeline MetaRepository RunRepository SourceConnectionFactory SqlRegistry",
        graph: "create_graph_target",
        graph.base: "GraphTarget BulkRecord GraphTargetConfig",
        secrets_base: "SecretsProvider ChainedSecretsProvider build_secrets_chain",
        logging_: "configure_logging LoggingBuilder",
    }.items():
        assert [getattr(module, name).__name__ for name in names.split()] == names.split()


@pytest.mark.parametrize("table", COLUMNS)
def test_a_meta_table_has_its_columns_and_needs_no_others(shop, table):
    columns = shop.store(
        "meta",
        "SELECT column_name, is_nullable = 'NO' AND column_default IS NULL "
        "FROM information_schema.columns WHERE table_schema = 'meta' AND table_name = %s",
        table,
    )
    needed = {name for name, is_needed in columns if is_needed}
    assert needed <= set(COLUMNS[table].split()) <= {name for name, _ in columns}
    assert needed.isdisjoint(COLUMNS[table].split()[:1]) or table == "control_sdts", "the key is generated"


def test_a_partition_has_100000_rows_by_default(shop):
    table = shop.insert("source_table", "table_id", source_id=shop.source_id, table_name="orders")
    assert shop.store("meta", "SELECT partition_size FROM meta.source_table WHERE table_id = %s", table) == [(100_000,)]


def test_no_active_snapshot_is_a_runtime_error(shop):
    with pytest.raises(RuntimeError, match=r"^No active control_sdts row found"):
        shop.pipeline(gsr_inst_id=CLIENT).run("incremental")


def test_an_unresolved_ref_is_a_runtime_error():
    settings = settings_of(EKG_SECRET_PROVIDERS="env")
    with pytest.raises(RuntimeError, match=r"^No secrets provider could resolve ref 'prod/meta-db'"):
        Credentials.from_settings(settings).resolve(settings.meta_secret_ref)


def test_the_meta_session_is_read_only_whatever_its_login_may_do(postgres, tmp_path):
    queries = tmp_path / "queries.ini"
    queries.write_text(root_file("queries.ini").read_text() + "\n[meta.wipe]\nsql = DELETE FROM meta.control_sdts\n")
    site = Site(tmp_path, postgres, ekg_queries_file=queries)
    settings = site.settings()
    database = open_database("meta", settings, Credentials.from_settings(settings), read_only=True)
    with closing(database), pytest.raises(EkgError, match="read-only"):
        database.run("meta.wipe")
    assert site.store("meta", "SELECT count(*) FROM meta.control_sdts") == [(1,)]


def test_a_checkout_has_the_chain_in_the_secrets_package():
    code = "from secrets import build_secrets_chain; print(build_secrets_chain('env').resolve('prod/meta-db'))"
    login = {"PROD_META_DB_USERNAME": "reader", "PROD_META_DB_PASSWORD": "pw"}
    done = subprocess.run([sys.executable, "-c", code], cwd=root_file(""), env=os.environ | login, capture_output=True)
    assert done.stdout == b"{'username': 'reader', 'password': 'pw'}\n"


def test_a_checkout_without_its_packages_says_what_to_install():
    done = subprocess.run([sys.executable, "-ES", root_file("ekg_etl.py"), "--mode", "full"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr == b"Error: the module 'typer' is not installed. In the checkout, run: pip install .\n"


def test_an_older_python_is_told_the_version(monkeypatch):
    with pytest.raises(SystemExit, match=r"Python 3\.11 or later"), monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 9, 0))
        runpy.run_path(str(root_file("ekg_etl.py")), run_name="__main__")
