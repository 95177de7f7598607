"""Small Grist documents for tests, as files and as the API's replies."""

import json
import marshal
import sqlite3
from contextlib import closing

from ekg.vedana.sheets import MODEL

ERROR = ["E", "ZeroDivisionError"]


def table(columns, *rows):
    """`columns` has commas between them. Each is `id`, `id Type` or `id Type A label`. Cells are as the API's."""
    described = [[*column.strip().split(" ", 2), None, None][:3] for column in columns.split(",")]
    return [(name, kind or "Text", label or name) for name, kind, label in described], [list(row) for row in rows]


def model(anchors, links=(), link_attributes=None, **others):
    """`anchors` maps a noun to its attributes: each a name, or a dict of its row. A link is a dict of its row."""

    def attributes(key, owners):
        return [
            {key: owner} | ({"attribute_name": item} if isinstance(item, str) else item)
            for owner, items in owners.items()
            for item in items
        ]

    rows = {
        "Anchors": [{"noun": noun} for noun in anchors],
        "Anchor_attributes": attributes("anchor", anchors),
        "Links": links,
        "Link_attributes": attributes("link", link_attributes or {}),
    } | others
    types = {"embeddable": "Bool", "has_direction": "Bool", "embed_threshold": "Numeric", "embed_top_n": "Int"}
    blanks = {"Bool": False, "Numeric": None, "Int": None, None: ""}
    return {
        name: table(
            ",".join(f"{column} {types.get(column, 'Text')}" for column in sheet.columns),
            *([row.get(c, blanks[types.get(c)]) for c in sheet.columns] for row in rows.get(name, ())),
        )
        for name, sheet in MODEL.items()
    }


def link(anchor1, sentence, anchor2, has_direction=True, **columns):
    return {"anchor1": anchor1, "sentence": sentence, "anchor2": anchor2, "has_direction": has_direction} | columns


def save(path, tables):
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("PRAGMA synchronous = OFF")
        file.execute("CREATE TABLE _grist_Tables (id INTEGER PRIMARY KEY, tableId)")
        file.execute(
            "CREATE TABLE _grist_Tables_column "
            "(id INTEGER PRIMARY KEY, parentId, parentPos, colId, type, label, displayCol)"
        )
        for number, (name, (columns, rows)) in enumerate(tables.items(), 1):
            file.execute("INSERT INTO _grist_Tables VALUES (?, ?)", (number, name))
            for position, column in enumerate(columns):
                file.execute("INSERT INTO _grist_Tables_column VALUES (NULL,?,?,?,?,?,0)", (number, position, *column))
            names = ", ".join(f'"{column[0]}"' for column in columns)
            file.execute(f'CREATE TABLE "{name}" (id INTEGER PRIMARY KEY, {names})')
            stored = ([_stored(cell, column[1]) for cell, column in zip(row, columns, strict=True)] for row in rows)
            file.executemany(f'INSERT INTO "{name}" VALUES (NULL{", ?" * len(columns)})', stored)
    return path


def replies(tables):
    bodies = {"/tables": {"tables": [{"id": name} for name in tables]}}
    for name, (columns, rows) in tables.items():
        bodies[f"/tables/{name}/columns?hidden=true"] = {
            "columns": [
                {"id": column, "fields": {"colRef": ref, "type": kind, "label": label, "displayCol": 0}}
                for ref, (column, kind, label) in enumerate(columns, 1)
            ]
        }
        records = []
        for number, row in enumerate(rows, 1):
            fields = dict(zip((column[0] for column in columns), row, strict=True))
            errors = {column: ERROR[1] for column, cell in fields.items() if cell == ERROR}
            records.append({"id": number, "fields": fields | dict.fromkeys(errors), "errors": errors})
        bodies[f"/tables/{name}/records?hidden=true"] = {"records": records}
    return {path: {"status": 200, "body": body} for path, body in bodies.items()}


def _stored(cell, column_type):
    if isinstance(cell, list) and cell[0] == "L" and "List" in column_type:
        return json.dumps(cell[1:])
    if isinstance(cell, list) or (isinstance(cell, bool) and column_type != "Bool"):
        return marshal.dumps(cell, 2)
    return cell
