"""Each shape of schema, judged by the graph that the two commands give."""

from datetime import date

import duckdb
import pytest

from ekg.errors import SettingsError
from tests.integration.init.newcomer import notes, on_postgres, sql, url

KEYS = """
    CREATE TABLE countries (id INTEGER PRIMARY KEY, code VARCHAR(2) NOT NULL UNIQUE);
    CREATE TABLE bins (site VARCHAR(9), slot VARCHAR(9), PRIMARY KEY (site, slot));
    CREATE TABLE people (
        id INTEGER PRIMARY KEY, reports_to INTEGER, country_code VARCHAR(2),
        FOREIGN KEY (reports_to) REFERENCES people (id), FOREIGN KEY (country_code) REFERENCES countries (code)
    );
    CREATE TABLE moves (
        id INTEGER PRIMARY KEY, from_site VARCHAR(9), from_slot VARCHAR(9), to_site VARCHAR(9), to_slot VARCHAR(9),
        FOREIGN KEY (from_site, from_slot) REFERENCES bins (site, slot),
        FOREIGN KEY (to_site, to_slot) REFERENCES bins (site, slot)
    );
    CREATE TABLE visits (
        person_id INTEGER, country_code VARCHAR(2), days INTEGER, PRIMARY KEY (person_id, country_code),
        FOREIGN KEY (person_id) REFERENCES people (id), FOREIGN KEY (country_code) REFERENCES countries (code)
    );
    CREATE TABLE log (message VARCHAR(9));
    CREATE VIEW bosses AS SELECT id FROM people WHERE reports_to IS NULL;
    INSERT INTO countries VALUES (7, 'EE'), (8, 'PT');
    INSERT INTO bins VALUES ('a:b', 'c'), ('a', 'b:c');
    INSERT INTO people VALUES (1, NULL, 'PT');
    INSERT INTO people VALUES (2, 1, NULL);
    INSERT INTO moves VALUES (1, 'a:b', 'c', 'a', 'b:c'), (2, 'a', 'b:c', 'a', NULL);
    INSERT INTO visits VALUES (2, 'EE', 5)
"""


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb"])
def keys(request, me):
    if request.param == "sqlite":
        yield me.sqlite(KEYS)
    elif request.param == "duckdb":
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(KEYS)
        yield "shop.duckdb"
    elif request.param == "postgres":
        yield on_postgres(request.getfixturevalue("postgres"), KEYS)
    else:
        server = request.getfixturevalue("mariadb")
        server.run(database := server.create_database(), KEYS)
        yield url(server, database, "mariadb")


def test_every_kind_of_key(me, keys):
    report = me.loads(keys)
    assert me.edges() == {
        ("Person:2", "REPORTS_TO", "Person:1"),
        ("Person:1", "HAS_COUNTRY", "Country:8"),
        ("Move:1", "FROM_BIN", "Bin:3:a:b:c"),
        ("Move:1", "TO_BIN", "Bin:1:a:b:c"),
        ("Move:2", "FROM_BIN", "Bin:1:a:b:c"),
        ("Person:2", "VISITS", "Country:7"),
    }
    assert me.query("MATCH ()-[v:VISITS]->() RETURN v.days") == [(5,)]
    skipped = notes(report, "skipped")
    assert skipped.keys() == {"bosses", "log"}
    assert "view" in skipped["bosses"] and "no primary key" in skipped["log"]
    assert "#   log: it has no primary key" in (me.folder / "mapping.yaml").read_text()


def test_an_edge_in_a_cycle_moves_and_keeps_its_id(me):
    cycle = """
        CREATE TABLE teams (id INTEGER PRIMARY KEY, lead_id INTEGER REFERENCES MEMBERS);
        CREATE TABLE members (id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES teams (ID));
        INSERT INTO teams VALUES (1, 1); INSERT INTO members VALUES (1, 1), (2, 1);
    """
    me.loads(me.sqlite(cycle))
    leads = "MATCH ()-[r:HAS_LEAD]->(m)-[:HAS_TEAM]->() RETURN r._ekg_id, m.id"
    assert me.query(leads) == [("Team.lead:1", 1)]
    me.sqlite("UPDATE teams SET lead_id = 2")
    assert me.json("--mode", "incremental")["totals"]["written"] == 1
    assert me.query(leads) == [("Team.lead:1", 2)]


