"""A CSV file as people save it gives the rows of a clean one, or a message whose option then does."""

import csv
import gzip
import io
import random
from datetime import UTC, date, datetime
from unicodedata import normalize

import pytest

from ekg.errors import MappingError
from tests.unit.files.reading import REJECTED, opened, rows

HEADER = "id,name,zip,balance\n"
BODY = '1,Zoë Müller,01067,1234.5\n2,"Roux, ""Em""",00501,-20.25\n3,,10115,7\n'
CLEAN = HEADER + BODY
GERMAN = 'id;name;zip;balance\n1;Zoë Müller;01067;1.234,5\n2;"Roux, ""Em""";00501;-20,25\n3;;10115;7\n'
COLUMNS = {"name": "String", "zip": "String", "balance": "Double"}
PEOPLE = [("1", "Zoë Müller", "01067", 1234.5), ("2", 'Roux, "Em"', "00501", -20.25), ("3", None, "10115", 7.0)]


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=COLUMNS, name="people.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with opened(tmp_path / name, **options) as session:
            return rows(session, "people", wanted)

    return read


@pytest.fixture
def column(read):
    def column(data_type, texts, **options):
        content = "id;value\n" + "".join(f"{number};{text}\n" for number, text in enumerate(texts))
        return [value for _, value in read(content, {"value": data_type}, **options)]

    return column


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "Excel's UTF-8": "\ufeff" + GERMAN.replace("\n", "\r\n"),
    "Excel's hint": "sep=;\n" + GERMAN,
    "Excel's text formula": CLEAN.replace("01067", '"=""01067"""'),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "padded names in capitals": " ID ,Name\xa0, ZIP,Balance \n" + BODY,
    "padded values": CLEAN.replace("1,Zoë Müller,", "1 , Zoë Müller\xa0,").replace(',"Roux', ', "Roux'),
    "decomposed accents": normalize("NFD", CLEAN),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n   \n,,,\n2") + ",,,\n,,\n\n",
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "an index without a name": "," + HEADER + "".join(f"0,{line}\n" for line in BODY.splitlines()),
    "a title": "Customers\n\n" + CLEAN,
    "a title from a spreadsheet": "Customers;;;\n;;;\n" + GERMAN,
    "export details": "Report,Customers\nCreated,2024-03-01\n\n" + CLEAN,
    "files joined end to end": CLEAN.replace("\n3", f"\n\ufeff{HEADER}3"),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_saved_file_reads_as_a_clean_one(read, kind):
    assert read(SAME[kind]) == PEOPLE


@pytest.mark.parametrize(("saved", "named"), [("utf-8-sig", "UTF8"), ("utf-8", "utf-8-sig"), ("utf-16", "UTF-16")])
def test_a_byte_order_mark_before_a_quoted_name(read, saved, named):
    assert read(CLEAN.replace("id", '"id"').encode(saved), encoding=named) == PEOPLE


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, name="people.csv.gz") == PEOPLE
    with pytest.raises(MappingError, match="cut short"):
        read(packed[:-12], name="people.csv.gz")


SETTLED = {
    "Windows text": (CLEAN.encode("cp1252"), "is not utf-8 text", {"encoding": "cp1252"}),
    "Unicode text": (CLEAN.encode("utf-16"), "is not utf-8 text", {"encoding": "utf-16"}),
    "no header": (BODY, "line 1 .* looks like data", {"columns": ["id", "name", "zip", "balance"]}),
    "group names": ("who,,where,\n" + CLEAN, "line 1 .* has gaps", {"header_line": 2}),
    "a title with a comma": ("Customers, by age\n" + CLEAN, "line 2 .* has 4 fields", {"header_line": 2}),
    "totals": (CLEAN + "Total,,,1221.25\n", "a row of totals", {"footer": "Total"}),
    "a row count": (CLEAN + "(3 rows)\n", "line 5 .* has 1 field,", {"footer": "("}),
    "backslashes": (CLEAN.replace('""Em""', '\\"Em\\"'), "quote", {"escape": "\\"}),
}


