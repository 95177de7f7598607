"""Timestamp mode loses no row to a late commit, a tie, a NULL, an edit during the read or a date in the future."""

import uuid
from contextlib import closing
from datetime import UTC, datetime

import pytest

from ekg.pipeline import EKGETLPipeline
from tests.customers import EARLY, LATER, LATEST, create_tables, held, map_customers
from tests.kit import Site


@pytest.fixture(params=["ladybug", "neo4j"])
def postgres_site(request, tmp_path, postgres):
    """With no overlap, so that only a safe watermark can pass."""
    neo4j = request.getfixturevalue("neo4j") if request.param == "neo4j" else None
    return Site(tmp_path, postgres, neo4j, ekg_watermark_overlap=0)


def read_as_a_plain_user(site):
    login = f"reader_{uuid.uuid4().hex}"
    site.sql(f"CREATE ROLE {login} LOGIN PASSWORD 'reader-password'; GRANT SELECT ON customer TO {login}")
    with (site.folder / "credentials.ini").open("a") as file:
        file.write(f"[reader]\nusername = {login}\npassword = reader-password\n")
    site.store("meta", "UPDATE meta.data_source SET secret_ref = 'reader'")


@pytest.mark.parametrize("sees_transactions", [True, False])
def test_a_slow_transaction_that_commits_behind_the_watermark_is_loaded(postgres_site, sees_transactions):
    site = postgres_site
    create_tables(site, customers=0)
    map_customers(site, "timestamp")
    if not sees_transactions:
        read_as_a_plain_user(site)
    insert = "INSERT INTO customer (id, at) VALUES ({}, now() AT TIME ZONE 'UTC')".format
    site.sql("INSERT INTO customer (id) VALUES (8)")
    site.sql(f"INSERT INTO customer (id, at) VALUES (9, {LATER})")
    site.run()

    with closing(site.postgres.connect(site.source_database)) as slow:
        slow.cursor().execute(f"BEGIN; {insert(1)}")
        for key in 2, 3:
            site.sql(insert(key))
            assert site.run().totals["written"] == 1
        slow.cursor().execute("COMMIT")
    result = site.run()

    assert set(held(site)) == {"C1", "C2", "C3", "C8", "C9"}
    assert result.totals["written"] == 1
    assert result.totals["read"] < 5, "a safe watermark is not a scan of the whole table"


def test_the_overlap_covers_a_late_commit_on_any_source(site):
    create_tables(site, customers=1)
    map_customers(site, "timestamp")
    site.run()
    site.sql("INSERT INTO customer (id, at) VALUES (2, '2024-01-01 09:55:00')")
    assert site.run().totals["written"] == 1
    assert set(held(site)) == {"C1", "C2"}


@pytest.mark.parametrize("at", [EARLY, "NULL"], ids=["equal to the watermark", "null"])
def test_a_row_whose_time_is_no_later_is_loaded_and_no_other_is_rewritten(site, at):
    site.fields["ekg_watermark_overlap"] = 0
    create_tables(site, customers=1)
    map_customers(site, "timestamp")
    site.run()
    site.sql(f"INSERT INTO customer (id, email, at) VALUES (2, 'new', {at})")
    assert [site.run().totals["written"] for _ in range(2)] == [1, 0]
    assert held(site) == {"C1": {"email": "1@x"}, "C2": {"email": "new"}}


def test_an_edit_to_a_partition_that_was_already_read_arrives_next_run(postgres_site):
    site = postgres_site
    create_tables(site, customers=30)
    map_customers(site, "timestamp", table={"table_name": "customer", "partition_column": "id", "partition_size": 10})
    edited_after = []

    def edit_once(what, done, total):
        if what == "Reading Customer" and not edited_after:
            edited_after.append(done)
            site.sql(f"UPDATE customer SET email = 'first', at = {LATER} WHERE id = 1")
            site.sql(f"UPDATE customer SET email = 'last', at = {LATEST} WHERE id = 30")

    assert not EKGETLPipeline(site.settings(), edit_once).run("full").errors
    assert 0 < edited_after[0] < 30
    site.run()
    nodes = held(site)
    assert (len(nodes), nodes["C1"], nodes["C30"]) == (30, {"email": "first"}, {"email": "last"})


def test_a_date_in_the_future_hides_no_other_row(site, caplog):
    create_tables(site, customers=1)
    site.sql("INSERT INTO customer (id, at) VALUES (2, '2099-01-01 00:00:00')")
    map_customers(site, "timestamp")
    site.run()
    assert "future time in at" in caplog.text
    site.sql("INSERT INTO customer (id, at) VALUES (3, %s)", f"{datetime.now(UTC):%F %T}")
    assert site.run().totals["written"] == 1
    assert set(held(site)) == {"C1", "C2", "C3"}
