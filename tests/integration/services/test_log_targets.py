"""The cloud log targets: moto's CloudWatch, and stand-ins for Azure and Google behind the real clients."""

import json
import logging
import os
import signal
import sys
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest
import requests
from botocore.client import BaseClient

from logging_ import close_logging, configure_logging, log_context, shipping
from tests.integration.cli.test_signals import ENDLESS, stop
from tests.kit import CLIENT, INST
from tests.program import document, ekg
from tests.servers.process import HOST
from tests.servers.web_service import serving

TENANT = f"{CLIENT}/{INST}"
SERVERS = {"cloudwatch": "aws", "azure": "azure", "google": "google"}

log = logging.getLogger("ekg.pipeline")


@pytest.fixture(params=SERVERS)
def target(request):
    return request.param


@pytest.fixture
def service(target, request, monkeypatch):
    monkeypatch.setattr(shipping, "GRACE_SECONDS", 60)
    server = request.getfixturevalue(SERVERS[target])
    os.environ.update(server.variables(), EKG_LOG_STREAM=uuid4().hex, EKG_LOG_TARGETS=target)
    return server


@pytest.fixture
def arrived(target, service):
    """Gives what the service holds, as (level, message, run id, tenant, mapping)."""

    def read():
        if target == "cloudwatch":
            found = [(e["level"], e["message"], e) for e in service.events(os.environ["EKG_LOG_STREAM"])]
        elif target == "azure":
            found = [(t["properties"]["level"], t["message"], t["properties"]) for t in service.traces]
        else:
            found = [(e["severity"], e["jsonPayload"]["message"], e.get("labels", {})) for e in service.entries]
        return [
            (level, message, int(about.get("run_id") or 0), about.get("tenant"), about.get("mapping"))
            for level, message, about in found
        ]

    return read


def point_at(dead_end):
    url = f"http://{HOST}:{dead_end.getsockname()[1]}"
    connection = f"InstrumentationKey={uuid4()};IngestionEndpoint={url}"
    os.environ.update(
        AWS_ENDPOINT_URL=url, CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING=url, AZURE_MONITOR_CONNECTION_STRING=connection
    )


def wait_until(is_so):
    give_up = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_a_runs_log_arrives_with_its_run_tenant_and_mapping(shop, arrived, capsys):
    configure_logging()
    shop.run("full")
    close_logging()
    assert arrived() == [
        ("INFO", "Run 1 (full) started on ladybug:graph.lbug.", 1, TENANT, None),
        ("INFO", "mapping Customer done: 2 read, 2 written.", 1, TENANT, "Customer"),
        ("INFO", "Run 1 (full) succeeded: 2 read, 2 written.", 1, TENANT, None),
    ]
    assert capsys.readouterr() == ("", "")


def test_many_long_and_odd_records_arrive_in_order(arrived, capsys, monkeypatch):
    # Pytest's own copy of the log would hold the surrogate, which xdist cannot send.
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    configure_logging()
    for number in range(250):
        log.info("%d", number)
    for text in ("", "100% \udc80 ü", *["start" + "😀" * 300_000 + "end"] * 12):
        log.log(25, text)
    close_logging()
    *numbers, empty, odd = [message for _, message, *_ in arrived()[:252]]
    assert (numbers, empty, odd) == ([str(number) for number in range(250)], "-", "100% \\udc80 ü")
    assert [(text[:5], len(text), text[-3:]) for _, text, *_ in arrived()[252:]] == [("start", 8000, "end")] * 12
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("is_silent", [False, True], ids=["refusing", "silent"])
def test_what_a_dead_service_misses_goes_to_the_console(target, service, dead_end, is_silent, capsys, monkeypatch):
    point_at(dead_end)
    if is_silent:
        dead_end.listen()
        monkeypatch.setattr(shipping, "GRACE_SECONDS", 0.2)
    configure_logging(ekg_log_format="json")
    with log_context(run_id=7):
        log.info("first")
    with log_context(run_id=8, mapping="Later"):
        close_logging()
    notice, first = map(json.loads, capsys.readouterr().err.splitlines())
    assert notice["message"].startswith(f"Log target {target} fails: ")
    assert (first["message"], first["run_id"], first["mapping"]) == ("first", 7, None)


