"""A source that keeps changing at random, and the graph that it should give, worked out without the engine."""

from typing import NamedTuple

# Table: (change mode, greatest key). There are few keys and values, so rows often change back, return or collide.
TABLES = {
    "customer": ("timestamp", 80),
    "profile": ("hash", 80),
    "score": ("timestamp", 80),
    "product": ("hash", 60),
    "store": ("full", 20),
    "sale": ("timestamp", 120),
    "stock": ("hash", 120),
    "visit": ("full", 40),
}
# Table: (label, tables of the two ends)
EDGES = {
    "sale": ("BOUGHT", "customer", "product"),
    "stock": ("STOCKS", "store", "product"),
    "visit": ("VISITED", "customer", "store"),
}
TAGS = {"customer": "People", "profile": "Members", "product": "Goods"}


class Row(NamedTuple):
    name: str
    n: int | None
    tail: int | None
    head: int | None


class ChangingShop:
    """Customers are shared by two mappings and enriched by a third. Edges move, lose their ends and wait."""

    def __init__(self, site, random):
        self._site, self._random = site, random
        self._rows = {table: {} for table in TABLES}
        for table in TABLES:
            site.sql(f"""
                CREATE TABLE {table} (id int PRIMARY KEY, name text, n int, tail int, head int,
                                      gone boolean DEFAULT false, at timestamptz DEFAULT now())
            """)
        self._tags = self._map()
        self._edit(share=1)

    def change(self):
        """Edit some rows. One time in three, first take back the last edits, which a killed run may have written."""
        if self._random.random() < 1 / 3 and any(self._before.values()):
            self._store(self._before)
        self._edit(share=self._random.choice([0.05, 0.2, 0.4]))

    def expected(self):
        """The graph, as `Site.graph` gives it."""
        nodes = {
            self._tags[table]: ("ConceptTag", {"name": name, "category": "domain", "display_name": name})
            for table, name in TAGS.items()
        }
        edges = {}
        for table, label in (
            ("customer", "Customer"),
            ("profile", "Customer"),
            ("product", "Product"),
            ("store", "Store"),
        ):
            for key, row in self._rows[table].items():
                node = f"{label.lower()}{key}"
                nodes.setdefault(node, (label, {}))[1].update(_present(name=row.name, **{f"{table}_n": row.n}))
                if tag := self._tags.get(table):
                    edges[f"{node}|TAGGED_AS|{tag}"] = ("TAGGED_AS", node, tag, {})
        for key, row in self._rows["score"].items():
            if f"customer{key}" in nodes and row.n is not None:
                nodes[f"customer{key}"][1].update(score=row.n, score__privacy_class="SENSITIVE")
        for table, (label, tail, head) in EDGES.items():
            for key, row in self._rows[table].items():
                ends = f"{tail}{row.tail}", f"{head}{row.head}"
                if all(end in nodes for end in ends):
                    edges[f"{table}{key}"] = (label, *ends, _present(n=row.n))
        return nodes, edges

    def _map(self):
        site, mappings = self._site, {}
        nodes = ("customer", "Customer"), ("profile", "Customer"), ("product", "Product"), ("store", "Store")
        for order, (table, label) in enumerate(nodes):
            properties = {"name": "String", f"{table}_n": {"source_column": "n", "data_type": "Int"}}
            id_expr = f"'{label.lower()}' + str(id)"
            mappings[table] = site.node(label, table, id_expr, properties, load_order=order, **_columns(table))
        score = {"score": {"source_column": "n", "data_type": "Int", "privacy_class": "SENSITIVE"}}
        site.node("Customer", "score", "'customer' + str(id)", score, enrich_only=True, **_columns("score"))
        for table, (label, tail, head) in EDGES.items():
            ids = f"'{table}' + str(id)", f"'{tail}' + str(tail)", f"'{head}' + str(head)"
            site.edge(label, table, *ids, {"n": "Int"}, (tail.title(), head.title()), **_columns(table))
        return {table: site.tag(name, mappings[table]) for table, name in TAGS.items()}

    def _edit(self, share):
        random = self._random
        tables = {table: dict(rows) for table, rows in self._rows.items()}
        for table, (_, keys) in TABLES.items():
            for key in random.sample(range(1, keys + 1), round(keys * share)):
                if random.random() < 0.3:
                    tables[table].pop(key, None)
                else:
                    tables[table][key] = self._vary(table, tables[table].get(key))
        self._before = self._rows
        self._store(tables)

    def _vary(self, table, old):
        """A new row, or `old` with one column drawn again."""
        random = self._random
        ends = [random.randint(0, TABLES[end][1]) or None for end in EDGES[table][1:]] if table in EDGES else [None] * 2
        new = Row(random.choice(["ash", "elm", "oak"]), random.choice([None, 1, 2]), *ends)
        column = random.choice(["n", "tail", "head"] if table in EDGES else ["name", "n"])
        return old._replace(**{column: getattr(new, column)}) if old else new

    def _store(self, tables):
        statements, values = ["SELECT 1"], []
        for table, rows in tables.items():
            old = self._rows[table]
            flagged = TABLES[table][0] == "timestamp"
            delete = f"UPDATE {table} SET gone = true, at = now()" if flagged else f"DELETE FROM {table}"
            statements += [f"{delete} WHERE id = {key}" for key in old if key not in rows]
            for key, row in rows.items():
                if row != old.get(key):
                    statements.append(
                        f"DELETE FROM {table} WHERE id = {key}; INSERT INTO {table} VALUES ({key}, %s, %s, %s, %s)"
                    )
                    values += row
        self._site.sql(";".join(statements), *values)
        self._rows = tables


def _columns(table):
    mode = TABLES[table][0]
    by_time = {"watermark_column": "at", "delete_flag_column": "gone"} if mode == "timestamp" else {}
    return {"mapping_name": table, "change_mode": mode, **by_time}


def _present(**properties):
    return {name: value for name, value in properties.items() if value is not None}
