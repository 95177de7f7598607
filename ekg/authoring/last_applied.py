"""Remembers which mapping file was last applied from a folder, so that no run ignores an edit of it.

Every run imports this module, so the YAML reader and its models are imported only once a file's bytes have changed.
"""

from __future__ import annotations

import json
import logging
import os
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import file_digest, sha256
from pathlib import Path
from uuid import uuid4

import orjson

from ekg.authoring.document import Document
from ekg.authoring.meta_reader import dump_document
from ekg.authoring.passwords import hide_passwords
from ekg.errors import SettingsError
from ekg.settings import Settings

RECORDS_FOLDER = ".ekg-applied"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AppliedFile:
    """A file as it was applied. A record is a JSON list of these: one, unless `migrate` found several that fit."""

    relative: str
    """Its path from the folder of ekg.env."""
    absolute: str | None
    """For a file outside that folder, which may stay behind when the folder moves."""
    content: str
    """The SHA-256 of its bytes."""
    meaning: str
    """The `definitions_digest` of its document."""
    snapshot: str | None

    @staticmethod
    def of(settings: Settings, path: Path, data: bytes, document: Document) -> AppliedFile:
        # A symbolic link is not resolved, so that pointing it at another file counts as an edit.
        named, real = Path(os.path.abspath(path)), path.parent.resolve() / path.name
        home, real_home = Path(os.path.abspath(settings.home)), settings.home.resolve()
        is_in_home = named.is_relative_to(home) and ".." not in path.parts
        relative = os.path.relpath(named, home) if is_in_home else os.path.relpath(real, real_home)
        absolute = None if is_in_home or real.is_relative_to(real_home) else str(real)
        return AppliedFile(
            relative, absolute, sha256(data).hexdigest(), definitions_digest(document), _snapshot(document)
        )

    def find(self, home: Path) -> Path | None:
        places = (home / name for name in (self.relative, self.absolute) if name)
        return next(filter(os.path.exists, places), None)


def record_applied(settings: Settings, path: Path, data: bytes, document: Document) -> None:
    """Call it after `document` has been applied. `data` is the content of `path` that it was read from."""
    # /dev/stdin names another file in each process.
    if str(path.parent.resolve()).startswith(("/dev/fd", "/proc/")) or path == Path("/dev/stdin"):
        path = path.resolve()
    save_record(settings, [AppliedFile.of(settings, path, data, document)] if path.is_file() else [])


def record_dump(settings: Settings, written: os.stat_result, data: bytes) -> None:
    """If `dump` wrote into the file that was last applied, record the new content as applied."""
    from ekg.authoring.reader import read_data

    with suppress(SettingsError):
        for applied in _read(_record_path(settings)):
            if (path := applied.find(settings.home)) and os.path.samestat(path.stat(), written):
                record_applied(settings, path, data, read_data(data, path))


def require_applied(settings: Settings, read_only: bool = False) -> None:
    """Raises SettingsError if the file that was last applied has been edited, and differs from the meta database.

    A deleted file is no error. Unless `read_only`, a harmless edit is recorded, so that it is parsed once.
    """
    record = _record_path(settings)
    is_own = os.path.exists(record)
    # Without a record for this address, use the tenant's others: the meta database may just have moved.
    records = (
        [record] if is_own else sorted(record.parent.glob(f"{settings.gsr_client_id}.{settings.gsr_inst_id}.*.json"))
    )
    files = [item for path in records for item in _read(path)]
    checked = [_check_file(settings, applied, is_own) for applied in files]
    if is_own and checked != files and not read_only and _read(record) == files:
        with suppress(OSError):
            _write(record, checked)


def has_record(settings: Settings) -> bool:
    return os.path.exists(_record_path(settings))


def save_record(settings: Settings, files: list[AppliedFile]) -> None:
    try:
        _write(_record_path(settings), files)
    except OSError as error:
        log.warning(
            "Cannot write in %s: %s. Runs will not notice edits of the mapping file. Work in a folder that you may "
            "write, and apply it again.",
            settings.home / RECORDS_FOLDER,
            error.strerror,
        )