@pytest.mark.parametrize("target", ["azure", "google"])
def test_an_outage_is_told_once_and_the_service_is_used_again(target, service, arrived, capsys):
    service.outage, printed = 503, []
    configure_logging()
    for message in ("one", "two"):
        log.info(message)
        wait_until(lambda: printed.append(capsys.readouterr().out) or f" {message}\n" in "".join(printed))  # noqa: B023
    service.outage = None
    log.info("three")
    close_logging()
    assert "".join(printed).count(f"Log target {target} fails") == 1
    assert [message for _, message, *_ in arrived()] == ["three"]


@pytest.mark.parametrize("target", ["google"])
def test_a_silent_service_holds_only_so_many_records(service, dead_end, capsys, monkeypatch):
    point_at(dead_end)
    dead_end.listen()
    monkeypatch.setattr(shipping, "MAX_QUEUED", 3)
    monkeypatch.setattr(shipping, "GRACE_SECONDS", 0)
    configure_logging()
    for number in range(5):
        log.info("%d", number)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["console.", "3", "4"]


@pytest.mark.parametrize(
    ("target", "variable", "value"),
    [
        ("cloudwatch", "EKG_LOG_STREAM", "run-06:00"),
        ("cloudwatch", "EKG_LOG_GROUP", "my group"),
        ("azure", "AZURE_MONITOR_CONNECTION_STRING", "hunter2"),
    ],
)
def test_a_bad_setting_skips_the_target(target, service, variable, value, capsys):
    os.environ[variable] = value
    configure_logging()
    log.info("here")
    notice, line = capsys.readouterr().out.splitlines()
    assert f"{target} is skipped: {variable} is not valid" in notice and value not in notice and line.endswith("here")


