"""Reads events through mysql-replication, on a connection of their own. Only this module imports the library."""

from __future__ import annotations

import logging
from collections.abc import Collection, Generator
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any, NamedTuple

from ekg.errors import EkgError, MappingError, SourceUnavailable
from ekg.sources.mysql.binlog.position import Place
from ekg.sources.mysql.drivers import MySqlSession

# No replica can have it, and a server never ends one reader's connection for another's if they use it.
_SERVER_ID = 0
_NOT_IN_THE_LOG, _DENIED = 1236, (1045, 1227)
_HEADER_BYTES = 20


class LogUnreadable(Exception):
    """Its text is the reason why the changes since a place are not all known."""


class StreamDenied(MappingError):
    """The login lacks REPLICATION SLAVE."""


class Event(NamedTuple):
    kind: int
    """The log's code for its type, or 0 for the mark that follows the last event."""
    end: Place
    body: bytes = b""
    parsed: Any = None
    """The library's own object."""


class _Names(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())


def events(session: MySqlSession, start: Place, tables: Collection[tuple[str, str]]) -> Generator[Event, None, None]:
    """From a place up to now, with the rows of only these tables, whose databases and names are in lower case."""
    try:
        import pymysql
        from pymysqlreplication import BinLogStreamReader, event, row_event
    except ImportError:
        raise MappingError("mysql-replication is not installed. Run: pip install 'ekg-etl[mysql]'") from None
    logging.getLogger("pymysqlreplication").disabled = True
    name = session.source.name
    try:
        with ExitStack() as stack:
            connection = pymysql.connect(**session.binlog_login() | {"read_timeout": session.stall_limit})
            stack.callback(lambda: connection.open and connection.close())
            _require_same_server(session, connection)
            connections = [connection, _no_second_connection(connection)]

            def connect(**_: Any) -> Any:
                # The library would reconnect by itself without end, and perhaps to another server.
                if not connections:
                    raise pymysql.OperationalError(2013, "")
                return connections.pop(0)

            reader = BinLogStreamReader(
                {},
                _SERVER_ID,
                pymysql_wrapper=connect,
                log_file=start.file,
                log_pos=start.offset,
                resume_stream=True,
                only_schemas=_Names(database for database, _ in tables),
                only_tables=_Names(table for _, table in tables),
                only_events=[
                    *(event.RotateEvent, event.FormatDescriptionEvent, event.MariadbBinLogCheckPointEvent),
                    *(event.GtidEvent, event.MariadbGtidEvent, event.XAPrepareEvent, event.NotImplementedEvent),
                    *(event.QueryEvent, event.ExecuteLoadQueryEvent, row_event.TableMapEvent),
                    *(row_event.WriteRowsEvent, row_event.UpdateRowsEvent, row_event.DeleteRowsEvent),
                    row_event.PartialUpdateRowsEvent,
                ],
                filter_non_implemented_events=False,
                enable_logging=False,
            )
            for parsed in reader:
                data = parsed.packet.packet.get_all_data()
                body = data[_HEADER_BYTES : _HEADER_BYTES + parsed.event_size]
                # The library cuts a checksum off each event by today's setting, and not by the file's own.
                is_cut = _HEADER_BYTES + len(body) < len(data)
                if isinstance(parsed, event.FormatDescriptionEvent) and bool(data[-5]) != is_cut:
                    raise LogUnreadable("the server's binlog_checksum was changed")
                yield Event(parsed.event_type, Place.at(reader.log_file, reader.log_pos), body, parsed)
                # It would keep a definition for each id that a table has ever had.
                if isinstance(parsed, event.GtidEvent | event.MariadbGtidEvent):
                    reader.table_map.clear()
            yield Event(0, Place.at(reader.log_file, reader.log_pos))
    except (EkgError, LogUnreadable):
        raise
    except pymysql.MySQLError as error:
        number = error.args[0] if error.args and isinstance(error.args[0], int) else 0
        if number == _NOT_IN_THE_LOG:
            raise LogUnreadable("the binary log was purged or reset after the last change that was loaded") from None
        if number in _DENIED:
            raise StreamDenied(f"data source {name} refused to send its binary log (error {number}).") from None
        failure = SourceUnavailable if number in session.traits.transient_codes else MappingError
        raise failure(f"the binary log of data source {name} cannot be read (error {number}).") from None
    except Exception as error:  # The library's messages may quote a row.
        raise LogUnreadable(f"the binary log has an event that cannot be read ({type(error).__name__})") from None


def _require_same_server(session: MySqlSession, connection: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(session.sql("identity"))
        if cursor.fetchone()[0] != session.read_catalog("identity")[0][0]:
            raise MappingError(f"the address of data source {session.source.name} leads to more than one server.")


def _no_second_connection(connection: Any) -> Any:
    """The library would connect again, only to ask for binlog_row_metadata. Each event is checked for that instead."""
    cursor = SimpleNamespace(execute=lambda _: None, fetchone=lambda: {"Value": "FULL"})
    return SimpleNamespace(
        charset=connection.charset,
        get_server_info=connection.get_server_info,
        cursor=lambda: cursor,
        close=lambda: None,
    )
