"""Reads one JSON Lines file whole into a table of text, or refuses it. A line is an object, and a key a column."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import IO, Any
from uuid import uuid4

from ekg.errors import MappingError
from ekg.model.refusal import Refusal
from ekg.model.values.scalars import to_json
from ekg.sources.batches import CHUNK_BYTES, CHUNK_ROWS
from ekg.sources.files.engine import Engine
from ekg.sources.files.file import File
from ekg.sources.files.layout import MAX_ROW_BYTES, column_name
from ekg.sources.files.options import Options
from ekg.sources.files.raw_rows import RawRows
from ekg.sources.files.truncation import measure_text
from ekg.sources.json_text import RepeatedKey, unique_keys

MAX_KEYS = 2_000
LIKE_JSON = re.compile(r"[\[{].*|-?\d[\d.eE+-]*|true|false|NaN|-?Infinity", re.DOTALL)
"""A text that could pass for a value of another type."""

_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=unique_keys)
_TYPES = {bool: "boolean", int: "number", Decimal: "number", list: "list", dict: "object"}


class JsonLinesFile(RawRows):
    """A number keeps its digits, and a list or an object becomes its JSON. A key that a line lacks is NULL."""

    def __init__(self, engine: Engine, file: File, options: Options) -> None:
        super().__init__(engine, file, options)
        self._names: list[str] = []
        self._places: dict[str, int] = {}
        """Each column's position, by its name in lower case and by each spelling of its key."""
        engine.run("create_raw", columns=engine.sql("text_column", name="spare"))
        copy = engine.folder / uuid4().hex
        try:
            with file.unchanged(), file.text(options.encoding) as text, copy.open("w", encoding="utf-8") as out:
                last = self._read(text, out)
                out.flush()
                self.stats = measure_text(copy, last.endswith("\n"), file.is_being_written())
            self.kept_text = copy if self.stats.is_open else None
        finally:
            if not self.kept_text:
                copy.unlink(missing_ok=True)
        for name in options.columns:
            self._place(name)
        if not self._names:
            raise MappingError(
                f"{file.name} is empty, as after a failed export. Get it again, or if it is whole, list its keys as "
                '"columns" in extra_params and set "min_rows" to 0.'
            )
        # A program writes JSON, so its text is taken as it is unless the user says otherwise.
        trims = "verbatim" in options.model_fields_set and not options.verbatim
        self._name_columns(self._names, trims, empty_is_null=trims)

    def _read(self, text: IO[str], copy: IO[str]) -> str:
        """Returns the last line."""
        rows: list[dict[int, str | None]] = []
        size, line = 0, ""
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_BYTES + 1), ""), 1):
            copy.write(line)
            if content := line.strip(" \t\n\ufeff\x1e"):
                rows.append(self._row(content, number))
                size += len(line) + 8 * len(self._names)
            if size >= CHUNK_BYTES or len(rows) >= CHUNK_ROWS:
                self._add(rows)
                rows, size = [], 0
        self._add(rows)
        return line

    def _add(self, rows: list[dict[int, str | None]]) -> None:
        if rows and self._names:
            self._engine.add_raw([[row.get(at) for row in rows] for at in range(len(self._names))])

    def _row(self, line: str, number: int) -> dict[int, str | None]:
        remedy = "Mend it, or get the file again."
        try:
            if len(line) >= MAX_ROW_BYTES:
                raise Refusal
            if isinstance(members := _DECODER.decode(line), dict):
                row = dict(self._cells(members.items()))
                if len(row) < len(members):
                    raise RepeatedKey
                if "\\u" in line:  # An escape may stand for half of a surrogate pair.
                    "".join([*members, *filter(None, row.values())]).encode()
                return row
            fault = "is not a JSON object"
        except json.JSONDecodeError as error:
            fault = f"is not valid JSON at character {error.pos + 1}"
            if error.pos >= len(line) or error.msg.startswith("Unterminated"):
                fault = "ends before its JSON does, as in a file that is cut short"
        except RepeatedKey:
            fault = "has a key twice, or two keys that differ only in letter case"
        except UnicodeError:
            fault = "has an escape that is no Unicode character"
        except (Refusal, RecursionError, ValueError, ArithmeticError):
            fault = f"has over {MAX_ROW_BYTES:,} bytes, or a value that is too long or nested too deeply"
        if number == 1 and (line[0] == "[" or line == "{"):
            fault, remedy = (
                "begins a JSON document",
                "Save it as JSON Lines, with one object on each line: jq -c '.[]'.",
            )
        raise MappingError(f"line {number} of {self._file.name} {fault}. {remedy}")

    def _cells(self, members: Iterable[tuple[str, Any]]) -> Iterable[tuple[int, str | None]]:
        for key, value in members:
            at = self._places[key] if key in self._places else self._place(key)
            name = self._names[at]
            if type(value) is str:
                self.cell_types[name].add("text like JSON" if LIKE_JSON.fullmatch(value) else "text")
            elif value is not None:
                self.cell_types[name].add(own := _TYPES[type(value)])
                value = self._number(str(value), name) if own == "number" else to_json(value)
            yield at, value

    def _place(self, key: str) -> int:
        name = column_name(key.replace("\0", "")) or "column1"
        if name.lower() not in self._places:
            if len(self._names) == MAX_KEYS:
                raise MappingError(
                    f"{self._file.name} has over {MAX_KEYS:,} different keys, and each would be a column. "
                    "Put keys that vary into an object of their own."
                )
            self._engine.run("add_column", table=self._engine.sql("raw"), name=f"c{len(self._names)}")
            self._places[name.lower()] = len(self._names)
            self._names.append(name)
        return self._places.setdefault(key, self._places[name.lower()])
