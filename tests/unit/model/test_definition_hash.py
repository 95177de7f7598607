"""A mapping is read again when its definition hash changes, so it must change for just the right edits."""

from dataclasses import dataclass, replace

import pytest

from ekg.model.mapping import Attribute, DataSource, Mapping, SourceTable

SOURCE = DataSource("shop", "psycopg2", "db", database_name="shop")
TABLE = SourceTable(SOURCE, "public", "customer")
EMAIL = Attribute("email", "email")
MAPPING = Mapping("m", "Customer", TABLE, "Customer", "id", attributes=(EMAIL,))


def test_a_setting_that_a_later_release_adds_changes_nothing_until_it_is_used():
    @dataclass(frozen=True)
    class Later(Mapping):
        for_each: str | None = None

    assert Later(**vars(MAPPING)).definition_hash() == MAPPING.definition_hash()
    assert Later(**vars(MAPPING), for_each="topics").definition_hash() != MAPPING.definition_hash()


@pytest.mark.parametrize(
    "edit",
    [
        {"name": "Client"},
        {"is_from_file": True},
        {"table": replace(TABLE, partition_column="id", partition_size=10)},
        {"attributes": (replace(EMAIL, embed_threshold=0.5, embed_top_n=3),)},
    ],
)
def test_an_edit_that_changes_no_row_keeps_it(edit):
    assert replace(MAPPING, **edit).definition_hash() == MAPPING.definition_hash()


@pytest.mark.parametrize(
    "edit",
    [
        {"id_column_expr": "email"},
        {"row_filter": "id > 1"},
        {"detect_deletes": False},
        {"table": replace(TABLE, is_scoped=False)},
        {"table": replace(TABLE, source=replace(SOURCE, host="other"))},
        {"table": replace(TABLE, source=replace(SOURCE, extra_params={"delimiter": ";"}))},
        {"attributes": (replace(EMAIL, nullable=False),)},
        {"attributes": ()},
    ],
)
def test_any_other_edit_changes_it(edit):
    assert replace(MAPPING, **edit).definition_hash() != MAPPING.definition_hash()


def test_so_does_the_callers_context():
    assert MAPPING.definition_hash("a:") != MAPPING.definition_hash("b:")
