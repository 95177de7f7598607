"""How each server's SQL differs, whichever driver reaches it. The statements themselves are in queries.ini."""

from __future__ import annotations

from dataclasses import dataclass

GENERIC = "generic"


@dataclass(frozen=True)
class Dialect:
    products: tuple[str, ...] = ()
    """Prefixes of the product name that ODBC and JDBC report, in lower case."""
    quotes: str = '""'
    """The characters that open and close a quoted name."""
    folds_to_upper: bool = False
    """Whether an unquoted name is read as upper case."""
    max_in_list: int = 1_000
    """The longest list that IN takes."""
    integer_bound: int = 2**64
    """The exclusive upper bound of its integer types."""
    extra_quoting: str | None = None
    """A regular expression for its non-standard forms of strings and quoted names."""
    line_comment: str = r"--[^\n]*"
    transient_codes: frozenset[int] = frozenset()
    """Its error numbers for a lost connection, a deadlock, a lock timeout, a shutdown and a lack of resources."""
    adapter: str = "ekg.sources.adapter:Adapter"
    """The class that does what its server needs beyond plain SQL. It is imported only when it is used."""


DIALECTS = {
    GENERIC: Dialect(),
    "duckdb": Dialect(max_in_list=5_000),
    # H2 compares each row that it finds with the whole IN list, so the list is kept short.
    "h2": Dialect(
        ("h2",), folds_to_upper=True, max_in_list=250, transient_codes=frozenset({50200, 90020, 90067, 90121})
    ),
    "mssql": Dialect(
        ("microsoft sql server",),
        quotes="[]",
        max_in_list=2_000,
        extra_quoting=r"\[(?:[^\]]|\]\])*\]",
        transient_codes=frozenset(
            {1205, 1222, 3961, 6005, 20003, 20004, 20006, 20009, 20017, 20047, 40197, 40501, 40613}
        ),
        adapter="ekg.sources.mssql.adapter:MsSqlAdapter",
    ),
    "mysql": Dialect(
        ("mysql", "mariadb"),
        quotes="``",
        max_in_list=5_000,
        extra_quoting=r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""",
        line_comment=r"(?:#|--(?!\S))[^\n]*",
        transient_codes=frozenset({1040, 1053, 1205, 1213, 1412, 1927, 2002, 2003, 2006, 2013, 2055, 4031, 5013, 5014}),
        adapter="ekg.sources.mysql.adapter:MySqlAdapter",
    ),
    "oracle": Dialect(
        ("oracle",),
        folds_to_upper=True,
        extra_quoting=r"[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<end>\S).*?(?P=end))'",
        transient_codes=frozenset({28, 60, 1033, 1034, 1089, 1466, 1555, 3113, 3114, 3135, 8103, 12170, 12516, 12541}),
    ),
    "postgres": Dialect(
        ("postgresql",), max_in_list=5_000, integer_bound=2**63, adapter="ekg.sources.postgres.adapter:PostgresAdapter"
    ),
    "sqlite": Dialect(max_in_list=5_000),
}


def dialect_of(product: str) -> str:
    return next((key for key, dialect in DIALECTS.items() if product.lower().startswith(dialect.products)), GENERIC)
