"""Case 46: `init` leaves out secrets and card numbers, and classes other personal data. All values are made up."""

import hashlib
import json
import random
import re
import sqlite3
from contextlib import closing

import pytest

from tests.integration.init import conftest
from tests.integration.init.newcomer import notes, on_postgres, url

me, mariadb = conftest.me, conftest.mariadb

CARDS = ["4111111111111111", "5555555555554444", "378282246310005"]
BCRYPT = "$2b$12$" + "abcdefghijklmnopqrstuv" * 2 + "wxyzABCDE"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"

# By table, as AdventureWorks, Pagila, WordPress, Django, Rails and OpenStreetMap have them, and in other styles.
NAMES = {
    "left out": """
        password: passwordhash passwordsalt PasswordHash PASSWORDSALT hash
        creditcard: cardnumber CardNumber creditcardnumber cc_num CCNumber cardno number cvv2 Kreditkarte
        wp_users: user_pass user_activation_key userpass post_password
        users: password pass pass_crypt pass_salt passhash pwdhash pw_hash hashedpassword encrypted_password pin salt
        users: password_digest reset_password_token confirmation_token remember_digest otp_secret otp_backup_codes
        users: SecurityStamp apikey APIKey clientsecret refreshtoken accesstoken privatekey secretaccesskey password2
        users: dbpassword kundenpasswort password_hint totp_seed
        authtoken_token: key
        api_keys: key
        django_session: session_key session_data
        sessions: session_id data
    """,
    "PII": """
        person: emailaddress EmailAddress EMAILADDRESS phonenumber nationalidnumber NationalIDNumber firstname loginid
        person: middlename lastname birthdate dateofbirth addressline1 AddressLine2 homephone mobilenumber faxnumber
        person: socialsecuritynumber passportnumber driverslicense taxid ipaddress custemail name loyalty_card_number
        address: address address2 phone
        wp_users: user_login user_nicename user_email display_name
        wp_comments: comment_author comment_author_email comment_author_IP
        users: username unconfirmed_email current_sign_in_ip lastloginip creation_ip new_email home_lat home_lon
        phones: number
    """,
    "QUASI_PII": "person: postalcode PostalCode zipcode postcode gender maritalstatus",
    "SENSITIVE": "person: salary annualsalary yearlyincome",
    None: """
        trips: passenger_count passengers compass bypass passage passed pass_rate boarding_pass mountain_pass name
        hub_customer: customer_hash_key hashkey hash_diff hashdiff customer_hk hk_customer record_source business_key
        products: ean gtin sku product_key productnumber checksum hash md5 headphones microphone unisex hotel
        products: shipping description zipper cardinality discard spinner title key value number code automobile
        person: emailpromotion emailaddressid addresstypeid phonenumbertypeid creditcardid cardtype salariedflag
        person: email_verified_at password_changed_at password_algorithm token_type secretary public_key rowguid
        person: membership has_password namestyle businessentityid modifieddate web_address tokenizer
        link_order: hk_address address_hk address_hash_key email_hashdiff addresskey hash_key_phone
        wp_postmeta: meta_key meta_value
    """,
}


def verdicts(draft):
    """By table and column: its class, or that it is left out."""
    found = dict.fromkeys(notes(draft, "skipped"), "left out")
    for node in draft["nodes"].values():
        for name, kind in node["properties"].items():
            found[f"{node['table']}.{name}"] = kind.get("privacy_class") if isinstance(kind, dict) else None
    return found


def test_names_in_any_style(me):
    expected, script = {}, []
    for verdict, text in NAMES.items():
        for table, _, names in (line.strip().partition(": ") for line in text.strip().splitlines()):
            for name in names.split():
                # A table each, since some names differ only in case.
                own = f"t{len(script)}_{table}"
                state = ", payload TEXT" * (table == "sessions")
                script.append(f'CREATE TABLE {own} (pk INTEGER PRIMARY KEY, "{name}" TEXT{state});')
                expected[f"{own}.{name}"] = verdict
    found = verdicts(me.draft(me.sqlite("BEGIN;" + "".join(script) + "COMMIT")))
    assert {name: found[name] for name in expected if found[name] != expected[name]} == {}


def test_the_type_tells_a_secret_from_a_quantity(me):
    names = ["salt", "tokens", "session_key", "emails", "phone_calls", "cvv", "pin", "card_number", "phone", "ssn"]
    script = f"CREATE TABLE users (id INTEGER PRIMARY KEY, {', '.join(f'{name} BIGINT' for name in names)})"
    found = verdicts(me.draft(me.sqlite(script)))
    assert [found[f"users.{name}"] for name in names] == [*[None] * 5, *["left out"] * 3, "PII", "PII"]


