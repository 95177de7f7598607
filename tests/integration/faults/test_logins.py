"""Case 59: a secret without `username` must not log in as the system's user, or as any other."""

import json

import pytest

from ekg.errors import EkgError
from graph import GraphTargetConfig, create_graph_target
from graph.errors import GraphConfigError
from tests.integration.faults.test_short_grist_reads import ANN, grist_site, people
from tests.integration.grist.conftest import grist  # noqa: F401
from tests.integration.grist.documents import replies
from tests.kit import Site
from tests.program import ekg, only_error
from tests.servers.process import HOST, free_port

PASSWORD = "s3cr3t"


def add_secret(site, text):
    with (site.folder / "credentials.ini").open("a") as file:
        file.write(f"[partial]\n{text}\n")


@pytest.mark.parametrize("role", ["meta", "run"])
def test_a_stores_secret(postgres, tmp_path, role):
    site = Site(tmp_path, postgres, **{f"{role}_secret_ref": "partial"})
    add_secret(site, f"password = {PASSWORD}")
    error = only_error(ekg(site, "--mode", "full"), 2)
    assert "The secret 'partial' has a password but no username. Add the key username" in error
    assert PASSWORD not in error


def test_a_stores_secret_without_a_password_reaches_the_server(postgres, tmp_path):
    site = Site(tmp_path, postgres, meta_secret_ref="partial")
    add_secret(site, f"username = {postgres.user}")
    with pytest.raises(EkgError, match="no password supplied"):
        site.run()


def test_a_sources_secret_unless_extra_params_name_the_user(postgres, tmp_path):
    site = Site(tmp_path, postgres)
    add_secret(site, f"password = {postgres.password}")
    site.sql("CREATE TABLE person AS SELECT 'ann' AS id")
    site.node("Person", "person", "id")
    site.store("meta", "UPDATE meta.data_source SET secret_ref = 'partial'")
    errors = str(site.pipeline().run().errors)
    assert "data source shop: The secret" in errors and "has a password but no username" in errors
    assert postgres.password not in errors
    site.store("meta", "UPDATE meta.data_source SET extra_params = %s", json.dumps({"user": postgres.user}))
    assert site.run().totals["written"] == 1


@pytest.mark.parametrize("name", ["neo4j", "memgraph"])
def test_a_graphs_secret(name):
    with pytest.raises(GraphConfigError, match=r"no username. Add the key username .* EKG_TARGET_SECRET_REF"):
        create_graph_target(name, GraphTargetConfig(f"bolt://{HOST}:{free_port()}", password=PASSWORD))


def test_grists_key_needs_no_username(tmp_path, grist):  # noqa: F811
    site = grist_site(tmp_path, grist)
    (tmp_path / "credentials.ini").write_text(f"[grist]\npassword = {grist.key}\n")
    grist.serve("doc", replies(people(ANN)))
    assert site.run().totals["written"] == 1
