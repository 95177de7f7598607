"""The report's page on personal data says what was written to each graph."""

from copy import copy

import pytest

from tests.engine.ops.test_report import SCRIPT, Page
from tests.engine.privacy.people import ANN, ANNS_VALUES, BOB, erasing, load_people, undoing
from tests.kit import Site

pytestmark = pytest.mark.usefixtures("graphviz")


def second_graph(site, **settings):
    other = copy(site)
    other.fields = site.fields | {"ekg_target_endpoint": str(site.folder / "other.lbug"), "ekg_graph_name": "other"}
    other.fields |= settings
    return other


def privacy(site):
    return Page(site).text["privacy"]


def test_two_graphs_and_an_erasure(stores):
    ids = load_people(stores, policy={"PII": "hash", "QUASI_PII": "value.year", "SENSITIVE": "redact"})
    stores.attribute(ids["Person"], "years", source_column="age", privacy_class="SENSITIVE")
    stores.attribute(ids["Sale"], "note", security_class="SECRET")
    stores.edit(ids["Person"], row_filter=f"email <> 'x{BOB}'")
    masked = second_graph(stores, ekg_policy="analytics")
    stores.run()
    masked.run()
    stores.attribute(ids["Sale"], "buyer")
    erasing(stores, f"Person:{ANN}")

    page = Page(stores)
    for expected in (
        "Erased ids: 1.|",
        "|none|0|other|analytics|1|",
        "|PII|email|, the id|(made from|email|)|in the clear|hashed|",
        "|QUASI_PII|born|in the clear|transformed|",
        "|SENSITIVE|years|,|age|(made from|age|)|in the clear|redacted|",
        "|SECRET|note|in the clear|dropped|",
        "|NON_PII|town|in the clear|in the clear|",
        "|buyer|(made from|buyer|)|not loaded|not loaded|",
        "|the id|(made from|buyer|)|, its start|(made from|buyer|)|in the clear|hashed|",
    ):
        assert expected in page.text["privacy"]
    assert "|email <> …|" in page.text["lineage"]
    assert not [value for value in (*ANNS_VALUES, BOB, "1984") if value in page.source]
    assert "|QUASI_PII|born|transformed|in the clear|" in privacy(masked)
    undoing(stores, f"Person:{ANN}")
    assert "Erased ids: 0.|" in privacy(stores)


def test_it_follows_what_was_written_and_not_the_policy(tmp_path):
    site = Site(tmp_path, ekg_policy=SCRIPT)
    ids = load_people(site, person_id="f'Person:{token(COLUMN)}'")
    site.policy(SCRIPT, {"PII": "keep", "QUASI_PII": "redact"})
    site.run()
    assert "the id" not in privacy(site) and "its start" not in privacy(site)
    site.policy(SCRIPT, {"PII": "hash", "QUASI_PII": "keep"})
    page = Page(site)
    assert "|PII|email|still in the clear in 2 older elements|" in page.text["privacy"]
    assert "|born|redacted|" in page.text["privacy"]
    assert f"|{SCRIPT}|" in page.text["privacy"] and SCRIPT not in page.source
    site.remove(ids["Person"])
    assert "|Person|a removed mapping|" in privacy(site) and "|PII|email|in the clear|" in privacy(site)


def test_ids_from_before_token_are_still_exposed(tmp_path):
    site = Site(tmp_path)
    ids = load_people(site)
    site.run()
    site.edit(ids["Person"], id_column_expr="f'Person:{token(email)}'")
    assert "|the id|(made from|email|)|still in the clear in 2 older elements|" in privacy(site)


def test_errors_rejects_and_watermarks_show_no_value(tmp_path):
    site = Site(tmp_path)
    ids = load_people(site, "timestamp")
    site.edit(ids["Person"], watermark_column="born")
    site.attribute(ids["Person"], "number", source_column="name", data_type="Int")
    site.attribute(ids["Sale"], "path", source_column="json_extract('{}', buyer)")
    assert site.pipeline().run().errors
    page = Page(site)
    assert "|Person|name|2|" in page.text["rejects"]
    assert not [value for value in (*ANNS_VALUES, BOB, "1984") if value in page.source]
