"""Which files make which table, as they stood when the source was opened."""

from __future__ import annotations

import os
import re
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ekg.errors import MappingError, SourceUnavailable, did_you_mean
from ekg.sources.files.options import Options, parsed

_SUFFIX = re.compile(r"\.((csv|tsv)(\.gz)?|parquet)$", re.IGNORECASE)
# Hidden files, Spark's work folders and Excel's lock files.
_NOT_DATA = (".", "_temporary", "_delta_log", "__MACOSX", "~$")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Its path from the source's folder, for messages."""
    stamp: tuple[int, ...]
    is_absolute: bool = False
    """Whether it was found by an absolute pattern, and so does not move with the source's folder."""

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    @property
    def partitions(self) -> list[str]:
        """The folders above it that are named `column=value`."""
        return [part for part in Path(self.name).parent.parts if "=" in part[1:]]

    @property
    def key(self) -> str:
        """What a later run knows it by. A partition's value belongs to the rows, so a digest takes its place."""
        name = normalize("NFC", str(self.path) if self.is_absolute else self.name)
        name = re.sub(r"(?<=[^/]=)[^/]*(?=/)", lambda value: "#" + sha256(os.fsencode(value[0])).hexdigest()[:8], name)
        return name.encode(errors="backslashreplace").decode()

    def key_from(self, folder: str) -> str:
        """The key that it had when the source was at another folder, if the file has not moved since."""
        return replace(self, name=os.path.relpath(self.path, folder)).key

    def is_being_written(self) -> bool:
        """Linux refuses a read lease while a program has the file open for writing. It tells only the file's owner."""
        if sys.platform != "linux":
            return False
        import fcntl

        with self.path.open("rb") as file:
            try:
                # A writer that comes during the lease is announced by a signal. The usual one would end this process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return False

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """What is read inside is the file as it was listed. A change outranks the faults that it may have caused."""
        try:
            yield
        except OSError as error:
            raise MappingError(f"cannot read {self.name}: {error.strerror}. Check the file and TMPDIR.") from None
        finally:
            if not self.path.exists() or _stamp(self.path) != self.stamp:
                raise SourceUnavailable(f"{self.name} changed during the run. Run again when it is complete.") from None


@dataclass(frozen=True)
class Table:
    name: str
    files: tuple[File, ...]
    options: Options


class Catalog:
    """A table's faults are raised when it is asked for, so that they fail only the mappings that use it."""

    def __init__(self, source: str, path: Path, params: dict[str, Any]) -> None:
        self._source = f"data source {source}"
        self.folder = path if path.is_dir() else path.parent
        self._shared = {name: value for name, value in params.items() if name != "tables"}
        own = params.get("tables", {})
        if not isinstance(own, dict) or not all(isinstance(options, dict) for options in own.values()):
            raise MappingError(
                f'{self._source}: "tables" in extra_params must give each table its options, '
                'as in {"tables": {"orders": {"decimal": ","}}}.'
            )
        if parsed(self._shared, self._source).files or "types" in self._shared:
            raise MappingError(f'{self._source}: "files" and "types" are options of one table. Put them in "tables".')
        places: dict[str, list[Path]] = {}
        for entry in _entries(path) if path.is_dir() else [path]:
            if entry.is_dir() or entry == path or _SUFFIX.search(entry.name):
                places.setdefault(_key(entry.stem if entry == path else entry.name), []).append(entry)
        self._tables: dict[str, Table | MappingError] = {}
        self._names: dict[str, str] = {}
        named = {_key(name): name for name in own}
        for key in sorted(places.keys() | named.keys()):
            first = places[key][0] if key in places else None
            name = _SUFFIX.sub("", (first.stem if first == path else first.name) if first else named[key])
            try:
                table = self._table(name, places.get(key, []), own[named[key]] if key in named else {})
                if table.files or key in named:
                    self._tables[key] = table
            except MappingError as error:
                self._tables[key] = error
            if key in self._tables:
                self._names[key] = normalize("NFC", name)
        for key in named.keys() - places.keys():
            if "files" not in own[named[key]] and (hint := did_you_mean(key, self._names.keys() - named.keys())):
                raise MappingError(f'{self._source}: extra_params has options for "{key}", which has no file.{hint}')

    def names(self) -> list[str]:
        return list(self._names.values())

    def get(self, name: str) -> Table:
        table = self._tables.get(_key(name))
        if isinstance(table, MappingError):
            raise table
        if table is None:
            hint = did_you_mean(name, self.names()) or f" Check that {self.folder} has a CSV or Parquet file for it."
            raise MappingError(f'table "{name}" is not in {self._source}.{hint}')
        if not table.files:
            raise MappingError(
                f'table "{name}" has no file in {self.folder}. Put it there, or check its "files" in extra_params.'
            )
        return table

    def _table(self, name: str, places: list[Path], own: dict[str, Any]) -> Table:
        options = parsed(self._shared | own, f'table "{name}" of {self._source}')
        try:
            if options.files:
                found = [list(_matches(self.folder, Path(options.files).parts))]
            else:
                found = [paths for place in places if (paths := list(_within(place)))]
            paths = sorted({path for paths in found for path in paths})
            is_absolute = os.path.isabs(options.files or "")
            files = tuple(File(path, os.path.relpath(path, self.folder), _stamp(path), is_absolute) for path in paths)
        except OSError as error:
            raise MappingError(f"cannot read {error.filename}: {error.strerror}. Mend it, or move it away.") from None
        remedy = 'Move one away, or choose with the table\'s option "files" in extra_params.'
        if len(found) > 1:
            raise MappingError(f'{" and ".join(place.name for place in places)} are both the table "{name}". {remedy}')
        if len({file.is_parquet for file in files}) > 1:
            raise MappingError(f'table "{name}" has both CSV and Parquet files. {remedy}')
        return Table(normalize("NFC", name), files, options)


def _key(name: str) -> str:
    return normalize("NFC", _SUFFIX.sub("", name)).lower()


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(_NOT_DATA))


def _is_folder(path: Path) -> bool:
    """Unlike is_dir, it raises for a broken link that may have led to a folder, whose rows would seem deleted."""
    return path.is_dir() if path.suffix else stat.S_ISDIR(path.stat().st_mode)


def _within(place: Path) -> Iterator[Path]:
    """The file itself, or a folder's CSV and Parquet files at any depth."""
    if not place.is_dir():
        yield place
        return
    for entry in _entries(place):
        if _is_folder(entry) or _SUFFIX.search(entry.name):
            yield from _within(entry)


def _matches(place: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
    """Unlike glob, it ignores case, and raises for a folder that it cannot list, whose rows would seem deleted."""
    if not pattern:
        yield from _within(place)
    elif place.is_dir() or (place.is_symlink() and _is_folder(place)):
        first, rest = pattern[0], pattern[1:]
        if first == ".." or Path(first).is_absolute():
            yield from _matches(place / first, rest)
            return
        if first == "**":
            yield from _matches(place, rest)
        for entry in _entries(place):
            if first == "**":
                yield from _matches(entry, pattern)
            elif entry.name == first or fnmatchcase(entry.name.lower(), first.lower()):
                yield from _matches(entry, rest)
