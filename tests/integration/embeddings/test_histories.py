"""After any history of edits, changed mappings and crashes, the store and the chat's tables equal the graph."""

import random
from contextlib import suppress
from itertools import count

from ekg.embeddings.vedana import VedanaStore
from tests.integration.embeddings.conftest import TEXT
from tests.integration.embeddings.test_chat_tables import assert_tables_equal_the_graph


def test_a_random_history(make_shop, monkeypatch):
    shop, dice = make_shop("vedana"), random.Random(3)
    shop.sql("DELETE FROM review; CREATE TABLE alias (id INTEGER, name TEXT);")
    aliases = []

    def edit_rows():
        number, other, text = dice.randint(1, 4), dice.randint(1, 2), dice.choice(["a b", "c", "d e", None])
        table, key, row = dice.choice(
            [
                ("product", number, (number, text, other)),
                ("alias", number, (number, text)),
                ("person", other, (other, text)),
                ("review", number * 10 + other, (number * 10 + other, other, number, text)),
            ]
        )
        shop.sql(f"DELETE FROM {table} WHERE id = %s", key)
        if dice.random() < 0.75:
            shop.sql(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", *row)

    def edit_mappings():
        if dice.random() < 0.5:
            old, new = dice.sample(["Person", "Buyer"], 2)
            shop.store("meta", "UPDATE meta.graph_entity SET entity_name = %s WHERE entity_name = %s", new, old)
        elif aliases:
            shop.remove(aliases.pop())
        else:
            aliases.append(shop.node("Product", "alias", "f'P{id}'", {"name": TEXT}, load_order=150))

    def crash_soon(patch):
        calls, fatal = count(), dice.randrange(6)

        def failing(method):
            def call(*arguments):
                if next(calls) == fatal:
                    raise KeyboardInterrupt
                return method(*arguments)

            return call

        for name in "write", "delete", "prune", "add", "settle":
            patch.setattr(VedanaStore, name, failing(getattr(VedanaStore, name)))

    for step in range(6):
        for _ in range(8):
            edit_rows()
        if dice.random() < 0.6:
            edit_mappings()
        if step % 2:
            shop.run()
            assert_tables_equal_the_graph(shop, 64)
        else:
            with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
                crash_soon(patch)
                shop.run()
