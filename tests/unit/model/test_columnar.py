"""Rows that come in Arrow give what they give as Python lists: the same values, ids, rejects and fingerprints."""

import random
from datetime import UTC, date, datetime
from itertools import combinations
from unittest.mock import patch

import orjson
import pyarrow as pa
import pytest

from ekg.model.expressions import Expression
from ekg.model.limits import MAX_ID_BYTES, MAX_VALUE_BYTES
from ekg.model.mapping import Attribute
from ekg.model.raw_batch import RawBatch
from ekg.shape import columnar
from ekg.shape.fingerprints import json_rows
from graph.columns import ArrowColumn, in_arrow, joined
from tests.unit.model.test_shaping import shaper

PLAIN = {
    "t": ["a", "Bo b", " x\x1c\t", "o'NEIL-2x", "12", "\x7f"],
    "i": [0, 1, -128, 127],
    "f": [0.0, -0.0, 1.0, 0.1, 1e16, 1e-7, -123456.789],
    "b": [True, False],
    "d": [date.min, date(2024, 2, 29), date.max],
    "m": [
        datetime(1, 1, 1, tzinfo=UTC),
        datetime(1969, 12, 31, 23, 59, 59, 1000, UTC),
        datetime.max.replace(tzinfo=UTC),
    ],
}
AWKWARD = {
    "t": ["", "\0", 'a"\\\n', "ßİǅ\x85", "😀\u2028", "x" * MAX_ID_BYTES, "é" * 501, "2024-01-01", "true"],
    "i": [128, -129, 2**31, -(2**63), 2**63 - 1],
    "f": [float("nan"), float("inf"), 3.5e38, 5e-324],
}
TYPES = ("String", "Byte", "Int", "Long", "Float", "Double", "Bool", "Date", "DateTime", "Any", "String[]")
NATURAL = {"t": "String", "i": "Int", "f": "Double", "b": "Bool", "d": "Date", "m": "DateTime"}
METHODS = ("upper", "lower", "title", "capitalize", "strip", "lstrip", "rstrip")


def draw_column(dice, name):
    choices = [*PLAIN[name], *(AWKWARD.get(name, ()) if dice.random() < 0.3 else ()), None]
    return [dice.choice(choices[:-1]), *dice.choices(choices, k=5)]


def draw_text(dice, names, depth=2):
    if not depth:
        return dice.choice([*names, "'K-'", "'é'", "''"])
    a, b = draw_text(dice, names, depth - 1), draw_text(dice, names, dice.randrange(depth))
    name = dice.choice(names)
    return dice.choice([f"({a} + {b})", f"str({a})", f"str({a}).{dice.choice(METHODS)}()", f"f'<{{{name}}}>'", name])


def draw_shaper(dice):
    def expression(*more):
        return f"{draw_text(dice, [*more, *'tttiii', dice.choice('fbdm')])} + str({dice.choice('ti')})"

    attributes = [
        Attribute(
            name,
            name,
            data_type=dice.choice((NATURAL[name], dice.choice(TYPES))),
            nullable=dice.random() < 0.8,
            transform_expr=dice.choice((None, None, "value", expression("value"))),
        )
        for name in dice.sample(sorted(PLAIN), dice.randint(0, 3))
    ]
    ends = {"is_edge": True, "from_id_column_expr": expression(), "to_id_column_expr": dice.choice("tim")}
    settings = dice.choice([{}, ends, {"hash_columns": ("m", "f")}, {"watermark_column": "m"}])
    return shaper(*attributes, expression=expression(), prefix=dice.choice(("", "p:")), **settings)


def test_both_paths_give_the_same_chunk():
    dice, in_python = random.Random(0), []
    for _ in range(600):
        made, columns = draw_shaper(dice), {name: draw_column(dice, name) for name in PLAIN}
        wanted = made.shape(RawBatch(columns))
        with patch.object(Expression, "evaluate", autospec=True, side_effect=Expression.evaluate) as evaluate:
            found = made.shape(RawBatch({name: in_arrow(values) for name, values in columns.items()}))
        in_python.append(evaluate.called)
        assert found.keys.to_pylist() == wanted.keys.to_pylist()
        assert repr([*map(list, found.columns.values())]) == repr([*map(list, wanted.columns.values())])
    assert 100 < sum(in_python) < 500


@pytest.mark.parametrize("method", METHODS)
def test_each_ascii_character_has_its_case_and_space_as_in_python(method):
    texts = [f"{char}a{char}B{char}" for char in map(chr, range(128))]
    found = columnar.evaluate(Expression(f"t.{method}()"), {"t": in_arrow(texts)})
    assert list(found) == [getattr(text, method)() for text in texts]


def test_a_value_past_the_limit_is_left_to_python():
    texts = in_arrow(["x" * (MAX_VALUE_BYTES + 1)])
    assert columnar.convert(texts, "String") is None and columnar.evaluate(Expression("t + t"), {"t": texts}) is None


@pytest.mark.parametrize("name", PLAIN)
def test_the_json_of_a_fingerprint_is_that_of_orjson(name):
    for values in PLAIN[name], [*PLAIN[name], *AWKWARD.get(name, ()), None]:
        columns = [values, [None] * len(values), [[1, "a"]] * len(values)]
        assert json_rows(list(map(in_arrow, columns))) == list(map(orjson.dumps, zip(*columns, strict=True)))
        assert isinstance(in_arrow(values), ArrowColumn) and repr(list(in_arrow(values))) == repr(values)


@pytest.mark.parametrize("character", [*map(chr, range(0x21)), '"', "\\", "\x7f", "\x80", "\u2028"], ids=ascii)
def test_a_slice_of_texts_is_escaped_for_its_own_rows(character):
    values = ["plain", None, "", character, "plain"]
    for start, end in combinations(range(len(values) + 1), 2):
        assert json_rows([in_arrow(values)[start:end]]) == [orjson.dumps([value]) for value in values[start:end]]


def test_joining_columns_changes_no_type():
    assert joined([in_arrow([1]), [None]]).array == pa.array([1, None])
    assert repr(joined([in_arrow([1]), in_arrow([1.0]), in_arrow([True])])) == "[1, 1.0, True]"
