"""`report`: what the page says, and that users' text stays text."""

import re
import sys
from html.parser import HTMLParser
from itertools import combinations

import pytest

from ekg.commands.report import write_report
from ekg.commands.report.chart import linear, logarithmic
from ekg.commands.report.data import Link
from ekg.errors import SettingsError
from tests.kit import Site
from tests.program import document, ekg

pytestmark = pytest.mark.usefixtures("graphviz")

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    """The page's tags, and each section's text with a bar between its pieces."""

    def __init__(self, site):
        super().__init__()
        self.tags, self.text, self._section = [], {}, "top"
        self.report = write_report(site.settings(), site.folder / "report.html")
        self.source = (site.folder / "report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_data(self, data):
        if data.strip():
            self.text[self._section] = f"{self.text.get(self._section, '|')}{' '.join(data.split())}|"


def add_people(site):
    site.sql("CREATE TABLE people (id INTEGER, email TEXT, age TEXT, boss INTEGER)")
    site.sql(
        "INSERT INTO people VALUES (1, 'ann@x', '30', NULL), (2, 'bob@x', '40', 1), (3, 'eve@x', '50', 9),"
        "(4, 'sam@x', 'ancient', NULL)"
    )


def test_counts_rejects_personal_data_and_lineage(stores):
    add_people(stores)
    email = {"privacy_class": "PII", "security_class": "SECRET"}
    stores.node("Person", "people", "f'P{id}'", {"email": email, "id": {"privacy_class": "NON_PII"}})
    stores.node("Person", "people", "f'P{id}'", mapping_name="Again")
    domain = {"source_column": "email", "transform_expr": "value.upper()"}
    stores.node("Login", "people", "f'L{email}'", {"age": "Int", "shout": domain})
    stores.edge("REPORTS_TO", "people", "f'R{id}'", "f'P{id}'", "f'P{boss}'")
    stores.edge("OWNS", "people", "f'O{id}'", "f'P{id}'", "f'X{id}'", ends=("Person", "Pet"), is_active=False)
    assert "|any node → REPORTS_TO → any node: 0|" in Page(stores).text["model"]
    stores.run()
    other = stores.neighbour(ekg_id_prefix="b/")
    other.node("Stranger", "people", "f'P{id}'")
    other.run()

    page = Page(stores)
    assert (page.report.labels, page.report.nodes, page.report.edges) == (2, 7, 1)
    assert "|Personal properties|3|Waiting for a node|1|Rejected rows|1|" in page.text["top"]
    for drawn in ("|Person|4|", "|Login|3|", "|Person → REPORTS_TO → Person: 1|", "|Pet|not mapped|"):
        assert drawn in page.text["model"]
    assert "|Login|age|1|" in page.text["rejects"]
    assert "|PII · SECRET|the id|(made from|email|)|,|shout|(made from|email|)|in the clear|" in page.text["privacy"]
    assert "|email|, then|value.upper()|shout|String|" in page.text["lineage"]
    assert "succeeded: 12 written|" in page.text["runs"]
    assert not re.search("@x|ancient|Stranger", page.source)


def test_users_text_stays_text_and_the_page_needs_nothing_else(tmp_path):
    site = Site(tmp_path, ekg_graph_name=f"</title>{SCRIPT}")
    add_people(site)
    odd = '"><img src=x onerror=1>\\N{{ 7 * 7 }}'
    column = {"source_column": "age", "data_type": "Int", "privacy_class": odd}
    site.tag(odd, site.node(SCRIPT, "people", "f'P{id}'", {odd: column}, row_filter=f"email <> '{SCRIPT}'"))
    site.edge(odd, "people", "f'R{id}'", "f'P{id}'", "f'P{boss}'")
    site.node("Broken", odd, "id")
    site.pipeline().run()
    page = Page(site)
    assert f"|{SCRIPT}|3|" in page.text["model"]
    assert all(odd in page.text[section] for section in ("model", "runs", "privacy", "lineage"))
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link"}
    assert not [name for _, attributes in page.tags for name in attributes if name in ("src", "onerror")]
    ids = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    assert {attributes["href"] for _, attributes in page.tags if "href" in attributes} <= ids


@pytest.mark.parametrize(("labels", "has_captions"), [(1, True), (8, True), (60, False)])
def test_no_two_labels_overlap_and_the_drawing_fits_a_page(labels, has_captions):
    from ekg.commands.report.diagram import draw

    nodes = {f"Label{number}": number for number in range(labels)} | {"Alone": 1}
    edges = {Link(f"Label{n}", f"TO_{share}", f"Label{n // share}"): n for n in range(labels) for share in (2, 9)}
    drawing = draw(nodes, edges)
    assert (drawing.has_captions, len(drawing.arrows)) == (has_captions, len(edges))
    assert drawing.width < 2000
    rooms = [(box.centre, box.width, box.height) for box in drawing.boxes]
    rooms += [(arrow.caption, 30, 20) for arrow in drawing.arrows if has_captions]
    for ((ax, ay), a_width, a_height), ((bx, by), b_width, b_height) in combinations(rooms, 2):
        assert abs(ax - bx) >= (a_width + b_width) / 2 or abs(ay - by) >= (a_height + b_height) / 2


def test_a_model_past_the_limit_is_not_drawn():
    from ekg.commands.report.diagram import MAX_LINKS, draw

    assert draw({str(number): 1 for number in range(MAX_LINKS + 1)}, {}) is None


@pytest.mark.parametrize("greatest", [0, 1, 10, 11, 999, 1001, 10**9])
def test_every_bar_fits_its_chart(greatest):
    for scale in (linear(greatest), logarithmic(greatest)):
        assert scale.share(0) == 0 <= scale.share(greatest) <= 1 and len(scale.ticks) <= 7


def test_the_command_and_its_refusals(tmp_path, monkeypatch):
    site = Site(tmp_path)
    assert document(ekg(site, "report", "--json")) == {"file": "report.html", "labels": 0, "nodes": 0, "edges": 0}
    assert "This tenant has no mapping." in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(SettingsError, match=r"ends in \.html"):
        write_report(site.settings(), tmp_path / "credentials.ini")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(SettingsError, match=r"needs pygraphviz. In the checkout, run: pip install '\.\[report\]'"):
        write_report(site.settings(), tmp_path / "report.html")


def test_a_missing_system_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libgobject-2.0.so.0: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygraphviz")
    with pytest.raises(SettingsError, match=r"libgobject-2.0.so.0: .* apt-get install libglib2.0-0"):
        write_report(Site(tmp_path).settings(), tmp_path / "report.html")
