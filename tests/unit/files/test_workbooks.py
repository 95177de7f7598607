"""A sheet as people type it gives the rows of a clean one, or a message that names the file, the sheet and the fix."""

import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import pytest
from msoffcrypto.format.ooxml import OOXMLFile

from ekg.errors import MappingError
from tests.unit.files.reading import REJECTED, file_site, opened, rows, save_workbook

HEADER = ["id", "name", "zip", "balance"]
BODY = [[1, "Zoë Müller", "01067", 1234.5], [2, "Roux,\nEm", "00501", -1.234], [3, None, 10115, 7]]
COLUMNS = {"name": "String", "zip": "String", "balance": "Double"}
PEOPLE = [("1", "Zoë Müller", "01067", 1234.5), ("2", "Roux,\nEm", "00501", -1.234), ("3", None, "10115", 7.0)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "drop" / "people.xlsx"


@pytest.fixture
def read(path):
    def read(lines=None, wanted=COLUMNS, **options):
        if lines:
            save_workbook(path, Sheet1=lines)
        with opened(path.parent, **options) as session:
            return rows(session, "people", wanted)

    return read


SAME = {
    "clean": [HEADER, *BODY],
    "a title and margins": [[], ["Customers"], [], *([None, None, *row] for row in [HEADER, *BODY])],
    "a spacer column": [[*row[:2], None, *row[2:]] for row in [HEADER, *BODY]],
    "empty rows": [HEADER, [], BODY[0], [None, " "], *BODY[1:], [], [" "]],
    "padding and capitals": [[" ID", "Name\xa0", "Zip\n", "BALANCE"], [1, " Zoë Müller ", *BODY[0][2:]], *BODY[1:]],
    "numbers typed as text": [HEADER, ["1", *BODY[0][1:3], "1,234.50"], *BODY[1:]],
    "a repeated header": [HEADER, BODY[0], HEADER, *BODY[1:]],
}


@pytest.mark.parametrize("kind", SAME)
def test_a_typed_sheet_reads_as_a_clean_one(read, kind):
    assert read(SAME[kind]) == PEOPLE


SETTLED = {
    "no header": (BODY, 'row 1 of sheet "Sheet1" of people.xlsx looks like data', {"columns": HEADER}),
    "group names": ([["who", None, "where"], HEADER, *BODY], "row 1 .* has gaps", {"header_line": 2}),
    "totals": ([HEADER, *BODY, ["Total", None, None, 9]], "a row of totals", {"footer": "Total"}),
    "a footnote in the margin": (
        [*([None, *row] for row in [HEADER, *BODY]), ["Source: CRM"]],
        "cell A5 .* has no name",
        {"footer": "Source"},
    ),
}


@pytest.mark.parametrize("kind", SETTLED)
def test_a_message_names_the_option_that_settles_it(read, kind):
    lines, cause, options = SETTLED[kind]
    with pytest.raises(MappingError, match=f'{cause}.*"{next(iter(options))}"'):
        read(lines)
    assert read(lines, **options) == PEOPLE


def test_each_type_of_cell(read):
    cells = {
        "String": [True, 0.1 + 0.2, 1e-7, 9.40011e21, time(9, 30), timedelta(hours=36), "#N/A", date(1899, 1, 1)],
        "DateTime": [datetime(2024, 3, 1, 9, 30, 5), date(2024, 3, 1), "31.01.2024", "#REF!"],
        "Double": ["#DIV/0!", 2**53],
    }
    found = {
        kind: [value for _, value in read([["id", "v"], *enumerate(values)], {"v": kind})]
        for kind, values in cells.items()
    }
    days = [datetime(2024, 3, 1, 9, 30, 5), datetime(2024, 3, 1), datetime(2024, 1, 31)]
    assert found == {
        "String": ["true", "0.3", "0.0000001", "9.40011E+21", "09:30:00", "P1DT43200S", REJECTED, REJECTED],
        "DateTime": [*(day.replace(tzinfo=UTC) for day in days), REJECTED],
        "Double": [REJECTED, 2**53],
    }


def test_a_number_cell_is_never_read_by_the_spelling_of_text_cells(read):
    lines = [["id", "v"], *enumerate([1.234, "2,5", "3,5", "1.234"])]
    with pytest.raises(MappingError, match='"decimal"'):
        read(lines, {"v": "Double"})
    assert [value for _, value in read(lines, {"v": "Double"}, decimal=",")] == [1.234, 2.5, 3.5, 1234]


def test_a_cell_that_is_merged_down_belongs_to_each_row(read, path):
    book = save_workbook(path, Sheet1=[["id", "team"], [1, "red"], [2], [3], [4]])
    book.active.merge_cells("B2:B4")
    book.save(path)
    assert read(wanted={"team": "String"}) == [("1", "red"), ("2", "red"), ("3", "red"), ("4", None)]


def test_a_sheet_is_a_table(path):
    folder, one, two = path.parent, [["id"], [1]], [["id"], [2]]
    save_workbook(path, Sheet1=one, Sheet2=[])
    save_workbook(folder / "shop.xlsx", Orders=one, Items=two, Empty=[])
    save_workbook(folder / "old.xlsx", Items=one, Notes=two)
    with opened(folder) as session:
        assert session.tables() == ["Notes", "old_Items", "Orders", "people", "shop_Items"]
        found = [rows(session, name, {}) for name in ("people", "orders", "old_Items", "shop_Items")]
        assert found == [[("1",)], [("1",)], [("1",)], [("2",)]]
        for name, message in {"Items": "both have a sheet", "shop": "each is a table", "Order": "Did you mean"}.items():
            with pytest.raises(MappingError, match=message):
                rows(session, name, {})
    with opened(folder / "shop.xlsx", tables={"lines": {"sheet": "Items"}}) as session:
        assert rows(session, "lines", {}) == [("2",)]


def protected(content):
    out = io.BytesIO()
    OOXMLFile(io.BytesIO(content)).encrypt("secret", out)
    return out.getvalue()


def with_sheet(content, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return out.getvalue()


def test_a_broken_workbook_is_named_and_deletes_nothing(tmp_path, path):
    save_workbook(path, Sheet1=[HEADER, *BODY])
    whole, site = path.read_bytes(), file_site(tmp_path / "site", path.parent)
    site.node("Person", "people", "id")
    site.run()
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    broken = [
        (whole[:-200], "damaged"),
        (b"", "damaged"),
        (b"<html><table></table></html>", "not a workbook"),
        (with_sheet(whole, lambda xml: xml[: xml.index(b'<row r="4"')]), "damaged"),
        (protected(whole), "password"),
        (with_sheet(whole, lambda xml: xml.replace(b"</sheetData>", far)), "25,000,000 cells by XFD1048576"),
        ([HEADER], "has 0 rows"),
        ([[None]], "is empty"),
        (BODY, '"Sheet1" .* looks like data'),
        ([HEADER, [1, "=A1"]], 'cell B2 of sheet "Sheet1" .* formula whose result was never saved'),
    ]
    for content, message in broken:
        path.write_bytes(content) if isinstance(content, bytes) else save_workbook(path, Sheet1=content)
        result = site.pipeline().run("incremental")
        assert (result.exit_code, result.totals["deleted"]) == (1, 0), message
        with pytest.raises(MappingError, match=f"(?=.*people.xlsx).*{message}"):
            raise MappingError(result.errors[0])
    assert site.graph()[0].keys() == {"1", "2", "3"}


def test_a_workbook_past_the_limits_is_not_opened(read, path, monkeypatch):
    save_workbook(path, Sheet1=[HEADER, *BODY])
    monkeypatch.setattr("ekg.sources.files.workbook.CalamineWorkbook", None)
    with monkeypatch.context() as patched, pytest.raises(MappingError, match=r"people\.xlsx is too large.*CSV"):
        patched.setattr("ekg.sources.files.workbook.MAX_UNPACKED_BYTES", path.stat().st_size)
        read()
    with path.open("ab") as file:
        file.truncate(100 * 10**6 + 1)
    with pytest.raises(MappingError, match="may have 100 MB, and 1 GB when unpacked"):
        read()


def test_a_table_above_the_header_is_never_dropped(read):
    lines = [["code", "city"], *([f"A{n}", "Oslo"] for n in range(6)), [], HEADER, *BODY]
    for shown in lines, [[None] * 5 + line[:1] for line in lines[:8]] + lines[8:]:
        with pytest.raises(MappingError, match=r'7 filled rows above the header in row 9.*"header_line"'):
            read(shown)
        assert read(shown, header_line=9) == PEOPLE


def test_a_renamed_sheet_names_the_workbook_and_the_option(path):
    save_workbook(path, Orders=[["id"], [1]], Staff=[["id"], [2]])
    with opened(path) as session, pytest.raises(MappingError, match=r'no sheet "Employee" in people\.xlsx.*"sheet"'):
        rows(session, "Employee", {})
