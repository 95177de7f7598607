"""The writers' stamps in a LadybugDB file: one JSON object, kept as the comment of a table that has no rows."""

from __future__ import annotations

import json

from graph.ladybug import cypher
from graph.ladybug.file import LadybugFile
from graph.records import STAMP_LABEL


class Stamps:
    """A comment goes through the same log as the data, so a crash or a backup keeps the two in order."""

    def __init__(self, file: LadybugFile) -> None:
        self._file = file

    def read(self) -> dict[str, str]:
        return _parse(self._comment() or "")

    def write(self, name: str, stamp: str) -> None:
        comment = self._comment()
        if comment is None:
            self._file.write(cypher.create_table(cypher.Location(STAMP_LABEL)))
        self._file.write(cypher.set_comment(STAMP_LABEL, json.dumps(_parse(comment or "") | {name: stamp})))

    def _comment(self) -> str | None:
        rows = self._file.run(cypher.get_comment(STAMP_LABEL))
        return rows[0][0] if rows else None


def _parse(comment: str) -> dict[str, str]:
    """A comment that was replaced by hand counts as no stamps, which makes the next run compare the graph."""
    try:
        stamps = json.loads(comment)
    except ValueError:
        return {}
    return {name: text for name, text in stamps.items() if isinstance(text, str)} if isinstance(stamps, dict) else {}
