"""Values reach the graph exactly, or their row is rejected with the column named."""

import pytest

from ekg.commands.rejects import list_rejects
from graph.records import Batch, Kind
from tests.customers import LATER, create_tables, held, map_customers
from tests.kit import Site

CLASSIFIED = {"privacy_class": "PII", "security_class": "SECRET"}
TEXTS = ["$5", "O'Neil", "a\\b", "a;b", "a\nb", "", '{"a": [1, "b,c"]}', "100%s", "a`b"]


@pytest.fixture(params=["ladybug", "neo4j"])
def postgres_site(request, tmp_path, postgres):
    return Site(tmp_path, postgres, request.getfixturevalue("neo4j") if request.param == "neo4j" else None)


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_a_null_or_an_unmapped_attribute_takes_its_companions_along(site, mode):
    create_tables(site)
    map_customers(site, mode, {"email": CLASSIFIED | {"transform_expr": "value.upper()"}})
    site.run()
    with site.target() as target:
        target.write_batch(Batch(Kind("Customer"), ["C1", "C2"], columns={"score": [1, 2]}))

    site.sql(f"UPDATE customer SET email = NULL, at = {LATER} WHERE id = 1")
    site.run()
    email = {"email": "2@X", "email__privacy_class": "PII", "email__security_class": "SECRET"}
    assert held(site) == {"C1": {"score": 1}, "C2": {"score": 2, **email}}

    site.store("meta", "DELETE FROM meta.attribute_mapping")
    site.run()
    assert held(site) == {"C1": {"score": 1}, "C2": {"score": 2}}


def test_driver_types_convert_as_documented_and_are_never_rounded(postgres_site):
    site = postgres_site
    site.sql(r"""
        CREATE TABLE odd (id UUID, amount NUMERIC, doc JSONB, blob BYTEA);
        INSERT INTO odd VALUES ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 12345678901234567890.12,
                                '{"b": [2, null], "aa": 0.10000000000000000001}', '\x00ff')
    """)
    site.node("Odd", "odd", "id", dict.fromkeys(["id", "amount", "doc", "blob"], "String"))
    site.node("Rounded", "odd", "blob", {"amount": "Double"})
    assert [site.run().totals["written"] for _ in range(2)] == [1, 0]

    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    doc = '{"aa":0.10000000000000000001,"b":[2,null]}'
    assert site.graph()[0] == {
        key: ("Odd", {"id": key, "amount": "12345678901234567890.12", "doc": doc, "blob": "00ff"})
    }
    (reject,), _ = list_rejects(site.settings(), [], 10)
    assert (reject.mapping, reject.id, reject.column) == ("Rounded", "00ff", "amount")
    assert "String" in reject.reason
    assert not site.verify().has_drift


@pytest.mark.parametrize(("column_type", "data_type"), [("DATE", "Date"), ("TIMESTAMPTZ", "DateTime")])
def test_a_date_that_python_cannot_hold_rejects_only_its_row(postgres_site, column_type, data_type):
    site = postgres_site
    site.sql(f"""
        CREATE TABLE event (id INTEGER, day {column_type});
        INSERT INTO event VALUES (1, '2024-03-01'), (2, '0044-03-15 BC'), (3, '-infinity'), (4, 'infinity')
    """)
    site.node("Event", "event", "'E' + str(id)", {"day": data_type})
    site.node("Text", "event", "'T' + str(id)", {"day": "String"})
    assert site.run().exit_code == 3

    rejects, _ = list_rejects(site.settings(), [], 10)
    assert {(reject.id, reject.column) for reject in rejects} == {("E2", "day"), ("E3", "day"), ("E4", "day")}
    assert set(held(site, "Event")) == {"E1"}
    texts = held(site, "Text")
    assert texts["T2"]["day"].endswith(" BC") and texts["T3"] == {"day": "-infinity"}


@pytest.mark.parametrize("mode", ["full", "incremental"])
def test_awkward_text_round_trips_in_values_and_ids(site, mode):
    site.sql("CREATE TABLE note (name TEXT, body TEXT)")
    for text in TEXTS:
        site.sql("INSERT INTO note VALUES (%s, %s)", text, text)
    site.node("Note", "note", "'N' + name", {"body": "String"})
    site.edge("CITES", "note", "'E' + name", "'N' + name", "'N' + name", {"body": "String"})
    for copies in 1, 2:
        site.run(mode)
        assert site.graph() == (
            {f"N{text}": ("Note", {"body": text * copies}) for text in TEXTS},
            {f"E{text}": ("CITES", f"N{text}", f"N{text}", {"body": text * copies}) for text in TEXTS},
        )
        site.sql("UPDATE note SET body = body || body")
