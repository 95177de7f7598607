"""Lists the files of a folder or a pattern. What cannot be listed raises, since its rows would seem deleted."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

# Hidden files, the work folders and marks of Spark and Hadoop, and the files that Excel and Windows leave.
_NOT_DATA = (".", "_temporary", "_delta_log", "__MACOSX", "~$", "_SUCCESS", "_started_", "_committed_", "Thumbs.db")


def entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(_NOT_DATA))


def _is_folder(path: Path) -> bool:
    """Unlike is_dir, it raises for a broken link that may have led to a folder, whose rows would seem deleted."""
    return path.is_dir() if path.suffix else stat.S_ISDIR(path.stat().st_mode)


def within(place: Path) -> Iterator[Path]:
    """The file itself, or a folder's files at any depth."""
    if not place.is_dir():
        yield place
        return
    for entry in entries(place):
        yield from within(entry) if _is_folder(entry) else [entry]


def matches(place: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
    """Unlike glob, it ignores case. It gives folders too."""
    if not pattern:
        yield place
    elif place.is_dir() or (place.is_symlink() and _is_folder(place)):
        first, rest = pattern[0], pattern[1:]
        if first == ".." or Path(first).is_absolute():
            yield from matches(place / first, rest)
            return
        if first == "**":
            yield from matches(place, rest)
        for entry in entries(place):
            if first == "**":
                yield from matches(entry, pattern)
            elif entry.name == first or fnmatchcase(entry.name.lower(), first.lower()):
                yield from matches(entry, rest)
