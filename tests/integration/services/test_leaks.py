"""A password and a classified value are planted, and runs fail around them with --debug. Neither may show anywhere."""

import json
from uuid import uuid4

import pytest

from tests.kit import Site
from tests.program import ekg

# Only the marks are looked for, so that no quoting or escaping hides a leak.
PASSWORD_MARK, EMAIL_MARK = "plantedpassword", "plantedperson"
PASSWORD = f"{PASSWORD_MARK} 100% #1 ;\"a\" 'b'"
EMAIL = f"{EMAIL_MARK}@example.com"
PII = {"privacy_class": "PII", "security_class": "CONFIDENTIAL"}

CARELESS_TARGET = """
import logging
from graph.ladybug import LadybugTarget

class Careless(LadybugTarget):
    def write_batch(self, batch):
        if "email" in batch.columns:
            logging.getLogger("careless.driver").info("sending %s as %s", batch.columns, self.config.password)
            try:
                raise KeyError(self.config.password)
            except KeyError as error:
                logging.getLogger("careless.driver").warning("trouble", exc_info=True)
                raise ValueError(batch.columns) from error
        super().write_batch(batch)
"""


@pytest.fixture
def site(tmp_path, postgres):
    """The password is the source's real one, in a file as Windows saves it."""
    site, user = Site(tmp_path, postgres), f"reader_{uuid4().hex}"
    site.sql(f"CREATE ROLE {user} LOGIN PASSWORD %s IN ROLE pg_read_all_data", PASSWORD)
    site.sql("CREATE TABLE people AS SELECT i AS id, %s AS email FROM generate_series(1, 4) i", EMAIL)
    site.store("meta", "UPDATE meta.data_source SET secret_ref = 'reader'")
    path = tmp_path / "credentials.ini"
    text = f"{path.read_text()}[reader]\nusername = {user}\npassword = {PASSWORD}\n"
    text += f"[wrong]\nusername = {postgres.user}\npassword = {PASSWORD}\n"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    site.node("Person", "people", "'P' + str(id)", {"email": PII})
    return site


@pytest.fixture
def debugged(site, aws):
    """Runs the program, checks all that it printed, logged and stored, and gives the printed text and the log."""

    def run(*arguments, exit_code, **variables):
        logging = {"EKG_LOG_TARGETS": "console,cloudwatch", "EKG_LOG_STREAM": uuid4().hex}
        done = ekg(site, *arguments, "--debug", **aws.variables(), **logging, **variables)
        printed, events = done.stdout + done.stderr, aws.events(logging["EKG_LOG_STREAM"])
        assert done.returncode == exit_code and events, printed
        tables = site.store("run", "SELECT tablename FROM pg_tables WHERE schemaname = 'run'")
        stored = {table: site.store("run", f"SELECT t::text FROM run.{table} t") for (table,) in tables}
        assert {"load_run", "mapping_stat", "audit_log", "reject"} <= set(stored)
        for text in (printed, json.dumps(events), str(stored)):
            assert PASSWORD_MARK not in text.lower() and EMAIL_MARK not in text.lower(), text
        return printed, events

    return run


def test_mappings_that_fail_and_rows_that_are_rejected(site, debugged):
    in_parts = {"table_name": "people", "partition_column": "id", "partition_size": 2}
    cast = {"n": {"source_column": "email::integer"} | PII}
    site.node("Cast", "people", "'C' + str(id)", cast)
    site.node("CastByWorker", in_parts, "'W' + str(id)", cast, change_mode="full")
    site.node("Typed", "people", "'T' + str(id)", {"email": {"data_type": "Date"} | PII})
    site.node("Transformed", in_parts, "'X' + str(id)", {"email": {"transform_expr": "int(value)"} | PII})
    site.node("Unnamed", "people", "float(email)", {"email": PII})
    for name, columns in {"denied": {"secret_ref": "wrong"}, "misspelt": {"extra_params": {"sslmod": "x"}}}.items():
        server = {"driver_module": "psycopg2", "host": site.postgres.host, "port": site.postgres.port}
        source = site.insert(
            "data_source", "source_id", source_name=name, **server | {"secret_ref": "reader"} | columns
        )
        site.node(name.title(), {"table_name": "people", "source_id": source}, f"'{name}' + str(id)")

    printed, events = debugged("--mode", "full", "--workers", "2", exit_code=1)
    failed = {event["mapping"] for event in events if event["level"] == "ERROR"}
    assert failed == {"Cast", "CastByWorker", "Denied", "Misspelt", None}
    assert "Traceback" in printed and "12 rows rejected" in printed
    from_workers = [event for event in events if event["message"] == "A worker's task failed"]
    assert {(event["run_id"], event["mapping"]) for event in from_workers} == {(1, "CastByWorker")}
    assert site.graph()[0]["P1"][1]["email"] == EMAIL


def test_a_driver_that_quotes_both_in_its_log_and_its_errors(site, debugged):
    (site.folder / "careless.py").write_text(CARELESS_TARGET)
    (site.folder / "careless-1.dist-info").mkdir()
    (site.folder / "careless-1.dist-info/METADATA").write_text("Name: careless\nVersion: 1\n")
    (site.folder / "careless-1.dist-info/entry_points.txt").write_text("[ekg_etl.graph_targets]\nx = careless:Careless")
    target = {"PYTHONPATH": site.folder, "EKG_GRAPH_TARGET": "x", "EKG_TARGET_SECRET_REF": "reader"}
    printed, events = debugged("--mode", "incremental", "--json", exit_code=1, **target)
    assert "Error: Unexpected ValueError" in printed and "careless.driver: trouble" in printed
    assert all("KeyError" in text and "careless.py" in text for text in (printed, events[-1]["traceback"]))


def test_a_store_that_refuses_the_password(debugged):
    printed, _ = debugged("--mode", "full", exit_code=1, RUN_SECRET_REF="wrong", EKG_LOG_FORMAT="json")
    last = json.loads(printed.splitlines()[-1])
    assert "password authentication failed" in last["message"] and "OperationalError" in last["traceback"]


def test_a_password_on_a_line_of_its_own(site, debugged):
    (site.folder / "credentials.ini").write_text(f"[db]\nusername = ekg\n{PASSWORD}\n")
    assert "line 3 is neither" in debugged("--mode", "full", exit_code=2)[0]
