import json
import time as clock
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ekg.errors import MappingError
from ekg.model.limits import MAX_VALUE_BYTES
from ekg.model.values import DATA_TYPES, convert_column, id_column, plain_column
from ekg.shape.delete_flags import is_set

KEY = "0f8fad5b-d9cb-469f-a165-70867728950e"
EAST = timezone(timedelta(hours=2))
TEN = datetime(2024, 3, 1, 10, tzinfo=UTC)

CONVERSIONS = [
    *(("String", text, text) for text in ("$5", "O'Neil", "a\\b", "a;b", "a\nb", "", '{"b": 1}', "é😀")),
    ("String", UUID(KEY), KEY),
    ("String", Decimal("12345678901234567890.12"), "12345678901234567890.12"),
    ("String", Decimal("1.50"), "1.50"),
    ("String", Decimal("1E+3"), "1000"),
    ("String", {"b": [1, None, True], "a": "é"}, '{"a":"é","b":[1,null,true]}'),
    ("String", [Decimal("12345678901234567890.12"), date(2024, 3, 1)], '[12345678901234567890.12,"2024-03-01"]'),
    ("String", b"\x00\xff", "00ff"),
    ("String", memoryview(b"\x00\xff"), "00ff"),
    ("String", timedelta(days=1, seconds=2.5), "P1DT2.5S"),
    ("String", timedelta(seconds=-90), "-P0DT90S"),
    ("String", timedelta(0), "P0DT0S"),
    ("String", time(9, 30), "09:30:00"),
    ("String", datetime(2024, 3, 1, 12, tzinfo=EAST), "2024-03-01T10:00:00+00:00"),
    ("String", True, "true"),
    ("String", 7, "7"),
    ("String", 0.1, "0.1"),
    ("String", "-infinity", "-infinity"),
    *(("Int", two, 2) for two in (2, 2.0, Decimal("2.00"), Decimal(2), "2", " 2.0 ", "2e0")),
    ("Int", True, 1),
    ("Byte", -128, -128),
    ("Short", 32767, 32767),
    ("Long", "9223372036854775807", 2**63 - 1),
    *(("Double", value, 1.5) for value in (1.5, Decimal("1.50"), Decimal("1.5"), "1.50", "1.5000000000000000000")),
    *(("Double", two, 2.0) for two in (2, 2.0, Decimal("2.0"))),
    *(("Double", zero, 0.0) for zero in (-0.0, Decimal("-0.00"), "-0")),
    ("Double", Decimal("19.99"), 19.99),
    ("Double", 2**60, float(2**60)),
    ("Float", Decimal("52.5200066"), 52.5200066),
    *(("Bool", value, True) for value in (True, 1, Decimal(1), "Y", " true ", b"\x01", "01")),
    *(("Bool", value, False) for value in (False, 0, 0.0, "N", "0", "off", b"\x00")),
    *(("Date", value, date(2024, 3, 1)) for value in (date(2024, 3, 1), datetime(2024, 3, 1), "2024-03-01")),
    ("Date", "2024-03-01 00:00:00", date(2024, 3, 1)),
    *(("DateTime", value, TEN) for value in (TEN, datetime(2024, 3, 1, 10), datetime(2024, 3, 1, 12, tzinfo=EAST))),
    *(("DateTime", f"2024-03-01{rest}", TEN) for rest in (" 10:00", "T10:00:00.000000000Z", " 12:00:00+02")),
    ("DateTime", date(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC)),
    ("Any", Decimal("2.0"), 2),
    ("Any", Decimal("1.50"), 1.5),
    ("Any", datetime(2024, 3, 1, 10), TEN),
    ("Any", (1, 2.5), [1.0, 2.5]),
    ("Any", [UUID(KEY)], [KEY]),
    ("Any", [], []),
    ("Any", {"a": 1}, '{"a":1}'),
]

REFUSALS = [
    *(("Double", value, "type String") for value in (Decimal("12345678901234567890.12"), 2**53 + 1, "1e999", "1e-999")),
    *(("Double", value, "NaN") for value in (float("nan"), float("inf"), Decimal("sNaN"))),
    *(("Double", text, "not a number") for text in ("1,5", "", "1_000", "nan", "1\n2")),
    ("Float", 1e39, "type Double"),
    *(("Int", value, "fraction") for value in (1.5, "1e-999999999")),
    *(("Int", value, "range") for value in (2**31, "2147483648", "1e999999999")),
    ("Int", "1e" + "9" * 30, "exponent"),
    ("Byte", 128, "range"),
    ("Long", date(2024, 3, 1), "not a number"),
    *(("Bool", value, "true/false") for value in (2, "maybe", "")),
    ("Date", datetime(2024, 3, 1, 10), "time of day"),
    *(
        (data_type, text, "years 1 to 9999")
        for data_type in ("Date", "DateTime")
        for text in ("0044-03-15 BC", "0044-03-15 12:00:00+00 BC", "-infinity", "infinity", "10000-01-01", "0000-00-00")
    ),
    ("DateTime", datetime(1, 1, 1, tzinfo=EAST), "years 1 to 9999"),
    *(("DateTime", text, "ISO 8601") for text in ("01/03/2024", "2024-02-30", "2024-03-01+02:00")),
    ("DateTime", "2024-03-01 10:00:00.1234567", "microsecond"),
    ("DateTime", 1700000000, "fromtimestamp"),
    *((data_type, "caf\udce9", "Unicode") for data_type in ("String", "Any")),
    ("String", {"a": "\udce9"}, "Unicode"),
    ("String", range(3), "Cast it to text"),
    *(("Any", value, "type String") for value in ([1, None], [[1]], [1, "a"], 2**63)),
]


