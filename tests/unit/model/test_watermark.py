from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ekg.model.watermark import HighWater, SourceClock, decode, encode, version_key, window_start

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


def high_water(*batches, bound=NOON, zone=timedelta()):
    high = HighWater(SourceClock(NOON, zone_offset=zone), bound)
    for values in batches:
        high.see(values)
    return high


@given(
    st.lists(st.datetimes())
    | st.lists(st.dates())
    | st.lists(st.integers(-(2**63), 2**64))
    | st.lists(st.decimals(-(10**9), 10**9, places=6))
    | st.lists(st.binary(max_size=8))
)
def test_versions_sort_as_their_values(values):
    assert sorted(values, key=version_key) == sorted(values)


def test_spellings_of_one_time_are_one_version():
    spellings = [NOON, NOON.replace(tzinfo=None), "2024-06-01 12:00", "2024-06-01T14:00:00.000+02:00"]
    assert len(set(map(version_key, spellings))) == 1
    assert version_key("-infinity") < version_key(NOON) < version_key("infinity")


def test_any_text_gives_a_version_that_a_database_can_hold():
    assert version_key("M\udcfc\0l").encode() == rb"M\udcfcl"


@pytest.mark.parametrize(
    "value",
    [NOON, datetime(2024, 1, 1, 0, 0, 0, 1), date.min, 2**63, 0.1, Decimal("1.10"), "2024-06-01T12:00Z", b"\0\1", None],
)
def test_a_stored_watermark_keeps_its_value_and_type(value):
    assert repr(decode(*encode(value))) == repr(value)


@pytest.mark.parametrize(
    ("watermark", "start"),
    [
        (NOON, NOON - HOUR),
        (date(2024, 6, 1), date(2024, 5, 31)),
        (5000, 1400),
        (b"\1", b"\1"),
        ("2024-06-01T12:00:00", "2024-05-31"),
        (datetime.min, datetime.min),
    ],
)
def test_the_window_starts_an_overlap_earlier(watermark, start):
    assert window_start(watermark, 3600.0)[0] == start


def test_the_watermark_passes_neither_the_clock_nor_an_open_transaction():
    values = [NOON - 3 * HOUR, NOON - HOUR, None, NOON + HOUR, NOON.replace(year=2099)]
    assert (high_water(values).greatest, high_water(values).future) == (NOON - HOUR, 1)
    assert high_water(values, bound=NOON - 2 * HOUR).greatest == NOON - 3 * HOUR


def test_a_time_without_a_zone_may_be_the_servers_local_time():
    values = [datetime(2024, 6, 1, hour) for hour in (6, 8, 13)]
    assert high_water(values, zone=-5 * HOUR).greatest.hour == 6
    assert high_water(values, zone=5 * HOUR).greatest.hour == 8


def test_times_compare_across_spellings_and_types():
    assert high_water(["2024-06-01 11:00"], ["2024-06-01T10:00"]).greatest == "2024-06-01 11:00"
    assert high_water([date(2024, 1, 1)], [NOON], [datetime(2024, 2, 1)]).greatest == NOON


@pytest.mark.parametrize(
    ("values", "is_ordered"),
    [([NOON, "infinity"], True), ([1, 2.5], True), ([], True), (["01/06/2024"], False), (["2024-06-01", 5], False)],
)
def test_whether_the_source_orders_the_values_as_we_do(values, is_ordered):
    assert high_water(values).is_ordered == is_ordered


def test_merging_equals_seeing_everything():
    merged = high_water([1, 7])
    merged.merge(high_water([9, 3]))
    assert merged == high_water([1, 7, 9, 3])


def test_a_hidden_transaction_began_after_the_last_run_that_did_not_see_it():
    first = SourceClock(NOON).open_since({})
    second = SourceClock(NOON + HOUR, hidden=("3/7",)).open_since(first)
    third = SourceClock(NOON + 2 * HOUR, hidden=("3/7",))
    assert third.bound(third.open_since(second)) == NOON
    ended = SourceClock(NOON + 3 * HOUR)
    assert ended.bound(ended.open_since(second)) == ended.now
