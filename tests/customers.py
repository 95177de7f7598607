"""Customers and their sales: the small source that the tests of faults share."""

EARLY, LATER, LATEST = "'2024-01-01 10:00:00'", "'2024-01-02 10:00:00'", "'2024-01-03 10:00:00'"


def create_tables(site, customers=2, sales=0):
    """Customer N has the email N@x, and made sale N, whose `n` is N."""
    tracking = f"gone INTEGER DEFAULT 0, at TIMESTAMP DEFAULT {EARLY}"
    site.sql(f"""
        CREATE TABLE customer (id INTEGER, email TEXT, town TEXT, {tracking});
        CREATE TABLE sale (id INTEGER, customer INTEGER, n INTEGER, {tracking})
    """)
    for table, columns, values, count in (
        ("customer", "id, email", "i, i || '@x'", customers),
        ("sale", "id, customer, n", "i, i, i", sales),
    ):
        site.sql(f"""
            WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < {count})
            INSERT INTO {table} ({columns}) SELECT {values} FROM numbers WHERE i <= {count}
        """)


def tracked(mode):
    """The columns of entity_mapping for a change mode."""
    timed = {"watermark_column": "at", "delete_flag_column": "gone"} if mode == "timestamp" else {}
    return {"change_mode": mode, **timed}


def map_customers(site, mode="hash", properties=None, table="customer", **columns):
    return site.node("Customer", table, "'C' + str(id)", properties or {"email": "String"}, **tracked(mode) | columns)


def map_sales(site, mode="hash", edge_id="'M' + str(id)"):
    """Map the Sale nodes and the MADE edges, and give the id of the edges' mapping."""
    site.node("Sale", "sale", "'S' + str(id)", **tracked(mode))
    return site.edge("MADE", "sale", edge_id, "'C' + str(customer)", "'S' + str(id)", {"n": "Int"}, **tracked(mode))


def delete_row(site, mode, table, key):
    """Delete a row in the way that the change mode can see."""
    verb = f"UPDATE {table} SET gone = 1, at = {LATER}" if mode == "timestamp" else f"DELETE FROM {table}"
    site.sql(f"{verb} WHERE id = {key}")


def held(site, label="Customer"):
    """The properties of each node of the label, by id."""
    return {node_id: props for node_id, (found, props) in site.graph()[0].items() if found == label}


def named(result, name):
    (mapping,) = (mapping for mapping in result.mappings if mapping.name == name)
    return mapping


def faults(result):
    """What verify found, as (mapping, fault, id)."""
    return {
        (mapping.name, fault, element_id)
        for mapping in result.mappings
        for fault in ("missing", "extra", "differing")
        for element_id in mapping.samples.get(fault, ())
    }
