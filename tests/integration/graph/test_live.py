"""The conformance suite, run as an engineer would: in a process of its own, from variables alone."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from graph import GraphTargetConfig, create_graph_target
from tests import ROOT


def suite(folder, **variables):
    variables = {
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-q -p no:cacheprovider",
        "EKG_CONFORMANCE": "write",
        "EKG_GRAPH_TARGET": "ladybug",
        "EKG_TARGET_ENDPOINT": "graph.lbug",
    } | variables
    command = [sys.executable, "-m", "pytest", "--noconftest", "--pyargs", "ekg.conformance"]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300)


def opened(folder):
    return closing(create_graph_target("ladybug", GraphTargetConfig(endpoint=str(folder / "graph.lbug"))))


def node_ids(folder):
    with opened(folder) as target:
        return [node for label in target.labels(False) for batch in target.scan(label, False) for node in batch.ids]


def test_the_suite_passes_and_leaves_the_graph_empty(tmp_path):
    done = suite(tmp_path)
    assert done.returncode == 0, done.stdout
    assert " passed, 1 skipped" in done.stdout
    with opened(tmp_path) as target:
        assert "Person" in target.labels(False)
    assert node_ids(tmp_path) == []


def test_a_graph_that_is_not_empty_is_left_alone(tmp_path):
    with opened(tmp_path) as target:
        target.upsert_node("mine", "Invoice", {})
    done = suite(tmp_path)
    assert (done.returncode, "The graph is not empty" in done.stdout) == (2, True)
    assert node_ids(tmp_path) == ["mine"]


@pytest.mark.parametrize(
    ("variables", "text"),
    [({"EKG_CONFORMANCE": ""}, "Set EKG_CONFORMANCE=write"), ({"EKG_GRAPH_TARGET": "x"}, "Unknown graph target")],
)
def test_it_needs_consent_and_a_known_target(tmp_path, variables, text):
    done = suite(tmp_path, **variables)
    assert (done.returncode, text in done.stdout) == (2, True)
    assert list(tmp_path.iterdir()) == []
