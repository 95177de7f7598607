"""Vedana's rules for nodes and edges, what is reported, and what must not delete."""

import pytest

from ekg.commands.rejects import list_rejects
from ekg.errors import EkgError
from tests.integration.grist.conftest import SHOP, VedanaSite, notices, shop_data, shop_model
from tests.integration.grist.documents import ERROR, link, model, replies, table

LINKS = "from_node_id, to_node_id, edge_label"


def rejects(site):
    return {(reject.id, reject.column): reject.reason for reject in list_rejects(site.settings(), [], 100)[0]}


def test_ids_values_and_duplicates_are_as_vedana_leaves_them(vedana):
    data = {
        "Anchor_toy": table("name Text Toy name, tags ChoiceList", ["Kite", ["L", "red"]], ["Top", ["L", "a", "b"]]),
        "Anchor_person": table(
            "person_id Any, name, born Date, extra Any",
            ["ann", " Ann ", 1704067200, ["L", 1, "a"]],
            [None, "", "soon", ["d", 86400]],
            ["ann", "Second Ann", None, None],
            ["toy:1", "Not a kite", None, None],
            [7, None, None, None],
            ["", "", None, None],
            [" ", "Nameless", None, None],
        ),
        "Lookup": table("name", ["not for the graph"]),
    }
    anchors = {"person": ["person_id", "name", "born", "extra", "id"], "toy": ["Toy name", "tags"]}
    result = vedana.put(data_model=model(anchors), data=data).run()
    assert vedana.elements()[0] == {
        "toy:1": ("toy", {"Toy name": "Kite", "tags": "red"}),
        "toy:2": ("toy", {"Toy name": "Top", "tags": ["a", "b"]}),
        "ann": ("person", {"name": " Ann ", "born": 1704067200, "extra": '[1,"a"]'}),
        "person:2": ("person", {"name": "", "born": "soon", "extra": 86400}),
        "7": ("person", {}),
    }
    assert notices(result) == {
        ("duplicate", "Anchor_person", 3),
        ("duplicate", "Anchor_person", 4),
        ("blank_key", "Anchor_person", 6),
        ("reserved_attribute", "Anchor_attributes"),
    }
    assert rejects(vedana) == {
        (None, "person_id"): "the id of row 7 of Anchor_person is blank. Fill it in, or delete the row."
    }
    assert (result.totals["read"], result.totals["duplicates"]) == (8, 2)


def test_foreign_keys_and_link_tables_make_edges_by_vedanas_rules(vedana):
    links = [
        link("person", "OWNS", "toy", anchor1_link_column_name="toys", anchor2_link_column_name="owner"),
        link("person", "KNOWS", "person", has_direction=False, anchor1_link_column_name="friend"),
    ]
    data = {
        "Anchor_person": table(
            "person_id, toys Any, friend Ref:Anchor_person",
            ["ann", ["L", 1, "top"], 2],
            ["bo", "kite, top", 99],
            ["ann", 3, 4],
            ["cy", None, 0],
        ),
        "Anchor_toy": table("toy_id, owner Any", ["kite", None], ["top", 4], ["ball", "bo"]),
        "Link_Person_Toy": table(
            f"{LINKS}, since Any", ["ann", "kite", "OWNS", 1], ["cy", "ball", "OWNS", ["L", 1, 2]]
        ),
        "Link_knows": table(
            "from_node_id Ref:Anchor_person, to_node_id, edge_label, since Int",
            *([2, "cy", "KNOWS", 5], [4, "bo", "KNOWS", 6], [3, "cy", "KNOWS", 7], [1, "", "KNOWS", 8], [0, "", "", 0]),
        ),
    }
    described = model({"person": [], "toy": []}, links, {"OWNS": ["since"], "KNOWS": ["since"]})
    result = vedana.put(data_model=described, data=data).run()
    owned = [("ann", "top"), ("cy", "top"), ("bo", "ball"), ("cy", "ball")]
    assert vedana.elements()[1] == {
        ("ann", "OWNS", "kite"): {"since": 1},
        **{(person, "OWNS", toy): {} for person, toy in owned},
        ("bo", "KNOWS", "cy"): {"since": 5},
        ("cy", "KNOWS", "bo"): {"since": 6},
        ("ann", "KNOWS", "cy"): {"since": 7},
        ("cy", "KNOWS", "ann"): {"since": 7},
        ("ann", "KNOWS", "bo"): {},
        ("bo", "KNOWS", "ann"): {},
    }
    assert notices(result) == {
        ("dangling_link", "Anchor_person", 2),
        ("duplicate", "Anchor_person", 3),
        ("duplicate", "Anchor_person", 1),
        ("dropped_list", "Link_Person_Toy", 2),
        ("blank_key", "Link_knows", 4),
    }
    assert result.totals["waiting"] == 1


