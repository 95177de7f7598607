"""Numbers and dates as people write them, respelled as the data types take them.

A cell that can be read one way only is read so, whatever the others hold. For `1.234` and `01/02/2024` the column
decides, by two different witnesses and none against: so no one row can turn one reading into the other.
"""

from __future__ import annotations

from dataclasses import dataclass

from ekg.errors import MappingError
from ekg.sources.files.engine import Engine, literal, literals

_WITNESSES = 2
_DAY_FIRST = ["%d/%m/%Y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y"]
_PLAIN_DAYS = ["%d.%m.%Y", "%d. %m. %Y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"]
_NAMED_MONTHS = [
    form.replace("%b", month)
    for form in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d. %b %Y")
    for month in ("%b", "%B")
]


@dataclass(frozen=True)
class Spelling:
    """Its methods give SQL for a column of `relation`. Text that they cannot read stays as it is."""

    engine: Engine
    relation: str
    decimal: str | None
    date_format: str | None
    expects_points: bool
    """Whether `1.234` has a decimal point unless the column says otherwise, as between commas."""

    def of(self, data_type: str, column: str) -> str:
        if data_type in ("Date", "DateTime"):
            return self.moment(column)
        return column if data_type in ("String", "Bool", "Any") else self.number(column)

    def number(self, column: str) -> str:
        return self.engine.sql("number", column=column, mark=literal(self.decimal or self._decimal_mark(column)))

    def moment(self, column: str) -> str:
        form = self.date_format
        if form == "excel":
            return self.engine.sql("serial", column=column)
        days = [*([form] if form else self._date_order(column)), *_PLAIN_DAYS, *_NAMED_MONTHS]
        text = self.engine.sql("moment", column=column, days=literals(days))
        if not form:
            return text
        return self.engine.sql("formatted", column=column, form=literal(form), is_short="%y" in form, otherwise=text)

    def flag(self, column: str) -> str:
        """A delete flag may be a date. Whether its day or its month is first does not stop the mapping."""
        if self.date_format not in (None, "excel"):
            return self.moment(column)
        days = [*_DAY_FIRST, *_MONTH_FIRST, *_PLAIN_DAYS, *_NAMED_MONTHS]
        return self.engine.sql("moment", column=column, days=literals(days))

    def _decimal_mark(self, column: str) -> str:
        ((unclear_points, unclear_commas, points, commas),) = self._survey("number", column)
        if not commas and (points >= _WITNESSES or (self.expects_points and not unclear_commas)):
            return "."
        if not points and commas >= _WITNESSES and not (self.expects_points and unclear_points):
            return ","
        if not unclear_points and not unclear_commas:
            return "."
        raise MappingError(
            f"column {column} has numbers of the form {'1.234' if unclear_points else '1,234'}, and its other values "
            'do not settle whether that is a decimal mark. Set "decimal" in extra_params to "." or ",".'
        )

    def _date_order(self, column: str) -> list[str]:
        ((unclear, day_first, month_first, short, serial, values),) = self._survey("moment", column)
        if 2 * short > values:
            fault, forms = "years of two digits", '"%d.%m.%y" or "%m/%d/%y", which take 69 to 99 for 1969 to 1999'
        elif 2 * serial > values:
            fault, forms = "a spreadsheet's serial numbers for dates", '"excel"'
        elif not unclear:
            return _DAY_FIRST + _MONTH_FIRST
        elif max(day_first, month_first) >= _WITNESSES and not min(day_first, month_first):
            return _DAY_FIRST if day_first else _MONTH_FIRST
        else:
            fault = "dates of the form 01/02/2024, and its other values do not settle whether the day is first"
            forms = '"%d/%m/%Y" or "%m/%d/%Y"'
        raise MappingError(f'column {column} has {fault}. Set "date_format" in extra_params, as {forms}.')

    def _survey(self, kind: str, column: str) -> list[tuple[int, ...]]:
        return self.engine.run(f"survey_{kind}", column=column, relation=self.relation)
