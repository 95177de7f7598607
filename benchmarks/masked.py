"""A first load under a privacy policy, and the same without one."""

import json
from pathlib import Path

from tests.servers.neo4j import Neo4jServer

from .contestants import Ours
from .source import Source
from .stopwatch import BenchmarkFailed

VARIANTS = {
    "clear": {},
    "masked properties": {"name": "PII", "email": "PII", "city": "QUASI_PII"},
    "masked properties and ids": {"name": "PII", "email": "PII", "city": "QUASI_PII", "id": "PII"},
}


class Masked(Ours):
    """Every variant loads the same properties. Without `neo4j`, the graph is the embedded one."""

    def __init__(self, source: Source, neo4j: Neo4jServer | None, folder: Path, variant: str) -> None:
        super().__init__(source, neo4j, folder)
        site, self._classes = self._site, VARIANTS[variant]
        site.attribute(self._customers, "id", data_type="Long")
        # The clear graph has the classes too, since each adds a property to its nodes.
        for column, name in (self._classes or VARIANTS["masked properties"]).items():
            site.store(
                "meta", "UPDATE meta.attribute_mapping SET privacy_class = %s WHERE source_column = %s", name, column
            )
        if self._classes:
            site.policy("analytics", {"PII": "hash", "QUASI_PII": "redact"})
            site.fields["ekg_policy"] = "analytics"

    def check(self) -> None:
        """`verify` finds every element and no drift, and the emails and ids are clear only where they should be."""
        found = json.loads(self._measure("verify")[1])
        with self._site.target() as target:
            tests = "c.email CONTAINS '@'", "c._ekg_id STARTS WITH 'C'"
            clear = [target.query(f"MATCH (c:Customer) WHERE {test} RETURN count(c)")[1][0][0] for test in tests]
        wanted = tuple(0 if column in self._classes else self.source.rows for column in ("email", "id"))
        if found["drift"] or (found["totals"]["checked"], *clear) != (3 * self.source.rows, *wanted):
            raise BenchmarkFailed(f"The masked graph is wrong: {found['totals']}, and {clear} clear emails and ids.")