def test_which_tables_are_joins(me):
    pair = "a_id INTEGER NOT NULL REFERENCES a, b_id INTEGER NOT NULL REFERENCES b"
    draft = me.draft(
        me.sqlite(f"""
            CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY);
            CREATE TABLE keyless ({pair});
            CREATE TABLE numbered (id INTEGER PRIMARY KEY, {pair}, created_at DATETIME);
            CREATE TABLE sale (id INTEGER PRIMARY KEY, {pair}, price REAL);
            CREATE TABLE optional (id INTEGER PRIMARY KEY, a_id INTEGER REFERENCES a, b_id INTEGER REFERENCES b);
            CREATE TABLE daily ({pair}, day DATE, PRIMARY KEY (a_id, b_id, day));
            CREATE TABLE cited ({pair}, PRIMARY KEY (a_id, b_id));
            CREATE TABLE quote (id INTEGER PRIMARY KEY, x, y, FOREIGN KEY (x, y) REFERENCES cited);
        """)
    )
    assert draft["nodes"].keys() == {"A", "B", "Sale", "Optional", "Daily", "Cited", "Quote"}
    assert {"KEYLESS", "NUMBERED", "Sale.HAS_A", "Daily.HAS_A"} <= draft["edges"].keys()


def test_awkward_names(me):
    me.loads(
        me.sqlite("""
            CREATE TABLE "Order Items" (
                "Item #" TEXT PRIMARY KEY, "it's ""50%"" {x}: y" INT, "from" INT, _ekg_id INT, "a b" INT, a_b INT,
                a_b__privacy_class INT, "2nd" INT, "größe" INT, "?" INT, "yes" INT, "line\nbreak" INT
            );
            CREATE TABLE order_item (
                class INT, row INT, "item; ref" TEXT REFERENCES "Order Items", PRIMARY KEY (class, row)
            );
            CREATE TABLE concept_tags (id INT PRIMARY KEY);
            CREATE TABLE "2024" (id INT PRIMARY KEY);
            CREATE TABLE "注文" ("番号" INT PRIMARY KEY);
            INSERT INTO "Order Items" VALUES ('x', 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
            INSERT INTO order_item VALUES (1, 2, 'x');
            INSERT INTO concept_tags VALUES (1); INSERT INTO "2024" VALUES (1); INSERT INTO "注文" VALUES (1);
        """)
    )
    assert me.ids() == {"OrderItem:x", "OrderItem2:1:2", "ConceptTag2:1", "Table2024:1", "注文:1"}
    assert me.edges() == {("OrderItem2:1:2", "HAS_ITEM", "OrderItem:x")}
    names = "it_s_50_x_y from_ _ekg_id_ a_b_2 a_b a_b_privacy_class _2nd größe column_ yes line_break"
    assert me.query(f"MATCH (n:OrderItem) RETURN {', '.join(f'n.{name}' for name in names.split())}") == [
        tuple(range(1, 12))
    ]


def test_sqlite_holds_what_it_likes(me):
    report = me.loads(
        me.sqlite("""
            CREATE TABLE tags (name TEXT COLLATE NOCASE PRIMARY KEY, kind TEXT);
            CREATE TABLE things (
                id INTEGER PRIMARY KEY, size INTEGER, seen DATETIME, ok BOOLEAN, loose, twice INT AS (id * 2),
                tag TEXT REFERENCES tags, kind TEXT REFERENCES tags (kind), lost INT REFERENCES gone,
                typo INT REFERENCES tags (nmae)
            );
            CREATE VIRTUAL TABLE found USING fts5 (text);
            CREATE TABLE schema_migrations (version TEXT PRIMARY KEY);
            INSERT INTO tags VALUES ('Red', 'k'), ('Blue', 'k');
            INSERT INTO things (id, size, seen, ok, loose, tag) VALUES (1, 'n/a', 1700000000, 1, 2.5, 'RED');
        """)
    )
    assert me.edges() == {("Thing:1", "HAS_TAG", "Tag:Red")}
    assert me.query("MATCH (t:Thing) RETURN t.size, t.seen, t.ok, t.loose, t.twice") == [
        ("n/a", 1_700_000_000, True, 2.5, 2)
    ]
    assert notes(report, "skipped") == {
        "found": "it is a virtual table",
        "schema_migrations": "it is a migration tool's bookkeeping",
        "things.kind": "no edge, since tags.kind is not unique",
        "things.lost": "no edge, since gone is not mapped",
        "things.typo": "no edge, since tags lacks the columns referred to",
    }
    assert "size: String  # some values do not fit Long" in (me.folder / "mapping.yaml").read_text()


