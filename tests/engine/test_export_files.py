"""Cases 30 and 48: what `export` and `report` may replace, and who may read their files."""

import os

import networkx as nx
import pytest

from ekg.commands.export import export_graph
from ekg.commands.report import write_report
from ekg.errors import EkgError
from graph.records import TAG_LABEL, Batch, Kind
from tests.engine.test_export import FORMATS, loaded_shop, read
from tests.kit import Site

# As the first release wrote them.
EARLIER = {
    "jsonl": '{"type":"node","id":"a\\"","label":"Person","properties":{"name":"Ann"}}\n',
    "gml": 'graph [\n  directed 1\n  multigraph 1\n  node [\n    id "a"\n    label "a"\n    ekg_label "P"\n  ]\n]\n',
    "graphml": '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    '  <key id="d0" for="node" attr.name="ekg_label" attr.type="string"/>\n  <graph edgedefault="directed">\n'
    '    <node id="a"><data key="d0">Person</data></node>\n  </graph>\n</graphml>\n',
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return loaded_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("lost", ["node", "edge", "tag"])
def test_a_partly_lost_graph_does_not_replace_a_good_export(tmp_path, lost):
    """Case 30."""
    shop, path = loaded_shop(tmp_path), tmp_path / "shop.jsonl"
    export_graph(shop.settings(), path)
    good = read(path)
    batches = {
        "node": Batch(Kind("Person"), ["b"]),
        "edge": Batch(Kind("KNOWS", "Person", "Person"), ["e1"], ["a"], ["b"]),
        "tag": Batch(Kind(TAG_LABEL), [shop.tag_id]),
    }
    with shop.target() as target:
        target.delete_batch(batches[lost])
        target.upsert_node("stray", "Person", {})
    with pytest.raises(EkgError, match="verify --repair"):
        export_graph(shop.settings(), path)
    assert read(path) == good
    shop.verify(repair=True)
    export_graph(shop.settings(), path)
    assert read(path) == good


def test_a_node_of_several_mappings_counts_once(tmp_path):
    site = Site(tmp_path)
    site.sql("CREATE TABLE a (id); CREATE TABLE b (id); INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (2), (3);")
    for table in "ab":
        site.node("Person", table, "id")
    site.run()
    assert export_graph(site.settings(), tmp_path / "out.gml").nodes == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("events.jsonl", '{"type":"click","id":"1"}\n'),
        ("apoc.jsonl", '{"type":"node","id":"0","labels":["User"],"properties":{}}\n'),
        ("events", '{"type": "click"}\n'),
        ("pom.xml", '<?xml version="1.0" encoding="UTF-8"?>\n<project/>\n'),
        ("theirs.gml", nx.write_gml),
        ("theirs.graphml", nx.write_graphml),
    ],
)
def test_an_unrelated_file_is_kept(shop, tmp_path, name, content):
    """Case 30."""
    path = tmp_path / name
    if callable(content):
        content(nx.MultiDiGraph([("a", "b")]), path)
    else:
        path.write_text(content)
    before = path.read_bytes()
    with pytest.raises(EkgError, match="not an earlier export"):
        export_graph(shop.settings(), path, "jsonl")
    assert path.read_bytes() == before


@pytest.mark.parametrize("file_format", FORMATS)
def test_an_export_of_the_first_release_is_replaced(shop, tmp_path, file_format):
    path = tmp_path / f"out.{file_format}"
    path.write_text(EARLIER[file_format])
    export_graph(shop.settings(), path)
    assert read(path) == shop.graph()


def test_the_export_of_an_empty_graph_is_replaced(tmp_path):
    site = Site(tmp_path)
    site.sql("CREATE TABLE person (id)")
    site.node("Person", "person", "id")
    site.run()
    for file_format in (*FORMATS, "gml"):
        assert export_graph(site.settings(), tmp_path / "out", file_format).nodes == 0


@pytest.mark.usefixtures("graphviz")
def test_a_report_replaces_only_a_report(shop, tmp_path):
    """Case 30."""
    page = tmp_path / "index.html"
    page.write_text(theirs := "<!doctype html>\n<html>\n<title>Our shop</title>\n")
    with pytest.raises(EkgError, match="not an earlier report"):
        write_report(shop.settings(), page)
    assert page.read_text() == theirs
    page.unlink()
    for _ in range(2):
        assert write_report(shop.settings(), page).nodes == 2


@pytest.mark.usefixtures("graphviz", "usual_umask")
def test_new_files_are_private_and_a_chosen_mode_stays(shop, tmp_path):
    """Case 48."""
    for write, name in (export_graph, "out.graphml"), (write_report, "report.html"):
        write(shop.settings(), path := tmp_path / name)
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o640)
        write(shop.settings(), path)
        assert path.stat().st_mode & 0o777 == 0o640
