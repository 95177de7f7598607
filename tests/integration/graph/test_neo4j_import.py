"""`--bulk-files` with no import. tests/integration/manual/test_bulk_files.py runs the real importer."""

import pytest

from tests.customers import create_tables, held, map_customers, map_sales
from tests.kit import Site


@pytest.mark.parametrize("was_loaded", [False, True])
def test_without_the_import_the_next_run_loads_over_bolt(tmp_path, postgres, neo4j, was_loaded, caplog):
    site = Site(tmp_path, postgres, neo4j)
    create_tables(site, customers=3, sales=3)
    map_customers(site)
    map_sales(site)
    if was_loaded:
        site.run()
    site.sql("DELETE FROM customer WHERE id = 3; UPDATE customer SET email = 'new' WHERE id = 2")
    before = site.graph()
    assert site.run("full", bulk_files=tmp_path / "files").totals["written"] == 7
    assert site.graph() == before
    assert site.run().reloaded and "never imported" in caplog.text
    assert held(site) == {"C1": {"email": "1@x"}, "C2": {"email": "new"}}
    assert not site.verify().has_drift