def test_postgres_types_load_without_a_reject(me, postgres):
    source = on_postgres(
        postgres,
        """
        CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN amount AS integer;
        CREATE TABLE codes (code char(4) PRIMARY KEY);
        CREATE TABLE hashes (hash bytea PRIMARY KEY);
        CREATE TABLE things (
            id uuid PRIMARY KEY, price numeric(19, 4), huge numeric, count amount, mood mood, tags text[], doc jsonb,
            span int4range, until date, day date, cash money, wait interval, host inet, picture bytea,
            code varchar(4) REFERENCES codes, hash bytea REFERENCES hashes
        );
        INSERT INTO codes VALUES ('a'); INSERT INTO hashes VALUES ('\\x00ff');
        INSERT INTO things VALUES (
            '00000000-0000-0000-0000-000000000001', 1.5, 12345678901234567890.12, 3, 'ok', '{a,b}', '{"a": 1}', '[1,3)',
            'infinity', '2024-02-29', 2, '1 day', '10.0.0.1', 'x', 'a', '\\x00ff'
        )
        """,
    )
    assert notes(me.loads(source), "skipped") == {"things.picture": "it is binary"}
    names = ["price", "huge", "count", "mood", "tags", "doc", "span", "until", "day", "cash", "wait", "host"]
    assert me.query(f"MATCH (t:Thing) RETURN {', '.join(f't.{name}' for name in names)}") == [
        (
            *(1.5, "12345678901234567890.12", 3, "ok", ["a", "b"], '{"a":1}', "[1,3)", "infinity"),
            *(date(2024, 2, 29).isoformat(), 2.0, "P1DT0S", "10.0.0.1"),
        )
    ]
    assert {edge[2] for edge in me.edges()} == {"Code:a   ", "Hash:00ff"}


SCHEMAS = """
    CREATE SCHEMA sales; CREATE SCHEMA "Odd One";
    CREATE TABLE users (id int PRIMARY KEY);
    CREATE TABLE sales.users (id int PRIMARY KEY, login_id int REFERENCES public.users);
    CREATE TABLE "Odd One".leads (id int PRIMARY KEY, user_id int REFERENCES sales.users);
    CREATE VIEW sales.active AS SELECT id FROM sales.users;
    INSERT INTO users VALUES (1); INSERT INTO sales.users VALUES (1, 1); INSERT INTO "Odd One".leads VALUES (1, 1)
"""


def test_several_schemas(me, postgres):
    me.loads(on_postgres(postgres, SCHEMAS))
    assert me.edges() == {("SalesUser:1", "HAS_LOGIN", "User:1"), ("Lead:1", "HAS_USER", "SalesUser:1")}


def test_choosing_tables(me, postgres, monkeypatch):
    source = on_postgres(postgres, SCHEMAS)
    draft = me.draft(source, "--schema", "SALES")
    assert draft["nodes"]["User"]["schema"] == "sales" and len(draft["nodes"]) == 1
    assert notes(draft, "skipped")["sales.users.login_id"] == "no edge, since users is not mapped"
    assert me.draft(source, "--table", "sales.*", "--exclude", "users")["nodes"].keys() == {"Active"}
    with pytest.raises(SettingsError, match=r'schema "sale"\. Did you mean "sales"'):
        me.draft(source, "--schema", "sale")
    with pytest.raises(SettingsError, match=r'fits "user"\. Did you mean "users"'):
        me.draft(source, "--exclude", "user")
    monkeypatch.setattr("ekg.authoring.inference.MAX_TABLES", 2)
    with pytest.raises(SettingsError, match="has 3 tables, and init drafts at most 2"):
        me.draft(source)


def test_partitioned_and_inherited_tables_give_each_row_once(me, postgres):
    source = on_postgres(
        postgres,
        """
        CREATE TABLE shops (id int PRIMARY KEY);
        CREATE TABLE sales (id int PRIMARY KEY, shop_id int REFERENCES shops) PARTITION BY RANGE (id);
        CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM (0) TO (10);
        CREATE TABLE sales_2 PARTITION OF sales DEFAULT PARTITION BY HASH (id);
        CREATE TABLE sales_2a PARTITION OF sales_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE refunds (id int PRIMARY KEY, sale_id int REFERENCES sales);
        CREATE TABLE payments (number int, shop_id int);
        CREATE TABLE payments_2020 (PRIMARY KEY (number), FOREIGN KEY (shop_id) REFERENCES shops) INHERITS (payments);
        CREATE TABLE cities (name text PRIMARY KEY, shop_id int REFERENCES shops);
        CREATE TABLE capitals (state text) INHERITS (cities);
        INSERT INTO shops VALUES (1); INSERT INTO sales VALUES (1, 1), (11, 1); INSERT INTO refunds VALUES (1, 11);
        INSERT INTO payments_2020 VALUES (4, 1);
        INSERT INTO cities VALUES ('Graz', 1); INSERT INTO capitals VALUES ('Bern', 1, 'CH')
        """,
    )
    report = me.loads(source)
    with_shop = {"Sale:1", "Sale:11", "Payment:4", "City:Graz", "Capital:Bern"}
    assert me.ids() == {"Shop:1", "Refund:1", *with_shop}
    assert me.edges() == {("Refund:1", "HAS_SALE", "Sale:11"), *((row, "HAS_SHOP", "Shop:1") for row in with_shop)}
    assert not report["skipped"]
    assert notes(report, "remarks")["sales"] == "its 3 partitions are read through it"


