"""A step of `migrate`: in a folder with no record of the last applied mapping file, finds that file and records it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import UUID

from dotenv import dotenv_values

from ekg.authoring.document import MAPPING_FILE, Document
from ekg.authoring.last_applied import AppliedFile, definitions_digest, has_record, save_record, stored_digests
from ekg.authoring.meta_reader import dump_document
from ekg.authoring.reader import read_bytes, read_data
from ekg.errors import EkgError, SettingsError
from ekg.settings import Settings

log = logging.getLogger(__name__)


def find_applied_files(settings: Settings) -> dict[str, bool]:
    """Record the file of each tenant in the folder. Returns the files, and whether each matches the meta database.

    If none matches, we cannot tell whether the file or the database was edited, so runs stop until the user chooses.
    """
    if not (tenants := [tenant for tenant in _tenants(settings) if not has_record(tenant)]):
        return {}
    files = dict(_mapping_files(settings.home))
    found: dict[str, bool] = {}
    for tenant in tenants if files else ():
        try:
            stored = dump_document(tenant)
        except EkgError as error:
            log.warning("The mapping file was not compared with the meta database. %s Then migrate again.", error)
            continue
        if stored.mappings and (record := _record(tenant, stored, files)):
            save_record(tenant, record)
            found |= {item.relative: bool(item.content) and found.get(item.relative, True) for item in record}
    return found


_Files = dict[Path, tuple[bytes, Document | None]]


def _record(settings: Settings, stored: Document, files: _Files) -> list[AppliedFile]:
    digests = stored_digests(stored)
    if same := [
        AppliedFile.of(settings, path, data, document)
        for path, (data, document) in files.items()
        if document and definitions_digest(document) in digests
    ]:
        return same
    ours = {word for item in stored.mappings for word in (item.name, item.id_column_expr)}

    def similarity(path: Path) -> tuple[int, bool]:
        """By the text, since the file may no longer parse."""
        return sum(word.encode() in files[path][0] for word in ours), path.name == MAPPING_FILE

    nearest = max(files, key=similarity)
    if not (similarity(nearest)[0] or files[nearest][1] is None):
        return []
    applied = AppliedFile.of(settings, nearest, b"", replace(stored, snapshot=(files[nearest][1] or stored).snapshot))
    return [replace(applied, content="")]


def _mapping_files(home: Path) -> Iterator[tuple[Path, tuple[bytes, Document | None]]]:
    """Those in the folder and one level below it, with their documents, or None for one that has mistakes."""
    paths = (path for depth in ("", "*/") for end in ("yaml", "yml", "json") for path in home.glob(f"{depth}*.{end}"))
    for path in sorted(filter(Path.is_file, paths)):
        try:
            data = read_bytes(path)
        except SettingsError:
            continue
        is_default = path == home / MAPPING_FILE
        if is_default or all(key in data for key in (b"version", b"sources", b"driver")):
            try:
                yield path, (data, read_data(data, path))
            except SettingsError:
                if is_default or b"nodes:" in data:
                    yield path, (data, None)


def _tenants(settings: Settings) -> list[Settings]:
    """The tenant of the settings, and those of the folder's other env files, which may share its stores."""
    tenants = {(settings.gsr_client_id, settings.gsr_inst_id)}
    for path in filter(Path.is_file, settings.home.glob("*.env")):
        with suppress(OSError, ValueError):
            variables = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
            client, inst = (str(UUID(variables.get(name) or "")) for name in ("GSR_CLIENT_ID", "GSR_INST_ID"))
            tenants.add((client, inst))
    return [settings.model_copy(update={"gsr_client_id": a, "gsr_inst_id": b}) for a, b in sorted(tenants)]
