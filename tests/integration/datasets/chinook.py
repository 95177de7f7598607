"""Chinook, by Luis Rocha (MIT licence), on each of its three databases, and a mapping of all its columns."""

import shutil

# Table: data types by column, as PostgreSQL's form spells them.
_ADDRESS = dict.fromkeys(("address", "city", "state", "country", "postal_code"), "String")
_PERSON = dict.fromkeys(("first_name", "last_name", "phone", "fax", "email"), "String") | _ADDRESS
NODES = {
    "album": {"title": "String"},
    "artist": {"name": "String"},
    "customer": _PERSON | {"company": "String"},
    "employee": _PERSON | {"title": "String", "birth_date": "Date", "hire_date": "DateTime"},
    "genre": {"name": "String"},
    "invoice": {f"billing_{name}": "String" for name in _ADDRESS} | {"invoice_date": "DateTime", "total": "Double"},
    "invoice_line": {"unit_price": "Double", "quantity": "Int"},
    "media_type": {"name": "String"},
    "playlist": {"name": "String"},
    "track": {"name": "String", "composer": "String", "milliseconds": "Int", "bytes": "Long", "unit_price": "Double"},
}
# Label: (table, the table that it refers to, by this column)
REFERENCES = {
    "BY": ("album", "artist", "artist_id"),
    "SUPPORTED_BY": ("customer", "employee", "support_rep_id"),
    "REPORTS_TO": ("employee", "employee", "reports_to"),
    "BILLED_TO": ("invoice", "customer", "customer_id"),
    "LINE_OF": ("invoice_line", "invoice", "invoice_id"),
    "SELLS": ("invoice_line", "track", "track_id"),
    "ON_ALBUM": ("track", "album", "album_id"),
    "OF_GENRE": ("track", "genre", "genre_id"),
    "ENCODED_AS": ("track", "media_type", "media_type_id"),
}


def on_postgres(server, shared_data):
    """The name of a new database that holds it."""
    database = server.create_database()
    connection = server.connect(database)
    connection.cursor().execute(_script(shared_data, "PostgreSql", after="\\c chinook;"))
    connection.close()
    return database


def on_mariadb(server, shared_data):
    """The name of a new database that holds it."""
    database = server.create_database()
    server.run(database, _script(shared_data, "MySql", after="USE `Chinook`;"))
    return database


def on_sqlite(folder, shared_data):
    """The path of a copy in the folder."""
    return shutil.copyfile(shared_data / "chinook" / "Chinook_Sqlite.sqlite", folder / "chinook.sqlite")


def camel(name):
    """A name as the MySQL and SQLite forms spell it."""
    return name.title().replace("_", "")


def add_mappings(site, source_id, spell=str):
    """`spell` gives the source's name for a table or column."""

    def table(name):
        return {"source_id": source_id, "table_name": spell(name)}

    def node_id(of, column=None):
        return f"'{camel(of)}_' + str({spell(column or f'{of}_id')})"

    for name, columns in NODES.items():
        properties = {column: {"source_column": spell(column), "data_type": kind} for column, kind in columns.items()}
        site.node(camel(name), table(name), node_id(name), properties)
    for label, (name, other, column) in REFERENCES.items():
        ends = node_id(name), node_id(other, column)
        site.edge(label, table(name), f"'{label}_' + {ends[0]}", *ends, ends=(camel(name), camel(other)))
    ends = node_id("playlist"), node_id("track")
    site.edge("LISTS", table("playlist_track"), " + ".join(ends), *ends, ends=("Playlist", "Track"))


def _script(shared_data, form, after):
    """Without its first lines, which drop and make a database of a fixed name."""
    return (shared_data / "chinook" / f"Chinook_{form}.sql").read_text(encoding="utf-8-sig").partition(after)[2].strip()
