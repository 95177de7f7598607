"""The follower one would write by hand: peek at a slot every 50 ms, read those keys again, merge, and advance."""

import os
import struct
import time

import neo4j
import psycopg2

PEEK = """SELECT data FROM pg_logical_slot_peek_binary_changes(
    'rival', NULL, 25000, 'proto_version', '1', 'publication_names', 'rival')"""
MERGE = """
    UNWIND $rows AS row
    MERGE (c:Customer {id: row[0]})
    SET c.name = row[1], c.email = row[2], c.city = row[3], c.score = row[4], c.balance = row[5],
        c.is_active = row[6], c.updated_at = row[7]"""
DELETE = "UNWIND $ids AS id MATCH (c:Customer {id: id}) DETACH DELETE c"

source = psycopg2.connect(os.environ["SOURCE_URL"])
source.autocommit = True
login = os.environ["NEO4J_USER"], os.environ["NEO4J_PASSWORD"]
with (
    source.cursor() as cursor,
    neo4j.GraphDatabase.driver(os.environ["NEO4J_URI"], auth=login, telemetry_disabled=True) as driver,
):
    while True:
        cursor.execute(PEEK)
        ids, end = set(), None
        for message in (bytes(data) for (data,) in cursor):
            if message[0] in b"IUD":  # The id is the first column.
                ids.add(int(message[13 : 13 + struct.unpack_from(">I", message, 9)[0]]))
            elif message[0] == ord("C"):
                end = "{:X}/{:X}".format(*struct.unpack_from(">II", message, 10))
        if not end:
            time.sleep(0.05)
            continue
        cursor.execute("SELECT * FROM customers WHERE id = ANY(%s)", [list(ids)])
        rows = cursor.fetchall()
        driver.execute_query(MERGE, rows=rows, database_="neo4j")
        if gone := ids - {row[0] for row in rows}:
            driver.execute_query(DELETE, ids=list(gone), database_="neo4j")
        cursor.execute("SELECT pg_replication_slot_advance('rival', %s)", [end])
