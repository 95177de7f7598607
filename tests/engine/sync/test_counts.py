"""What a run removes or leaves out is counted, and what other programs added is left alone."""

import pytest

from ekg.errors import MassDeleteError
from graph import target_class
from tests.customers import create_tables, held, map_customers, map_sales, named
from tests.kit import Site
from tests.program import document, ekg

pytestmark = pytest.mark.servers_in_soak

EVERYTHING = (
    "MATCH (a) OPTIONAL MATCH (a)-[e]->(b) RETURN elementId(a), labels(a), properties(a), elementId(e), properties(e)"
)


@pytest.mark.parametrize("label", ["VIP", "Sale"])
def test_a_second_label_is_no_drift(tmp_path, neo4j, label):
    """Case 25, also with a label that another mapping of ours has."""
    site = Site(tmp_path, neo4j=neo4j)
    create_tables(site, sales=2)
    site.tag("People", map_customers(site))
    map_sales(site)
    site.run()
    neo4j.query(f"MATCH (w {{_ekg_id: 'C1'}})-[e:MADE]->() SET w:{label}, w.score = 9, e.weight = 2")
    neo4j.query("MATCH (w {_ekg_id: 'C2'}) CREATE (copy:Archived) SET copy = properties(w)")

    def everything():
        return sorted(str(row) for row in neo4j.query(EVERYTHING) if "__EkgSync" not in row[1])

    wanted = everything()
    assert not site.verify(repair=True).has_drift
    assert everything() == wanted
    site.fields["run_db_path"].unlink()
    site.run()
    assert everything() == wanted


def test_edges_that_go_with_their_nodes_are_counted(site):
    """Case 27."""
    create_tables(site, customers=99, sales=500)
    site.sql("UPDATE sale SET customer = 1 + id % 99")
    map_customers(site)
    map_sales(site)
    site.run()
    site.sql("DELETE FROM customer")
    with pytest.raises(MassDeleteError, match=r"99 of its 99 elements.*500 edges"):
        site.run()
    assert len(held(site)) == 99
    for options in {"dry_run": True}, {}:
        result = site.run(allow_mass_delete=True, **options)
        assert (named(result, "Customer").deleted, named(result, "MADE").deleted) == (99, 500)
    assert site.run().totals["deleted"] == 0


@pytest.mark.parametrize("mode", ["hash", "timestamp"])
def test_a_row_that_loses_its_id_to_a_different_row_is_listed(site, mode):
    """Case 39."""
    create_tables(site, customers=3)
    site.sql("INSERT INTO customer (id, email) VALUES (1, 'other'), (2, '2@x')")
    mapping = map_customers(site, mode)
    for _ in range(2):
        done = ekg(site, "--mode", "incremental")
        assert (done.returncode, "succeeded" in done.stdout + done.stderr) == (3, False)
        assert "left out 1 row" in done.stdout
    (reject,) = document(ekg(site, "rejects", "--json"))["rejects"]
    assert (reject["id"], "duplicates: any" in reject["reason"]) == ("C1", True)

    site.edit(mapping, duplicates="any")
    result = site.run()
    assert (result.exit_code, result.totals["conflicts"]) == (0, 1)
    assert document(ekg(site, "rejects", "--json"))["rejects"] == []


@pytest.mark.parametrize("mode", ["full", "incremental"])
def test_no_batch_is_larger_than_16_mb(site, mode, monkeypatch):
    """Case 43. The benchmarks load the whole gigabyte, and measure the memory."""
    create_tables(site, customers=140)
    megabyte = "repeat('x', 1000000)" if site.postgres else "hex(zeroblob(500000))"
    site.sql(f"UPDATE customer SET email = {megabyte} WHERE id > 100")
    map_customers(site)
    graph, sizes = target_class(site.fields["ekg_graph_target"]), []
    write = graph.write_batch

    def measured(target, batch):
        sizes.append(sum(map(len, batch.columns.get("email", ()))))
        write(target, batch)

    monkeypatch.setattr(graph, "write_batch", measured)
    assert site.run(mode).totals["written"] == 140
    assert 10**7 < max(sizes) <= 2**24
    assert not site.verify().has_drift
