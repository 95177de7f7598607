"""SQL whose result can change while its row does not is never left to a log."""

import pytest

from ekg.model.mapping import DataSource, Mapping, SourceTable
from ekg.sources.log import never_covered

CHANGING = [
    *("born < now()", "day = CURRENT_DATE", "day > 'today'", "age(born) > '18 years'", "owner = current_user"),
    *("id IN (SELECT id FROM vip)", "rand() < 0.1", "id > @least", "id = CONNECTION_ID()", "id < NEXT VALUE FOR s"),
]
STEADY = ["known_at IS NULL", "to_timestamp(seconds) > '2020-01-01'", "selected AND age > 18", "lower(email) <> ''"]


@pytest.mark.parametrize("row_filter", CHANGING + STEADY)
def test_a_filter(row_filter):
    table = SourceTable(DataSource("shop", "psycopg2"), None, "customer", None)
    reason = never_covered(Mapping("m", "Customer", table, "Customer", "id", row_filter=row_filter))
    assert (reason is not None) == (row_filter in CHANGING)
