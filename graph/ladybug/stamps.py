"""The writers' stamps in a LadybugDB file: one JSON object, stored as the comment of an empty table.

A comment goes through the same write-ahead log as the data, so a crash or a backup keeps the two consistent.
"""

from __future__ import annotations

import json

from graph.ladybug import cypher
from graph.ladybug.file import LadybugFile
from graph.records import STAMP_LABEL


def read(file: LadybugFile) -> dict[str, str]:
    """A comment that was overwritten by hand counts as no stamps, which makes the next run compare the graph."""
    try:
        stamps = json.loads(file.run(cypher.get_comment(STAMP_LABEL))[0][0] or "")
    except (IndexError, ValueError):
        return {}
    return {name: text for name, text in stamps.items() if isinstance(text, str)} if isinstance(stamps, dict) else {}


def write(file: LadybugFile, name: str, stamp: str) -> None:
    stamps = read(file)
    if not stamps and not file.run(cypher.get_comment(STAMP_LABEL)):
        file.write(cypher.create_table(cypher.Location(STAMP_LABEL)))
    file.write(cypher.set_comment(STAMP_LABEL, json.dumps(stamps | {name: stamp})))
