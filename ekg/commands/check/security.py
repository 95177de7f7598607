"""What hides rows from a source's login."""

from __future__ import annotations

from collections.abc import Iterator

from ekg.sources.coverage import Coverage, list_policies


def security_warnings(coverage: Coverage) -> Iterator[str]:
    for table, policies in coverage.get("policies", {}).items():
        yield (
            f"row-level security on {table} ({list_policies(policies)}) decides which rows the login sees, and only "
            "those are loaded. To load all, use a login that is exempt from it."
        )