def definitions_digest(document: Document) -> str:
    """A digest of the mappings, their sources, the tags and the policies. Layout and the snapshot are ignored."""
    from ekg.authoring.file_values import mapping_values, policy_values, source_values, tag_values

    parts = {
        "sources": {item.table.source.name: source_values(item.table.source) for item in document.mappings},
        "tags": sorted(tuple(tag_values(tag).values()) for tag in document.tags),
        "policies": {policy.name: policy_values(policy) for policy in document.policies},
        "mappings": {item.name: (item.is_edge, mapping_values(item, document.tags)) for item in document.mappings},
    }
    return sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def stored_digests(stored: Document) -> set[str]:
    """The digests that a file may have to match it: with the passwords, or with them hidden as in a dump."""
    hidden = tuple(
        replace(item, table=replace(item.table, source=hide_passwords(item.table.source))) for item in stored.mappings
    )
    return {definitions_digest(stored), definitions_digest(replace(stored, mappings=hidden))}


def _check_file(settings: Settings, applied: AppliedFile, is_own: bool) -> AppliedFile:
    """The record of the file as it is now. Raises SettingsError if it has changes that are not applied."""
    if (path := applied.find(settings.home)) is None or _file_digest(path) == applied.content:
        return applied
    from ekg.authoring.reader import read_bytes, read_data

    if not (is_own or applied.meaning in stored_digests(dump_document(settings))):
        return applied
    name = shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
    try:
        data = read_bytes(path)
        document = read_data(data, path)
    except SettingsError:
        raise SettingsError(
            f"{name} has changed since it was applied, and is no longer a valid mapping file. "
            f"To see its mistakes, and to store it once they are mended, run: ekg-etl apply {name}"
        ) from None
    now = replace(
        applied, content=sha256(data).hexdigest(), meaning=definitions_digest(document), snapshot=_snapshot(document)
    )
    # Another job may move the stored snapshot, and a file without one leaves it as it is.
    snapshots = {None, applied.snapshot}
    if now.meaning == applied.meaning and now.snapshot in snapshots:
        return now
    stored = dump_document(settings)
    if now.meaning in stored_digests(stored) and now.snapshot in {*snapshots, _snapshot(stored)}:
        return now
    raise SettingsError(
        f"{name} has changes that are not applied, and a run would ignore them. With the same settings, run "
        f"`ekg-etl apply {name}`, or `ekg-etl dump > {name}` to discard them."
    )


def _file_digest(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").hexdigest()
    return None


def _snapshot(document: Document) -> str | None:
    return document.snapshot.isoformat() if document.snapshot else None


def _record_path(settings: Settings) -> Path:
    """One for each tenant and meta database, since env files that share a folder may differ in either."""
    if path := settings.meta_db_path:
        address = [os.path.relpath(path, settings.home)]
    else:
        address = [settings.meta_db_host, str(settings.meta_db_port), settings.meta_db_name, settings.meta_secret_ref]
    digest = sha256(ascii([*address, settings.meta_db_schema]).encode()).hexdigest()[:12]
    return settings.home / RECORDS_FOLDER / f"{settings.gsr_client_id}.{settings.gsr_inst_id}.{digest}.json"


def _read(record: Path) -> list[AppliedFile]:
    try:
        return [AppliedFile(**item) for item in json.loads(record.read_bytes())]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError):
        raise SettingsError(
            f"Cannot read {record}, which says what mapping file was last applied. "
            "Remove it, and run `ekg-etl apply` with that file."
        ) from None


def _write(record: Path, files: list[AppliedFile]) -> None:
    record.parent.mkdir(exist_ok=True)
    draft = record.with_name(f"{uuid4()}.tmp")
    try:
        # Unlike orjson, json takes a file name that is not UTF-8.
        draft.write_text(json.dumps(list(map(asdict, files)), indent=2) + "\n", encoding="ascii")
        draft.replace(record)
    finally:
        draft.unlink(missing_ok=True)
