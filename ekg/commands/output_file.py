"""Writes a command's output file atomically."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ekg.errors import EkgError, SettingsError
from ekg.workspace import Workspace

_HEAD_BYTES = 2**20


@dataclass(frozen=True)
class FileKind:
    """A kind of file that a command writes. `start` matches how one begins, in this version and in earlier ones."""

    name: str
    start: re.Pattern[bytes]


@contextmanager
def atomic_write(path: Path, workspace: Workspace, output: FileKind | None = None) -> Iterator[BinaryIO]:
    """A stream that replaces the file if the block succeeds. The workspace's own files are refused.

    With `output`, only an empty file or an earlier one of that kind is replaced, and a new file gets the mode 0600.
    A file that is replaced keeps its mode.
    """
    in_use = [workspace.settings.meta_db_path, workspace.settings.run_db_path]
    if workspace.target_class.is_file:
        in_use.append(Path(workspace.target_config.endpoint))
    try:
        if path.exists() and not path.is_file():
            raise SettingsError(f"{path} is a folder, a device or a pipe. Name an ordinary file.")
        final = path.resolve()
        if final in map(Path.resolve, filter(None, in_use)):
            raise SettingsError(f"{path} is the graph or one of the stores. Name another file.")
        if output and final.exists():
            with final.open("rb") as file:
                if (head := file.read(_HEAD_BYTES)) and not output.start.match(head):
                    raise SettingsError(
                        f"{path} is not an earlier {output.name}, so it is kept. Name another file, or remove it."
                    )
        with TemporaryDirectory(prefix=".ekg-draft-", dir=final.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                yield stream
            if final.exists():
                shutil.copymode(final, draft)
            elif output:
                draft.chmod(0o600)
            draft.replace(final)
    except OSError as error:
        raise EkgError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that exists, is writable and has room."
        ) from error
