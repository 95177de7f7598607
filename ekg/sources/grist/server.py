"""A document on a Grist server."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import quote

from ekg.db.registry import SqlRegistry
from ekg.sources.grist.api import Api, Forbidden, PartUnavailable
from ekg.sources.grist.document import Column, Document, Table
from ekg.sources.grist.file import FileDocument

log = logging.getLogger(__name__)


def fetch_document(api: Api, registry: SqlRegistry, download: bool) -> Document:
    """Download all tables as of one moment. If access rules forbid that, each table is read with two requests."""
    if download:
        try:
            # The open database outlasts the file's name, so not even a killed run leaves a copy behind.
            with NamedTemporaryFile(prefix="ekg-grist-") as file:
                api.save("/download?nohistory=true", file)
                return FileDocument(Path(file.name), registry, api.title)
        except PartUnavailable as refusal:
            log.debug("%s cannot be downloaded, so it is read table by table.", api.title)
            return RestDocument(api, is_restricted=isinstance(refusal, Forbidden) or None)
    return RestDocument(api)


class RestDocument(Document):
    def __init__(self, api: Api, is_restricted: bool | None = None) -> None:
        """`is_restricted` is None until the server has been asked."""
        self._api = api
        self._is_restricted = is_restricted
        self.title = api.title
        with self._parsing():
            self.names = [str(table["id"]) for table in api.get("/tables")["tables"]]

    def is_restricted(self) -> bool:
        """Grist runs SQL only for a key that may read everything."""
        if self._is_restricted is None:
            try:
                self._api.get("/sql?q=select%201")
                self._is_restricted = False
            except PartUnavailable:
                self._is_restricted = True
        return self._is_restricted

    def _read(self, name: str) -> Table:
        path = f"/tables/{quote(name, safe='')}"
        with self._parsing():
            columns = [_column(c["id"], c["fields"]) for c in self._api.get(f"{path}/columns?hidden=true")["columns"]]
            records = self._api.get(f"{path}/records?hidden=true")["records"]
            self._check_size(name, len(records))
            records.sort(key=lambda record: record["id"])
            cells = {column.id: [_cell(record, column.id) for record in records] for column in columns}
            return Table(name, columns, [int(record["id"]) for record in records], cells)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._api.unexpected_reply() from None


def _column(name: str, fields: dict[str, Any]) -> Column:
    return Column(fields["colRef"], str(name), str(fields["label"]), str(fields["type"]), fields["displayCol"])


def _cell(record: dict[str, Any], column: str) -> Any:
    if column in record.get("errors", ()):
        return ["E", record["errors"][column]]
    # A listed column that the record lacks was hidden or renamed meanwhile. It must not be read as empty.
    return record["fields"].get(column, ["C"])
