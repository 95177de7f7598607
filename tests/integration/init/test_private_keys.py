"""A key that is personal or secret is in no id, and its edges still find their ends."""

import pytest
import yaml

from tests.integration.init.newcomer import on_postgres, url

ANN, BOB = "ann.archer@example.org", "bob:baker@example.org"
SHOP = f"""
    CREATE TABLE members (
        email VARCHAR(40) PRIMARY KEY, sponsor VARCHAR(40), FOREIGN KEY (sponsor) REFERENCES members (email)
    );
    CREATE TABLE clubs (code VARCHAR(9) PRIMARY KEY);
    CREATE TABLE joins (
        who VARCHAR(40), club VARCHAR(9), PRIMARY KEY (who, club),
        FOREIGN KEY (who) REFERENCES members (email), FOREIGN KEY (club) REFERENCES clubs (code)
    );
    CREATE TABLE lockers (
        owner VARCHAR(40), slot VARCHAR(9), PRIMARY KEY (owner, slot), FOREIGN KEY (owner) REFERENCES members (email)
    );
    CREATE TABLE visits (
        id INTEGER PRIMARY KEY, a VARCHAR(40), b VARCHAR(9), FOREIGN KEY (a, b) REFERENCES lockers (owner, slot)
    );
    CREATE TABLE drafts (writer VARCHAR(40) PRIMARY KEY, FOREIGN KEY (writer) REFERENCES members (email));
    INSERT INTO members VALUES ('{ANN}', NULL); INSERT INTO members VALUES ('{BOB}', '{ANN}');
    INSERT INTO clubs VALUES ('go'); INSERT INTO joins VALUES ('{ANN}', 'go'), ('{BOB}', 'go');
    INSERT INTO lockers VALUES ('{BOB}', 'x'); INSERT INTO visits VALUES (1, '{BOB}', 'x')
"""


def assert_private(me, *values):
    """No value is in an id or in the run database, and `check` has no word on personal data."""
    stored = (me.folder / "run.duckdb").read_bytes().lower() + repr(me.edges()).lower().encode()
    assert [value for value in values if value.encode() in stored] == []
    assert [item for item in me.json("check")["problems"] if "reads no row" not in item["message"]] == []


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mariadb"])
def test_emails_as_keys(me, kind, request):
    if kind == "mariadb":
        server = request.getfixturevalue("mariadb")
        server.run(database := server.create_database(), SHOP.replace(f"('{ANN}', 'go')", f"('{ANN.upper()}', 'go')"))
        source = url(server, database, "mysql")
    else:
        source = me.sqlite(SHOP) if kind == "sqlite" else on_postgres(request.getfixturevalue("postgres"), SHOP)
    me.loads(source)
    labels = sorted(label for _, label, _ in me.edges())
    assert labels == ["HAS_A_B_LOCKER", "HAS_OWNER", "HAS_SPONSOR", "JOINS", "JOINS"]
    assert me.query("MATCH (a)-[:HAS_SPONSOR]->(b) RETURN a.email, b.email") == [(BOB, ANN)]
    assert_private(me, ANN, BOB)
    text = (me.folder / "mapping.yaml").read_text()
    assert "id: f'Member:{token(email)}'  # token() keeps email out of ids" in text
    assert yaml.safe_load(text)["nodes"]["Draft"]["properties"]["writer"]["privacy_class"] == "PII"


def test_keys_that_are_spelled_otherwise(me, postgres):
    script = f"""
        CREATE TABLE users ("E-Mail" char(30) PRIMARY KEY); CREATE TABLE lines (phone numeric PRIMARY KEY);
        CREATE TABLE calls (id int PRIMARY KEY, who varchar(30) REFERENCES users, line bigint REFERENCES lines);
        INSERT INTO users VALUES ('{ANN}'); INSERT INTO lines VALUES (4930901820.0);
        INSERT INTO calls VALUES (1, '{ANN}', 4930901820)
    """
    me.loads(on_postgres(postgres, script))
    assert len(me.edges()) == 2
    assert_private(me, ANN, "4930901820")


def test_a_guessed_reference_in_files(me):
    (folder := me.folder / "exports").mkdir()
    (folder / "owners.csv").write_text("ssn,town\n78051120,Graz\n")
    (folder / "cars.csv").write_text("id,owner\n1,78051120\n")
    me.loads("exports")
    assert me.query("MATCH (c:Car)-->(o:Owner) RETURN c.owner__privacy_class, o.town") == [("PII", "Graz")]
    assert_private(me, "78051120")


def test_a_column_that_only_becomes_an_edge_does_not_class_its_parent(me):
    script = """
        CREATE TABLE countries (code TEXT PRIMARY KEY); INSERT INTO countries VALUES ('EE');
        CREATE TABLE users (id INTEGER PRIMARY KEY, nationality TEXT REFERENCES countries);
        INSERT INTO users VALUES (1, 'EE')
    """
    me.loads(me.sqlite(script))
    assert me.edges() == {("User:1", "HAS_NATIONALITY", "Country:EE")}
    assert_private(me)