def with_check_digit(body, weights):
    return body + str(-sum(weights(int(digit), at) for at, digit in enumerate(reversed(body))) % 10)


def test_values_under_names_that_say_nothing(me):
    draw = random.Random(1)

    def digits(first, length):
        return [first + "".join(draw.choices("0123456789", k=length - len(first))) for _ in range(60)]

    def gtin(body):
        return with_check_digit(body, lambda digit, at: digit * (3 - at % 2 * 2))

    def luhn(body):
        return with_check_digit(body, lambda digit, at: sum(divmod(digit * (2 - at % 2), 10)))

    samples = {
        "left out": [
            CARDS,
            [int(card) for card in CARDS],
            ["4111 1111 1111 1111", "5555-5555-5555-4444", "cash"],
            ["called back", f"paid with {CARDS[0]}.", "no answer"],
            ["", "!", BCRYPT],
            ["$argon2id$v=19$m=65536,t=3,p=4$c29tZXNhbHQ$RdescudvJCsgt3ub"],
            ["$6$saltsalt$" + "a1B2" * 21],
            ["$1$saltsalt$" + "a1" * 11],
            ["$P$B" + "a1B" * 10],
            ["pbkdf2_sha256$600000$salt$aGFzaGhhc2g="],
            [JWT],
            ["-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\n"],
            ["sk_" + "live_" + "a1" * 12],
            ["postgresql://app:hunter2@db/shop"],
            ['{"host": "db", "password": "hunter2"}'],
        ],
        "PII": [
            ["ann@example.com", "bo@example.org"],
            ["no answer", "write to ann@example.com", "later"],
            ["+49 30 901820", "(555) 010-4477", "555-010-4478", "020 7946 0958"],
            ["+14155550100"],
            ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32"],
            ["DE89 3704 0044 0532 0130 00"],
            ["078-05-1120"],
            ["192.0.2.17", "2001:db8::1"],
            ['{"lastName": "Lee"}'],
        ],
        None: [
            list(map(gtin, digits("40", 12))),
            list(map(gtin, digits("30", 13))),
            list(map(luhn, digits("35", 14))),
            digits("4", 16),
            list(map(int, digits("17", 16))),
            [draw.random() for _ in range(60)],
            [hashlib.md5(bytes([n])).hexdigest() for n in range(60)],
            [hashlib.sha256(bytes([n])).hexdigest().upper() for n in range(60)],
            ["41111111-1111-1111-8111-111111111111", "00000000-4111-1111-1111-1111a1111111"],
            ["2024-01-31", "01/02/2024", "01.02.2024 10:00"],
            ["978-0-306-40615-7", "0-306-40615-2"],
            ["1.2.3.4", "10.0.1.2"],
            ["+48.2081743", "+16.3738189"],
            ["$1$2$3", "$5.00", "logo@2x.png", "git@example.com:shop.git", "https://example.com:8080/a@b"],
            ["-----BEGIN CERTIFICATE-----", '{"colour": "red", "token_count": 3}'],
        ],
    }
    columns = {f"c{at}": item for at, item in enumerate((v, values) for v in samples for values in samples[v])}
    with closing(sqlite3.connect("shop.db")) as shop, shop:
        shop.execute(f"CREATE TABLE things (id INTEGER PRIMARY KEY, {', '.join(columns)})")
        for at in range(60):
            row = [at, *(values[at] if at < len(values) else None for _, values in columns.values())]
            shop.execute(f"INSERT INTO things VALUES ({', '.join('?' * len(row))})", row)
    found = verdicts(me.draft("shop.db"))
    assert [item for name, item in columns.items() if found[f"things.{name}"] != item[0]] == []
    said = me.types("init", "shop.db") + (me.folder / "mapping.yaml").read_text()
    assert "things.c0: it holds card numbers" in said and "things.c4: it holds password hashes" in said
    assert [
        value for _, values in columns.values() for value in values if len(str(value)) > 9 and str(value) in said
    ] == []


