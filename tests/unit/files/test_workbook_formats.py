"""Errors, early dates, merged cells and durations are read alike from every workbook format.

The files are written record by record, since openpyxl writes only .xlsx.
"""

import zipfile
from datetime import date, datetime, time
from struct import pack

import openpyxl
import pytest

from tests.unit.files.reading import REJECTED, opened, rows, save_workbook

PLAIN, DATE, TIME = range(3)
FORMAT_IDS = (0, 164, 21)
DATE_FORMAT = "yyyy\\-mm\\-dd"
ERROR_CODES = {"#DIV/0!": 7, "#N/A": 42}


def save_xlsx(path, lines):
    book = save_workbook(path, t=[[cell[0] if isinstance(cell, tuple) else cell for cell in line] for line in lines])
    for row, column, _, style in cells_of(lines):
        book.active.cell(row + 1, column + 1).number_format = ("General", DATE_FORMAT, "h:mm:ss")[style]
    book.save(path)


def cells_of(lines):
    """A number with a format is a pair of the two."""
    for row, line in enumerate(lines):
        for column, cell in enumerate(line):
            yield row, column, *(cell if isinstance(cell, tuple) else (cell, PLAIN))


def save_xls(path, lines):
    def record(kind, data=b""):
        return pack("<HH", kind, len(data)) + data

    sheet = record(0x809, pack("<HH12x", 0x600, 0x10))
    for row, column, value, style in cells_of(lines):
        place = pack("<HHH", row, column, style)
        if value == "#N/A":
            sheet += record(0x205, place + bytes([ERROR_CODES[value], 1]))
        elif value in ERROR_CODES:
            sheet += record(0x06, place + pack("<BxB3xH6xH", 2, ERROR_CODES[value], 0xFFFF, 2) + b"\x1c\x07")
        elif isinstance(value, str):
            sheet += record(0x204, place + pack("<HB", len(value), 0) + value.encode())
        elif isinstance(value, int):
            sheet += record(0x27E, place + pack("<i", value << 2 | 2))
        else:
            sheet += record(0x203, place + pack("<d", value))
    start = record(0x809, pack("<HH12x", 0x600, 5))
    start += record(0x41E, pack("<HHB", 164, len(DATE_FORMAT), 0) + DATE_FORMAT.encode())
    start += b"".join(record(0xE0, pack("<HH16x", 0, key)) for key in FORMAT_IDS)
    start += record(0x85, pack("<IHBB", len(start) + 17, 0, 1, 0) + b"t") + record(0x0A)
    stream = (start + sheet + record(0x0A)).ljust(4096, b"\0")

    def entry(name, kind, child, first_sector, size):
        title = f"{name}\0".encode("utf-16-le")
        return pack("<64sHBBiii36xiQ", title, len(title), kind, 1, -1, -1, child, first_sector, size)

    # A compound file: the header, one sector each for the allocation table and the directory, and the stream.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H10x8i", 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0)
    allocation = pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = (
        (header + pack("<i", 0)).ljust(512, b"\xff") + allocation.ljust(512, b"\xff") + directory.ljust(512, b"\0")
    )
    path.write_bytes(sectors + stream)


def save_xlsb(path, lines, merged=()):
    def record(kind, data=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(data)]) + data

    def wide(text):
        return pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, pack("<4I", 0, len(lines) - 1, 0, 1)) + record(145)
    for row, column, value, style in cells_of(lines):
        sheet += record(0, pack("<I13x", row)) * (column == 0)
        place = pack("<II", column, style)
        if value in ERROR_CODES:
            sheet += record(3 if value == "#N/A" else 11, place + pack("<B10x", ERROR_CODES[value]))
        elif isinstance(value, str):
            sheet += record(6, place + wide(value))
        else:
            sheet += record(5, place + pack("<d", value))
    sheet += record(146) + b"".join(record(176, pack("<4I", *area)) for area in merged) + record(130)
    styles = record(615, pack("<I", 1)) + record(44, pack("<H", 164) + wide(DATE_FORMAT)) + record(617, pack("<I", 3))
    styles += b"".join(record(47, pack("<HH12x", 0, key)) for key in FORMAT_IDS)
    link = '<Relationships><Relationship Id="r1" Type="worksheet" Target="worksheets/s.bin"/></Relationships>'
    with zipfile.ZipFile(path, "w") as archive:
        listed = record(156, pack("<II", 0, 1) + wide("r1") + wide("t"))
        archive.writestr("xl/workbook.bin", listed + record(144) + record(157, bytes(26)) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", link)
        archive.writestr("_rels/.rels", ROOT_LINK)
        archive.writestr("xl/styles.bin", styles)
        archive.writestr("xl/worksheets/s.bin", sheet)


ROOT_LINK = (
    '<Relationships><Relationship Id="r1" Target="xl/workbook.bin" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>'
)


def save_ods(path, lines):
    """A cell may also be given as its XML."""

    def cell(value):
        if value in ERROR_CODES:
            kind = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
        elif str(value).startswith("<"):
            return value
        else:
            kind = 'office:value-type="string"'
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    names = {"office": "office", "table": "table", "text": "text", "style": "style", "number": "datastyle"}
    spaces = " ".join(f'xmlns:{a}="urn:oasis:names:tc:opendocument:xmlns:{b}:1.0"' for a, b in names.items())
    body = "".join(f"<table:table-row>{''.join(map(cell, line))}</table:table-row>" for line in lines)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces} xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:'
            'xmlns:calcext:1.0"><office:automatic-styles><number:time-style style:name="N1" '
            'number:truncate-on-overflow="false"/><style:style style:name="hours" style:data-style-name="N1"/>'
            f'</office:automatic-styles><office:body><office:spreadsheet><table:table table:name="t">{body}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )


