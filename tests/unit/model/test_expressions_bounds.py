"""Runaway expressions run in a process with a cap on memory and CPU, so that a missing guard fails one test run."""

import json
import subprocess
import sys

import pytest

from tests import ROOT

CHILD = """
import json, resource, sys
from decimal import Decimal
from ekg.errors import MappingError
from ekg.model.expressions import Expression

resource.setrlimit(resource.RLIMIT_AS, (512 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
row = {"value": ["a"], "n": [10**10], "long": ["a" * 1_000_000], "price": [Decimal(9)]}
outcomes = {}
for text in json.load(sys.stdin):
    try:
        outcomes[text] = ["row", Expression(text).evaluate(row, 1)[1].get(0, "accepted")]
    except MappingError as error:
        outcomes[text] = ["construction", str(error)]
json.dump(outcomes, sys.stdout)
"""

AT_CONSTRUCTION = {
    "__import__('os')": "not allowed",
    "().__class__": "not allowed",
    "'{0.__class__}'.format(value)": "format field",
    "9**9**9": "digits",
    "value + str(9**9**9)": "digits",
    "'a'*10**10": "10,000 characters",
    "[0]*10**10": "repeated",
    "1 << 10**10": "not allowed",
    "round(5, -10**10)": "digits",
    "int(Decimal('1e999999999'))": "digits",
    "f'{value:>9999999999}'": "10,000 characters",
    "format(price, '.9999999999f')": "10,000 characters",
    "'{:9999999999}'.format(value)": "10,000 characters",
    "'{:{}}'.format(value, n)": "format field",
    "'%9999999999s' % value": "10,000 characters",
    "'%*s' % (n, value)": "% field",
    **{f"value.{name}(10**10)": "10,000 characters" for name in ("zfill", "ljust", "rjust", "center")},
    "value.strftime('%999999999Y')": "directive",
    "('a'*9999).replace('a', 'a'*9999)": "adds over",
    "-" * 3000 + "n": "nested",
    "n+" * 1900 + "n": "nested",
    "(0<" * 40 + "n" + "<1)" * 40: "chained",
}
IN_A_ROW = {
    "9**n": "digits",
    "n**n": "digits",
    "price**n": "out of range",
    "value * n": "10,000 characters",
    "n * value": "10,000 characters",
    "[value] * n": "repeated",
    "round(n, -n)": "digits",
    "int(Decimal('1e' + str(n)))": "digits",
    "int(long, 16)": "digits",
    "value.zfill(n)": "10,000 characters",
    "f'{value:{n}}'": "10,000 characters",
    "('%' + str(n) + 's') % value": "10,000 characters",
    "('{0.__class__}' + value).format(value)": "format field",
    "('{0}' * 3000).format(long)": "adds over",
    "('%(a)s' * 2000) % {'a': long}": "adds over",
    "long.replace('a', long)": "adds over",
    "long.replace('', long)": "adds over",
    "value" + ".replace('a', 'aa')" * 60: "adds over",
    "long.join(long)": "adds over",
    "'a'.join(" * 60 + "value + value" + ")" * 60: "adds over",
    "long.rsplit('b' + long[:500000])": "separator",
    "+".join(["long"] * 100): "longer than",
    "f'" + "{long}" * 600 + "'": "longer than",
    "[long.upper() for c in long]": "steps",
    "[c for c in long if c * 9999 == value]": "steps",
    "[long for c in value * 9999]": "steps",
}


@pytest.fixture(scope="module")
def outcomes():
    child = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=json.dumps([*AT_CONSTRUCTION, *IN_A_ROW]),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


@pytest.mark.parametrize("text", [*AT_CONSTRUCTION, *IN_A_ROW], ids=lambda text: text[:40])
def test_runaway_is_refused_by_its_guard(outcomes, text):
    stage, message = outcomes[text]
    assert stage == ("construction" if text in AT_CONSTRUCTION else "row")
    assert (AT_CONSTRUCTION | IN_A_ROW)[text] in message