TOKEN = "9944b09199c62bcf9418ad846dd0e4bbdfc6ee4b"
SHOP = f"""
    CREATE TABLE people (id int PRIMARY KEY, contact varchar(99), extra text);
    CREATE TABLE wallets (code varchar(20) PRIMARY KEY, person_id int, FOREIGN KEY (person_id) REFERENCES people (id));
    CREATE TABLE cards (id int PRIMARY KEY, digits bigint NOT NULL UNIQUE);
    CREATE TABLE grants (token varchar(40) PRIMARY KEY, serial int NOT NULL UNIQUE);
    CREATE TABLE holders (
        person_id int, wallet varchar(20), PRIMARY KEY (person_id, wallet),
        FOREIGN KEY (person_id) REFERENCES people (id), FOREIGN KEY (wallet) REFERENCES wallets (code)
    );
    CREATE TABLE sales (
        id int PRIMARY KEY, paid_with bigint, via varchar(40), unused varchar(20), copy varchar(40),
        FOREIGN KEY (paid_with) REFERENCES cards (digits), FOREIGN KEY (via) REFERENCES grants (token),
        FOREIGN KEY (unused) REFERENCES wallets (code)
    );
    CREATE TABLE options (id int PRIMARY KEY, option_name varchar(40), option_value text);
    INSERT INTO people VALUES (1, 'ann@example.com', '{BCRYPT}');
    INSERT INTO wallets VALUES ('{CARDS[0]}', 1); INSERT INTO holders VALUES (1, '{CARDS[0]}');
    INSERT INTO cards VALUES (7, {CARDS[1]}); INSERT INTO grants VALUES ('{TOKEN}', 3);
    INSERT INTO sales VALUES (5, {CARDS[1]}, '{TOKEN}', NULL, '{TOKEN}');
    INSERT INTO options VALUES (1, 'blogname', 'Shop'), (2, 'mailserver_pass', 'hunter2')
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mariadb"])
def test_no_secret_reaches_the_graph_as_a_property_an_id_or_an_end(me, kind, request):
    if kind == "mariadb":
        server = request.getfixturevalue("mariadb")
        server.run(database := server.create_database(), SHOP)
        source = url(server, database, "mysql")
    else:
        source = me.sqlite(SHOP) if kind == "sqlite" else on_postgres(request.getfixturevalue("postgres"), SHOP)
    report = me.loads(source)
    held = json.dumps([report, me.query("MATCH (n) RETURN n"), me.query("MATCH ()-[r]->() RETURN r")])
    assert [secret for secret in (*CARDS, TOKEN, BCRYPT, "hunter2") if secret in held] == []
    (wallet,) = (node for node in me.ids() if re.fullmatch("Wallet:[0-9a-f]{32}", node))
    assert me.edges() == {
        ("Sale:5", "PAID_WITH", "Card:7"),
        ("Sale:5", "VIA", "Grant:3"),
        (wallet, "HAS_PERSON", "Person:1"),
        ("Person:1", "HOLDERS", wallet),
    }
    assert not any(card.encode() in (me.folder / "run.duckdb").read_bytes() for card in CARDS)
    assert me.query("MATCH (p:Person) RETURN p.contact__privacy_class") == [("PII",)]
    skipped = notes(report, "skipped")
    assert skipped["wallets.code"] == "it holds card numbers"
    assert {"holders.wallet", "sales.unused", "sales.copy", "options.option_value"} <= skipped.keys()
    assert "via" not in me.draft(source, "--table", "sales")["nodes"]["Sale"]["properties"]


def test_a_column_that_is_empty_in_the_first_rows(me, postgres):
    script = f"""
        CREATE TABLE things AS SELECT n AS id, CASE n WHEN 6000 THEN '{JWT}' END AS late FROM generate_series(1, 6000) n
    """
    assert notes(me.draft(on_postgres(postgres, script)), "skipped") == {"things.late": "it holds signed tokens"}


def test_a_card_number_that_is_a_files_key_becomes_a_token(me):
    (folder := me.folder / "exports").mkdir()
    (folder / "accounts.csv").write_text("account_no,kind\n" + "".join(f"{card},gold\n" for card in CARDS))
    (folder / "sales.csv").write_text("id,account_no\n" + "".join(f"{n},{card}\n" for n, card in enumerate(CARDS)))
    assert notes(me.loads("exports"), "skipped").keys() == {"accounts.account_no", "sales.account_no"}
    assert me.query("MATCH (n)-->(:Account) RETURN n._ekg_id ORDER BY n.id") == [("Sale:0",), ("Sale:1",), ("Sale:2",)]
    assert not any(card in json.dumps(me.query("MATCH (n) RETURN n")) for card in CARDS)
