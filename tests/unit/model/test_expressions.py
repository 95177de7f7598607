import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ekg.errors import MappingError
from ekg.model.expressions import Column, Expression, first_column_texts

ROW = {
    "customer_id": 7,
    "value": "  ann lee ",
    "price": Decimal("19.99"),
    "at": datetime(2024, 3, 1, 10, 30),
    "doc": {"city": "Ulm", "zip": None},
    "Order ID": 12,
    "id": 3,
    "date": date(2024, 3, 1),
    "min": 5,
    "str": "s",
    "x": None,
}


def one(text, row=ROW):
    results, reasons = Expression(text).evaluate({name: [value] for name, value in row.items()}, 1)
    return results[0], reasons.get(0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'Cust_' + str(customer_id)", "Cust_7"),
        (" value.strip().upper()\n", "ANN LEE"),
        ("f\"{row['Order ID']:05d}/{id!s:>{min}}\"", "00012/    3"),
        ("'%s-%03d %.1f%%' % (str, id, price)", "s-003 20.0%"),
        ("'%(city)s' % doc", "Ulm"),
        ("'{}-{n:>3}{{}}'.format(id, n=min)", "3-  5{}"),
        ("'-'.join([str(id), str])", "3-s"),
        ("str(id).zfill(4) + '-' * 2", "0003--"),
        ("value.split()[-1][:2].title()", "Le"),
        ("value.rsplit(maxsplit=1)[1].replace('e', 'ee', 1).strip('l')", "eee"),
        ("''.join(c for c in value if c.isalpha() if c != 'n')", "alee"),
        ("[id + '!' for id in value.split()] + [str(id)]", ["ann!", "lee!", "3"]),
        ("round(price * 1.19, 2)", Decimal("23.79")),
        ("price == 19.99 and price in (19.99, 5)", True),
        ("price * 10**30 + 1", Decimal("19990000000000000000000000000001.00")),
        ("int(price) // 2 % 5 - -id ** 2", 13),
        ("math.floor(price) + float('0.5')", 19.5),
        ("min(min, id) + len(str(str))", 4),
        ("date.year + date(2020, 1, 1).month", 2025),
        ("date + timedelta(days=1)", date(2024, 3, 2)),
        ("(at.date() - date.fromisoformat('2024-02-28')).days", 2),
        ("at.strftime('%Y%m%d') + f'{at:%H}'", "2024030110"),
        ("at.replace(day=2).isoformat()", "2024-03-02T10:30:00"),
        ("datetime.strptime('01.03.2024', '%d.%m.%Y')", datetime(2024, 3, 1)),
        ("at > datetime.fromisoformat('2024-03-01T12:00+02:00')", True),
        ("'mid' if 0 < (id or 0) <= 5 else 'far'", "mid"),
        ("id in {1, 3} and not str in 'abc'", True),
        ("{'s': 'small'}.get(str, 'other') + doc['city']", "smallUlm"),
        ("x or 'n/a'", "n/a"),
        ("'C_' + str(x or 0)", "C_0"),
        ("'a' if x is None else x.upper()", "a"),
        ("x.strip() or 'n/a'", "n/a"),
        ("x == None", True),
        ("'big' if x > 5 else 'small'", "small"),
        ("'None'", "None"),
    ],
)
def test_ordinary_expressions(text, expected):
    assert repr(one(text)) == repr((expected, None))


@pytest.mark.parametrize(
    "text",
    [
        *("x", "'Cust_' + str(x)", "'Cust_' + x", "f'C{x}'", "f'{x!s}'", "f'{x:>5}'", "f'{id:{x}}'", "format(x)"),
        *("'C%s' % x", "'%s-%s' % (id, x)", "'%d' % x", "'%(zip)s' % doc", "'{}'.format(x)", "'{a!s}'.format(a=x)"),
        *("'-'.join([str, x])", "'-'.join(str(p) for p in (id, x))", "'-'.join(x)", "x.join('ab')", "str((id, x))"),
        *("str(id) + '_' + str(x)", "f'{id}-{x}'", "str(x).upper()", "x.strip()", "value.replace('a', x)", "x.year"),
        *("x[:2]", "str(doc['zip'])", "str(doc.get('no'))", "str(x + 1)", "int(x)", "-x", "max(id, x)", "round(x, 2)"),
        *("f'{[id, x]}'", "'%s' % [x]", "[c for c in x]", "'a' in x", "str(None)", "datetime.strptime(x, '%Y')"),
    ],
)
def test_null_gives_null_and_no_reason(text):
    assert one(text) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        *("", "a +", "a = 1", "Order ID", "a\0", "lambda: 1", "(a := 1)", "a << 2", "b'a'", "1j", "...", "a @ b"),
        *("open('f')", "eval(a)", "getattr(a, 'b')", "hash(a)", "id(a)", "datetime.now()", "date.today()", "repr(a)"),
        *("a.__class__", "a._x", "a.upper", "a.append(1)", "a.format_map(b)", "a.expandtabs(9)", "a()()", "row[a]"),
        *("list({1, 2})", "a is 5", "f'{a!r}'", "'%r' % a", "'{0[0]}'.format(a)", "max(*a)", "max(**a)", "{**a}"),
        *("[b for b in a for c in a]", "[[c for c in a] for b in a]", "a.strftime('%s')", "1 / 0", "a + int('z')"),
    ],
)
def test_refused_at_construction(text):
    with pytest.raises(MappingError, match="expression"):
        Expression(text)


