"""Which properties and ids a policy masks, and which policies are refused."""

import re
from dataclasses import replace
from datetime import date

import pytest

from ekg.errors import MappingError
from ekg.model.chunk import Outcome
from ekg.model.expressions import Expression, with_tokens
from ekg.model.mapping import Attribute, DataSource, Mapping, SourceTable
from ekg.model.masking import Masking
from ekg.model.policy import Policy, Rule
from ekg.model.raw_batch import RawBatch
from ekg.model.tenant_key import TenantKey
from ekg.shape.shaper import Shaper

SHOP = DataSource("shop", "psycopg2")
KEY = TenantKey("s" * 32, "tenant")
EMAIL = Attribute("email", "email", privacy_class="PII")
ID, START, END = "id_column_expr", "from_id_column_expr", "to_id_column_expr"


def node(label, table, id_expr, *attributes, **settings):
    table = SourceTable(SHOP, override_query=table) if " " in table else SourceTable(SHOP, None, table)
    attributes = tuple(Attribute(item, item) if isinstance(item, str) else item for item in attributes)
    return Mapping(label, label, table, label, id_expr, attributes=attributes, **settings)


def edge(id_expr, start, *attributes, from_label="Person"):
    ends = {START: start, END: "f'Sale:{id}'", "from_label": from_label, "to_label": "Sale"}
    return node("BOUGHT", "sale", id_expr, *attributes, is_edge=True, **ends)


def masking(rules, *mappings):
    def rule(name, text):
        return Rule(name, "transform", text) if "value" in text else Rule(name, text)

    return Masking(Policy("p", tuple(rule(*item) for item in rules.items())), mappings)


def masks(rules, *mappings):
    """All that is masked, by mapping: each property with its mask, and each id."""
    made = masking(rules, *mappings)
    assert not made.problems
    return {
        m.name: {a.target_property: a.mask for a in m.attributes if a.mask} | dict.fromkeys(m.masked_ids, "id")
        for m in made.masked
    }


@pytest.mark.parametrize(
    ("privacy", "security", "rules", "mask"),
    [
        ("PII", None, {}, "drop"),
        (" quasi-pii", None, {"Quasi PII": "keep"}, None),
        ("non_pii", "Internal", {}, None),
        (None, "INTERNAL", {"INTERNAL": "redact"}, "redact"),
        ("PII", "SECRET", {"PII": "hash", "SECRET": "keep"}, "hash"),
        ("PII", "SECRET", {"PII": "keep"}, "drop"),
        ("PII", "SECRET", {"PII": "value[:1]", "SECRET": "hash"}, "hash"),
        ("PII", "SECRET", {"PII": "value[:1]", "SECRET": "keep"}, "transform: value[:1]"),
        ("HEALTH", None, {"PII": "keep"}, "drop"),
    ],
)
def test_the_stricter_class_decides_for_a_column_and_all_that_is_made_from_it(privacy, security, rules, mask):
    own = Attribute("x", "x", privacy_class=privacy, security_class=security)
    derived = Attribute("upper(x)", "a"), Attribute("y", "b", transform_expr="value + x"), "y"
    assert masks(rules, node("P", "t", "id", own, *derived))["P"] == (dict.fromkeys("xab", mask) if mask else {})


@pytest.mark.parametrize("from_label", ["Person", None])
def test_a_class_follows_an_id_to_the_ends_of_its_edges_and_their_columns(from_label):
    person = node("Person", "person", "f'Person:{shop}:{email}'", EMAIL, "shop")
    extra = replace(node("Person", "extra", "'Person:' + str(s) + ':' + mail", "mail", "s"), name="Extra")
    sale = node("Sale", "sale", "f'Sale:{id}'", "buyer", "shop", "id")
    bought = edge("f'B:{id}:{buyer}'", "f'Person:{shop}:{buyer.lower()}'", from_label=from_label)
    assert masks({"PII": "hash"}, person, extra, sale, bought) == {
        "Person": {"email": "hash", ID: "id"},
        "Extra": {"mail": "hash", ID: "id"},
        "Sale": {"buyer": "hash"},
        "BOUGHT": {ID: "id", START: "id"},
    }
    assert not any(masks({"PII": "keep"}, person, extra, sale, bought).values())


def test_a_class_on_an_end_reaches_the_node_and_an_id_with_a_token_stays():
    buyer = Attribute("buyer", "buyer", privacy_class="PII")
    for call, ids in ("str", {ID: "id"}), ("token", {}):
        person = node("Person", "person", f"'Person:' + {call}(email)", "email")
        found = masks({}, person, edge("f'B:{id}'", f"'Person:' + {call}(buyer)", buyer))
        assert found["Person"] == {"email": "drop"} | ids


