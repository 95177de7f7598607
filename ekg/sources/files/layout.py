"""Finds the header in the first rows of a CSV file or a sheet, and a CSV file's delimiter.

DuckDB's sniffer would take a header above rows of another width for a title, and drop it and more without a word.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import normalize

from ekg.errors import MappingError
from ekg.sources.files.options import OptionNeeded, Options

HEAD_LINES = 200
"""How many lines are looked at, beyond `header_line`."""
MAX_ROW_BYTES = 32 * 2**20
MAX_TITLE_ROWS = 5
_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_LIKE_A_VALUE = re.compile(r"[-+(]?\d[\d .,:/()TZ+-]*|\S+@\S+\.\w+")


@dataclass(frozen=True)
class Record:
    line: int
    last_line: int
    cells: list[str]
    """Without their padding."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells up to the last filled one."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int
    """The lines before the rows: any title, and the header."""
    header: list[str]
    width: int
    """The fields of a row, which may end in empty ones that have no name."""
    above: tuple[Record, ...] = ()
    """The rows that were skipped as titles or export details when the header was searched for."""

    @property
    def names(self) -> list[str]:
        """All columns that share a name are numbered, so that no mapping gets the wrong one."""
        names = [column_name(cell) or f"column{n}" for n, cell in enumerate(self.header, 1)]
        uses = Counter(name.lower() for name in names)
        return [f"{name}_{n}" if uses[name.lower()] > 1 else name for n, name in enumerate(names, 1)]


def column_name(cell: str) -> str:
    return " ".join(normalize("NFC", cell).split())


def records(lines: Iterable[str], delimiter: str, options: Options, start: int = 0) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=options.quote or None,
        quoting=csv.QUOTE_MINIMAL if options.quote else csv.QUOTE_NONE,
        escapechar=options.escape if options.escape not in ("", options.quote) else None,
        skipinitialspace=delimiter != " ",
    )
    done = start
    for cells in reader:
        yield Record(done + 1, start + reader.line_num, [cell.strip().strip("\ufeff") for cell in cells])
        done = start + reader.line_num


def find_layout(head: list[str], options: Options, file: str) -> Layout:
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    start = options.header_line - 1 if options.header_line else int(bool(hint))
    lines = head[start:]
    delimiter = options.delimiter or (hint[1] if hint else _delimiter(lines, options, file))
    return layout_of(list(records(lines, delimiter, options, start)), delimiter, options, file)


def layout_of(found: list[Record], delimiter: str, options: Options, file: str) -> Layout:
    """`found` starts at `header_line`, if that is set. A sheet has no delimiter."""
    line = "line" if delimiter else "row"
    if not any(record.filled for record in found):
        where = f" from {line} {options.header_line} on" if options.header_line else ""
        raise MappingError(f"{file} is empty{where}, as after a failed export. Get it again.")
    above: list[Record] = []
    if options.columns and not options.header_line:
        names, skip = list(options.columns), found[0].line - 1
    else:
        header = found[0] if options.header_line else _named_header(found, options)
        if options.header and not header:
            between = f", between {delimiter!r}" * bool(options.delimiter and delimiter)
            raise MappingError(
                f"{file} has no {line} with the column names {' and '.join(map(repr, options.header))}{between}. "
                'Give it its header, or correct "header" and "delimiter" in extra_params.'
            )
        header = header or _header(found, file, line)
        above = [record for record in found if record.line < header.line and record.filled]
        if _may_be_data(above, header, is_named=bool(options.header)):
            raise OptionNeeded(
                f"{file} has {len(above):,} filled {line}{'s' * (len(above) != 1)} above the header in {line} "
                f"{header.line}, which may be data and would be lost. Keep one table in it, with the header on top. "
                f'To leave out what is above, set "header_line" in extra_params to {header.line}.',
                header_line=header.line,
            )
        names, skip = list(options.columns) or header.cells[: header.extent], header.last_line
        if not names:
            raise MappingError(f'{line} {header.line} of {file} is empty. Correct "header_line" in extra_params.')
        if "\0" in "".join(names):
            raise OptionNeeded(
                f'{file} is not {options.encoding} text. Set "encoding" in extra_params, as "utf-16-le".',
                encoding="utf-16-le",
            )
    for record in [record for record in found if record.line > skip and record.filled][: options.skip_rows or 0]:
        if any(map(_LIKE_A_VALUE.fullmatch, record.cells)):
            raise MappingError(
                f'{line} {record.line} of {file} looks like data, and would be left out. Lower "skip_rows" in '
                "extra_params."
            )
        skip = record.last_line
    widths = Counter(len(r.cells) for r in found if r.line > skip and 0 < r.extent <= len(names) <= len(r.cells))
    # Extra fields in some rows only are the sign of a stray delimiter, which has shifted their values.
    return Layout(delimiter, skip, names, min(widths, default=len(names)), tuple(above))


