"""The providers that ask a server: a real Vault, moto, and stand-ins for Azure and Google behind the real clients."""

import os
import subprocess
import sys
import traceback

import pytest
from moto.core import enable_iam_authentication

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError
from ekg.model.mapping import DataSource
from ekg.root import root_file
from ekg.settings.credentials import Credentials, CredentialsError
from ekg.sources.factory import SourceConnectionFactory
from tests.kit import Site
from tests.servers.process import HOST

REF = "prod/meta-db"
LOGIN = {"username": "reader", "password": "p%a#s;s \"w' ü"}
FALLBACK = {"password": "from the environment"}
ADDRESSES = {
    "aws": "AWS_ENDPOINT_URL",
    "azure": "AZURE_VAULT_URL",
    "google": "CLOUDSDK_API_ENDPOINT_OVERRIDES_SECRETMANAGER",
    "vault": "VAULT_ADDR",
}


@pytest.fixture(params=ADDRESSES)
def provider(request):
    return request.param


@pytest.fixture
def store(provider, request):
    server = request.getfixturevalue(provider)
    os.environ.update(server.variables())
    return server


@pytest.fixture
def chain(provider, store, tmp_path):
    return Credentials([provider], tmp_path)


def stored_name(provider, ref):
    return ref.replace("/", "-") if provider in ("azure", "google") else ref


def refusal(chain, ref):
    with pytest.raises(CredentialsError) as caught:
        chain.resolve(ref)
    return caught.value


def test_a_secret_is_found_and_outranks_the_environment(provider, store, chain):
    place = {"host": "db", "dbname": "meta", "endpoint": "bolt://graph", "region": "eu-west-1"}
    store.put(stored_name(provider, REF), LOGIN | place | {"Port": 5432, "engine": None})
    os.environ["PROD_META_DB_PASSWORD"] = FALLBACK["password"]
    assert chain.resolve(REF) == LOGIN | place | {"port": "5432"}


def test_a_secrets_tls_keys_reach_the_driver(provider, store, chain, postgres, tmp_path):
    of_rds = {"engine": "postgres", "dbInstanceIdentifier": "shop-1", "host": HOST, "port": postgres.port}
    store.put("tls", of_rds | {"username": postgres.user, "password": postgres.password, "SSL": True})
    with pytest.raises(MappingError, match="server does not support SSL, but SSL was required"):
        SourceConnectionFactory(chain, SqlRegistry(), tmp_path).session(
            DataSource("shop", "psycopg2", secret_ref="tls")
        )


def test_not_found_moves_on_without_a_warning(provider, chain, caplog):
    os.environ["PROD_ABSENT_PASSWORD"] = FALLBACK["password"]
    assert chain.resolve("prod/absent") == FALLBACK
    assert chain.find("no such/ref.ü") is chain.find("long" * 70) is None
    assert f"Tried {provider} (has no " in str(refusal(chain, "prod/nowhere"))
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("provider", ["azure", "google", "vault"])
def test_denied_is_logged_and_spoils_no_other_ref(provider, store, chain, caplog):
    store.put("open", LOGIN)
    error = refusal(chain, "locked")
    assert f"Tried {provider} (denied: " in str(error) and error.exit_code == 2
    assert f"Secret 'locked' from {provider}: denied: " in caplog.text
    os.environ["LOCKED_PASSWORD"] = FALLBACK["password"]
    assert (chain.resolve("locked"), chain.resolve("open")) == (FALLBACK, LOGIN)


@pytest.mark.parametrize("provider", ["aws"])
def test_aws_denies_a_user_without_the_right(aws, chain, caplog):
    aws.put(REF, LOGIN)
    iam = aws.client("iam")
    iam.create_user(UserName="no-rights")
    key = iam.create_access_key(UserName="no-rights")["AccessKey"]
    os.environ.update(AWS_ACCESS_KEY_ID=key["AccessKeyId"], AWS_SECRET_ACCESS_KEY=key["SecretAccessKey"])
    with enable_iam_authentication():
        assert "Tried aws (denied: " in str(refusal(chain, REF))
    assert "from aws: denied: " in caplog.text


def test_unreachable_is_logged_once_and_never_taken_for_not_found(provider, chain, dead_end, caplog):
    os.environ[ADDRESSES[provider]] = f"https://{HOST}:{dead_end.getsockname()[1]}"
    os.environ["PROD_META_DB_PASSWORD"] = FALLBACK["password"]
    assert chain.resolve(REF) == FALLBACK
    with pytest.raises(CredentialsError, match=rf"Tried {provider} \(unreachable: ") as caught:
        chain.find("other")
    assert caught.value.exit_code == 1
    assert caplog.text.count(f"from {provider}: unreachable: ") == 1


@pytest.mark.parametrize("provider", ["azure", "google"])
def test_an_outage_is_not_a_denial(provider, store, chain):
    store.outage = 503
    assert f"Tried {provider} (unreachable: " in str(refusal(chain, REF))


@pytest.mark.parametrize("provider", ["aws", "azure", "google"])
def test_a_secret_that_is_not_a_json_object_stops_the_lookup_unquoted(store, chain):
    for name, text in {"plain": "hunter2", "cut": '{"password": "hunter2', "list": '["hunter2"]'}.items():
        store.put(name, text)
        error = refusal(chain, name)
        assert "is not a JSON object" in str(error) and "hunter2" not in "".join(traceback.format_exception(error))
    store.put("windows", '\ufeff{"username": "reader",\r\n "password": 1.10}\r\n')
    assert chain.resolve("windows") == {"username": "reader", "password": "1.10"}


