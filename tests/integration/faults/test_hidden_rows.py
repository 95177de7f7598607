# ruff: noqa: F811
"""Case 26: when what the login may see has changed, absent rows are not taken for deletes."""

import json
import os
import signal
import time
from contextlib import closing, suppress

import psycopg2
import pytest

from ekg.commands.check import check_setup
from ekg.errors import MassDeleteError
from ekg.sources.relation import Relation
from tests.conftest import running
from tests.integration.sources.conftest import mariadb, only, source  # noqa: F401
from tests.integration.sources.kinds import ON_MARIADB, ON_POSTGRES, SCOPE
from tests.kit import Site
from tests.servers.postgres import PostgresServer

from .source_kit import plain_login, site_of

TABLES = "CREATE TABLE t AS SELECT generate_series(1, 30) AS id; CREATE TABLE u AS TABLE t"
SECURED = f"{TABLES}; ALTER TABLE t ENABLE ROW LEVEL SECURITY"
HIDE = "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY first_two ON t USING (id <= 2)"
OPEN = f"{SECURED}; CREATE POLICY everyone ON t USING (TRUE)"
READS_T = "CREATE FUNCTION f() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END'"
BOUND = "CREATE OR REPLACE FUNCTION bound() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN %s; END'"
LISTED = f"""{SECURED}; CREATE TABLE access (login text, most int); INSERT INTO access SELECT ' ME', 30;
    UPDATE access SET login = trim(login);
    CREATE POLICY p ON t USING (id <= (SELECT most FROM access WHERE login = current_user))"""
# What exists at the first run, what then changes, the mapping, and what the reason names. ME is the login.
CHANGES = [
    (TABLES, HIDE, {}, "first_two"),
    (f"{TABLES}; CREATE VIEW v WITH (security_invoker) AS TABLE t", HIDE, {"table": "v"}, "first_two"),
    (f"{TABLES}; CREATE VIEW v AS TABLE t; ALTER VIEW v OWNER TO pg_monitor", HIDE, {"table": "v"}, "first_two"),
    (TABLES, HIDE, {"override_query": "SELECT id FROM u JOIN t USING (id)"}, "first_two"),
    (TABLES, HIDE, {"table": "u", "row_filter": "id IN (SELECT id FROM t)"}, "first_two"),
    (f"{TABLES}; {READS_T}", HIDE, {"override_query": "SELECT * FROM f()"}, "first_two"),
    (TABLES, "ALTER TABLE t ENABLE ROW LEVEL SECURITY", {}, "no policy"),
    (OPEN, "ALTER POLICY everyone ON t USING (id < 3)", {}, "everyone"),
    (OPEN, "ALTER POLICY everyone ON t TO pg_monitor", {}, "everyone"),
    (f"{TABLES}; {HIDE}; ALTER TABLE t OWNER TO ME", "ALTER TABLE t FORCE ROW LEVEL SECURITY", {}, "first_two"),
    (f"{SECURED}; {BOUND % 30}; CREATE POLICY p ON t USING (id <= bound())", BOUND % 2, {}, "public.bound"),
    (
        f"""{SECURED}; CREATE POLICY p ON t USING (id <= current_setting('app.most')::int);
        ALTER ROLE ME SET app.most = 30""",
        "ALTER ROLE ME SET app.most = 2",
        {},
        "app.most",
    ),
    (TABLES, "CREATE TABLE elsewhere.t (id int); ALTER ROLE ME SET search_path = elsewhere", {}, "search_path"),
    (LISTED, "UPDATE access SET most = 2", {}, "public.access"),
    (LISTED, "INSERT INTO access VALUES ('another', 1); DELETE FROM t", {}, None),
    (OPEN, "DELETE FROM t WHERE id > 2; ANALYZE t; CREATE INDEX ON t (id)", {}, None),
    (OPEN, "CREATE POLICY a ON t TO pg_monitor USING (FALSE); CREATE POLICY b ON t FOR DELETE USING (FALSE)", {}, None),
    (TABLES, HIDE, {"table": "u"}, None),
]


