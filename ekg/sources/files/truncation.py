"""Detects a truncated text file by comparing its statistics with those of the previous run."""

from __future__ import annotations

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

_MAX_LINES = 100_000


@dataclass(frozen=True)
class TextStats:
    """Statistics of the text below the header, as UTF-8 with LF. They hold no source values."""

    size: int
    checksum: int
    last_line: int
    """The length of the last line that is not empty."""
    is_ended: bool
    is_open: bool
    """Whether a program has the file open for writing."""
    line_lengths: str
    """Compressed. Kept only for files without a final line end, where losing it cannot reveal a truncation."""
    rows: int = 0
    has_short_end: bool = False
    """Whether it has no final line end, and its last field is shorter than some above it and as long as none."""


def measure_text(text: Path, is_ended: bool, is_open: bool) -> TextStats:
    size = checksum = line_start = last_line = 0
    for block in _blocks(text, text.stat().st_size):
        if filled := block.rstrip(b"\n"):
            before = filled.rfind(b"\n")
            last_line = len(filled) - before - 1 if before >= 0 else size + len(filled) - line_start
        if b"\n" in block:
            line_start = size + block.rfind(b"\n") + 1
        size, checksum = size + len(block), zlib.crc32(block, checksum)
    lengths = b""
    if not is_ended:
        with text.open("rb") as lines:
            lengths = bytes(min(len(line.rstrip(b"\n")), 255) for line in islice(lines, _MAX_LINES))
    return TextStats(size, checksum, last_line, is_ended, is_open, b64encode(zlib.compress(lengths)).decode())


def truncation_sign(before: TextStats, now: TextStats, text: Path | None) -> str | None:
    """Why the file seems truncated, as a clause to follow its name. `text` is its current text, if that was kept."""
    has_fewer = now.rows < before.rows
    counts = f"has {now.rows:,} of the {before.rows:,} rows that it had"
    was_opened, lost_end = now.is_open and not before.is_open, before.is_ended and not now.is_ended
    if not (was_opened or lost_end):
        return f"ends inside a row and {counts}" if has_fewer and _ends_mid_line(before, now) else None
    sign = "is still being written" if was_opened else "has lost its final line end"
    if has_fewer:
        return f"{sign} and {counts}"
    if was_opened and lost_end:
        return f"{sign} and has no final line end"
    if now.rows == before.rows:
        return f"{sign} and the end of its last row" if now.last_line < before.last_line else None
    # An export that has grown can be cut and still have more rows. One that was only added to has lost none.
    seems_closed = not (was_opened or now.has_short_end)
    is_whole = seems_closed or (text and _checksum(text, before.size) == before.checksum)
    return None if is_whole else f"{sign} and was rewritten"


def _ends_mid_line(before: TextStats, now: TextStats) -> bool:
    """Whether its lines are as long as they were, up to a shorter last one that is not the earlier last one."""
    old, new = (zlib.decompress(b64decode(stats.line_lengths)) for stats in (before, now))
    if not 0 < len(new) < len(old) or now.last_line == before.last_line:
        return False
    return old.startswith(new[:-1]) and new[-1] < old[len(new) - 1]


def _checksum(text: Path, size: int) -> int:
    checksum = 0
    for block in _blocks(text, size):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(min(2**20, size - file.tell())):
            yield block