@pytest.mark.parametrize(("data_type", "value", "expected"), CONVERSIONS)
def test_converts(data_type, value, expected):
    assert repr(convert_column([value, None], data_type)) == repr(([expected, None], {}))


@pytest.mark.parametrize(("data_type", "value", "reason"), REFUSALS)
def test_refuses_with_a_reason_that_leaves_the_value_out(data_type, value, reason):
    values, reasons = convert_column([None, value, None], data_type)
    assert values == [None, None, None]
    assert list(reasons) == [1]
    assert reason in reasons[1]
    assert len(str(value)) < 4 or str(value) not in reasons[1]


def test_bad_values_leave_their_neighbours_alone():
    values, reasons = convert_column(("x", 1, "y", "z", "2", "w"), "Int")
    assert values == [None, 1, None, None, 2, None]
    assert list(reasons) == [0, 2, 3, 5]


def test_size_is_counted_in_bytes():
    half = MAX_VALUE_BYTES // 2
    values, reasons = convert_column(["é" * half, "é" * half + "a", b"a" * (half + 1)], "String")
    assert len(values[0]) == half
    assert list(reasons) == [1, 2]
    assert list(convert_column([["a" * half] * 3], "Any")[1]) == [0]


def test_unknown_type_is_a_mapping_error():
    with pytest.raises(MappingError, match='Did you mean "DateTime"'):
        convert_column([], "datetime")


def test_the_hosts_zone_changes_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        clock.tzset()
        converted = convert_column([datetime(2024, 3, 1, 10), "2024-03-01 10:00"], "DateTime")
    clock.tzset()
    assert converted == ([TEN, TEN], {})


KINDS = [
    st.text(st.characters(exclude_categories=()), max_size=4),
    st.from_regex(r"-?[0-9]{1,19}(\.[0-9]{1,9})?", fullmatch=True),
    st.integers(-(2**64), 2**64),
    st.floats(),
    st.decimals(),
    st.decimals(-1000, 1000, places=2),
    st.booleans(),
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, UTC, EAST])),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.one_of(st.lists(kind | st.none(), max_size=4) for kind in KINDS))
def test_a_result_does_not_depend_on_the_rest_of_the_batch(column):
    for convert in (id_column, *(lambda values, name=name: convert_column(values, name) for name in DATA_TYPES)):
        whole, reasons = convert(column)
        mixed, mixed_reasons = convert([*column, object(), range(1)])
        assert [repr(value) for value in whole] == [repr(value) for value in mixed[:-2]]
        assert reasons == {index: reason for index, reason in mixed_reasons.items() if index < len(column)}


def test_json_reads_back_and_ignores_key_order():
    document = {"z": {"b": 1.5, "a": ['"', "\n", None]}, "a": False}
    (first, second), _ = convert_column([document, dict(reversed(document.items()))], "String")
    assert first == second
    assert json.loads(first) == document


def test_plain_column():
    column = [memoryview(b"\xab"), UUID(KEY), datetime(2024, 3, 1, 12, tzinfo=EAST), [b"\x01"], Decimal("1.50"), None]
    assert repr(plain_column(column)) == repr(["ab", KEY, TEN, ["01"], Decimal("1.50"), None])


@pytest.mark.parametrize("flag", [True, 1, -1, "Y", "true", "1", "D", b"\x01", TEN, TEN.date(), "2024-03-01 10:00"])
def test_set_flags(flag):
    assert is_set(flag) is True


@pytest.mark.parametrize(
    "flag",
    [None, False, 0, Decimal("0.0"), float("nan"), "", " ", "N", "False", "0", "0.0", "00", b"\0", "0000-00-00 00:00"],
)
def test_unset_flags(flag):
    assert is_set(flag) is False


def test_ids_are_spelled_as_str_spells_them():
    column = ["a", 0, Decimal("7"), date(2024, 3, 1), UUID(KEY), b"\xab", None, "é" * 500]
    assert id_column(column) == (["a", "0", "7", "2024-03-01", KEY, "ab", None, "é" * 500], {})


@pytest.mark.parametrize(
    ("value", "reason"),
    [("", "empty"), ("a\0", "NUL"), ("\udce9", "Unicode"), ("é" * 501, "1,000"), ([1], "list"), (float("nan"), "NaN")],
    ids=lambda value: ascii(value)[:10],
)
def test_bad_ids(value, reason):
    ids, reasons = id_column(["a", value, None])
    assert ids == ["a", None, None]
    assert list(reasons) == [1]
    assert reason in reasons[1]