def test_a_mistyped_label_is_rejected_and_a_dangling_link_waits(shop):
    data = shop_data()
    data["Link_OWNS"][1].extend([["bo", "kite", "OWNZ", 1], ["bo", "top", "OWNS", 2]])
    result = shop.put(data=data).run()
    assert shop.elements() == SHOP and result.exit_code == 3
    assert notices(result) == {("unknown_edge_label", "Link_OWNS", 2), ("dangling_link", "Link_OWNS", 3)}
    assert rejects(shop) == {
        ("bo|OWNZ|kite", "edge_label"): 'the edge_label "OWNZ" is no sentence in Links. Did you mean "OWNS"?'
    }

    data["Anchor_toy"][1].append(["top", "Top"])
    data["Link_OWNS"][1][1][2] = "OWNS"
    assert shop.put(data=data).run().exit_code == 0
    assert set(shop.elements()[1]) == {("ann", "OWNS", "kite"), ("bo", "OWNS", "kite"), ("bo", "OWNS", "top")}


def test_the_graph_follows_edits_of_the_data_and_of_the_model(shop):
    shop.run()
    data = shop_data() | {"Anchor_person": table("person_id, name", ["ann", "Anna"])}
    totals = shop.put(data=data).run().totals
    assert (totals["written"], totals["deleted"]) == (1, 1)
    shop.put(data_model=model({"person": ["name"], "toy": []}, [link("person", "OWNS", "toy", False)])).run()
    assert shop.elements() == (
        {"ann": ("person", {"name": "Anna"}), "kite": ("toy", {})},
        {("ann", "OWNS", "kite"): {}, ("kite", "OWNS", "ann"): {}},
    )
    shop.put(data_model=model({"toy": []})).run()
    assert shop.elements() == ({"kite": ("toy", {})}, {})


def test_what_cannot_be_read_deletes_nothing(shop, grist):
    shop.run()

    def failures():
        result = shop.pipeline().run()
        assert shop.elements() == SHOP and result.exit_code
        return {mapping.name: mapping.error for mapping in result.mappings if mapping.error}

    shop.put(data=shop_data() | {"Anchor_toy": table("toy_id, name", ["kite", ERROR])})
    assert not failures() and "ZeroDivisionError" in rejects(shop)["kite", "name"]
    shop.put(data=shop_data() | {"Anchor_toy": table("toy_id, name", [ERROR, "Kite"])})
    assert failures() == {
        "toy": "Anchor_toy, row 1, column toy_id: the cell's formula fails with ZeroDivisionError. "
        "Mend the formula in Grist."
    }
    shop.put(data={name.replace("Anchor_toy", "Toys").replace("Link_", ""): rows for name, rows in shop_data().items()})
    assert {name for name, error in failures().items() if "nothing was deleted" in error} == {"toy", "OWNS"}
    shop.put(data=shop_data() | {"Link_OWNS": table("from_node, to_node_id, edge_label")})
    assert 'Did you mean "from_node"' in failures()["OWNS"]

    grist.serve("data", replies(shop_data()))
    shop.use_server(grist, data="data")
    grist.faults = {"/tables/Anchor_person/records": [500] * 10}
    assert set(failures()) == {"person"}
    grist.faults = {"/": [401]}
    assert set(failures()) == {"person", "toy", "OWNS"}

    shop.put(data_model={name: rows for name, rows in shop_model().items() if name != "Links"})
    with pytest.raises(EkgError, match='nothing was changed: table "Links" is not in'):
        shop.run()
    assert shop.elements() == SHOP