def test_a_table_that_the_login_may_not_read_is_skipped(me, postgres):
    database = postgres.create_database()
    sql(
        postgres,
        database,
        f"""CREATE TABLE open (id int PRIMARY KEY); CREATE TABLE shut (id int PRIMARY KEY);
        CREATE USER {database} PASSWORD 'pw'; GRANT SELECT ON open TO {database}""",
    )
    draft = me.draft(f"postgres://{database}:pw@{postgres.host}:{postgres.port}/{database}")
    assert draft["nodes"].keys() == {"Open"}
    assert "permission denied" in notes(draft, "skipped")["shut"]


def test_guesses_and_hints_are_marked_and_secrets_left_out(me):
    draft = me.draft(
        me.sqlite("""
            CREATE TABLE users (
                id INTEGER PRIMARY KEY, name TEXT, EMail TEXT, email_sent_at DATETIME, zip TEXT, salary INT,
                description TEXT, password_hash TEXT, updated_at DATETIME
            );
            CREATE INDEX recent ON users (updated_at);
            CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, updated_at DATETIME, user_id INT, salt REAL);
            CREATE TABLE sessions (token TEXT PRIMARY KEY);
            CREATE TABLE readers (email TEXT NOT NULL UNIQUE);
        """)
    )
    users, lines = draft["nodes"]["User"], draft["text"].splitlines()
    classes = {name: kind["privacy_class"] for name, kind in users["properties"].items() if isinstance(kind, dict)}
    assert classes == {"name": "PII", "EMail": "PII", "zip": "QUASI_PII", "salary": "SENSITIVE"}
    assert all(line.endswith("# the class is a guess") for line in lines if "privacy_class" in line)
    assert draft["nodes"]["Product"]["properties"]["name"] == "String"
    assert notes(draft, "skipped").keys() == {"users.password_hash", "sessions.token"}
    assert draft["nodes"]["Session"]["id"] == "f'Session:{token(token)}'"
    assert "password_hash" not in users["properties"]
    assert [line for line in lines if "change_mode" in line] == [
        "    change_mode: hash  # or timestamp, with watermark_column: updated_at, which is indexed"
    ]
    assert "    to_id: f'User:{user_id}'  # a guess" in lines
    assert "in logs" in notes(draft, "remarks")["readers.email"]


def test_rows_with_a_tenant_are_all_read_unless_the_user_has_one(me, monkeypatch):
    source = me.sqlite("CREATE TABLE hubs (id INT PRIMARY KEY, gsr_client_id TEXT); INSERT INTO hubs VALUES (1, 'x')")
    with monkeypatch.context() as patch:
        patch.setenv("GSR_CLIENT_ID", "11111111-1111-1111-1111-111111111111")
        assert me.draft(source)["nodes"]["Hub"]["scoped"] is True
    me.loads(source)
    assert me.ids() == {"Hub:1"}


def test_mariadb_types_and_keys_that_ignore_case(me, mariadb):
    script = """
        SET sql_mode = '';
        CREATE TABLE tags (name varchar(9) PRIMARY KEY);
        CREATE TABLE things (
            id bigint unsigned PRIMARY KEY, ok tinyint(1), stars tinyint(1), flag bit(1), born date, size enum('s'),
            made year, price decimal(8, 2), tag varchar(9), FOREIGN KEY (tag) REFERENCES tags (name)
        );
        INSERT INTO tags VALUES ('Red'); INSERT INTO things VALUES (1, 1, 5, 1, '0000-00-00', 's', 2024, 1.5, 'RED')
    """
    mariadb.run(database := mariadb.create_database(), script)
    me.loads(url(mariadb, database, "mysql"))
    assert me.edges() == {("Thing:1", "HAS_TAG", "Tag:Red")}
    assert me.query("MATCH (t:Thing) RETURN t.ok, t.stars, t.flag, t.born, t.size, t.made, t.price") == [
        (True, 5, True, "0000-00-00", "s", 2024, 1.5)
    ]
