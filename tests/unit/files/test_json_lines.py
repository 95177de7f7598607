"""JSON Lines: values stay as they are, and a broken line is named."""

import gzip
import json
import random
from datetime import date

import pytest

from ekg.errors import MappingError
from tests.unit.files.reading import REJECTED, file_site, opened, rows

CLEAN = '{"id": 1, "name": "Zoë", "n": 1.234}\n{"n": -2, "id": 2}\n{"id": 3, "name": " "}\n'
COLUMNS = {"name": "String", "n": "Double"}
PEOPLE = [("1", "Zoë", 1.234), ("2", None, -2.0), ("3", " ", None)]


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=COLUMNS, name="people.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with opened(tmp_path / name, **options) as session:
            return rows(session, "people", wanted)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("people.jsonl", CLEAN),
        ("people.ndjson", "\ufeff" + CLEAN.replace("\n", "\r\n\r\n")),
        ("people.json", CLEAN.rstrip().replace("ë", "\\u00eb").replace('{"n"', '{"name": null, "N"')),
        ("people.JSONL.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ],
    ids=["clean", "from Windows", "other spellings", "gzip"],
)
def test_a_saved_file_reads_as_a_clean_one(read, name, content):
    assert read(content, name=name) == PEOPLE


def test_any_text_comes_back(read):
    chance = random.Random(0)
    pieces = [*',\t"\\ \n\r\0\u2028\x85', "a", "e\u0301", "😀", "null", "1.10"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 5))) for _ in range(500)]
    content = "".join(json.dumps({"id": n, "a": text}, ensure_ascii=n % 2) + "\n" for n, text in enumerate(texts))
    assert [value for _, value in read(content, {"a": "String"})] == texts


def test_numbers_keep_their_digits_and_lists_are_lists(read):
    def column(data_type, *values):
        content = "".join(f'{{"id": {n}, "v": {value}}}\n' for n, value in enumerate(values))
        return [value for _, value in read(content, {"v": data_type})]

    exact = ["1.10", "12345678901234567890.123", "true", '{"a":[1.10,null],"b":"é"}', "NaN"]
    assert column("String", *exact) == exact
    assert column("Long", 2**63 - 1, 2**63, "2.0") == [2**63 - 1, REJECTED, 2]
    assert column("Any", '["a","b c"]', "[]", 2.5, '"text"', "[1,[2]]") == [["a", "b c"], [], 2.5, "text", REJECTED]
    assert column("Any", '"[1]"', '"12"') == ["[1]", "12"]
    assert column("Date", '"2024-01-31"') == [date(2024, 1, 31)]
    with pytest.raises(MappingError, match="mix up"):
        column("Any", '"[1]"', "[1]")


def test_a_key_that_no_line_has(read):
    with pytest.raises(MappingError, match='column "note" is not in'):
        read(CLEAN, {"note": "String"})
    assert read(CLEAN, {"note": "String"}, columns=["note"]) == [("1", None), ("2", None), ("3", None)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": 4, "name": "Secret",}', "is not valid JSON at character 2"),
        ("{'id': 4, 'name': 'Secret'}", "is not valid JSON at character 2"),
        ('{"id": 4, "name": "Secret', "ends before its JSON does"),
        ('["Secret"]', "is not a JSON object"),
        ('{"id": 4, "name": "Secret", "name": "x"}', "has a key twice"),
        ('{"id": 4, "name": "Secret", "Name": "x"}', "differ only in letter case"),
        ('{"id": 4, "name": "Secret\\ud800"}', "no Unicode character"),
        ('{"id": 4, "name": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_broken_line_is_named_and_not_quoted(read, line, message):
    with pytest.raises(MappingError, match=rf"line 5 of people\.jsonl .*{message}.*Mend it") as caught:
        read(f"{CLEAN}\n{line}\n{CLEAN}")
    assert "Secret" not in str(caught.value)


def test_other_forms_name_their_fix(read):
    for indent in (None, 2):
        with pytest.raises(MappingError, match=r"begins a JSON document\. Save it as JSON Lines"):
            read(json.dumps([{"id": 1}], indent=indent), name="people.json")
    with pytest.raises(MappingError, match=r'is not utf-8 text\. Set "encoding"'):
        read(CLEAN.encode("utf-16"))
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == PEOPLE


def test_a_cut_file_deletes_nothing(tmp_path):
    path = tmp_path / "people.jsonl"
    path.write_text(CLEAN)
    site = file_site(tmp_path / "site", path)
    site.node("Person", "people", "id")
    site.run()
    for content in ("", CLEAN[:-9], CLEAN.partition("\n")[0]):
        path.write_text(content)
        result = site.pipeline().run("incremental")
        assert (result.exit_code, result.totals["deleted"]) == (1, 0), content
    path.write_text(CLEAN.partition("\n")[2])
    assert site.run().totals["deleted"] == 1


@pytest.mark.parametrize(
    ("other", "content"), [("a.csv", "id,wind\n1,5\n"), ("z.jsonl", '{"id": 1, "wind": 5}\n')], ids=["csv", "jsonl"]
)
def test_a_key_that_one_file_of_a_table_lacks(tmp_path, other, content):
    (tmp_path / "t").mkdir()
    (tmp_path / "t" / other).write_text(content)
    (tmp_path / "t/e.jsonl").write_text('{"id": 2, "wnd": 6}\n')
    with opened(tmp_path) as session:
        assert len(rows(session, "t", {})) == 2
        for query in None, "SELECT id, wind || '' AS w FROM t":
            with pytest.raises(MappingError, match=r'e\.jsonl lacks the column "wind".*"optional_keys"'):
                rows(session, "t", {"w" if query else "wind": "Long"}, query=query)
    with opened(tmp_path, optional_keys=["wind"]) as session:
        assert dict(rows(session, "t", {"wind": "Long"})) == {"1": 5, "2": None}
