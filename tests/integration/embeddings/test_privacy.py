"""Vector stores obey a policy and an erasure."""

import pytest

from ekg.erasure import erase
from tests.engine.privacy.people import holders

STORES = ["duckdb", "pgvector", "vedana"]


def stored_in(shop, *texts):
    """The files, and the tables on the pgvector server, that hold any of the texts."""
    found = holders(shop, *texts)
    listing = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information)'"
    for (table,) in shop.pg(listing) if shop.server else ():
        rows = repr(shop.pg(f"SELECT t::text FROM {table} t"))
        found |= {table for text in texts if text in rows}
    return found


@pytest.mark.parametrize("embedder", ["openai", "none"])
@pytest.mark.parametrize("store", STORES)
def test_an_erased_element_takes_its_texts_and_vectors_with_it(make_shop, store, embedder):
    shop = make_shop(store)
    shop.edit(shop.products, id_column_expr="f'Product:{id}'")
    shop.edit(shop.reviews, to_id_column_expr="f'Product:{product}'")
    shop.run()
    traces = "Product:2", "steel kettle", "boils fast"
    assert len(stored_in(shop, *traces)) >= 3
    erase(shop.settings(ekg_embedder=embedder), "Product:2")
    assert (stored_in(shop, *traces), shop.census()["vectors"]) == (set(), 2)
    assert shop.run("full").embeddings.embedded == 0
    assert stored_in(shop, *traces) == set()
    assert shop.found() == shop.wanted() and len(shop.found()) == 3
    assert not shop.verify().has_drift


@pytest.mark.parametrize("store", STORES)
def test_a_new_policy_takes_the_clear_texts_out(make_shop, store):
    shop = make_shop(store, ekg_embed_classified=True)
    shop.set_attribute(shop.products, "name", privacy_class="PII")
    shop.set_attribute(shop.reviews, "body", privacy_class="QUASI_PII")
    shop.run()
    shop.policy("analytics", {"PII": "hash", "QUASI_PII": "value[:4]"})
    shop.fields["ekg_policy"] = "analytics"
    shop.run()
    assert (shop.found(), shop.census()["vectors"]) == ({"R1": "kept", "R2": "boil"}, 2)
    assert stored_in(shop, "red umbrella", "steel kettle", "kept me dry", "boils fast") == set()
    assert not shop.verify().has_drift
