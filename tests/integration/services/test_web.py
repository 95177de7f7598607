"""What the HTTP client of Grist and of the embeddings endpoint promises, beyond what requests does by default."""

import os
from operator import attrgetter

import pytest

from ekg.db.http import Retries, Unreachable, fetch
from tests.servers.grist import GristStandIn
from tests.servers.process import HOST
from tests.servers.web_service import identity, serving

KEY = "s3cr3t"


def get(url, key=KEY, read=attrgetter("text"), timeout=60):
    return fetch(url, read, key=key, retries=Retries.of("The server", 3, 0, [503]), timeout=timeout)


def echo_login(request, body):
    return 200, request.headers["Authorization"]


def test_no_redirect_is_followed():
    visits = []
    with (
        serving(lambda request, body: visits.append(request.path) or (200, {})) as elsewhere,
        serving(lambda request, body: (307, {}, {"Location": elsewhere})) as url,
    ):
        assert get(url, read=attrgetter("status_code")) == 307
    assert visits == []


def test_a_netrc_file_neither_replaces_the_key_nor_is_sent(tmp_path):
    (tmp_path / "netrc").write_text("default login me password mine\n")
    os.environ["NETRC"] = str(tmp_path / "netrc")
    with serving(echo_login) as url:
        assert (get(url), get(url, key=None)) == (f'"Bearer {KEY}"', "null")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_an_unknown_certificate_fails_at_once_and_a_trusted_one_works(tmp_path, caplog, variable):
    (pem := tmp_path / "server.pem").write_text("".join(identity()))
    with serving(echo_login, pem) as url:
        with pytest.raises(Unreachable, match="certificate verify failed"):
            get(url)
        assert caplog.messages == []
        os.environ[variable] = str(pem)
        assert KEY in get(url)


@pytest.mark.parametrize(("is_silent", "reason"), [(False, "Connection refused"), (True, "timed out")])
def test_a_dead_server_is_retried_and_its_url_is_never_shown(dead_end, caplog, is_silent, reason):
    if is_silent:
        dead_end.listen()
    with pytest.raises(Unreachable, match=reason) as caught:
        get(f"http://{HOST}:{dead_end.getsockname()[1]}/v1?api-key={KEY}", timeout=0.05 if is_silent else 60)
    assert caplog.messages == [f"The server: {caught.value}. Trying again."] * 2
    assert KEY not in str(caught.value)


def test_busy_and_cut_replies_use_up_the_same_attempts():
    with GristStandIn() as grist:
        grist.serve("doc", {"/tables": {"status": 200, "body": {"tables": []}}})
        grist.faults["/"] = [503, "cut", "cut"]
        with pytest.raises(Unreachable, match="cut short"):
            get(f"{grist.url}/api/docs/doc/tables", grist.key)
        assert len(grist.calls) == 3
