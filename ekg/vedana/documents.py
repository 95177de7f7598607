"""The three documents that the settings name."""

from __future__ import annotations

from contextlib import AbstractContextManager, closing
from typing import Literal

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError, SettingsError
from ekg.settings import Settings
from ekg.settings.credentials import Credentials
from ekg.sources.grist.api import Api
from ekg.sources.grist.document import Document
from ekg.sources.grist.file import FileDocument
from ekg.sources.grist.server import fetch_document
from ekg.vedana.model import DataModel
from ekg.vedana.notices import Notices
from ekg.vedana.sheets import GOLDEN, MODEL, Row

Which = Literal["data_model", "data", "test_set"]
NO_GOLDEN_SET = "There is no golden set. Set GRIST_TEST_SET_DOC_ID or GRIST_TEST_SET_FILE."


class Documents:
    """A file outranks a document on the server."""

    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._settings = settings
        self._credentials = credentials

    def has(self, which: Which) -> bool:
        return any(getattr(self._settings, f"grist_{which}_{form}") for form in ("file", "doc_id"))

    def open(self, which: Which) -> AbstractContextManager[Document]:
        settings = self._settings
        registry = SqlRegistry(settings.ekg_queries_file)
        if path := getattr(settings, f"grist_{which}_file"):
            return closing(FileDocument(path, registry))
        if not settings.grist_server_url:
            raise SettingsError(f"GRIST_{which.upper()}_DOC_ID is set, and GRIST_SERVER_URL is not. Set that too.")
        key = settings.grist_api_key.get_secret_value() if settings.grist_api_key else None
        if ref := settings.ekg_grist_secret_ref:
            key = self._credentials.resolve(ref).get("password")
        api = Api(settings.grist_server_url, getattr(settings, f"grist_{which}_doc_id"), key)
        return closing(fetch_document(api, registry, settings.ekg_grist_download))

    def data_model(self, notices: Notices) -> tuple[DataModel, bool]:
        """The model, and whether access rules may be hiding a part of it."""
        try:
            with self.open("data_model") as document:
                tables = {name: sheet.read(document.table(name), notices) for name, sheet in MODEL.items()}
                is_restricted = document.is_restricted()
        except MappingError as error:
            raise MappingError(f"The data model cannot be read, so nothing was changed: {error}") from None
        return DataModel.of(tables, notices), is_restricted

    def golden_set(self, notices: Notices) -> list[Row]:
        if not self.has("test_set"):
            raise SettingsError(NO_GOLDEN_SET)
        with self.open("test_set") as document:
            return GOLDEN.read(document.table(self._settings.gds_table_name), notices)
