import subprocess
import sys

import pytest

from graph import _REGISTRY, GraphTarget, GraphTargetConfig, create_graph_target, target_class
from graph.errors import GraphConfigError
from tests import ROOT

OUTSIDE = """
from graph import GraphTarget

Outside = type("Outside", (GraphTarget,), dict.fromkeys(GraphTarget.__abstractmethods__, lambda *_: None))
"""


def test_importing_the_package_imports_no_driver():
    code = "import sys, graph; print(sorted({'ladybug', 'neo4j', 'pyarrow', 'pytest'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"


def test_a_name_is_found_in_any_case():
    assert target_class("Ladybug").__name__ == "LadybugTarget"


def test_a_plain_class_can_be_registered(monkeypatch):
    mine = type("Mine", (GraphTarget,), dict.fromkeys(GraphTarget.__abstractmethods__, lambda *_: None))
    monkeypatch.setitem(_REGISTRY, "mytarget", mine)
    config = GraphTargetConfig(endpoint="here")
    target = create_graph_target("mytarget", config)
    assert (type(target), target.config) == (mine, config)


def test_an_outside_package_registers_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "outside_target.py").write_text(OUTSIDE)
    info = tmp_path / "outside_target-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: outside-target\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[ekg_etl.graph_targets]\noutside = outside_target:Outside\nladybug = outside_target:Outside\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert type(create_graph_target("outside", GraphTargetConfig())).__name__ == "Outside"
    assert target_class("ladybug").__name__ == "LadybugTarget"
    with pytest.raises(GraphConfigError, match="outside"):
        target_class("absent")


def test_an_unknown_name_lists_the_valid_ones():
    with pytest.raises(GraphConfigError, match=r"'neo5j'.*EKG_GRAPH_TARGET.*ladybug.*neo4j"):
        target_class("neo5j")


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(_REGISTRY, "spanner", "absent_driver:Target")
    with pytest.raises(GraphConfigError, match=r"absent_driver.*pip install '\.\[gcp\]'"):
        target_class("spanner")


@pytest.mark.parametrize("entry", ["graph.base:Absent", "graph.base:GraphTargetConfig", "not a reference", dict])
def test_a_wrong_entry_is_a_config_error(monkeypatch, entry):
    monkeypatch.setitem(_REGISTRY, "wrong", entry)
    with pytest.raises(GraphConfigError, match="Register"):
        target_class("wrong")
