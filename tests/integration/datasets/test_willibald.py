"""Willibald's three periods, loaded one upon the other."""

from collections import Counter

import pytest

from tests.integration.datasets import willibald
from tests.kit import Site

ROWS = {
    "Customer": (300, 349, 410),
    "Residence": (700, 795, 965),
    "Address": (806, 905, 1025),
    "Club": (6, 7, 7),
    "Category": (64, 64, 64),
    "Product": (126, 126, 126),
    "ProductType": (5, 5, 5),
    "WebOrder": (800, 1534, 2057),
    "OrderLine": (2000, 3836, 4355),
    "Delivery": (1951, 3769, 4319),
    "Carrier": (80, 80, 80),
    "RoadshowLine": (1259, 1259 + 1260, 1259 + 1260 + 1195),
    "PunctualityBand": (9, 10, 10),
    "ConceptTag": (2, 2, 2),
}


def touching(edges, nodes):
    return {key: edge for key, edge in edges.items() if edge[1] in nodes or edge[2] in nodes}


@pytest.mark.servers_in_soak
def test_three_periods_loaded_incrementally(site, shared_data):
    graphs, results, prices = {}, {}, {}
    for period, (result, graph) in zip(willibald.PERIODS, willibald.load_periods(site, shared_data), strict=True):
        results[period] = {mapping.name: mapping for mapping in result.mappings}
        nodes, _ = graphs[period] = graph
        prices[period] = dict(site.sql('SELECT "PosID", "Preis" FROM "position"'))

        assert Counter(label for label, _ in nodes.values()) == {label: n[period - 1] for label, n in ROWS.items()}
        dangling = willibald.dangling(period)
        assert {label: results[period][label].waiting for label in dangling} == dangling
    assert [results[period]["SOLD_TO"].waiting for period in (1, 3)] == [88, 0]

    check_customer_70_returns(site, graphs)
    check_the_categories_return(graphs)
    check_respelled_prices_cause_no_write(prices, results[3]["OrderLine"])


@pytest.mark.parametrize("period", willibald.PERIODS)
@pytest.mark.soak
def test_a_fresh_load_gives_the_same_graph(shared_data, tmp_path, period):
    site = Site(tmp_path)
    willibald.add_mappings(site)
    for delivered in range(1, period + 1):
        willibald.stage(site, shared_data, delivered)
    site.run("full")
    nodes, _ = willibald.checked_graph(site, shared_data, period)
    assert len(nodes) == sum(counts[period - 1] for counts in ROWS.values())


def check_customer_70_returns(site, graphs):
    assert ["Customer:70" in graphs[period][0] for period in willibald.PERIODS] == [True, False, True]
    before, away, back = (touching(graphs[period][1], {"Customer:70"}) for period in willibald.PERIODS)
    assert not away
    assert before.keys() <= back.keys()
    assert before["MEMBER_OF:70"] != back["MEMBER_OF:70"]
    expected = Counter(["MEMBER_OF", "TAGGED_AS"])
    for label, (child, columns, parent, _) in willibald.EDGES.items():
        if parent == "Customer":
            table = willibald.NODES[child][0]
            expected[label] = site.sql(f"""SELECT count(*) FROM {table} WHERE "{columns[0]}" = '70'""")[0][0]
    assert Counter(label for label, *_ in back.values()) == expected
    assert expected["HOME_OF"] and expected["ADDRESS_OF"] and expected["PLACED_BY"]


def check_the_categories_return(graphs):
    categories = {key: node for key, node in graphs[1][0].items() if node[0] == "Category"}
    assert len(categories) == 64
    assert categories.keys().isdisjoint(graphs[2][0])
    assert categories == {key: graphs[3][0].get(key) for key in categories}
    before, away, back = (touching(graphs[period][1], categories) for period in willibald.PERIODS)
    assert not away
    assert back == before
    assert Counter(label for label, *_ in back.values()) == {"UNDER": 61, "IN_CATEGORY": 126, "TAGGED_AS": 64}


def check_respelled_prices_cause_no_write(prices, lines):
    kept = prices[2].keys() & prices[3].keys()
    assert sum(prices[2][key] != prices[3][key] for key in kept) == 3781
    assert (lines.written, lines.unchanged, lines.deleted) == (525, len(kept), 6)