@pytest.mark.parametrize("kind", SETTLED)
def test_a_message_names_the_option_that_settles_it(read, kind):
    content, cause, options = SETTLED[kind]
    with pytest.raises(MappingError, match=f'{cause}.*"{next(iter(options))}"'):
        read(content)
    assert read(content, **options) == PEOPLE


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4,Secret,1", "line 305 of people.csv has 3 fields, and the header has 4"),
        ("4,Secret, Ann,1,2", "line 305 of people.csv has 5 fields"),
        ("4,Secret, Ann,1,", "line 305 of people.csv has 5 fields"),
        ("4,Secret,1,2,3,4,5", "line 305 of people.csv has 7 fields"),
        ('4,"Secret,1,2', "a quote on line 305 of people.csv is never closed"),
        ('4,"Secret" Ann,1,2', "misplaced quote"),
    ],
)
def test_a_broken_row_is_found_and_not_quoted(read, row, message):
    with pytest.raises(MappingError, match=message) as caught:
        read(CLEAN + "9,a,b,1\n" * 300 + row + "\n9,a,b,1\n")
    assert "Secret" not in str(caught.value)


def test_a_row_that_looks_like_a_comment_or_has_inches_is_a_row(read):
    assert read('id,name\n#1,5" disk\n2,b\n', {"name": "String"}) == [("#1", '5" disk'), ("2", "b")]


def test_one_column(read):
    assert read('id\n01\n"a,b"\n\n3\n', {}) == [("01",), ("a,b",), ("3",)]


def test_columns_that_share_a_name_are_numbered(read):
    assert read("id,name,Name\n1,a,b\n", {"name_2": "String", "name_3": "String"}) == [("1", "a", "b")]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_that_a_csv_writer_saves_comes_back(read, delimiter):
    chance = random.Random(delimiter)
    pieces = [*",;\t|\"'\\# \n", "a", "é", "NULL", "\\N", "0"]
    table = [(str(n), *("".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in "ab")) for n in range(500)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "a", "b"), *table])
    assert read(text.getvalue(), {"a": "String", "b": "String"}, verbatim=True) == table


def test_a_file_cut_inside_a_row_is_refused_or_warned_of(read, caplog):
    for length in range(len(CLEAN) - 18, len(CLEAN)):
        caplog.clear()
        try:
            read(CLEAN[:length])
        except MappingError as error:
            assert "cut short" in str(error)
        else:
            assert ("may be cut short" in caplog.text) != CLEAN[:length].endswith("\n")


@pytest.mark.parametrize("options", [{"final_newline": True}, {"footer": "END"}, {"min_rows": 3}])
def test_options_that_show_a_cut(read, options):
    with pytest.raises(MappingError, match="cut short"):
        read(CLEAN.partition("\n3")[0], **options)


def test_numbers(column):
    spellings = ["1,234.50", "1.234,50", "1 234,5", "1'234.5", "1,2345E+03", "(1234.5)", "1234,5-", "\u22121234.5"]
    assert column("Double", spellings) == [1234.5] * 5 + [-1234.5] * 3
    assert column("Double", ["n/a", "1,2,3", "12 34", "5 kg", "1-2", "-"]) == [REJECTED] * 6
    assert column("Double", ["n/a", "1"], nulls=["n/a"]) == [None, 1.0]
    assert column("Long", ["9.007.199.254.740.993", "2,00", "2,5"]) == [9007199254740993, 2, REJECTED]


def test_a_mark_that_may_be_decimal_needs_two_witnesses_or_the_option(column):
    assert column("Double", ["1.234", "2,5", "3,5"]) == [1234, 2.5, 3.5]
    assert column("Double", ["1.234", "2.5", "3.5"]) == [1.234, 2.5, 3.5]
    for others in ([], ["2,5"], ["2,5", "3,5", "4.5"]):
        with pytest.raises(MappingError, match=r'form 1\.234.*"decimal"'):
            column("Double", ["1.234", *others])
    assert column("Double", ["1.234"], decimal=",") == [1234]
    assert column("Double", ["1.234"], decimal=".") == [1.234]


