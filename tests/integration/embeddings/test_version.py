"""A vector store says its format's version, and one of a later release is left alone."""

from contextlib import closing

import duckdb
import pytest

from ekg.embeddings.sql import FORMAT_VERSION
from ekg.errors import EkgError


@pytest.mark.parametrize("store", ["duckdb", "pgvector"])
def test_a_newer_store_is_refused_before_anything_is_written(make_shop, store):
    shop = make_shop(store)
    shop.run()

    def ask(statement):
        if shop.server:
            return shop.pg(statement)
        with closing(duckdb.connect(shop.folder / "vectors.duckdb")) as file:
            return file.execute(statement).fetchall()

    [(schema,)] = ask("SELECT table_schema FROM information_schema.tables WHERE table_name = 'state'")
    assert ask(f"SELECT version FROM {schema}.state") == [(FORMAT_VERSION,)]
    ask(f"UPDATE {schema}.state SET version = version + 1; DROP TABLE {schema}.texts")
    graph = shop.graph()
    shop.sql("UPDATE product SET name = 'blue cape'")
    for attempt in (shop.run, shop.verify, shop.found):
        with pytest.raises(EkgError, match=f"format version {FORMAT_VERSION + 1}.*Upgrade ekg-etl"):
            attempt()
    assert shop.graph() == graph
    assert ask("SELECT 1 FROM information_schema.tables WHERE table_name = 'texts'") == []
