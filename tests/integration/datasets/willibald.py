"""Willibald's three weekly deliveries, their mappings, and the graph that each should give.

All columns are staged as text, just as delivered, so that padded keys and respelled numbers reach the mappings.
"""

import csv
from collections import defaultdict
from datetime import date

PERIODS = (1, 2, 3)

_ROWS_PER_INSERT = 2000
_NUMBER = {"data_type": "Double", "transform_expr": "value.replace(',', '.')"}
_DAY = {"data_type": "Date", "transform_expr": "datetime.strptime(value, '%d.%m.%Y')"}
_PERSONAL = {"privacy_class": "PII"}
_TAGS = {"People": ["Customer"], "Catalogue": ["Category", "Product"]}
_ADDRESS = dict.fromkeys(["Strasse", "Hausnummer", "Adresszusatz", "Plz", "Ort", "Land"], "String")

# Label: (table, key columns, properties)
NODES = {
    "Customer": (
        "kunde",
        ["KundeID"],
        {"Geburtsdatum": _DAY | _PERSONAL}
        | dict.fromkeys(["Vorname", "Name", "Geschlecht", "Telefon", "Mobil", "Email"], _PERSONAL)
        | {name: {"security_class": "SECRET"} for name in ("Kreditkarte", "GueltigBis", "KKFirma")},
    ),
    "Residence": ("wohnort", ["KundeID", "Von"], {"Von": _DAY, "Bis": _DAY, **_ADDRESS}),
    "Address": ("lieferadresse", ["LieferAdrID"], _ADDRESS),
    "Club": ("vereinspartner", ["VereinsPartnerID"], dict.fromkeys(["Rabatt1", "Rabatt2", "Rabatt3"], _NUMBER)),
    "Category": ("produktkategorie", ["KatID"], {"Name": {"transform_expr": "value.strip()"}}),
    "Product": ("produkt", ["ProduktID"], {"Bezeichnung": "String", "Umfang": "String", "Preis": _NUMBER}),
    "ProductType": ("ref_produkt_typ", ["Typ"], {"Bezeichnung": "String"}),
    "WebOrder": ("bestellung", ["BestellungID"], {"Bestelldatum": _DAY, "Wunschdatum": _DAY, "Rabatt": _NUMBER}),
    "OrderLine": ("position", ["BestellungID", "PosID"], {"Menge": "Int", "Preis": _NUMBER}),
    "Delivery": ("lieferung", ["BestellungID", "PosID", "LieferAdrID", "LieferDienstID"], {"LieferDatum": _DAY}),
    "Carrier": ("lieferdienst", ["LieferDienstID"], {"Name": "String", "Plz": "String", "Ort": "String"}),
    "RoadshowLine": (
        "rs_bestellung",
        ["BestellungID", "ProduktID"],
        {"Kaufdatum": _DAY, "Menge": "Int", "Preis": _NUMBER, "Rabatt": _NUMBER},
    ),
    "PunctualityBand": ("href_termintreue", ["Anzahl Tage von"], {"Bezeichnung": "String", "Bewertung": "String"}),
}
# One edge for each foreign key. Label: (child, columns, parent, references that dangle in each period)
EDGES = {
    "MEMBER_OF": ("Customer", ["VereinsPartnerID"], "Club", (0, 0, 0)),
    "HOME_OF": ("Residence", ["KundeID"], "Customer", (0, 3, 0)),
    "ADDRESS_OF": ("Address", ["KundeID"], "Customer", (6, 3, 0)),
    "BUYS_AS": ("Club", ["KundeIDVerein"], "Customer", (0, 0, 0)),
    "UNDER": ("Category", ["OberKatID"], "Category", (0, 0, 0)),
    "IN_CATEGORY": ("Product", ["KatID"], "Category", (0, 0, 0)),
    "OF_TYPE": ("Product", ["Typ"], "ProductType", (0, 0, 0)),
    "PLACED_BY": ("WebOrder", ["KundeID"], "Customer", (0, 3, 0)),
    "SHIPS_TO": ("WebOrder", ["AllgLieferAdrID"], "Address", (0, 17, 17)),
    "LINE_OF": ("OrderLine", ["BestellungID"], "WebOrder", (0, 0, 0)),
    "FOR_PRODUCT": ("OrderLine", ["ProduktID"], "Product", (0, 0, 0)),
    "LINE_SHIPS_TO": ("OrderLine", ["SpezLieferAdrID"], "Address", (0, 5, 5)),
    "DELIVERS": ("Delivery", ["BestellungID", "PosID"], "OrderLine", (0, 7, 13)),
    "DELIVERED_TO": ("Delivery", ["LieferAdrID"], "Address", (0, 49, 49)),
    "CARRIED_BY": ("Delivery", ["LieferDienstID"], "Carrier", (0, 50, 50)),
    # The roadshow's rows pile up, so the data's own counts, which are per delivery, do not apply.
    "SOLD_TO": ("RoadshowLine", ["KundeID"], "Customer", None),
    "SOLD_AT": ("RoadshowLine", ["VereinsPartnerID"], "Club", None),
    "SOLD": ("RoadshowLine", ["ProduktID"], "Product", None),
}


