"""Cases 59, 64 and 65: what other versions, editions and accounts of Neo4j answer.

A front before the real server speaks older Bolt, and gives errors in the words of Neo4j's manuals and source.
"""

import pytest

from ekg.commands.rejects import list_rejects
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.records import Batch
from tests.integration.graph.bolt import A, open_neo4j
from tests.kit import Site
from tests.servers.bolt_front import BoltFront, Failure


def failure(code, message, status="50N42"):
    return Failure(neo4j_code=f"Neo.{code}", message=message, gql_status=status, description=message)


def forbidden(operation):
    message = f"Schema operation '{operation}' on database 'neo4j' is not allowed for user 'etl' with roles [editor]."
    return failure("ClientError.Security.Forbidden", message, "42NFF")


def refusing(answers):
    """For a front that answers each statement which holds one of these texts."""
    return lambda text, _: next((answer for part, answer in answers.items() if part in text), None)


def people_behind(front, folder, *ids):
    site = Site(folder, neo4j=front.neo4j, ekg_target_endpoint=front.uri)
    site.sql("CREATE TABLE person (id TEXT)")
    for person in ids:
        site.sql("INSERT INTO person VALUES (%s)", person)
    site.node("Person", "person", "id")
    return site


@pytest.mark.parametrize(
    "message",
    [
        "The property value size: 9011 of element id: 1 is too large for the index: 'k' you are trying to add it to.",
        "22NBH: In other words.",
    ],
    ids=["as documented", "reworded"],
)
def test_status_22nbh_is_one_reject(neo4j, tmp_path, message):
    """Case 64. The tested versions still answer with an internal error, and the manual has this status."""

    def refuse(text, parameters):
        if "too long" in parameters.get("batch", {}).get("ids", ()) and ("CREATE (" in text or "MERGE (" in text):
            return failure("ClientError.Statement.ArgumentError", message, "22NBH")

    with BoltFront(neo4j, refuse=refuse) as front:
        site = people_behind(front, tmp_path, "ann", "too long", "bo")
        assert site.run().totals["rejected"] == 1
        assert site.graph()[0].keys() == {"ann", "bo"}
        (reject,) = list_rejects(site.settings(), [], 100)[0]
        assert "over Neo4j's limit" in reject.reason


def test_an_account_without_schema_rights_runs_once_the_constraints_exist(neo4j, tmp_path):
    """Case 65."""
    neo4j.clear()
    with BoltFront(neo4j, refuse=refusing({"CREATE CONSTRAINT": forbidden("create_constraint")})) as front:
        with open_neo4j(neo4j, endpoint=front.uri) as target:
            for label in "Person", "__EkgSync":
                with pytest.raises(GraphError, match="not allowed for user 'etl'") as caught:
                    target.upsert_node("a", label, {})
                neo4j.query(str(caught.value).partition("have an administrator run: ")[2])
        site = people_behind(front, tmp_path, "ann")
        assert site.run().totals["written"] == 1
        assert not site.verify().has_drift


@pytest.mark.parametrize("bolt", [(5, 0), (5, 1)], ids=str)
def test_a_server_that_cannot_filter_notifications_is_used(neo4j, tmp_path, bolt):
    """Case 65."""
    with BoltFront(neo4j, bolt) as front:
        site = people_behind(front, tmp_path, "ann")
        site.run()
        assert site.graph()[0].keys() == {"ann"}


def test_neo4j_4_is_told_the_minimum(neo4j):
    """Case 65."""
    with BoltFront(neo4j, (4, 4)) as front, pytest.raises(GraphConfigError, match="older than version 5"):
        open_neo4j(neo4j, endpoint=front.uri)


@pytest.mark.parametrize(
    ("code", "kind", "advice"),
    [
        ("ClientError.Cluster.NotALeader", GraphUnavailable, "neo4j://"),
        ("ClientError.General.WriteOnReadOnlyAccessDatabase", GraphUnavailable, "make the database writable"),
        ("ClientError.Transaction.TransactionTimedOut", GraphError, "db.transaction.timeout"),
    ],
)
def test_a_follower_a_read_only_database_and_a_time_limit_name_the_fix(neo4j, code, kind, advice):
    """Case 65, of the same kind."""
    with (
        BoltFront(neo4j, refuse=refusing({"MERGE": failure(code, "Its text is not read.")})) as front,
        open_neo4j(neo4j, endpoint=front.uri, options={"retry_seconds": "0"}) as target,
        pytest.raises(kind, match=advice),
    ):
        target.write_batch(Batch(A, ["a"]))


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("Node(0) with label `A` must have the property `v`", "A(v)"),
        ("Node(0) with label `A` must have the properties (`v`, `w`)", "A(v, ...)"),
        ("Node(0) with label `A` required the property `v` to be of type `DATE`, but was of type `STRING`.", "A(v)"),
        ("Node(0) already exists with label `A` and property `v` = 's3cr3t'", "A(v)"),
        ("Relationship(0) with type `R` must have the property `v`", "R(v)"),
    ],
    ids=["existence", "key", "type", "unique", "edge"],
)
def test_an_account_that_may_not_list_constraints_gets_the_label_and_property(neo4j, message, named):
    """Case 59, with the constraints of the Enterprise edition."""
    answers = {
        "MERGE": failure("ClientError.Schema.ConstraintValidationFailed", message),
        "SHOW CONSTRAINTS": forbidden("show_constraint"),
    }
    with (
        BoltFront(neo4j, refuse=refusing(answers)) as front,
        open_neo4j(neo4j, endpoint=front.uri) as target,
        pytest.raises(GraphRefused) as caught,
    ):
        target.write_batch(Batch(A, ["a"]))
    assert str(caught.value) == f"An element breaks a constraint on {named}. Correct the row, or drop that constraint."
