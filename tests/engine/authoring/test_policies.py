"""Policies in the mapping file."""

import re

import pytest

from ekg.authoring.apply import apply_document
from ekg.authoring.reader import MappingFileError, read_document
from ekg.root import root_file
from tests.engine.authoring.shop import dump, edited

EXAMPLE = re.search(r"(?s)```yaml\n(.*?)```", root_file("docs/privacy.md").read_text())[1]
POLICY = "  analytics: {PII: hash, QUASI_PII: {transform: value.year}}\n"


def apply(shop, text):
    return apply_document(shop.settings(), read_document(text))


def policies(changes):
    return [(change.action, change.name) for change in changes if change.kind == "policy"]


def test_policies_are_stored_dumped_changed_and_removed(shop):
    text = edited(EXAMPLE, POLICY, f"{POLICY}  bare: {{}}\n  blank:\n")
    assert policies(apply(shop, text)) == [("add", "analytics"), ("add", "bare"), ("add", "blank")]
    assert POLICY in dump(shop)
    assert apply(shop, dump(shop)) == apply(shop, text) == []
    changes = apply(shop, edited(EXAMPLE, "PII: hash", "PII: Redact"))
    assert policies(changes) == [("change", "analytics"), ("remove", "bare"), ("remove", "blank")]
    assert [(edit.key, edit.old, edit.new) for edit in changes[0].edits] == [("PII", "hash", "redact")]
    assert [policy.name for policy in read_document(dump(shop)).policies] == ["analytics"]


@pytest.mark.parametrize(
    ("typed", "line", "message"),
    [
        (
            "  a:\n    PII: hsah\n",
            6,
            'class PII: action cannot be "hsah". Use one of keep, hash, redact, drop. Did you',
        ),
        ("  a:\n    PII: keep\n    PIII: hash\n", 7, 'no property has the class "PIII". Did you mean "PII"?'),
        ("  a:\n    PII:\n", 6, "either an action or a transform"),
        ("  a:\n    PII: {action: hash, transform: value}\n", 6, "either an action or a transform"),
        ("  a:\n    PII: {transfrom: value}\n", 6, 'Did you mean "transform"?'),
        ("  a:\n    PII: hash\n    QUASI_PII: {transform: value.upper()}\n", 7, 'mapping Customer: property "born"'),
        ("  a: hash\n", 5, "must be keys with values"),
        ("  None: {}\n", 5, "Rename it"),
    ],
)
def test_a_mistake_in_a_policy_has_its_line(typed, line, message):
    with pytest.raises(MappingFileError) as raised:
        read_document(edited(EXAMPLE, POLICY, typed))
    (mistake,) = raised.value.mistakes
    assert (mistake.line, message in mistake.message) == (line, True), mistake
