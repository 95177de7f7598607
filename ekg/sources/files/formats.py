"""The formats that are read, by the endings of their files' names."""

from __future__ import annotations

import re
from typing import Literal

Format = Literal["csv", "parquet", "workbook", "json lines", "text", "json"]

# The order in which a table's files are read. The first file says which columns the table has.
_ENDINGS: dict[Format, str] = {
    "csv": r"(csv|tsv)(\.gz)?",
    "parquet": "parquet",
    "workbook": "xlsx|xlsm|xlsb|xls|ods",
    "json lines": r"(jsonl|ndjson)(\.gz)?",
    "text": r"txt(\.gz)?",
    "json": r"json(\.gz)?",
}
FORMATS = tuple(_ENDINGS)
SUFFIX = re.compile(rf"\.({'|'.join(_ENDINGS.values())})$", re.IGNORECASE)


def format_of(name: str) -> Format | None:
    return next((form for form, ending in _ENDINGS.items() if re.search(rf"(?i)\.({ending})$", name)), None)
