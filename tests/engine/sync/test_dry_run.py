"""A dry run foretells the real one and changes nothing. `only` narrows either."""

import pytest

from ekg.errors import SettingsError
from ekg.model.results import COUNTS
from tests.customers import LATER, create_tables, delete_row, held, map_customers, map_sales, named
from tests.kit import Site

pytestmark = pytest.mark.servers_in_soak


def state(site):
    tables = site.store("run", "SELECT table_name FROM information_schema.tables WHERE table_schema = 'run'")
    assert tables
    selects = (f"SELECT '{name}', t::TEXT FROM run.{name} t" for (name,) in tables)
    return sorted(tables), sorted(site.store("run", " UNION ALL ".join(selects)))


def counts(result):
    return {mapping.name: {count: getattr(mapping, count) for count in COUNTS} for mapping in result.mappings}


def dry_then_real(site, run_mode):
    before = site.graph(), state(site)
    dry = site.run(run_mode, dry_run=True)
    assert (site.graph(), state(site)) == before
    assert dry.run_id is None
    assert counts(dry) == counts(site.run(run_mode))
    return dry


@pytest.mark.parametrize(
    ("mode", "run_mode"), [("hash", "incremental"), ("timestamp", "incremental"), ("hash", "full")]
)
def test_a_dry_run_changes_nothing_and_has_the_real_runs_counts(site, mode, run_mode):
    create_tables(site, customers=3, sales=5)
    site.tag("People", map_customers(site, mode, {"email": {"nullable": False}}))
    map_sales(site, mode)
    assert dry_then_real(site, run_mode).totals["written"] == 11

    delete_row(site, mode, "customer", 1)
    site.sql(f"""
        UPDATE customer SET email = NULL, at = {LATER} WHERE id = 2;
        INSERT INTO customer (id, email, at) VALUES (4, 'new', {LATER})
    """)
    dry = dry_then_real(site, run_mode)
    customer = named(dry, "Customer").samples
    assert (customer["deleted"], customer["rejected"]) == (["C1"], ["C2"])
    assert "C4" in customer["written"] and "M4" in named(dry, "MADE").samples["written"]
    assert "M1" in named(dry, "MADE").samples["waiting"]


def test_a_dry_run_and_verify_make_neither_a_missing_run_database_nor_a_missing_graph(tmp_path):
    site = Site(tmp_path)
    create_tables(site, customers=2)
    map_customers(site)
    site.fields["run_db_path"] = tmp_path / "unmade.duckdb"
    before = set(tmp_path.iterdir())
    assert site.run(dry_run=True).totals["written"] == 2
    assert site.verify().totals["missing"] == 2
    assert set(tmp_path.iterdir()) == before


def test_a_dry_run_shows_a_removed_mapping_and_warns_of_the_stop(site, caplog):
    create_tables(site, customers=100)
    customers = map_customers(site)
    site.run()
    site.remove(customers)
    assert site.run(dry_run=True).totals["deleted"] == 100
    assert "--allow-mass-delete" in caplog.text
    assert len(held(site)) == 100


def test_only_runs_the_named_mappings_and_the_rest_catch_up_later(site):
    create_tables(site, customers=2, sales=2)
    map_customers(site)
    map_sales(site)
    site.run()
    site.sql("UPDATE customer SET email = 'new'; DELETE FROM sale WHERE id = 2")

    result = site.run(only=["Customer"])
    assert (result.totals["written"], result.totals["deleted"]) == (2, 0)
    assert set(site.graph()[1]) == {"M1", "M2"}
    assert not site.verify(only=["Customer"]).has_drift
    with pytest.raises(SettingsError, match='Did you mean "Customer"'):
        site.run(only=["Custmer"])

    site.run()
    assert set(site.graph()[1]) == {"M1"}


def test_edges_follow_a_node_that_comes_and_goes_under_only(site):
    create_tables(site, customers=1, sales=2)
    map_customers(site, "hash")
    map_sales(site, "timestamp")
    site.sql(f"INSERT INTO sale (id, at) VALUES (3, {LATER})")
    site.run()
    for edit in "DELETE FROM customer", "INSERT INTO customer (id) VALUES (1), (2)":
        site.sql(edit)
        site.run(only=["Customer"])
    site.run()
    assert site.graph()[1] == {"M1": ("MADE", "C1", "S1", {"n": 1}), "M2": ("MADE", "C2", "S2", {"n": 2})}
