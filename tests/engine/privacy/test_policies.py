"""A policy masks a graph, and a change of policy or class removes the clear values."""

import re

import pytest

from ekg.commands.explain import explain
from ekg.commands.export import export_graph
from ekg.commands.query import query_graph
from ekg.commands.rejects import list_rejects
from ekg.errors import SettingsError
from ekg.settings import load_settings
from tests.backups import back_up_graph
from tests.customers import held, named
from tests.engine.privacy.people import ANN, ANNS_VALUES, BOB, holders, load_people, towns
from tests.kit import Site

PROTECTED = (ANN, BOB, "Archer-Quill", "Bob Baker")


@pytest.fixture
def embedded(tmp_path):
    return Site(tmp_path)


def masked(site, policy="analytics"):
    site.fields["ekg_policy"] = policy
    return site


def person(site, town):
    return next((key, props) for key, props in held(site, "Person").items() if props["town"] == town)


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_a_masked_graph_has_tokens_and_follows_edits(site, mode):
    ids = load_people(masked(site), mode)
    site.attribute(ids["Sale"], "buyer")
    site.run()
    ann_id, ann = person(site, "Leeds")
    assert re.fullmatch("masked:[0-9a-f]{32}", ann_id) and re.fullmatch("[0-9a-f]{32}", ann["name"])
    assert (ann["born"], ann["age"], ann["email__privacy_class"]) == ("[redacted]", 41, "PII")
    assert "born" not in person(site, "York")[1]
    # The sale's column has the class through the edge's end, and its token joins.
    assert held(site, "Sale")["Sale:1"] == {"buyer": ann["email"]}
    assert sorted(end for _, start, end, _ in site.graph()[1].values() if start == ann_id) == ["Sale:1", "Sale:3"]
    assert site.run().totals["written"] == 0

    later = "at = '2024-01-02 10:00:00'"
    site.sql(f"UPDATE person SET age = 'old', {later} WHERE town = 'Leeds'; DELETE FROM person WHERE town = 'York'")
    assert [site.run().totals[count] for count in ("deleted", "rejected")] == [2, 1]
    assert [reject.id for reject in list_rejects(site.settings(), [], 10)[0]] == [ann_id]
    assert explain(site.settings(), f"Person:{ANN}").id == ann_id
    assert not site.verify().has_drift
    assert holders(site, *PROTECTED) == set()


def test_a_new_policy_removes_the_clear_values_even_of_a_rejected_row(site, tmp_path):
    load_people(site)
    site.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120) "
        "INSERT INTO person (email, town) SELECT i || '@example.org', 'Hull' FROM n"
    )
    site.run()
    assert len(holders(site, *PROTECTED)) >= 2
    site.sql("UPDATE person SET age = 'old' WHERE town = 'Leeds'")
    with pytest.raises(SettingsError, match="not yet masked"):
        export_graph(masked(site).settings(), tmp_path / "graph.jsonl")
    assert "example.org" not in repr((site.run(dry_run=True), site.verify()))
    result = site.run()
    assert (named(result, "Sale").written, named(result, "Person").written) == (0, 121)
    assert "Leeds" not in towns(site)
    assert holders(site, *PROTECTED) == set()
    assert not site.verify().has_drift


def test_a_new_class_masks_what_it_touches(embedded):
    site, ids = masked(embedded), load_people(embedded)
    site.run()
    assert holders(site, ANNS_VALUES[2])
    site.store("meta", "UPDATE meta.attribute_mapping SET security_class = 'SECRET' WHERE source_column = 'note'")
    assert {m.mapping_id: m.written for m in site.run().mappings if m.written} == {ids["BOUGHT"]: 3}
    assert [props for *_, props in site.graph()[1].values() if props.keys() != {"n"}] == []
    assert holders(site, ANNS_VALUES[2]) == set()


def test_a_masked_graph_refuses_a_run_without_a_policy_until_it_is_lifted(embedded):
    load_people(site := masked(embedded))
    site.run()
    graph, run_database = site.folder / "graph.lbug", site.fields["run_db_path"]
    for lost in (graph, run_database):
        lost.rename(kept := lost.with_name("kept"))
        with pytest.raises(SettingsError, match=r"under the policy .analytics.*EKG_POLICY=none"):
            masked(site, None).run()
        kept.replace(lost)
    masked(site, "None").run()
    assert masked(site, None).run().totals["written"] == 0
    assert held(site, "Person")[f"Person:{ANN}"]["email"] == ANN


def test_a_mapping_that_is_not_read_cannot_keep_clear_values(embedded):
    ids = load_people(site := embedded)
    site.run()
    before = site.graph()
    with pytest.raises(SettingsError, match=r"mapping Person: .* skipped.*without --only"):
        masked(site).run(only=["Sale"])
    site.edit(ids["BOUGHT"], is_active=False)
    with pytest.raises(SettingsError, match=r"mapping BOUGHT: .* paused"):
        site.run()
    assert site.graph() == before


def test_a_restored_clear_graph_is_masked_again(embedded):
    load_people(site := embedded, person_id="f'Person:{token(COLUMN)}'")
    site.run()
    restore = back_up_graph(site)
    masked(site).run()
    site.sql("UPDATE person SET age = 'old' WHERE town = 'Leeds'")
    restore()
    with pytest.raises(SettingsError, match="not yet masked"):
        query_graph(site.settings(), "MATCH (p:Person) RETURN p.email")
    assert site.run().reloaded
    assert (towns(site), holders(site, *PROTECTED)) == (["York"], set())


@pytest.mark.parametrize(
    ("settings", "rules", "message"),
    [
        ({"ekg_policy": "analytic"}, {}, 'no such policy. Did you mean "analytics"'),
        ({}, {"PIII": "keep"}, 'no property has the class "PIII". Did you mean "PII"'),
        ({}, {"QUASI_PII": "value[:4]"}, 'property "born": the transform of QUASI_PII does not fit the type Date'),
        ({"ekg_key_secret_ref": "absent"}, {}, "absent"),
    ],
)
def test_bad_input_stops_the_run_before_anything_is_written(embedded, settings, rules, message):
    load_people(site := masked(embedded), policy=rules)
    with pytest.raises(SettingsError, match=message):
        site.pipeline(**settings).run()
    assert not (site.folder / "graph.lbug").exists()
    assert site.store("run", "SELECT * FROM run.load_run") == []


def test_a_misspelt_policy_variable_is_an_error(tmp_path):
    (tmp_path / "ekg.env").write_text("EKG_POLCY=analytics\n")
    with pytest.raises(SettingsError, match="Did you mean EKG_POLICY"):
        load_settings(tmp_path / "ekg.env")
