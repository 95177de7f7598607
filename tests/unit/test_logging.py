import io
import json
import logging
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial

import pytest

from ekg.errors import EkgError
from ekg.sync.tasks import WorkerContext
from ekg.sync.workers import Workers
from logging_ import LoggingConfigError, close_logging, configure_logging, log_context
from tests import ROOT
from tests.kit import Site

log = logging.getLogger("ekg.pipeline")


@pytest.fixture(autouse=True)
def logging_restored():
    root = logging.getLogger()
    handlers = root.handlers[:]
    levels = {name: logging.getLogger(name).level for name in ("", "ekg", "ekg_etl", "graph", "logging_", "secrets")}
    yield
    close_logging()
    root.handlers[:] = handlers
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


def test_each_line_appears_once_however_often_logging_is_configured(capsys):
    configure_logging(["console"], debug=True)
    configure_logging("Console, console")
    log.info("loaded %d", 3)
    log.debug("detail")
    out, err = capsys.readouterr()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ INFO +loaded 3\n", out)
    assert err == ""


def test_the_console_follows_a_swapped_stdout():
    configure_logging(["console"])
    with redirect_stdout(io.StringIO()) as swapped:
        log.info("here")
    assert "here" in swapped.getvalue()


def test_a_chosen_stream_keeps_stdout_clean(capsys):
    configure_logging(["console"], stream=sys.stderr)
    log.warning("here")
    out, err = capsys.readouterr()
    assert out == "" and "here" in err


@pytest.mark.parametrize("root_level", [logging.WARNING, logging.DEBUG])
def test_debug_shows_our_detail_and_never_a_drivers(capsys, root_level):
    logging.getLogger().setLevel(root_level)
    configure_logging(["console"], debug=True)
    log.debug("ours")
    for name in ("neo4j.io", "botocore.endpoint", "graphviz"):
        logging.getLogger(name).debug("hunter2")
        logging.getLogger(name).info("hunter2")
    logging.getLogger("some_driver.pool").warning("trouble")
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["ours", "trouble"]
    assert logging.getLogger().level == root_level


@pytest.mark.parametrize("targets", [["cloudwatch", "azure", "google"], []])
def test_the_console_stands_in_when_no_target_can_be_set_up(capsys, targets):
    configure_logging(targets)
    log.info("here")
    out = capsys.readouterr().out
    assert "here" in out
    assert re.findall(r"Log target (\w+) is skipped: \w+ is not set", out) == targets


def test_an_unknown_target_is_refused():
    with pytest.raises(LoggingConfigError, match=r"Unknown log target 'consol'.*EKG_LOG_TARGETS.*console"):
        configure_logging(["consol"])


def test_times_are_utc_in_any_zone():
    code = (
        "import logging, logging_; logging_.configure_logging('console'); "
        "logging.getLogger().handle(logging.makeLogRecord({'name': 'ekg', 'levelno': 20, 'created': 0}))"
    )
    root = ROOT
    out = subprocess.check_output([sys.executable, "-c", code], cwd=root, env={"TZ": "JST-9"}, text=True)
    assert out.startswith("1970-01-01T00:00:00Z")


def json_lines(capsys):
    out, err = capsys.readouterr()
    assert out == ""
    return [json.loads(line) for line in err.splitlines()]


def test_json_lines_carry_the_context_in_any_thread(capsys):
    os.environ["EKG_LOG_FORMAT"] = "json"
    configure_logging("console")
    with log_context(tenant="a/b", run_id=7):
        with log_context(mapping="Customer"), ThreadPoolExecutor(1) as pool:
            pool.submit(log.warning, 'two\nlines, "%s"', "ü").result()
        log.info("after")
    log.info("outside")
    first, *others = json_lines(capsys)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", first.pop("time"))
    about = {"run_id": 7, "tenant": "a/b", "mapping": "Customer"}
    assert first == {"level": "WARNING", "logger": "ekg.pipeline", "message": 'two\nlines, "ü"'} | about
    assert [(line["run_id"], line["mapping"]) for line in others] == [(7, None), (None, None)]


def test_runs_in_two_threads_keep_their_own_context(capsys):
    def other_run():
        with log_context(run_id=2):
            log.info("there")

    configure_logging("console")
    with log_context(run_id=1), ThreadPoolExecutor(1) as pool:
        pool.submit(other_run).result()
        with log_context(mapping="Customer"):
            log.info("here")
    lines = capsys.readouterr().out.splitlines()
    assert [line.split(maxsplit=2)[2] for line in lines] == ["[run 2] there", "[run 1, Customer] here"]


def test_a_traceback_keeps_only_our_own_messages(capsys, caplog):
    """caplog's handler comes first, and leaves the whole traceback on the record."""
    configure_logging("console")
    value = "hunter2"
    try:
        try:
            int(value)
        except ValueError as error:
            raise EkgError("Our own words.") from error
    except EkgError:
        log.exception("failed")
    out = capsys.readouterr().out
    assert value in caplog.text and value not in out
    assert all(
        text in out for text in ("int(value)", "ValueError (its message is withheld", "EkgError: Our own words.")
    )


def log_and_fail(number):
    logging.getLogger("graph.bolt.target").debug("task %d", number)
    logging.getLogger("neo4j").debug("hunter2")
    if number:
        raise EkgError(f"task {number} failed")


def test_workers_log_through_the_run(tmp_path, capsys):
    configure_logging("console", debug=True, ekg_log_format="json")
    with Workers(WorkerContext(Site(tmp_path).settings(), None, ""), 2) as workers, log_context(run_id=7, tenant="a/b"):
        with log_context(mapping="Person"), pytest.raises(EkgError, match="task 1 failed"):
            list(workers.in_order(partial(log_and_fail, number) for number in range(3)))
        with log_context(mapping="LIKES"):
            workers.without_conflicts([(frozenset(), partial(log_and_fail, 0))])
    lines = [line for line in json_lines(capsys) if "traceback" not in line]
    assert {(line["run_id"], line["tenant"]) for line in lines} == {(7, "a/b")}
    expected = [("Person", "task 0"), ("Person", "task 1"), ("Person", "task 2"), ("LIKES", "task 0")]
    assert [(line["mapping"], line["message"]) for line in lines] == expected