SAVERS = {"xlsx": save_xlsx, "xls": save_xls, "xlsb": save_xlsb, "ods": save_ods}


def values(path, data_type="String", **options):
    with opened(path, **options) as session:
        return [value for _, value in rows(session, "t", {"v": data_type})]


@pytest.mark.parametrize("ending", SAVERS)
def test_an_error_rejects_its_row_unless_it_is_listed_as_null(tmp_path, ending):
    path = tmp_path / f"t.{ending}"
    SAVERS[ending](path, [["id", "v"], [1, 5], [2, "#N/A"], [3, "#DIV/0!"], ["#DIV/0!", "#DIV/0!"]])
    with opened(path) as session:
        assert rows(session, "t", {}) == [("1",), ("2",), ("3",), (None, REJECTED)]
    assert values(path) == ["5", REJECTED, REJECTED, REJECTED]
    assert values(path, "Long", nulls=["#N/A"]) == [5, None, REJECTED, REJECTED]


@pytest.mark.parametrize("ending", ["xlsx", "xls", "xlsb"])
def test_a_serial_date_before_march_1900_rejects_its_row(tmp_path, ending):
    path = tmp_path / f"t.{ending}"
    early = [(serial, DATE) for serial in (-11741, -0.5, 0, 0.5, 1, 16, 60)]
    SAVERS[ending](path, [["id", "v"], *enumerate([*early, (-0.25, TIME), (61, DATE), (0, TIME), (0.5, TIME), -3])])
    assert values(path) == [*[REJECTED] * 8, "1900-03-01", "00:00:00", "12:00:00", "-3"]


def test_an_early_date_that_the_file_spells_out_is_exact(tmp_path):
    book = openpyxl.Workbook(iso_dates=True)
    book.active.title = "t"
    for line in [["id", "v"], [1, date(1867, 11, 7)], [2, datetime(1900, 1, 15, 9)], [3, time(9)]]:
        book.active.append(line)
    book.save(tmp_path / "t.xlsx")
    assert values(tmp_path / "t.xlsx") == ["1867-11-07", "1900-01-15 09:00:00", "09:00:00"]
    cell = '<table:table-cell office:value-type="date" office:date-value="1899-12-31"/>'
    save_ods(tmp_path / "t.ods", [["id", "v"], [1, cell]])
    assert values(tmp_path / "t.ods", "Date") == [date(1899, 12, 31)]


def test_a_merged_cell_belongs_to_each_row(tmp_path):
    top = '<table:table-cell office:value-type="string" office:string-value="red" table:number-rows-spanned="2"/>'
    save_ods(tmp_path / "t.ods", [["id", "v"], [1, top], [2, "<table:covered-table-cell/>"], [3]])
    save_xlsb(tmp_path / "t.xlsb", [["id", "v"], [1, "red"], [2], [3]], merged=[(1, 2, 1, 1)])
    assert values(tmp_path / "t.ods") == values(tmp_path / "t.xlsb") == ["red", "red", None]


def test_durations_in_ods_have_one_spelling(tmp_path):
    spans = [("hours", "PT18H00M00S"), ("hours", "PT24H00M00S"), ("hours", "-PT01H00M00.5S"), ("clock", "PT18H00M00S")]
    cell = '<table:table-cell table:style-name="{}" office:value-type="time" office:time-value="{}"/>'
    save_ods(tmp_path / "t.ods", [["id", "v"], *enumerate(cell.format(*span) for span in spans)])
    assert values(tmp_path / "t.ods") == ["P0DT64800S", "P1DT0S", "-P0DT3600.5S", "18:00:00"]


@pytest.mark.parametrize(("content", "ending"), [("xlsx", "xls"), ("xls", "xlsx"), ("ods", "xlsx")])
def test_a_workbook_with_another_formats_ending_is_read(tmp_path, content, ending):
    SAVERS[content](tmp_path / f"t.{ending}", [["id", "v"], [1, "a"], [2, "#N/A"]])
    assert values(tmp_path / f"t.{ending}") == ["a", REJECTED]


def test_an_xlsx_file_with_backslashes_and_capitals_in_its_members_names(tmp_path):
    save_xlsx(tmp_path / "usual.xlsx", [["id", "v"], [1, "a"], [2, "#N/A"]])
    with zipfile.ZipFile(tmp_path / "usual.xlsx") as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name.replace("/", "\\").replace("workbook", "Workbook"), old.read(name))
    assert values(tmp_path / "t.xlsx") == ["a", REJECTED]
