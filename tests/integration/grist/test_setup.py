"""`init --grist`, Vedana's variables, and the command line."""

import os
import pickle
import subprocess
import sys

import pytest

from ekg.errors import EkgError, SettingsError
from ekg.pipeline import EKGETLPipeline
from ekg.settings import export_variables, load_settings
from ekg.vedana.setup import init_grist
from ekg.workspace import Workspace
from tests import ROOT
from tests.integration.grist.conftest import shop_data, shop_model
from tests.integration.grist.documents import save, table
from tests.kit import CLIENT, Site
from tests.program import document, program


@pytest.fixture
def files(tmp_path):
    export_variables(tmp_path / "ekg.env", must_exist=False)  # Forget what an earlier test's files exported.
    data = shop_data() | {"Anchor_pet": table("name")}
    return [save(tmp_path / "my model.grist", shop_model()), save(tmp_path / "data.grist", data)]


def test_two_commands_make_a_graph_of_files(tmp_path, files):
    done = program("init", "--grist", *(file.name for file in files), cwd=tmp_path)
    assert done.returncode == 0 and "person 2, toy 1, OWNS 1" in done.stdout, done.stderr
    assert "EKG_EMBEDDER=onnx" in (tmp_path / "ekg.env").read_text()
    result = document(program("--mode", "full", "--label", "flow=regular", "--json", cwd=tmp_path))
    assert result["totals"]["written"] == 4 and result["vedana"]["tables"]["dm_anchors"] == 2
    assert [notice["table"] for notice in result["vedana"]["notices"]] == ["Anchor_pet"]


def test_vedanas_env_file_is_read_at_each_run_and_not_copied(tmp_path, files, grist):
    grist.serve("model", {}, files[0])
    grist.serve("data", {}, files[1])
    (tmp_path / ".env").write_text(
        f'# Vedana\r\nHOST="{grist.url}"\r\nGRIST_SERVER_URL=${{HOST}}/\r\nGRIST_API_KEY={grist.key}\r\n'
        "GRIST_DATA_MODEL_DOC_ID=model\r\nGRIST_DATA_DOC_ID='data'\r\nGRIST_TEST_SET_DOC_ID=\r\nJUDGE_MODEL=x\r\n"
        "MEMGRAPH_URI=bolt://localhost:7687\r\nMEMGRAPH_USER=neo\r\nMEMGRAPH_PWD=hunter2\r\nTELEGRAM_BOT_TOKEN=t\r\n"
    )
    init_grist([], tmp_path)
    written = (tmp_path / "ekg.env").read_text()
    assert not any(word in written for word in ("GRIST_", "MEMGRAPH_", "ladybug"))

    settings = load_settings(tmp_path / "ekg.env")
    with Workspace(settings, read_only=True) as workspace:
        config = workspace.target_config
    assert settings.ekg_graph_target == "memgraph" and "TELEGRAM_BOT_TOKEN" not in os.environ
    assert (config.endpoint, config.username, config.password) == ("bolt://localhost:7687", "neo", "hunter2")
    assert not any(secret.encode() in pickle.dumps(settings) for secret in (grist.key, "hunter2"))

    os.environ |= {"EKG_GRAPH_TARGET": "ladybug", "EKG_TARGET_ENDPOINT": "graph.lbug"}
    grist.calls.clear()
    assert EKGETLPipeline(load_settings(tmp_path / "ekg.env")).run().totals["written"] == 4
    assert grist.calls == [f"/api/docs/{doc_id}/download?nohistory=true" for doc_id in ("model", "data")]

    (tmp_path / ".env").write_text((tmp_path / ".env").read_text(), encoding="utf-16")
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load_settings(tmp_path / "ekg.env")
    (tmp_path / ".env").unlink()
    with pytest.raises(SettingsError, match="no Grist data model is named"):
        EKGETLPipeline(load_settings(tmp_path / "ekg.env")).run()


def test_variables_of_the_environment_are_kept_without_the_key(tmp_path, files, grist):
    grist.serve("model", {}, files[0])
    grist.serve("data", {}, files[1])
    os.environ |= {"GRIST_SERVER_URL": grist.url, "GRIST_API_KEY": grist.key}
    os.environ |= {"GRIST_DATA_MODEL_DOC_ID": "model", "GRIST_DATA_DOC_ID": "data"}
    assert "keep them set for each run: GRIST_API_KEY" in init_grist([], tmp_path).notes[-1]
    written = (tmp_path / "ekg.env").read_text()
    assert "GRIST_DATA_DOC_ID=data" in written and grist.key not in written


@pytest.mark.parametrize(
    ("order", "error", "message"),
    [
        ((), SettingsError, "No Grist document is named"),
        ((0,), SettingsError, "MODEL DATA GOLDEN"),
        ((1, 0), EkgError, 'table "Anchors" is not in'),
        ((0, 0), EkgError, "which document is which"),
        ((0, 1, 1), EkgError, 'table "Gds" is not in'),
    ],
)
def test_wrong_documents_leave_the_folder_as_it_was(tmp_path, files, order, error, message):
    with pytest.raises(error, match=message):
        init_grist([files[at] for at in order], tmp_path)
    assert set(tmp_path.iterdir()) == set(files)


@pytest.mark.parametrize(
    ("value", "message"), [('"C:\\new.grist"', "control character"), ("\u201cdata.grist\u201d", "typographic quotes")]
)
def test_a_path_that_would_be_misread_is_refused(tmp_path, value, message):
    (tmp_path / "ekg.env").write_text(f"GRIST_DATA_FILE={value}\n", encoding="utf-8")
    with pytest.raises(SettingsError, match=message):
        load_settings(tmp_path / "ekg.env")


def test_a_later_line_outranks_an_earlier_one_and_vedanas_file_even_if_blank(tmp_path):
    (tmp_path / ".env").write_text("GRIST_DATA_MODEL_DOC_ID=model\nGRIST_DATA_DOC_ID=data\nGDS_TABLE_NAME=Theirs\n")
    lines = f"GSR_CLIENT_ID={CLIENT}\nGSR_INST_ID={CLIENT}\nGDS_TABLE_NAME=Ours\nEKG_GRAPH_NAME=cafe\u0301\u00a0one\n"
    (tmp_path / "ekg.env").write_text(f"{lines}GRIST_DATA_DOC_ID=a\nGRIST_DATA_DOC_ID=\n", encoding="utf-8")
    settings = load_settings(tmp_path / "ekg.env")
    assert (settings.grist_data_model_doc_id, settings.grist_data_doc_id) == ("model", None)
    assert (settings.gds_table_name, settings.ekg_graph_name) == ("Ours", "café one")


def test_a_plain_run_imports_nothing_of_vedana_or_embeddings(tmp_path):
    site = Site(tmp_path)
    site.sql("CREATE TABLE toys (id INTEGER); INSERT INTO toys VALUES (1);")
    site.node("Toy", "toys", "id")
    unwanted = ("ekg.vedana", "ekg.store.vedana", "ekg.sources.grist", "ekg.embeddings", "onnx", "tokenizers")
    code = (
        "import sys, ekg.cli; from ekg.pipeline import EKGETLPipeline as P; assert P().run().totals['written'] == 1; "
        f"print([name for name in sys.modules if name.startswith({unwanted})])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=site.environment(), capture_output=True)
    assert (done.stdout, done.stderr) == (b"[]\n", b"")
