"""`check` on personal data: what has no class, ids that show it, and what would stop a run."""

import pytest

from tests.engine.ops.test_check import assert_found
from tests.engine.privacy.people import erasing, load_people
from tests.kit import Site

TOKEN_ID = "f'Person:{token(COLUMN)}'"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def people(site):
    """The ids of mappings in which `check` finds nothing."""
    ids = load_people(site, person_id=TOKEN_ID)
    site.store("meta", "UPDATE meta.attribute_mapping SET privacy_class = 'NON_PII' WHERE target_property = 'age'")
    return ids


def test_what_looks_personal_is_told_in_one_line_without_a_value(site):
    site.sql("""
        CREATE TABLE t (id INTEGER, c1 TEXT, c2 TEXT, phone TEXT, fax TEXT, colour TEXT);
        INSERT INTO t VALUES (1, 'ann@example.org', '4111111111111111', '1', '2', 'red')
    """)
    properties = {"c1": "String", "c2": "String", "ring": {"source_column": "phone"}, "colour": "String"}
    site.node("Thing", "t", "f'T{c1}'", properties | {"fax": {"privacy_class": "NON_PII"}})
    findings = assert_found(site, r'warning: mapping Thing: "c1", "c2", "ring" look .* puts "c1" .* token\(c1\)')
    assert "example" not in str(findings) and "4111" not in str(findings)
    stated = {"c1": {"privacy_class": "NON_PII"}, "c2": {"security_class": "SECRET"}, "phone": {"privacy_class": "PII"}}
    site.node("Other", "t", "f'O{id}'", stated)
    assert_found(site, 'warning: mapping Thing: "c1" looks personal .* if not.$')


def test_an_id_in_the_clear_unless_the_policy_masks_it(site):
    load_people(site)
    age = 'mapping Person: "age" looks personal'
    edge = r'warning: mapping BOUGHT: id_column_expr and from_id_column_expr put "buyer" .* token\(buyer\)'
    assert_found(site, rf'{age}.* id_column_expr puts "email" .* token\(email\)', edge)
    assert_found(site, f"{age}.* if not.$", ekg_policy="analytics")


def test_a_mistake_in_a_masked_mapping_does_not_part_it_from_its_edges(site):
    site.attribute(load_people(site)["Person"], "twon")
    assert_found(site, '"age" looks personal', '"twon" is not in', ekg_policy="analytics")


def test_ends_with_tokens(site, people):
    assert_found(site)
    site.edit(people["BOUGHT"], to_id_column_expr="f'Sale:{token(id)}'")
    assert_found(site, r"warning: mapping BOUGHT: to_id_column_expr and the id of Sale do not use token\(\) alike")
    site.edit(people["Sale"], id_column_expr="f'Sales:{token(id)}'")
    assert_found(site, "error: mapping BOUGHT: to_id_column_expr gives ids that no Sale has")
    site.edit(people["BOUGHT"], to_id_column_expr="f'Sales:{id}'")
    assert_found(site, r"warning: .* do not use token\(\) alike")


def test_the_form_of_token_ids_is_compared_beyond_the_sample(site, people):
    site.sql(
        "WITH RECURSIVE n(i) AS (SELECT 9 UNION SELECT i + 1 FROM n WHERE i < 20010) "
        "INSERT INTO sale (id) SELECT i FROM n"
    )
    site.edit(people["Sale"], id_column_expr="f'Sales:{token(id)}'")
    site.edit(people["BOUGHT"], to_id_column_expr="f'Sale:{token(id)}'")
    assert_found(site, "error: mapping BOUGHT: to_id_column_expr gives ids that no Sale has")


def test_a_bad_policy_and_a_missing_key_hide_nothing_else(site, people):
    site.attribute(people["Sale"], "nmae")
    site.store("meta", "DELETE FROM meta.key_secret")
    patterns = 'error: settings: EKG_POLICY is "analytic"', "error: settings: .* has no key", '"nmae" is not in'
    assert assert_found(site, *patterns, ekg_policy="analytic").exit_code == 2


def test_a_masked_graph_without_its_policy(site, people):
    assert not site.pipeline(ekg_policy="analytics").run().errors
    for settings in ({}, {"run_db_path": "new.duckdb"}):
        assert assert_found(site, 'error: settings: This graph was last run under the policy "analytics"', **settings)
    assert_found(site, ekg_policy="analytics")
    assert_found(site, ekg_policy="none")


def test_what_would_bring_back_clear_values_or_erased_rows(site, people):
    site.run()
    site.edit(people["Person"], is_active=False)
    assert_found(site, "error: privacy: mapping Person: .* it is paused", ekg_policy="analytics")
    erasing(site, "Sale:1")
    assert_found(site)
    site.store("meta", "DELETE FROM meta.erasure")
    assert_found(
        site, "error: privacy: The key has changed, or the meta database was restored or replaced, so the rows of 1"
    )