def test_errors_name_the_fix():
    with pytest.raises(MappingError, match='Did you mean "upper"'):
        Expression("value.uper()")
    with pytest.raises(MappingError, match="limit is 4,000"):
        Expression("'" + "a" * 4000 + "'")
    with pytest.raises(MappingError, match=r'no column "valeu"\. Did you mean "value"'):
        one("valeu")


@pytest.mark.parametrize(
    "text",
    [
        *("int(v)", "float(v)", "Decimal(v)", "{'a': 1}[v]", "date.fromisoformat(v)", "datetime.strptime(v, '%Y')"),
        *("v + 1", "f'{1:{v}}'", "('{' + v + '}').format(1)", "v.year", "v.date()", "[1].index(v)", "str([v])"),
    ],
)
def test_reasons_leave_the_value_out(text):
    result, reason = one(text, {"v": "s3cret"})
    assert result is None
    assert reason.startswith("the expression failed: ")
    assert "s3cret" not in reason


def test_bad_rows_leave_their_neighbours_alone():
    results, reasons = Expression("'C' + a").evaluate({"a": [1, "a", None, 2, 3, "b"]}, 6)
    assert results == [None, "Ca", None, None, None, "Cb"]
    assert list(reasons) == [0, 3, 4]
    assert "str and int" in reasons[0]


def test_a_constant_fills_the_batch():
    assert Expression("'a' + 'b'").evaluate({}, 2) == (["ab", "ab"], {})
    assert Expression("a + 1").evaluate({"a": []}, 0) == ([], {})


def test_columns():
    expression = Expression("str(b) + row['Order ID'] + date.fromisoformat(a).isoformat() + [p for p in str][b]")
    assert expression.columns == ("b", "Order ID", "a", "str")


def test_the_hosts_zone_changes_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        result = one("datetime.fromtimestamp(at.timestamp())"), one("at.timestamp()")
    time.tzset()
    moment = ROW["at"].replace(tzinfo=UTC)
    assert result == ((moment, None), (moment.timestamp(), None))


CELLS = [st.text("a -", max_size=3) | st.none(), st.integers(0, 9) | st.none()]


@settings(derandomize=True, deadline=None)
@given(st.data())
@pytest.mark.parametrize("text", ["'C' + a + str(b)", "f'{a}-{b}'.upper()", "a.strip() + f'{b}'", "str(a + b)"])
def test_a_result_does_not_depend_on_the_rest_of_the_batch(text, data):
    columns = {name: data.draw(st.one_of(st.lists(cell, min_size=3, max_size=3) for cell in CELLS)) for name in "ab"}
    results, reasons = Expression(text).evaluate({name: [*cells, 0.5] for name, cells in columns.items()}, 4)
    reasons.pop(3, None)
    assert Expression(text).evaluate(columns, 3) == (results[:3], reasons)


A, B = Column("a"), Column("b")


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("a", (A,)),
        ("str(row['a'])", (A,)),
        ("'Cust' + '_' + str(a)", ("Cust_", A)),
        ("f'{a}-{b}'", (A, "-", B)),
        ("str(a) + b", (A, B)),
        ("a + b + '!'", (A, B, "!")),
        *((text, None) for text in ("a + b", "str(a + b)", "'k'", "a.upper()", "f'{a:03}'", "a or 'x'", "a + 1")),
    ],
)
def test_template(text, template):
    assert Expression(text).template == template


@pytest.mark.parametrize(
    ("template", "text", "expected"),
    [
        (("Cust_", A), "Cust_7", ["7"]),
        (("Cust_", A), "Order_7", []),
        ((A, "-", B), "1-2-3", ["1", "1-2"]),
        ((A, "-", B, "!"), "1-2", []),
        ((A, B), "12", ["", "1", "12"]),
        ((A, "-", A), "1-2-1-2", ["1-2"]),
        ((A, "-", B, "-"), "1-", []),
    ],
)
def test_first_column_texts(template, text, expected):
    assert first_column_texts(template, text) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["{a}", "{b}", "-", "x"]), max_size=5), st.text("x-", max_size=4), st.text("x-"))
def test_the_true_first_column_is_never_missed(parts, a, b):
    text = "f'x{a}" + "".join(parts) + "'"
    assert a in first_column_texts(Expression(text).template, one(text, {"a": a, "b": b})[0])
