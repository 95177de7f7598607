"""Files as a source: of a whole installation, or read as a run does but without stores or a graph."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import openpyxl

from ekg.db.registry import SqlRegistry
from ekg.model.chunk import Outcome
from ekg.model.mapping import Attribute, DataSource, Mapping, Scope, SourceTable
from ekg.sources.files import FilesSession
from ekg.sources.relation import Relation
from tests.integration.sources.shaped import ShapedReader
from tests.kit import CLIENT, INST, Site

REJECTED = "rejected"


def opened(path, **options):
    source = DataSource("drop", "files", database_name=str(path), extra_params=options)
    return closing(FilesSession(source, {}, SqlRegistry(), Path()))


def rows(session, table, columns, key="id", query=None, **settings):
    """[(id, value, ...)] in the order of `columns`, which gives each a data type. A refused row is (id, REJECTED)."""
    attributes = tuple(Attribute(name, name, data_type) for name, data_type in columns.items())
    source = SourceTable(session.source, table_name=table, override_query=query)
    mapping = Mapping("1", "Row", source, "Row", key, attributes=attributes, **settings)
    relation = Relation(session, source, mapping.row_filter, Scope(CLIENT, INST, datetime(2026, 1, 1, tzinfo=UTC)))
    return [
        (keys["id"], *((chunk.columns[name][at] for name in columns) if keys["outcome"] == Outcome.OK else [REJECTED]))
        for chunk in ShapedReader(mapping, relation, "").everything()
        for at, keys in enumerate(chunk.keys.to_pylist())
    ]


def file_site(folder, path, **options):
    site = Site(folder)
    source = {"source_name": "drop", "driver_module": "files", "database_name": str(path), "extra_params": options}
    site.source_id = site.insert("data_source", "source_id", **source)
    return site


def save_workbook(path, **sheets):
    """Each sheet is a list of rows. It gives the workbook, to change and save again."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)
    return book