def test_providers_that_are_not_set_up_are_skipped_without_their_clients():
    code = """
import pathlib, sys
from ekg.settings.credentials import Credentials
try:
    Credentials(["aws", "azure", "google", "vault"], pathlib.Path.cwd()).resolve("db")
except RuntimeError as error:
    print(error, {"botocore", "azure", "google.auth", "hvac"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=root_file(""), capture_output=True, text=True)
    for variable in ("AWS_REGION", "AZURE_VAULT_URL", "GCP_PROJECT", "VAULT_ADDR"):
        assert f"(skipped: {variable} is not set)" in done.stdout
    assert done.stdout.endswith(" set()\n") and done.stderr == ""


def test_a_missing_client_names_its_extra(provider, chain, monkeypatch):
    module, extra = {
        "aws": ("boto3", "aws"),
        "azure": ("azure.identity", "azure"),
        "google": ("google.cloud.secretmanager", "gcp"),
        "vault": ("hvac", "vault"),
    }[provider]
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{extra}]'" in str(refusal(chain, REF))


@pytest.mark.parametrize("provider", ["aws"])
def test_aws_takes_an_arn_in_any_region_and_a_binary_secret(aws, chain):
    elsewhere = aws.client("secretsmanager", "us-west-2")
    arn = elsewhere.create_secret(Name="far", SecretBinary=b'{"password": "far"}')["ARN"]
    del os.environ["AWS_REGION"]
    assert "aws (skipped: AWS_REGION is not set)" in str(refusal(chain, "far"))
    assert chain.resolve(arn) == {"password": "far"}


@pytest.mark.parametrize("provider", ["aws"])
def test_aws_without_credentials_is_skipped(chain, caplog):
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    assert "aws (skipped: there are no AWS credentials)" in str(refusal(chain, REF))
    assert "denied" not in caplog.text


@pytest.mark.parametrize("provider", ["azure"])
def test_azure_with_a_failed_login_is_denied(chain):
    os.environ["IDENTITY_HEADER"] = "stale"
    assert "azure (denied: the login to Azure failed" in str(refusal(chain, REF))


@pytest.mark.parametrize("provider", ["google"])
def test_google_takes_resource_paths_and_the_latest_version(google, chain):
    for password in ("old", "new"):
        google.put("my_db", {"password": password}, project="other")
    google.put("retired", None)
    assert "is disabled" in str(refusal(chain, "retired"))
    del os.environ["GCP_PROJECT"]
    assert chain.resolve("projects/other/secrets/my_db") == {"password": "new"}
    assert chain.resolve("projects/other/secrets/my_db/versions/1") == {"password": "old"}


@pytest.mark.parametrize("provider", ["vault"])
def test_vault_reads_another_mount_and_not_a_deleted_version(vault, chain):
    vault.root.sys.enable_secrets_engine("kv", "team", options={"version": "2"})
    for path in ("kept", "deleted"):
        vault.put(path, LOGIN, mount="team")
    vault.root.secrets.kv.v2.delete_latest_version_of_secret("deleted", mount_point="team")
    os.environ["VAULT_KV_MOUNT"] = "team/"
    assert (chain.find("kept"), chain.find("deleted")) == (LOGIN, None)


def test_a_token_outranks_an_approle_and_a_failed_login_is_not_repeated(vault, tmp_path, caplog):
    vault.put(REF, LOGIN)
    os.environ.update(vault.role_variables() | vault.variables(), VAULT_SECRET_ID="hunter2")
    assert Credentials(["vault"], tmp_path).resolve(REF) == LOGIN
    del os.environ["VAULT_TOKEN"]
    chain = Credentials(["vault"], tmp_path)
    assert all("vault (denied: the AppRole login failed" in str(refusal(chain, ref)) for ref in (REF, "other"))
    assert caplog.text.count("AppRole login failed") == 1 and "hunter2" not in caplog.text


def test_an_approle_logs_in_again_only_when_its_token_has_lapsed(vault, tmp_path):
    for path in ("first", "second"):
        vault.put(path, LOGIN)
    os.environ.update(vault.role_variables(secret_id_num_uses=2))
    chain = Credentials(["vault"], tmp_path)
    assert (chain.find("first"), chain.find("locked")) == (LOGIN, None)
    vault.root.write_data("sys/leases/revoke-prefix/auth/approle/login")
    assert chain.find("second") == LOGIN


@pytest.mark.parametrize(
    ("provider", "login"), [*((name, "variables") for name in ADDRESSES), ("vault", "role_variables")]
)
def test_a_whole_run_takes_its_logins_and_addresses_from_the_store(provider, login, request, postgres, tmp_path):
    store = request.getfixturevalue(provider)
    os.environ.update(getattr(store, login)())
    site = Site(tmp_path, postgres, ekg_secret_providers=provider)
    (tmp_path / "credentials.ini").unlink()
    server = {"username": postgres.user, "password": postgres.password, "host": postgres.host, "port": postgres.port}
    for role in ("meta", "run"):
        store.put(stored_name(provider, f"prod/{role}-db"), server | {"dbname": site.database})
        for name in ("db_host", "db_port", "db_name", "secret_ref"):
            del site.fields[f"{role}_{name}"]
    store.put("db", server)
    site.sql("CREATE TABLE customers AS SELECT generate_series(1, 2) AS id")
    site.node("Customer", "customers", "'Cust_' + str(id)")
    site.run("full")
    assert set(site.graph()[0]) == {"Cust_1", "Cust_2"}
