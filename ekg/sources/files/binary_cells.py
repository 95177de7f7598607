"""Finds the special cells in Excel's binary formats. Record names are those of Microsoft's [MS-XLS] and [MS-XLSB]."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from pathlib import Path
from struct import iter_unpack, pack, unpack, unpack_from

import olefile  # type: ignore[import-untyped]

from ekg.sources.files.special_cells import SpecialCells, date_styles
from ekg.sources.files.xlsx_cells import linked_member, members

_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}
_BOF, _EOF, _BOUND_SHEET, _FORMAT, _XF = 0x809, 0x0A, 0x85, 0x41E, 0xE0
_FORMULA, _MUL_RK, _NUMBER, _BOOL_ERR, _RK = 0x06, 0xBD, 0x203, 0x205, 0x27E
_BRT_ROW, _BRT_RK, _BRT_ERRORS, _BRT_NUMBERS, _BRT_MERGE = 0, 2, (3, 11), (5, 9), 176
_BRT_FORMAT, _BRT_XF, _BRT_SHEET, _BRT_BEGIN_CELL_XFS = 44, 47, 156, 617


def xls_stream(path: Path) -> bytes:
    """The records of an .xls file. Empty if it is another kind of file."""
    if olefile.isOleFile(str(path)):
        with olefile.OleFileIO(str(path)) as container:
            for name in filter(container.exists, ("Workbook", "Book")):
                return bytes(container.openstream(name).read())
    return b""


def scan_xls(stream: bytes, position: int) -> SpecialCells:
    """`position` is the sheet's among all of the workbook's sheets."""
    starts, format_ids, formats = [], [], {}
    is_excel_97 = stream[4:6] == b"\0\6"
    for kind, data in _xls_records(stream, 0):
        if kind == _BOUND_SHEET:
            starts.append(unpack_from("<I", data)[0])
        elif kind == _XF:
            format_ids.append(unpack_from("<H", data, 2)[0])
        elif kind == _FORMAT:
            # Only ASCII letters matter, whether a character has one byte or two.
            formats[unpack_from("<H", data)[0]] = data[5 if is_excel_97 else 3 :].replace(b"\0", b"").decode("latin-1")
    found, dated = SpecialCells(), date_styles(format_ids, formats)
    for kind, data in _xls_records(stream, starts[position]):
        if kind not in (_FORMULA, _MUL_RK, _NUMBER, _BOOL_ERR, _RK):
            continue
        row, column, style = unpack_from("<HHH", data)
        if kind in (_RK, _MUL_RK):
            for offset, (style, packed) in enumerate(iter_unpack("<Hi", data[4:10] if kind == _RK else data[4:-2])):
                found.note_number((row, column + offset), _rk_number(packed), style in dated)
        elif kind == _BOOL_ERR:
            if data[7]:
                found.errors[row, column] = _ERRORS.get(data[6], "#ERROR")
        elif kind == _NUMBER or data[12:14] != b"\xff\xff":
            found.note_number((row, column), unpack_from("<d", data, 6)[0], style in dated)
        elif data[6] == 2:  # The formula's result is no number, and this byte says that it is an error.
            found.errors[row, column] = _ERRORS.get(data[8], "#ERROR")
    return found


def scan_xlsb(path: Path, position: int) -> SpecialCells:
    """`position` is the sheet's among all of the workbook's sheets."""
    with zipfile.ZipFile(path) as archive:
        names = members(archive)
        sheets = [data for kind, data in _xlsb_records(archive.read(names["xl/workbook.bin"])) if kind == _BRT_SHEET]
        sheet = archive.read(linked_member(archive, "workbook.bin", _wide_text(sheets[position], 8)))
        styles = archive.read(names["xl/styles.bin"]) if "xl/styles.bin" in names else b""
    format_ids: list[int] = []
    formats = {}
    for kind, data in _xlsb_records(styles):
        if kind == _BRT_FORMAT:
            formats[unpack_from("<H", data)[0]] = _wide_text(data, 2)
        elif kind == _BRT_BEGIN_CELL_XFS:  # Those before it belong to named styles.
            format_ids = []
        elif kind == _BRT_XF:
            format_ids.append(unpack_from("<H", data, 2)[0])
    found, dated, row = SpecialCells(), date_styles(format_ids, formats), 0
    for kind, data in _xlsb_records(sheet):
        if kind == _BRT_ROW:
            (row,) = unpack_from("<I", data)
        elif kind == _BRT_MERGE:
            top, bottom, left, right = unpack_from("<IIII", data)
            found.merged.append(((top, left), (bottom, right)))
        elif kind in _BRT_ERRORS:
            found.errors[row, unpack_from("<I", data)[0]] = _ERRORS.get(data[8], "#ERROR")
        elif kind == _BRT_RK or kind in _BRT_NUMBERS:
            column, style, number = unpack_from("<IHxxi" if kind == _BRT_RK else "<IHxxd", data)
            found.note_number((row, column), _rk_number(number) if kind == _BRT_RK else number, style in dated)
    return found


def _xls_records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The type and data of each record of the part that starts here, without those of the charts within it."""
    depth = 0
    while at < len(stream):
        kind, size = unpack_from("<HH", stream, at)
        depth += (kind == _BOF) - (kind == _EOF)
        if depth <= 0:
            return
        if depth == 1:
            yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _xlsb_records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(stream):
        kind, at = _varint(stream, at)
        size, at = _varint(stream, at)
        yield kind, stream[at : at + size]
        at += size


def _varint(stream: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for index in range(4):
        number |= (stream[at + index] & 0x7F) << 7 * index
        if stream[at + index] < 0x80:
            break
    return number, at + index + 1


def _wide_text(data: bytes, at: int) -> str:
    return data[at + 4 : at + 4 + 2 * unpack_from("<I", data, at)[0]].decode("utf-16-le")


def _rk_number(packed: int) -> float:
    """30 bits of an integer or a double. The other two say which, and whether it counts hundredths."""
    number: float = packed >> 2 if packed & 2 else unpack("<d", pack("<xxxxi", packed & ~3))[0]
    return number / 100 if packed & 1 else number
