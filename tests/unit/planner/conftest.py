from contextlib import closing
from unittest.mock import patch

import pytest

from ekg.db.registry import SqlRegistry
from ekg.sync.plan.scratch import FEW_ROWS, Scratch


@pytest.fixture(scope="module", params=[FEW_ROWS, 0], ids=["few", "many"])
def scratch(request):
    """One for many plans, as a session has. With many rows, DuckDB's optimizer rewrites the statements."""
    with patch("ekg.sync.plan.scratch.FEW_ROWS", request.param), closing(Scratch(SqlRegistry())) as space:
        yield space