def test_dates(column):
    spellings = ["2024-01-31", "31.01.2024", "31.1.2024", "31/01/2024", "1/31/2024", "2024/01/31", "31 Jan 2024"]
    spellings += ["31-JAN-2024", "January 31, 2024", "31.01.2024 00:00"]
    assert column("Date", spellings) == [date(2024, 1, 31)] * len(spellings)
    assert column("Date", ["31.02.2024", "31.01.24", "31.01.2024 09:30", "soon"]) == [REJECTED] * 4
    times = ["31.01.2024 21:30", "1/31/2024 9:30:00 PM", "2024-01-31T22:30:00+01:00"]
    assert column("DateTime", times) == [datetime(2024, 1, 31, 21, 30, tzinfo=UTC)] * 3


def test_the_column_settles_whether_the_day_is_first(column):
    assert column("Date", ["01/02/2024", "13/02/2024", "14/02/2024"])[0] == date(2024, 2, 1)
    assert column("Date", ["01/02/2024", "02/13/2024", "02/14/2024"])[0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    ("text", "form"),
    [("01/02/2024", "%d/%m/%Y"), ("2/1/2024", "%m/%d/%Y"), ("01.02.24", "%d.%m.%y"), ("45323", "excel")],
)
def test_an_unclear_date_needs_its_format(column, text, form):
    with pytest.raises(MappingError, match='"date_format"'):
        column("Date", [text])
    assert column("Date", [text], date_format=form) == [date(2024, 2, 1)]


def test_ids_that_pandas_wrote_with_a_point(read):
    with pytest.raises(MappingError, match=r'12\.0.*"types"'):
        read("id,a\n1.0,x\n2.0,y\n", {})
    assert read("id,a\n1.0,x\n2.0,y\n", {}, tables={"people": {"types": {"id": "Long"}}}) == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delimeter": ";"}, 'Did you mean "delimiter"'),
        ({"encoding": "ansi-ish"}, '"encoding" must be the name of an encoding'),
        ({"header_line": 9}, "is empty from line 9 on"),
        ({"delimiter": "'", "quote": "'"}, "people"),
        ({"types": {"id": "Long"}}, 'Put it in "tables"'),
        ({"tables": ["people"]}, "must give each table its options"),
        ({"tables": {"peple": {"decimal": ","}}}, 'Did you mean "people"'),
        ({"tables": {"people": {"types": {"zipp": "Long"}}}}, 'Did you mean "zip"'),
        ({"tables": {"people": {"types": {"name": "Long"}}}}, "is no Long in 2 of its rows, first in data row 1"),
        ({"tables": {"people": {"date_format": "%Q", "types": {"zip": "Date"}}}}, '"date_format" must be'),
    ],
)
def test_a_wrong_option(read, options, message):
    with pytest.raises(MappingError, match=message):
        read(CLEAN, **options)


def test_rows_above_the_header_are_refused_or_named(read, caplog):
    with pytest.raises(MappingError, match="3 filled lines above the header in line 5"):
        read("city,people\nOslo,700\nBern,130\n\n" + CLEAN)
    with pytest.raises(MappingError, match="3 filled lines above the header in line 4"):
        read(BODY + HEADER + BODY, header=["id", "name"])
    assert read("Report,Customers\n\n" + CLEAN, header=["id", "name"]) == PEOPLE and not caplog.text
    for above, options in ("Report,Customers\n", {}), ("a,b\n" * 6, {"header": ["id", "name"]}):
        caplog.clear()
        assert read(f"{above}\n{CLEAN}", **options) == PEOPLE
        assert "above the header of people.csv are left out" in caplog.text


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig"])
def test_utf_8_is_not_read_as_a_single_byte_encoding(read, saved):
    with pytest.raises(MappingError, match=r'is valid UTF-8.*tables: \{"people": \{"encoding": "utf-8"\}\}'):
        read(CLEAN.encode(saved), encoding="cp1252")
    assert read("id,name\n1,Ann\n", {"name": "String"}, encoding="cp1252") == [("1", "Ann")]


def test_advice_differs_from_what_was_tried(read):
    with pytest.raises(MappingError, match='"encoding": "utf-16-le"'):
        read(CLEAN.encode("utf-16-le"), encoding="utf-16")
    with pytest.raises(MappingError, match=r'such as \["id", "name"\]'):
        read(CLEAN, columns="id,name")