@pytest.mark.parametrize(
    "query",
    [
        "WITH a AS (SELECT id, email AS m, town FROM person) SELECT id, lower(m) AS x, town AS y FROM a",
        "WITH a (id, x, y) AS (SELECT id, email, town FROM person) SELECT * FROM a WHERE d = '{gsr_sdts}'",
        "SELECT id, name AS x, town AS y FROM shop UNION ALL (SELECT id, email, town FROM person)",
        "SELECT s.id, (SELECT max(`email`) FROM person p WHERE p.id = s.id) AS x, s.note AS y FROM sale s",
        "SELECT TOP 5 * FROM (SELECT id, [email] AS x, town y FROM person) t",
    ],
)
def test_a_class_is_traced_through_a_query(query):
    found = masks({"PII": "hash"}, node("Person", "person", "f'P{id}'", EMAIL), node("Q", query, "f'Q{id}'", "x", "y"))
    assert found["Q"] == {"x": "hash"}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, x FROM person, unnest(ARRAY[email]) x",
        "SELECT id, x FROM shop UNION SELECT * FROM person",
        "SELECT id, to_json(t) AS x FROM (SELECT * FROM person) t",
    ],
)
def test_a_query_that_cannot_be_traced_is_refused_until_its_columns_have_classes(query):
    person = node("Person", "person", "f'P{id}'", EMAIL)
    assert any('"x" cannot be traced' in text for _, text in masking({}, person, node("Q", query, "id", "x")).problems)
    stated = (Attribute(name, name, privacy_class="NON_PII") for name in ("x", "id"))
    assert masks({}, person, node("Q", query, "id", *stated))["Q"] == {}


@pytest.mark.parametrize(
    ("rules", "attribute", "message"),
    [
        ({"PII": "hush"}, EMAIL, 'no action "hush"'),
        ({"PII": "hash", "pii": "keep"}, EMAIL, "named twice"),
        ({"PII": "value + name"}, EMAIL, 'reads "name"'),
        ({"PII": "value +"}, EMAIL, "not valid Python"),
        ({"PII": "value.year"}, EMAIL, "does not fit the type String"),
        ({"PII": "value.upper()"}, replace(EMAIL, data_type="Long"), "does not fit the type Long"),
        ({"PII": "hash"}, replace(EMAIL, data_type="Bool"), "hash does not fit a Bool"),
        ({"PII": "value[:1]", "SECRET": "value[:2]"}, replace(EMAIL, security_class="SECRET"), "differently"),
        ({"PII": "keep"}, replace(EMAIL, privacy_class="NONPII"), '"NONPII". Did you mean "NON_PII"'),
        ({}, Attribute("at", "at", "DateTime", privacy_class="PII"), 'stores the greatest "at"'),
    ],
)
def test_a_policy_that_cannot_be_followed_is_refused(rules, attribute, message):
    made = masking(rules, node("P", "t", "id", attribute, change_mode="timestamp", watermark_column="at"))
    assert any(message in text for _, text in made.problems), made.problems


def test_each_action_on_values():
    names = {"hash": "PII", "redact": "SENSITIVE", "drop": "SECRET", "year": "QUASI_PII"}
    attributes = [Attribute("day", name, "Date", privacy_class=value) for name, value in names.items()]
    attributes += [
        Attribute("mail", "host", privacy_class="HOST"),
        Attribute("day", "own", transform_expr="token(value)"),
    ]
    rules = {"PII": "hash", "SENSITIVE": "redact", "QUASI_PII": "value.year", "HOST": "value.split('@')[1]"}
    (mapping,) = masking(rules, node("P", "t", "id", *attributes[:-1])).masked
    mapping = replace(mapping, attributes=(*mapping.attributes, attributes[-1]))
    columns = {"id": [1, 2, 3], "day": [date(1984, 5, 6), None, None], "mail": ["a@b", None, "nobody"]}
    chunk = Shaper(mapping, "", key=KEY).shape(RawBatch(columns))
    token = KEY.token("1984-05-06")
    assert [values[0] for values in chunk.columns.values()] == [token, "[redacted]", None, 1984, "b", token]
    assert {values[1] for values in chunk.columns.values()} == {None}
    rejected = chunk.keys.to_pylist()[2]
    assert (rejected["outcome"], rejected["reason"].partition(",")[0]) == (
        Outcome.REJECTED,
        "in the policy's transform",
    )


def test_a_token_depends_on_the_tenant_and_can_be_found_from_the_clear_id():
    expression = Expression("f'P:{shop}:{token(email.lower())}'", KEY)
    stored, absent = expression.evaluate({"shop": [1, 1], "email": ["A:b@x", None]}, 2)[0]
    assert re.fullmatch("P:1:[0-9a-f]{32}", stored) and absent is None
    assert stored in with_tokens(expression.outline, "P:1:a:b@x", KEY.token)
    assert KEY.token(7) == KEY.token("7") != TenantKey("s" * 32, "other").token(7)
    with pytest.raises(MappingError, match="takes one value"):
        Expression("token(a, b)")