def _coverage(source, **settings):
    """As it comes back from the run database."""
    mapping, session = source.mapping(**settings), source.factory.session(source.data_source)
    return json.loads(json.dumps(Relation(session, mapping.table, mapping.row_filter, SCOPE).coverage()))


def _loss(source, before, **settings):
    return source.factory.session(source.data_source).coverage_loss(before, _coverage(source, **settings))


@only(*ON_POSTGRES)
def test_each_change_of_a_mappings_own_tables_gives_its_reason(source):
    for before, change, settings, named in CHANGES if source.driver == "psycopg2" else CHANGES[11:14:2]:
        source.factory.close()
        source.run("DROP SCHEMA IF EXISTS public, elsewhere CASCADE; CREATE SCHEMA public; CREATE SCHEMA elsewhere")
        plain_login(source)
        source.run(f"GRANT USAGE ON SCHEMA elsewhere TO PUBLIC; {before.replace(' ME', f' {source.database}')}")
        coverage = _coverage(source, **settings)
        source.factory.close()
        source.run(
            change.replace(" ME", f" {source.database}") + "; GRANT SELECT ON ALL TABLES IN SCHEMA elsewhere TO PUBLIC"
        )
        source.reader()  # Another mapping, which locks t.
        reason = _loss(source, coverage, **settings)
        assert named in (reason or "") if named else reason is None, (change, settings, reason)


@only("postgres")
def test_a_policy_that_is_newer_than_the_snapshot_counts(source):
    plain_login(source)
    source.run(OPEN)
    coverage = _coverage(source)
    source.factory.close()
    source.factory.session(source.data_source)
    source.run("CREATE POLICY late ON t AS RESTRICTIVE USING (id < 3)")
    assert '"late"' in _loss(source, coverage)


@only("postgres")
def test_after_an_upgrade_only_a_secured_table_is_in_doubt(source):
    plain_login(source)
    source.run(OPEN)
    assert "everyone" in _loss(source, {}) and _loss(source, {}, table="u") is None


@only("postgres")
def test_a_new_policy_stops_deletes_and_an_unchanged_one_does_not(source):
    plain_login(source)
    source.run(TABLES)
    site, table = site_of(source)
    site.node("Thing", table("t"), "f'T{id}'")
    site.run()
    source.run(HIDE)
    with pytest.raises(MassDeleteError, match="first_two"):
        site.run()
    assert len(site.graph()[0]) == 30
    site.fields["run_db_path"].unlink()
    with pytest.raises(MassDeleteError, match="first_two"):
        site.run()
    assert any("first_two" in problem.message for problem in check_setup(site.settings()).problems)
    site.run(allow_mass_delete=True)
    source.run("DELETE FROM t WHERE id = 2")
    site.run()
    assert site.graph()[0].keys() == {"T1"}


def test_an_unlogged_table_that_a_crash_emptied_stops_deletes(tmp_path):
    with running(lambda: PostgresServer(settings={"synchronous_commit": "on"})) as server:
        site = Site(tmp_path, server)
        site.sql("CREATE UNLOGGED TABLE t AS SELECT generate_series(1, 30) AS id")
        site.node("Thing", "t", "f'T{id}'")
        site.run()
        with closing(server.connect()) as victim:
            os.kill(victim.get_backend_pid(), signal.SIGKILL)
        for _ in range(600):
            with suppress(psycopg2.OperationalError):
                if not site.sql("TABLE t"):
                    break
            time.sleep(0.05)
        with pytest.raises(MassDeleteError, match=r"crashed.*public\.t"):
            site.run()


@only(*ON_MARIADB)
def test_a_restart_counts_only_for_a_table_in_memory(source):
    plain_login(source)
    source.run("CREATE TABLE t (id INTEGER) ENGINE = MEMORY; CREATE TABLE u (id INTEGER)")
    coverage = _coverage(source)
    assert _loss(source, coverage) is None and not _coverage(source, table="u")["unlogged"]
    coverage["unlogged"] = {name: start - 60 for name, start in coverage["unlogged"].items()}
    assert "restarted" in _loss(source, coverage)