def load_periods(site, shared_data, first_mode="incremental"):
    """Load the periods one upon the other, and check each graph. Gives each period's result and graph as it goes."""
    add_mappings(site)
    for period in PERIODS:
        stage(site, shared_data, period)
        result = site.run(first_mode if period == 1 else "incremental")
        assert not result.reloaded
        assert (result.totals["rejected"], result.totals["duplicates"], result.totals["conflicts"]) == (0, 0, 0)
        yield result, checked_graph(site, shared_data, period)


def check_periods(site, shared_data, first_mode="incremental"):
    assert sum(1 for _ in load_periods(site, shared_data, first_mode)) == len(PERIODS)


def checked_graph(site, shared_data, period):
    """The site's graph, which must be the one that the files give up to this period."""
    graph = site.graph()
    tags = dict(site.store("meta", "SELECT tag_name, tag_id::text FROM meta.concept_tag"))
    with site.target() as target:
        for held, elements in zip(graph, _expected_graph(shared_data, period, tags), strict=True):
            expected = {
                key: (*rest, {name: target.stored_form(value, "Any") for name, value in props.items()})
                for key, (*rest, props) in elements.items()
            }
            assert not sorted(key for key in held | expected if held.get(key) != expected.get(key)), f"period {period}"
    return graph


def stage(site, shared_data, period):
    """Replace the tables that this period sends, but append the roadshow's rows. Unsent tables stay."""
    for table, header, rows in _delivery(shared_data, period):
        columns = [f'"{name}"' for name in header]
        site.sql(f'CREATE TABLE IF NOT EXISTS "{table}" ({", ".join(f"{name} TEXT" for name in columns)})')
        if table != "rs_bestellung":
            site.sql(f'DELETE FROM "{table}"')
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            part = rows[start : start + _ROWS_PER_INSERT]
            marks = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(part))
            values = (field or None for row in part for field in row)
            site.sql(f'INSERT INTO "{table}" ({", ".join(columns)}) VALUES {marks}', *values)


def add_mappings(site):
    mappings = {
        label: site.node(label, table, _id(label, key), properties) for label, (table, key, properties) in NODES.items()
    }
    for label, (child, columns, parent, _) in EDGES.items():
        table, key, _ = NODES[child]
        site.edge(label, table, _id(label, key), _id(child, key), _id(parent, columns), ends=(child, parent))
    for tag, labels in _TAGS.items():
        site.tag(tag, *map(mappings.get, labels))


def dangling(period):
    """By edge label, how many of the web shop's references have no parent in this period."""
    return {label: counts[period - 1] for label, (*_, counts) in EDGES.items() if counts}


def _id(label, columns):
    return f"'{label}'" + "".join(f" + ':' + row['{column}'].strip()" for column in columns)


def _delivery(shared_data, period):
    for path in sorted((shared_data / "willibald" / f"period{period}").glob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter=";")
        yield path.stem.lower(), [name.strip() for name in header], rows


def _expected_graph(shared_data, period, tag_ids):
    """Worked out from the files, with nothing of the engine."""

    def id_of(label, columns, row):
        return ":".join([label, *(row[column].strip() for column in columns)])

    tables = defaultdict(list)
    for delivered in range(1, period + 1):
        for table, header, rows in _delivery(shared_data, delivered):
            earlier = tables[table] if table == "rs_bestellung" else []
            tables[table] = earlier + [dict(zip(header, row, strict=True)) for row in rows]
    nodes = {
        id_of(label, key, row): (label, dict(_properties(properties, row)))
        for label, (table, key, properties) in NODES.items()
        for row in tables[table]
    }
    edges = edges_between(nodes, tables, id_of)
    for tag, labels in _TAGS.items():
        tagged = [key for key, (label, _) in nodes.items() if label in labels]
        edges |= {f"{key}|TAGGED_AS|{tag_ids[tag]}": ("TAGGED_AS", key, tag_ids[tag], {}) for key in tagged}
        nodes[tag_ids[tag]] = ("ConceptTag", {"name": tag, "category": "domain", "display_name": tag})
    return nodes, edges


def _properties(properties, row):
    for name, kind in properties.items():
        columns = {"data_type": kind} if isinstance(kind, str) else kind
        if text := row[name]:
            match columns.get("data_type"):
                case "Int":
                    yield name, int(text)
                case "Double":
                    yield name, float(text.replace(",", "."))
                case "Date":
                    yield name, date(*map(int, reversed(text.split("."))))
                case _:
                    yield name, text.strip() if "transform_expr" in columns else text
            yield from ((f"{name}__{key}", value) for key, value in columns.items() if key.endswith("_class"))


def edges_between(nodes, tables, id_of):
    """The edges that these rows give, but for those whose parent is no node."""
    return {
        id_of(label, NODES[child][1], row): (label, id_of(child, NODES[child][1], row), end, {})
        for label, (child, columns, parent, _) in EDGES.items()
        for row in tables[NODES[child][0]]
        if (end := id_of(parent, columns, row)) in nodes
    }
