from contextlib import closing

import pytest

from ekg.db.registry import SqlRegistry
from ekg.sync.plan.scratch import Scratch


@pytest.fixture(scope="module")
def scratch():
    """One for many plans, as a session has."""
    with closing(Scratch(SqlRegistry())) as space:
        yield space