@pytest.mark.parametrize("target", ["azure"])
def test_a_skipped_target_is_told_on_the_console_while_another_works(arrived, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "logging_.cloudwatch", raising=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    configure_logging("cloudwatch,azure")
    log.info("here")
    close_logging()
    (notice,) = capsys.readouterr().out.splitlines()
    assert notice.endswith(
        "cloudwatch is skipped: it lacks the module boto3. In the checkout, run: pip install '.[aws]'."
    )
    assert [message for _, message, *_ in arrived()] == ["here"]


@pytest.mark.parametrize("target", ["cloudwatch"])
@pytest.mark.filterwarnings("error::watchtower.WatchtowerWarning")
class TestCloudWatch:
    @pytest.fixture
    def front(self, service):
        """Passes each call on to moto and notes its name, unless `answers` has a reply for that name."""
        front = SimpleNamespace(calls=[], answers={})

        def answer(request, body):
            front.calls.append(name := request.headers["X-Amz-Target"].rpartition(".")[2])
            if name in front.answers:
                return front.answers[name]
            reply = requests.post(service.url, body, headers=dict(request.headers))
            return reply.status_code, reply.json() if reply.content else {}

        with serving(answer) as os.environ["AWS_ENDPOINT_URL"]:
            yield front

    def test_only_what_is_missing_is_created(self, service, front):
        group, stream = f"/{uuid4().hex}", "run {of} {0}"
        for message in "first", "second":
            configure_logging(ekg_log_group=group, ekg_log_stream=stream)
            log.info(message)
            close_logging()
        created = ["CreateLogStream", "CreateLogGroup", "CreateLogStream"]
        assert front.calls == ["PutLogEvents", *created, "PutLogEvents", "PutLogEvents"]
        assert [event["message"] for event in service.events(stream, group)] == ["first", "second"]

    @pytest.mark.parametrize(
        ("call", "answer", "problem"),
        [
            ("PutLogEvents", (400, {"__type": "AccessDeniedException"}), "PutLogEvents gives AccessDeniedException"),
            ("CreateLogStream", (400, {"__type": "AccessDeniedException"}), "CreateLogStream gives AccessDenied"),
            ("PutLogEvents", (400, {"__type": "ResourceNotFoundException"}), "PutLogEvents gives ResourceNotFound"),
            ("PutLogEvents", (200, {"rejectedLogEventsInfo": {"tooNewLogEventStartIndex": 0}}), "machine's clock"),
        ],
        ids=["denied", "may not create", "never found", "rejected"],
    )
    def test_a_failed_batch_goes_to_the_console_and_the_next_arrives(
        self, front, arrived, capsys, call, answer, problem
    ):
        front.answers, printed = {call: answer}, []
        configure_logging()
        log.info("one")
        wait_until(lambda: printed.append(capsys.readouterr().out) or " one\n" in "".join(printed))
        front.answers = {}
        log.info("two")
        close_logging()
        notice, _ = "".join(printed).splitlines()
        assert "Log target cloudwatch fails: " in notice and problem in notice
        assert [message for _, message, *_ in arrived()] == ["two"]
        assert capsys.readouterr() == ("", "")

    def test_the_clients_own_warnings_are_not_sent(self, arrived, monkeypatch):
        send = BaseClient._make_api_call

        def complain_and_send(*arguments):
            logging.getLogger("botocore.credentials").warning("Refreshing temporary credentials failed")
            return send(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(BaseClient, "_make_api_call", complain_and_send)
            configure_logging()
            log.info("here")
            close_logging()
        assert [message for _, message, *_ in arrived()] == ["here"]


@pytest.mark.parametrize("target", ["cloudwatch"])
class TestTheProgram:
    def test_secrets_come_from_aws_by_default_and_the_log_is_flushed_at_exit(self, postgres_shop, aws, arrived):
        shop, postgres = postgres_shop, postgres_shop.postgres
        aws.put("db", {"username": postgres.user, "password": postgres.password})
        (shop.folder / "credentials.ini").unlink()
        done = ekg(shop, "--mode", "full", "--json", EKG_SECRET_PROVIDERS=None)
        assert document(done)["totals"]["written"] == 2 and done.stderr == ""
        assert arrived()[-1] == ("INFO", "Run 1 (full) succeeded: 2 read, 2 written.", 1, TENANT, None)

    def test_a_failure_arrives_with_its_run(self, shop, arrived):
        shop.sql(f"INSERT INTO customers (id) VALUES {', '.join(f'({n})' for n in range(3, 200))}")
        shop.run()
        shop.sql("DELETE FROM customers")
        error = document(ekg(shop, "--mode", "incremental", "--json"), 1)["error"]
        assert "--allow-mass-delete" in error
        assert arrived()[-1] == ("ERROR", error, 2, TENANT, None)

    def test_sigterm_arrives_with_the_mapping_at_hand(self, postgres_shop, arrived):
        shop = postgres_shop
        shop.edit(shop.customers, change_mode="full")
        shop.store("meta", "UPDATE meta.source_table SET override_query = %s", ENDLESS)
        answer = stop(
            shop, signal.SIGTERM, lambda: shop.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'FETCH%'")
        )
        assert arrived()[-2:] == [
            ("ERROR", "Run 1 (full) interrupted.", 1, TENANT, None),
            ("ERROR", answer["error"], 1, TENANT, "Customer"),
        ]

    def test_a_silent_service_neither_fails_nor_hangs_a_run(self, shop, service, dead_end):
        point_at(dead_end)
        dead_end.listen()
        done = ekg(shop, "--mode", "full", EKG_LOG_FORMAT="json")
        assert done.returncode == 0 and "Run 1 (full) succeeded" in done.stdout
        messages = [json.loads(line)["message"] for line in done.stderr.splitlines()]
        assert len(messages) == 4 and messages[0].startswith("Log target cloudwatch fails: ")
