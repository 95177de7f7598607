"""Whether a graph holds exactly what the source does: each side makes a line per element, and the hashes are summed."""

from collections.abc import Iterator
from hashlib import md5

from tests.servers.neo4j import Neo4jServer

from .source import Source
from .stopwatch import BenchmarkFailed

_PAGE = 100_000
_HEX_DIGITS = 15

# A line has the number of properties, so that a stray one shows. The key counts as one, whatever its name.
_ROW_LINES = {
    "customers": """concat_ws('|', 'Customer', 7 + num_nonnulls(city), id, name, email, coalesce(city, '-'), score,
        round(balance * 100)::bigint, is_active::text, extract(epoch FROM updated_at)::bigint)""",
    "referrals": "concat_ws('|', 'REFERRED', 2, id, from_id, to_id, weight)",
}
_NODE_LINE = """reduce(names = '', name IN labels(e) | names + name) + '|' + size(keys(e)) + '|' + {e} + '|' + e.name
    + '|' + e.email + '|' + coalesce(e.city, '-') + '|' + (e.score * 1) + '|' + toInteger(round(e.balance * 100))
    + '|' + toString(e.is_active AND true) + '|' + e.updated_at.epochSeconds"""
_EDGE_LINE = "type(e) + '|' + size(keys(e)) + '|' + {e} + '|' + {a} + '|' + {b} + '|' + (e.weight * 1)"
_TABLES = ("customers", "(e:!__EkgSync)", _NODE_LINE), ("referrals", "(a)-[e]->(b)", _EDGE_LINE)


def require_equal(source: Source, neo4j: Neo4jServer, name: str, key: str) -> None:
    """`key` is Cypher for the row id of the element `{}`. Raises BenchmarkFailed if the graph differs."""
    keys = {element: key.format(element) for element in "eab"}
    for table, pattern, line in _TABLES:
        count = total = 0
        for text in _lines(neo4j, pattern, line.format(**keys)):
            count += 1
            total += int(md5(text.encode()).hexdigest()[:_HEX_DIGITS], 16)
        number = f"('x' || left(md5({_ROW_LINES[table]}), {_HEX_DIGITS}))::bit({4 * _HEX_DIGITS})::bigint"
        [wanted] = source.sql(f"SELECT count(*), coalesce(sum({number}), 0) FROM {table}").rows
        if (count, total) != wanted:
            raise BenchmarkFailed(
                f"The graph of {name} differs from {table}: {count} elements with digest {total}, "
                f"against {wanted[0]} rows with digest {wanted[1]}."
            )


def _lines(neo4j: Neo4jServer, pattern: str, line: str) -> Iterator[str]:
    # One list for each page of internal ids: the driver reads that many times faster than a record for each element.
    [(last,)] = neo4j.query(f"MATCH {pattern} RETURN coalesce(max(id(e)), -1)")
    page = f"UNWIND range($first, $last) AS i MATCH {pattern} WHERE id(e) = i RETURN collect(coalesce({line}, '?'))"
    for first in range(0, last + 1, _PAGE):
        yield from neo4j.query(page, first=first, last=min(first + _PAGE - 1, last))[0][0]
