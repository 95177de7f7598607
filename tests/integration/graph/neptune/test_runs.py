"""Whole runs into Neptune's stand-in."""

import json
import os
import subprocess
import sys
from datetime import date

import pytest

from ekg.root import root_file
from graph.neptune.values import from_graphson
from tests.convergence.machine import ON_ANY_GRAPH, converge
from tests.integration.datasets import northwind, willibald
from tests.integration.graph.neptune.conftest import PRIVATE, names
from tests.kit import Site

NODES = "V().not(hasLabel('__EkgSync'))"


def add_people(site, *names):
    site.sql("CREATE TABLE people (id INTEGER, name TEXT)")
    for row in enumerate(names):
        site.sql("INSERT INTO people VALUES (%s, %s)", *row)
    return site.node("Person", "people", "'p' + str(id)", {"name": "String"}, change_mode="hash")


def job_ids(site):
    return [job_id for (job_id,) in site.store("run", "SELECT bulk_load_job_id FROM run.load_run ORDER BY run_id")]


@pytest.mark.parametrize("mode", ["full", "incremental"])
def test_unfit_rows_become_rejects(neptune, site, mode):
    neptune.query("g.addV('Theirs').property(id,'p2')")
    add_people(site, "Ann", f"{PRIVATE}\0", "Cy", "Di")
    assert site.run(mode).totals["rejected"] == 2
    assert names(neptune) == ["Ann", "Di"]
    assert neptune.query("g.V('p2').valueMap()") == [{}]


@pytest.mark.parametrize(("fail_on_error", "status"), [(True, "LOAD_FAILED"), (False, "LOAD_COMPLETED")])
def test_rows_that_the_loader_refuses_are_not_confirmed(neptune, site, fail_on_error, status):
    add_people(site, "Ann", "Bo")
    site.run("full")
    site.sql("UPDATE people SET name = %s WHERE id = 1", PRIVATE)
    neptune.loader.poison = PRIVATE
    (error,) = site.pipeline(ekg_target_fail_on_error=fail_on_error).run("full").errors
    assert f"{status}, 1 parsingErrors: PARSING_ERROR in nodes-1.csv, record " in error
    assert PRIVATE not in error
    assert (job_ids(site), neptune.staged()) == (list(neptune.loader.jobs), [])
    site.run()
    assert names(neptune) == [PRIVATE, "Ann"]


def test_a_job_that_outlives_a_killed_run_is_cancelled_by_its_writer_alone(neptune, site, connect):
    add_people(site, "stale")
    neptune.loader.gate.clear()
    command = [sys.executable, root_file("ekg_etl.py"), "--mode", "full"]
    with subprocess.Popen(command, cwd=site.folder, env=os.environ | site.environment()) as process:
        while not neptune.loader.is_at_gate.wait(0.1):
            assert process.poll() is None
        process.kill()
    (job,) = neptune.loader.jobs.values()

    connect().join_run("ab12", print)
    assert job.status == "LOAD_IN_PROGRESS" and neptune.staged()

    site.sql("UPDATE people SET name = 'fresh'")
    site.run()
    neptune.loader.finish()
    assert (job.status, names(neptune), neptune.staged()) == ("LOAD_CANCELLED_BY_USER", ["fresh"], [])


def test_ten_thousand_rows_take_few_requests(neptune, site):
    add_people(site)
    site.sql("""
        WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 10000)
        INSERT INTO people SELECT id, 'name' || id FROM n
    """)
    assert site.run().totals["written"] == 10_000
    assert neptune.requests.pop("gremlin") < 100
    site.sql("UPDATE people SET name = NULL")
    site.run("full")
    assert neptune.requests["gremlin"] < 40
    assert (neptune.query(f"g.{NODES}.count()"), names(neptune)) == ([10_000], [])


def test_northwind(neptune, site, shared_data):
    northwind.stage(site, shared_data)
    northwind.add_mappings(site)
    site.run("full")
    assert neptune.query(f"g.{NODES}.groupCount().by(label)") == [northwind.NODE_COUNTS]
    assert neptune.query("g.E().groupCount().by(label)") == [northwind.EDGE_COUNTS]
    assert neptune.query(f"g.{NODES}.count()") + neptune.query("g.E().count()") == [1035, 3139]
    assert job_ids(site) == list(neptune.loader.jobs)[-1:]
    assert site.run().totals["written"] == 0
    assert not site.verify().has_drift
    assert site.graph()[0]["Order_10248"][1]["order_date"].date() == date(1996, 7, 4)


def whole_graph(neptune):
    """What `Site.graph` gives, but straight from the server, which is quicker and can overlook nothing."""

    def rows(elements, *parts):
        script = f"g.{elements}.local(union({','.join(parts)}).fold())"
        return from_graphson(json.loads(neptune.gremlin.post(script))["result"]["data"])

    nodes = rows(NODES, "id()", "label()", "valueMap()")
    edges = rows("E()", "id()", "label()", "outV().id()", "inV().id()", "valueMap()")
    return (
        {key: (label, {name: value for name, (value,) in props.items()}) for key, label, props in nodes},
        {key: tuple(rest) for key, *rest in edges},
    )


@pytest.mark.soak
def test_willibalds_three_periods(neptune, site, shared_data, monkeypatch):
    monkeypatch.setattr(site, "graph", lambda: whole_graph(neptune))
    willibald.check_periods(site, shared_data, first_mode="full")


@pytest.mark.soak
def test_the_graph_converges(neptune, tmp_path):
    def empty_site(folder):
        neptune.clear()
        return Site(folder, **neptune.settings)

    converge(tmp_path, 1, empty_site, ON_ANY_GRAPH)


def test_a_repair_removes_our_orphans_and_leaves_another_programs_nodes(neptune, site):
    add_people(site, "Ann")
    site.run()
    neptune.query("g.addV('Person').property(id,'p77').addV('Person').property(id,'crm-1')")
    assert site.verify(repair=True).mappings[0].samples == {"extra": ["p77"]}
    assert sorted(neptune.query(f"g.{NODES}.id()")) == ["crm-1", "p0"]