@pytest.mark.parametrize(("gone", "left"), [("table", "bo"), ("column", "ann")])
def test_a_link_with_a_table_and_a_column_equals_a_fresh_load_when_one_goes(shop, tmp_path_factory, gone, left):
    owns = link("person", "OWNS", "toy", anchor2_link_column_name="owner")
    described = model({"person": ["name"], "toy": ["name"]}, [owns], {"OWNS": ["since"]})
    data = shop_data() | {"Anchor_toy": table("toy_id, name, owner", ["kite", "Kite", "bo"])}
    shop.put(data_model=described, data=data).run()
    assert len(shop.elements()[1]) == 2
    data = shop_data() if gone == "column" else {name: rows for name, rows in data.items() if name != "Link_OWNS"}
    shop.put(data=data).run()
    fresh = VedanaSite(tmp_path_factory.mktemp("fresh")).put(data_model=described, data=data)
    fresh.run()
    assert shop.elements() == fresh.elements() and set(shop.elements()[1]) == {(left, "OWNS", "kite")}


def test_a_link_column_is_held_back_only_by_an_anchor_table_that_is_gone(vedana):
    owns = link("person", "OWNS", "toy", anchor1_link_column_name="toy")
    people = {"Anchor_person": table("person_id, toy Any", ["ann", 1])}
    vedana.put(
        data_model=model({"person": [], "toy": []}, [owns]), data=people | {"Anchor_toy": table("toy_id", ["a"])}
    )
    vedana.run()
    result = vedana.put(data=people).pipeline().run()
    assert [mapping.name for mapping in result.mappings if mapping.error] == ["toy", "OWNS"]
    assert "it needs Anchor_toy" in result.errors[1] and set(vedana.elements()[1]) == {("ann", "OWNS", "a")}

    (vedana.folder / "toys.py").write_text("from ekg.vedana import Node\nelements = lambda model: [Node('b', 'toy')]")
    vedana.fields["ekg_vedana_source"] = "toys.py:elements"
    assert vedana.put(data={"Anchor_person": table("person_id, toy", ["ann", "b"])}).run().errors == []
    assert set(vedana.elements()[1]) == {("ann", "OWNS", "b")}

    assert vedana.put(data_model=model({"person": []}, [owns])).run().errors == []
    assert vedana.elements() == ({"ann": ("person", {})}, {})


def test_a_table_that_is_gone_holds_back_all_that_a_function_may_make_of_it(shop):
    (shop.folder / "rules.py").write_text("prepare = list")
    shop.fields["ekg_vedana_prepare_nodes"] = "rules.py:prepare"
    shop.run()
    data = shop_data() | {"Anchor_person": table("person_id, name", ["ann", "Ann"])}
    del data["Anchor_toy"]
    assert len(shop.put(data=data).pipeline().run().errors) == 3 and shop.elements() == SHOP


def test_casting_and_cleaning_are_options(vedana):
    dtypes = {"size": "float", "count": "int", "sold": "bool", "code": "str", "note": "url"}
    anchors = {"toy": [{"attribute_name": name, "dtype": dtype} for name, dtype in dtypes.items()]}
    rows = [
        [" kite\u00a0", "4,2", "3", "1", 12, "cafe\u0301 \u200b\u00a0au  lait "],
        ["top", "", "many", "no", 1, ""],
        ["ball", "1,234", "", "", 1, ""],
    ]
    vedana.put(
        data_model=model(anchors), data={"Anchor_toy": table("toy_id, size, count, sold, code Int, note", *rows)}
    )
    vedana.run()
    assert vedana.elements()[0][rows[0][0]] == ("toy", dict(zip(dtypes, rows[0][1:], strict=True)))

    vedana.fields |= {"ekg_vedana_cast_dtypes": True, "ekg_vedana_clean_strings": True}
    vedana.run()
    kite = vedana.elements()[0]["kite"][1]
    assert repr(sorted(kite.items())) == repr(
        [("code", "12"), ("count", 3), ("note", "café au lait"), ("size", 4.2), ("sold", True)]
    )
    reasons = rejects(vedana)
    assert "dtype int" in reasons["top", "count"] and "thousands or a fraction" in reasons["ball", "size"]


def test_mappings_of_the_meta_database_run_beside_the_model(shop):
    shop.insert("control_sdts", None, **shop.tenant, gsr_sdts="2026-01-01")
    shop.sql("CREATE TABLE stores (id INTEGER); INSERT INTO stores VALUES (1);")
    shop.node("Store", "stores", "f'Store_{id}'")
    shop.run(labels=["source=shop"])
    assert set(shop.graph()[0]) == {"Store_1"}
    shop.run()
    assert set(shop.graph()[0]) == {"Store_1", *SHOP[0]}
