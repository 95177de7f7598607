"""DuckDB files."""

from ekg.sources.duckdb.session import MEMORY_LIMIT, OFFLINE, DuckDbSession

__all__ = ["MEMORY_LIMIT", "OFFLINE", "DuckDbSession"]
