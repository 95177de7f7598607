"""Northwind, mapped to the graph of Neo4j's Northwind guide. For any Site: `stage`, then `add_mappings`."""

import re

NODE_COUNTS = {"Product": 77, "Category": 8, "Supplier": 29, "Customer": 91, "Order": 830}
EDGE_COUNTS = {"PART_OF": 77, "SUPPLIES": 77, "PURCHASED": 830, "ORDERS": 2155}

# Label: (table, id, data types by column)
NODES = {
    "Product": (
        "products",
        "'Product_' + str(product_id)",
        {"product_name": "String", "unit_price": "Float", "units_in_stock": "Short", "discontinued": "Bool"},
    ),
    "Category": ("categories", "'Category_' + str(category_id)", {"category_name": "String", "description": "String"}),
    "Supplier": ("suppliers", "'Supplier_' + str(supplier_id)", {"company_name": "String", "country": "String"}),
    "Customer": ("customers", "'Customer_' + str(customer_id)", {"company_name": "String", "region": "String"}),
    "Order": ("orders", "'Order_' + str(order_id)", {"order_date": "Date", "shipped_date": "Date", "freight": "Float"}),
}
# Label: (table, id, labels of the ends, data types by column). An end's id is spelled as in its node mapping.
EDGES = {
    "PART_OF": ("products", "'PartOf_' + str(product_id)", ("Product", "Category"), {}),
    "SUPPLIES": ("products", "'Supplies_' + str(product_id)", ("Supplier", "Product"), {}),
    "PURCHASED": ("orders", "'Purchased_' + str(order_id)", ("Customer", "Order"), {}),
    "ORDERS": (
        "order_details",
        "f'Orders_{order_id}_{product_id}'",
        ("Order", "Product"),
        {"quantity": "Int", "unit_price": "Float", "discount": "Float"},
    ),
}


def dump(shared_data):
    return shared_data / "northwind" / "northwind.sql"


def stage(site, shared_data):
    if site.postgres:
        site.postgres.psql(site.source_database, "-q", "-f", dump(shared_data))
    else:
        # SQLite takes the tables and rows, but neither the settings before them nor the constraints after.
        tables = dump(shared_data).read_text(encoding="utf-8").partition("ALTER TABLE")[0]
        site.sql(f"BEGIN; {re.sub('(?m)^SET .*', '', tables)} COMMIT")


def add_mappings(site):
    for label, (table, id_expr, properties) in NODES.items():
        site.node(label, table, id_expr, properties)
    for label, (table, id_expr, ends, properties) in EDGES.items():
        site.edge(label, table, id_expr, *(NODES[end][1] for end in ends), properties, ends)
