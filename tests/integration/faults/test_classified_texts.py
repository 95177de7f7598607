"""Case 47: classified text never reaches a remote embedder by default. The endpoint is a stand-in."""

import orjson
import pytest

from ekg.embeddings import open_store
from ekg.workspace import Workspace
from tests.integration.embeddings.conftest import TEXT, command, endpoint, make_shop, openai_server  # noqa: F401

OPEN = ["boils fast", "kept me dry", "red umbrella", "steel kettle"]
PII = {"privacy_class": "PII"}


@pytest.fixture
def sent(endpoint):  # noqa: F811
    return endpoint.take


@pytest.fixture
def shop_in(make_shop):  # noqa: F811
    return make_shop


def fail_to_embed(shop):
    """A run that stores the texts, and leaves them pending."""
    assert shop.pipeline(embeddings_model="no-such-model", ekg_embeddings_secret_ref="none").run().embeddings.error


def test_every_class_protects_except_the_four_open_ones(shop_in, sent):
    shop = shop_in()
    protected, unprotected = ["QUASI_PII", "PHI", "restricted"], ["non_pii", "Public", "INTERNAL", "None"]
    for at, name in enumerate(protected + unprotected):
        for kind in ("privacy_class", "security_class"):
            column = f"'{kind} {name}'"
            shop.attribute(shop.people, f"{kind}{at}", source_column=column, **{kind: name}, **TEXT)
    shop.run()
    assert sent() == sorted([*OPEN, *(f"{k}_class {name}" for k in ("privacy", "security") for name in unprotected)])


def test_what_is_made_from_a_classified_column_is_withheld(shop_in, sent):
    shop = shop_in()
    shop.sql("ALTER TABLE person ADD job TEXT DEFAULT 'cook'")
    shop.node("Paused", "person", "f'X{id}'", {"name": PII}, is_active=False)
    made = {
        "again": {"source_column": "NAME"},
        "upper": {"source_column": "upper(\"name\") || '!'"},
        "card": {"source_column": "job", "transform_expr": "f'{value}: {name}'"},
        "inside": {"source_column": "name", "security_class": "INTERNAL"},
        "initial": {"source_column": "substr(name, 1, 1)", "privacy_class": "NON_PII"},
        "job": {},
    }
    for name, columns in made.items():
        shop.attribute(shop.people, name, **columns, **TEXT)
    author = "(SELECT 'by ' || p.name FROM person p WHERE p.id = review.person)"
    shop.attribute(shop.reviews, "author", source_column=author, **TEXT)
    queries = [
        "SELECT id, 'Mr ' || name AS title, upper(job) AS work FROM person",
        "WITH p(id, title, work) AS (SELECT * FROM person) SELECT * FROM p",
    ]
    for at, query in enumerate(queries):
        shop.node(f"Q{at}", {"override_query": query}, f"f'Q{at}-{{id}}'", {"title": TEXT, "work": TEXT})
    assert shop.run().embeddings.withheld == 14
    assert sent() == sorted([*OPEN, "A", "B", "cook", "COOK"])
    assert '"card" is not sent to the embedder, since "name" may hold PII' in command(shop, "check").stdout


@pytest.mark.parametrize("store", ["duckdb", "vedana"])
def test_stored_texts_follow_the_edit_of_another_mapping(shop_in, sent, store):
    shop = shop_in(store)
    fail_to_embed(shop)
    sent()
    shop.edit(shop.reviews, is_active=False)
    marker = shop.node("Note", "review", "f'N{id}'", {"body": PII}, is_active=False)
    result = shop.run().embeddings
    assert (sent(), result.withheld, result.pending) == (["red umbrella", "steel kettle"], 2, 0)
    if store == "vedana":
        assert shop.pg("SELECT from_node_type, count(*) FROM edges GROUP BY 1") == [("Person", 2)]
    shop.fields["embeddings_dim"] = 32
    shop.run("full")
    shop.search("a question")
    assert sent() == ["a question", "red umbrella", "steel kettle"]
    shop.edit(shop.reviews, is_active=True)
    shop.remove(marker)
    shop.run()
    assert sent() == ["boils fast", "kept me dry"]
    assert not shop.verify().has_drift


def test_a_text_from_a_classified_column_stays_withheld_until_its_row_is_read_again(shop_in, sent):
    shop = shop_in()
    shop.set_attribute(shop.people, "name", **PII)
    shop.attribute(shop.people, "title", source_column="name", **TEXT)
    shop.run()
    shop.set_attribute(shop.people, "title", source_column="'someone'")
    shop.edit(shop.people, is_active=False)
    shop.run()
    assert sent() == OPEN
    shop.edit(shop.people, is_active=True)
    shop.run()
    assert sent() == ["someone"]


def test_texts_that_the_release_left_unmarked_are_withheld_and_nothing_is_embedded_again(shop_in, sent):
    shop = shop_in()
    shop.set_attribute(shop.people, "name", privacy_class="PHI", **TEXT)
    shop.run()
    assert sent() == OPEN
    with Workspace(shop.settings(), read_only=False) as workspace:
        store = open_store(workspace, read_only=False)
        note = orjson.loads(store.note())
        note["tally"][2] = 0
        store.set_note(orjson.dumps({name: note[name] for name in ("run", "filled", "census", "tally")}).decode())
        texts = f"{store.name}.texts"
    shop.fields["vector_db_path"] = shop.folder / "vectors.duckdb"
    shop.store("vector", f"UPDATE {texts} SET is_classified = false")
    assert shop.run().embeddings.withheld == 2
    assert sent() == []
    assert not shop.verify().has_drift