def _may_be_data(above: list[Record], header: Record, is_named: bool) -> bool:
    """Whether the rows above the header look like rows of its table or, unless `header` names it, of another table."""
    rows = [record for record in above if not record.cells[0].startswith("# ")]
    for record in rows:
        is_full = record.filled == header.filled or any(map(_LIKE_A_VALUE.fullmatch, record.cells))
        if record.extent == header.extent and record.filled > 1 and is_full:
            return True
    if is_named:
        return False
    # A table has a column in which all cells below the first are numbers or dates.
    pairs = [record.cells for record in rows if record.filled > 1] or [record.cells for record in rows]
    columns = zip(*pairs[1:], strict=False) if len(pairs) > 2 else ()
    return len(rows) > MAX_TITLE_ROWS or any(all(map(_LIKE_A_VALUE.fullmatch, column)) for column in columns)


def _named_header(found: Iterable[Record], options: Options) -> Record | None:
    """The first row that has the names in the option `header`."""
    wanted = {column_name(name).lower() for name in options.header}
    rows = (record for record in found if wanted <= {column_name(cell).lower() for cell in record.cells})
    return next(rows, None) if wanted else None


def _delimiter(lines: list[str], options: Options, file: str) -> str:
    """The one that gives the most rows one width. If none splits half of them, there is one column."""
    for delimiter in _DELIMITERS if options.header else ():
        if _named_header(records(lines, delimiter, options), options):
            return delimiter
    scores = {}
    for delimiter in _DELIMITERS:
        widths = [len(record.cells) for record in records(lines, delimiter, options) if record.filled]
        split = Counter(width for width in widths if width > 1)
        if split and 2 * split.total() >= len(widths):
            scores[delimiter] = max((rows, width) for width, rows in split.items())
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise MappingError(
            f'{file} may be separated by {" or by ".join(map(repr, best))}. Set "delimiter" in extra_params.'
        )
    return best[0] if best else ","


def _header(found: list[Record], file: str, line: str) -> Record:
    """The first row below any titles, comments and export details."""
    filled = [record for record in found if record.filled]
    if 2 * sum(len(record.cells) > 1 for record in filled) < len(filled):
        header = filled[0]
    else:
        wide = [record for record in filled if record.filled > 1 and not record.cells[0].startswith("# ")]
        header = wide[0] if wide else filled[0]
        # Details are pairs of a name and a value, with an empty row between them and a wider table.
        for above, record in pairwise(found if header.filled <= 2 else []):
            if record.filled > 2 and record in wide:
                header = header if above.filled else record
                break
    cells = header.cells[: header.extent]
    if any(map(_LIKE_A_VALUE.fullmatch, cells)):
        fault = "looks like data, not like column names"
    elif not all(cells[1:]):
        fault = "has gaps, so it may not hold the column names"
    else:
        return header
    raise OptionNeeded(
        f'{line} {header.line} of {file} {fault}. In extra_params, set "header_line" to the {line} that has them, '
        'or list them in "columns" if there is none.',
        columns=[f"name{number}" for number in range(1, len(cells) + 1)],
    )
