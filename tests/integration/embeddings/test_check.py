"""What `check` says of the embedder and the vector store."""

import sys

import pytest

from ekg.commands.check import check_setup


def errors(shop):
    return {problem.subject: problem.message for problem in check_setup(shop.settings()).errors}


@pytest.mark.parametrize("store", ["duckdb", "pgvector"])
def test_a_sound_set_up_passes_and_nothing_is_made_or_sent(make_shop, endpoint, store):
    shop = make_shop(store)
    findings = check_setup(shop.settings())
    assert findings.errors == [] and {"the embedder's set-up", "the vector store"} <= set(findings.checked)
    assert (shop.census(), endpoint.take(), list(shop.folder.glob("vectors*"))) == ({}, [], [])


def test_a_missing_package_and_a_missing_folder_are_both_named(make_shop, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    found = errors(make_shop(ekg_embedder="onnx", vector_db_path=tmp_path / "nowhere" / "vectors.duckdb"))
    assert "pip install '.[onnx]'" in found["embedder"] and "VECTOR_DB_PATH" in found["vector store"]


def test_a_store_that_cannot_be_reached_is_an_error_only_if_a_run_needs_it(make_shop):
    shop = make_shop("pgvector")
    shop.fields["db_conn_uri"] += "_gone"
    assert "Cannot connect to the database of DB_CONN_URI" in errors(shop)["vector store"]
    shop.fields["ekg_embedder"] = "none"
    assert errors(shop) == {}
