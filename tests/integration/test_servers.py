import os
import socket
import sys
from contextlib import closing

import psycopg2
import pytest

from tests.conftest import OutsideConnection, running
from tests.servers.process import ServerMissing


def test_postgres_gives_separate_databases_behind_a_password(postgres):
    first, second = postgres.create_database(), postgres.create_database()
    with closing(postgres.connect(first)) as connection:
        connection.cursor().execute("CREATE TABLE t AS SELECT 7 AS n")
    assert postgres.psql(first, "-Atc", "SELECT n FROM t") == "7\n"
    with pytest.raises(RuntimeError, match="does not exist"):
        postgres.psql(second, "-c", "SELECT n FROM t")
    with pytest.raises(psycopg2.OperationalError, match="password"):
        psycopg2.connect(host=postgres.host, port=postgres.port, user=postgres.user, password="wrong", dbname=first)


def test_neo4j_is_emptied_of_all_but_id_constraints_and_cleared_of_those_too(neo4j):
    neo4j.clear()
    neo4j.query("CREATE CONSTRAINT kept FOR (n:A) REQUIRE n._ekg_id IS UNIQUE")
    neo4j.query("CREATE CONSTRAINT FOR (n:A) REQUIRE n.k IS UNIQUE")
    neo4j.query("CREATE INDEX FOR (n:A) ON (n.other)")
    assert neo4j.query("CREATE (a:A {k: $text})-[:R]->(:B) RETURN a.k", text="x") == [("x",)]
    neo4j.empty()
    assert neo4j.query("MATCH (n) RETURN count(n)") == [(0,)]
    assert neo4j.query("SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name") == [("kept",)]
    neo4j.clear()
    assert neo4j.query("SHOW INDEXES YIELD type") == [("LOOKUP",), ("LOOKUP",)]


def test_neo4j_reports_no_usage(neo4j):
    assert neo4j.query("SHOW SETTINGS 'dbms.usage_report.enabled' YIELD value") == [("false",)]


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", "example.invalid", b"example.invalid"])
def test_other_hosts_are_refused(host):
    # Only the event that a socket raises before it acts: nothing is sent, even if the fence is down.
    with socket.socket() as unused:
        for event, *args in ("socket.connect", unused, (host, 9)), ("socket.getaddrinfo", host, 9, 0, 0, 0):
            with pytest.raises(OutsideConnection):
                sys.audit(event, *args)


def test_loopback_is_open():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert client.getpeername() == server.getsockname()


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_server_skips_except_in_ci(ci, outcome):
    def absent():
        raise ServerMissing("Install it.")

    os.environ["CI"] = ci
    with pytest.raises(outcome, match="Install it"), running(absent):
        pass
