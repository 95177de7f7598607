import pytest

from ekg.cli.arguments import named_values
from ekg.errors import SettingsError


def test_options_for_two_tables_are_both_kept():
    given = ['tables={"a": {"header": false}}', "encoding=cp1252", 'tables={"b": {"delimiter": ";"}}']
    expected = {"tables": {"a": {"header": False}, "b": {"delimiter": ";"}}, "encoding": "cp1252"}
    assert named_values(given, "--option", "") == expected


@pytest.mark.parametrize("given", [["a=1", "a=2"], ['a={"t": {"x": 1}}', 'a={"t": {"y": 2}}']])
def test_a_value_that_would_replace_another_is_refused(given):
    with pytest.raises(SettingsError, match="--option gives a two values"):
        named_values(given, "--option", "")
