"""Willibald's CSV files where they lie, against what Python's csv module reads in them."""

import csv
import json
from collections import defaultdict
from datetime import datetime
from unicodedata import normalize

from tests.integration.datasets.willibald import EDGES, NODES, PERIODS, dangling, edges_between
from tests.unit.files.reading import file_site

PARSERS = {
    "String": str,
    "Int": int,
    "Double": lambda text: float(text.replace(",", ".")),
    "Date": lambda text: datetime.strptime(text, "%d.%m.%Y").date(),
}


def types(label):
    return {
        name: how if isinstance(how, str) else how.get("data_type", "String") for name, how in NODES[label][2].items()
    }


def add_mappings(site):
    """With data types alone: no transform_expr, and no strip() in an id."""

    def id_of(label, columns):
        return f"'{label}'" + "".join(f" + ':' + row['{column}']" for column in columns)

    for label, (table, key, _) in NODES.items():
        site.node(label, table, id_of(label, key), types(label))
    for label, (child, columns, parent, _) in EDGES.items():
        table, key, _ = NODES[child]
        site.edge(label, table, id_of(label, key), id_of(child, key), id_of(parent, columns), ends=(child, parent))


def last_graph(folder):
    def id_of(label, columns, row):
        return ":".join([label, *(row[column] for column in columns)])

    tables = defaultdict(list)
    for path in sorted(folder.glob("period*/*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = (
                [normalize("NFC", cell.strip()) for cell in row] for row in csv.reader(file, delimiter=";")
            )
        earlier = tables[path.stem.lower()] if path.stem == "RS_Bestellung" else []
        tables[path.stem.lower()] = earlier + [dict(zip(header, row, strict=True)) for row in rows]
    nodes = {
        id_of(label, key, row): (label, {n: PARSERS[kind](row[n]) for n, kind in types(label).items() if row[n]})
        for label, (table, key, _) in NODES.items()
        for row in tables[table]
    }
    return nodes, edges_between(nodes, tables, id_of)


def test_three_deliveries_load_as_they_are(shared_data, tmp_path):
    folder = shared_data / "willibald"
    site = file_site(tmp_path, folder / "period1")
    add_mappings(site)
    for period in PERIODS:
        if period > 1:  # The first delivery needs no option. Later ones lack files that were sent before.
            tables = {
                "RS_Bestellung": {"files": f"../period[1-{period}]/RS_Bestellung.csv"},
                "ref_produkt_typ": {"files": "../period1/ref_produkt_typ.csv"},
                "href_termintreue": {"files": "../period2/href_termintreue.csv"},
            }
            change = "UPDATE meta.data_source SET database_name = %s, extra_params = %s WHERE source_name = 'drop'"
            site.store("meta", change, str(folder / f"period{period}"), json.dumps({"tables": tables}))
        result = site.run()
        assert (result.totals["rejected"], result.totals["duplicates"]) == (0, 0)
        assert dangling(period).items() <= {mapping.name: mapping.waiting for mapping in result.mappings}.items()

    graph = site.graph()
    assert list(map(len, graph)) == [17_137, 37_050]
    for held, expected in zip(graph, last_graph(folder), strict=True):
        assert not sorted(key for key in held | expected if held.get(key) != expected.get(key))
