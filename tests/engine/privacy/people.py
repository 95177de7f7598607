"""People whose ids hold their emails, and what they bought."""

from ekg.erasure import erase, undo_erasure

ANN, BOB = "ann.archer@example.org", "bob.baker@example.org"
ANNS_VALUES = (ANN, "Ann Archer-Quill", "Ann's wrapping paper")
RULES = {"PII": "hash", "QUASI_PII": "redact"}


def load_people(site, mode="hash", person_id="f'Person:{COLUMN}'", policy=None):
    """Make the tables and the mappings, and give the mappings' ids. `COLUMN` stands for the column with the email."""
    at = "at TIMESTAMP DEFAULT '2024-01-01 10:00:00'"
    site.sql(f"""
        CREATE TABLE person (email TEXT, name TEXT, born DATE, age TEXT, town TEXT, {at});
        CREATE TABLE sale (id INTEGER, buyer TEXT, note TEXT, n TEXT, {at});
        INSERT INTO person (email, name, born, age, town) VALUES
            ('{ANN}', 'Ann Archer-Quill', '1984-05-06', '41', 'Leeds'), ('{BOB}', 'Bob Baker', NULL, '30', 'York');
        INSERT INTO sale (id, buyer, note, n) VALUES
            (1, '{ANN}', 'Ann''s wrapping paper', '1'), (2, '{BOB}', 'Tape', '1'), (3, '{ANN}', NULL, '2')
    """)
    tracked = {"change_mode": mode, "watermark_column": "at"}
    properties = {
        "email": {"privacy_class": "PII"},
        "name": {"privacy_class": "pii"},
        "born": {"data_type": "Date", "privacy_class": "QUASI_PII"},
        "age": "Int",
        "town": {"privacy_class": "NON_PII"},
    }
    person, buyer = (person_id.replace("COLUMN", name) for name in ("email", "buyer"))
    edge = f"'Bought:' + str(id) + ':' + {buyer}", buyer, "f'Sale:{id}'", {"note": "String", "n": "Int"}
    ids = {
        "Person": site.node("Person", "person", person, properties, **tracked),
        "Sale": site.node("Sale", "sale", "f'Sale:{id}'", **tracked),
        "BOUGHT": site.edge("BOUGHT", "sale", *edge, ends=("Person", "Sale"), **tracked),
    }
    site.policy("analytics", policy or RULES)
    return ids


def erasing(site, *ids, **options):
    return erase(site.settings(), ids, **options)


def undoing(site, *ids):
    return undo_erasure(site.settings(), ids)


def towns(site):
    return sorted(props["town"] for label, props in site.graph()[0].values() if label == "Person")


def holders(site, *texts):
    """Where any of the texts can be found, in any letter case: in the bytes of a file, or by a query on a server."""
    places = {p.name: p.read_bytes() for p in site.folder.rglob("*") if p.is_file() and p.name != "source.db"}
    if site.postgres:
        tables = site.store(
            "run", "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname ~ '^(meta|run)$'"
        )
        places |= {table: repr(site.store("run", f"SELECT t::text FROM {table} t")).encode() for (table,) in tables}
    if site.neo4j:
        with site.target() as target:
            found = [target.query(f"MATCH {pattern} RETURN properties(e)")[1] for pattern in ("(e)", "()-[e]->()")]
        places["graph"] = repr(found).encode()
    return {name for name, data in places.items() if any(text.lower().encode() in data.lower() for text in texts)}
