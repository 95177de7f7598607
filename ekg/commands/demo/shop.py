"""The demo's source: a made-up wholesaler of café supplies, the same each time."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from random import Random

from ekg.db.registry import SqlRegistry

EDITS = "a customer moves, a purchase is returned, a new one has two lines, and an old line is deleted"

QUESTION = "What else do the customers who bought a hand grinder buy?"
CYPHER = """\
MATCH (:Product {name: 'Hand grinder'})<-[:INCLUDES]-(:Purchase)<-[:MADE]-(c:Customer),
      (c)-[:MADE]->(:Purchase)-[:INCLUDES]->(other:Product)
WHERE other.name <> 'Hand grinder'
RETURN other.name AS product, count(DISTINCT c._ekg_id) AS customers
ORDER BY customers DESC, product LIMIT 5"""

_PLACES = ("Harbour", "Station", "Market", "Garden", "Bridge", "Tower", "River", "Campus", "Museum", "Park")
_TRADES = ("Café", "Bakery", "Bistro", "Kiosk", "Canteen", "Hotel")
_CITIES = ("Ghent", "Graz", "Lyon", "Malmö", "Porto")
# The most popular first.
_PRICES = {
    "Espresso beans": 18.5,
    "Oat milk": 2.1,
    "Paper cups": 6.0,
    "Filter papers": 4.2,
    "Cane sugar": 3.4,
    "Green tea": 9.8,
    "Cocoa powder": 7.5,
    "Descaler": 11.0,
    "Hand grinder": 64.0,
    "Milk jug": 14.0,
    "Kettle": 48.0,
    "Scales": 35.0,
}
_PURCHASES = 300


def create_shop(path: Path) -> None:
    registry, random = SqlRegistry(), Random(1)
    names = [f"{place} {trade}" for place, trade in product(_PLACES, _TRADES)]
    product_ids = range(1, len(_PRICES) + 1)
    popularity = [1 / rank for rank in product_ids]
    with closing(sqlite3.connect(path)) as shop, shop:
        shop.executescript(registry.get("demo.create_shop"))
        for number, name in enumerate(names, 1):
            email = f"customer{number}@example.com"
            shop.execute(registry.get("demo.add_customer"), (number, name, random.choice(_CITIES), email))
        for number, (name, price) in enumerate(_PRICES.items(), 1):
            shop.execute(registry.get("demo.add_product"), (number, name, price))
        for number in range(1, _PURCHASES + 1):
            when = str(datetime(2024, 1, 1) + timedelta(hours=11 * number))
            shop.execute(registry.get("demo.add_purchase"), (number, random.randint(1, len(names)), "shipped", when))
            for product_id in sorted(set(random.choices(product_ids, popularity, k=random.randint(1, 3)))):
                shop.execute(registry.get("demo.add_line"), (number, product_id, random.randint(1, 6)))


def edit_shop(path: Path) -> None:
    """Make the changes that `EDITS` tells of."""
    with closing(sqlite3.connect(path)) as shop:
        shop.executescript(SqlRegistry().get("demo.edit_shop"))
