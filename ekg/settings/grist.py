"""The settings of the Vedana job. Those without the prefix EKG_ or the suffix _FILE are Vedana's own."""

import os
from pathlib import Path
from typing import Annotated

from dotenv import dotenv_values
from pydantic import Field

from ekg.errors import SettingsError
from ekg.settings.embeddings import LocalSecret
from ekg.settings.fields import File, Section, Switch

VEDANA_ENV_FILE = ".env"
_VEDANA_PREFIXES = ("GRIST_", "GDS_", "MEMGRAPH_", "DB_CONN_URI", "EMBEDDINGS_", "CREATE_PGVECTOR_EXTENSION", "OPENAI_")

_DocId = Annotated[
    str | None, Field(pattern=r"^[\w~-]+$", description="the id in the document's settings, not its whole address")
]
_Function = Annotated[str | None, Field(pattern=r"^.+:\w+$", description="file.py:function or module:function")]


class GristSettings(Section):
    """The Vedana job.

    See [Vedana](vedana.md).
    """

    grist_server_url: str | None = Field(
        None,
        pattern=r"^https?://[^/@\s]+(/[^\s?#]*)?$",
        title="The Grist server of the three documents",
        description="an address with no login in it, such as https://docs.getgrist.com",
    )
    grist_api_key: LocalSecret | None = Field(None, title="The API key for that server")
    grist_data_model_doc_id: _DocId = Field(None, title="The Data Model document. With it, a run is Vedana's job")
    grist_data_doc_id: _DocId = Field(None, title="The Data document")
    grist_test_set_doc_id: _DocId = Field(None, title="The document with the golden questions")
    grist_data_model_file: File | None = Field(None, title="A .grist file in place of GRIST_DATA_MODEL_DOC_ID")
    grist_data_file: File | None = Field(None, title="A .grist file in place of GRIST_DATA_DOC_ID")
    grist_test_set_file: File | None = Field(None, title="A .grist file in place of GRIST_TEST_SET_DOC_ID")
    gds_table_name: str = Field("Gds", title="The table of the golden questions")
    ekg_grist_secret_ref: str | None = Field(
        None, title="The secret whose password is the API key, in place of GRIST_API_KEY"
    )
    ekg_grist_download: Switch = Field(True, title="Fetch a document in one call. If false, table by table")

    memgraph_uri: str | None = Field(
        None, repr=False, title="With a Grist data model, the graph, unless EKG_TARGET_ENDPOINT names one"
    )
    memgraph_user: str | None = Field(None, title="The user there, unless EKG_TARGET_SECRET_REF gives one")
    memgraph_pwd: LocalSecret | None = Field(None, title="That user's password")

    ekg_vedana: Switch = Field(False, title="Stop if no Grist data model is named, and do not withdraw its elements")
    ekg_vedana_cast_dtypes: Switch = Field(False, title="Convert each attribute to its dtype: int, float, bool or str")
    ekg_vedana_clean_strings: Switch = Field(False, title="Normalise the Unicode and the spaces of ids and attributes")
    ekg_vedana_source: _Function = Field(None, title="A function that gives further nodes and edges")
    ekg_vedana_prepare_nodes: _Function = Field(None, title="A function that every node passes through")
    ekg_vedana_prepare_edges: _Function = Field(None, title="A function that every edge passes through")

    @property
    def is_vedana(self) -> bool:
        """Whether a Grist data model says what to load."""
        return bool(self.grist_data_model_file or self.grist_data_model_doc_id)

    def login_at(self, endpoint: str) -> dict[str, str | None]:
        """The login that Vedana's variables give for this graph, as a secret would. It is sent to no other."""
        if endpoint != self.memgraph_uri or self.memgraph_pwd is None:
            return {}
        # A worker's copy of the settings lacks the password.
        password = self.memgraph_pwd.get_secret_value() or os.environ.get("MEMGRAPH_PWD")
        return {"username": self.memgraph_user or "", "password": password}


def vedana_variables(folder: Path) -> dict[str, str]:
    """The ETL's variables in the folder's .env, if that is Vedana's. Many other programs keep a file of this name."""
    path = folder / VEDANA_ENV_FILE
    content = path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""
    # Without its NULs, UTF-16 is recognised too, and gets the error below.
    if b"GRIST_DATA_MODEL_DOC_ID" not in content.replace(b"\0", b"").upper():
        return {}
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeError:
        raise SettingsError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None
    return {
        name.upper(): value for name, value in values.items() if value and name.upper().startswith(_VEDANA_PREFIXES)
    }
