"""The demo's settings, stores and graph."""

import os
import shutil
from pathlib import Path

from ekg.authoring.apply import apply_document
from ekg.authoring.document import MAPPING_FILE
from ekg.authoring.last_applied import record_applied
from ekg.authoring.reader import read_file
from ekg.authoring.workspace_setup import GRAPH_FILE
from ekg.commands.demo.shop import create_shop
from ekg.settings import ENV_FILE, Settings, load_settings

SHOP_FILE = "shop.db"

_SETTINGS = f"""\
# Paths start at this file's folder, so the folder may be moved. A variable in the environment outranks its line here.
GSR_CLIENT_ID=00000000-0000-4000-8000-000000000001
GSR_INST_ID=00000000-0000-4000-8000-000000000002
META_DB_PATH=meta.duckdb
RUN_DB_PATH=run.duckdb
EKG_GRAPH_TARGET=ladybug
EKG_TARGET_ENDPOINT={GRAPH_FILE}
EKG_SECRET_PROVIDERS=env
"""


def clear_variables() -> list[str]:
    """Take the user's own settings out of this process's environment, and give their names."""
    names = sorted(
        name
        for name in os.environ
        if name.startswith("EKG_")
        or (name.startswith(("GSR_", "META_", "RUN_")) and name.lower() in Settings.model_fields)
    )
    for name in names:
        del os.environ[name]
    return names


def create_workspace(folder: Path) -> Settings:
    """Fill an empty folder with the shop, its mappings and the settings. Call `clear_variables` first."""
    for name in (SHOP_FILE, ENV_FILE):
        (folder / name).touch(mode=0o600)
    create_shop(folder / SHOP_FILE)
    (folder / ENV_FILE).write_text(_SETTINGS, encoding="utf-8")
    settings = load_settings(folder / ENV_FILE)
    path = shutil.copyfile(Path(__file__).with_name(MAPPING_FILE), folder / MAPPING_FILE)
    document = read_file(path)
    apply_document(settings, document)
    record_applied(settings, path, path.read_bytes(), document)
    return settings
