"""`search` and `eval`."""

import json
from dataclasses import astuple

import pytest

from ekg.embeddings.evaluation import evaluate
from ekg.embeddings.golden import Question, golden_questions
from ekg.embeddings.search import Searcher
from ekg.errors import EkgError, SettingsError
from ekg.workspace import Workspace
from tests.integration.embeddings.conftest import Shop, command


def test_a_sql_mapping_is_searched_with_no_server(minilm, tmp_path):
    shop = Shop(tmp_path)
    shop.set_attribute(shop.reviews, "body", privacy_class="PII")
    shop.sql("UPDATE person SET name = 'Ada' || char(27) || '[2J' WHERE id = 1")
    assert shop.run().embeddings.embedded == 4
    done = command(shop, "search", "something for rainy weather", "--only", "Product", "--top", "1")
    hit, neighbour = done.stdout.splitlines()
    assert hit.endswith("  Product P1  name: red umbrella")
    assert neighbour == "      <-[REVIEWED]- Person U1  Ada\\x1b[2J"

    (tmp_path / "golden.csv").write_text("question,answer\nWho reviewed the steel kettle?,Bo\nA kettle?,Nobody\n")
    done = command(shop, "eval", "--golden", "golden.csv", "--fail-under", "0.6", "-k", "1")
    assert done.returncode == 3
    assert "recall@1 is 0.500, which is under 0.6." in done.stdout and "Wanted Nobody." in done.stdout


def test_hits_obey_each_attribute_and_come_with_neighbours(make_shop):
    shop = make_shop()
    with pytest.raises(EkgError, match="no vectors yet"):
        shop.search("umbrella")
    shop.set_attribute(shop.products, "name", embed_top_n=1)
    shop.set_attribute(shop.reviews, "body", embed_threshold=0.9)
    shop.sql("INSERT INTO review VALUES (3, 9, 1, 'by no one'), (4, 2, 1, NULL)")
    shop.run()
    (hit,) = shop.search("red umbrella")
    assert (hit.id, hit.similarity, hit.neighbour_count) == ("P1", pytest.approx(1, abs=1e-5), 2)
    assert [(n.direction, n.node.id, n.node.properties) for n in hit.neighbours] == [
        ("in", "U1", {"name": "Ada"}),
        ("in", "U2", {"name": "Bo"}),
    ]
    assert [hit.id for hit in shop.search("red umbrella", top=5, threshold=0.9)] == ["P1", "P3"]
    with pytest.raises(SettingsError, match=r'Did you mean "Product\.name"'):
        shop.search("umbrella", only=["Product.nmae"])

    (edge,) = json.loads(command(shop, "search", "Boils fast!", "--only", "REVIEWED.body", "--json").stdout)["hits"]
    assert (edge["id"], edge["text"]) == ("R2", "boils fast")
    assert {(n["direction"], n["node"]["id"]) for n in edge["neighbours"]} == {("from", "U2"), ("to", "P2")}


def test_the_scores_are_those_worked_out_by_hand(make_shop):
    shop = make_shop()
    shop.sql("UPDATE person SET name = 'Byron, Ada' WHERE id = 1; DELETE FROM product WHERE id = 3;")
    shop.set_attribute(shop.products, "name", embed_threshold=0.99)
    shop.run()
    questions = [
        Question("red umbrella buyers", "byron,  ADA."),  # Named, so its neighbour U1 comes before it.
        Question("kettle steel", "Bo; Nobody"),  # Not named, so P2 comes before U2.
        Question("kettle steel", "P2"),
        Question("red umbrella", "Ada"),
    ]
    with Workspace(shop.settings(), read_only=True) as workspace:
        searcher = Searcher(workspace, ["Product"])
        first, two = evaluate(searcher, questions, k=1), evaluate(searcher, questions, k=2)
        strict = evaluate(searcher, questions, k=2, thresholds=True)
    assert [outcome.rank for outcome in two.questions] == [1, 2, 1, None]
    assert astuple(first.graph) == (0.5, 0.5, 0.625)
    assert astuple(two.graph) == (0.75, 0.625, 0.625)
    assert astuple(two.vectors_only) == (0.25, 0.25, 0.25)
    assert strict.questions[0].retrieved == []


@pytest.mark.parametrize(
    "saved",
    [
        'question,answer\nWhere?,"Bø, Oslo"',
        "question;answer\nWhere?;Bø, Oslo",
        "question\tanswer\nWhere?\u00a0\tBø, Oslo",
        '\ufeffQuestion , Answer,note\r\n\r\nWhere?,"Bø, Oslo",\r\n,,\r\nUnanswered\r\n',
        '\ngds_answer,gds_question\r"Bø, Oslo", Where? ,\r',
    ],
)
def test_a_golden_file_is_read_as_people_save_it(tmp_path, saved):
    (tmp_path / "golden.csv").write_bytes(saved.encode())
    assert golden_questions(None, tmp_path / "golden.csv") == [("Where?", "Bø, Oslo")]


@pytest.mark.parametrize(
    ("saved", "advice"),
    [
        (b"", "must start with the column names"),
        (b"My questions\nquestion,answer\na,b", "Remove any line above"),
        (b"question,answer\n", "no row with a question and an answer"),
        (b"question,answer\nWhere?,Oslo, Lima", "Row 2 .* in quotes"),
        (b'question,answer\nWhere?,"Oslo', "quotation marks"),
        ("question,answer\nWhere?,Bø".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_golden_file_is_explained(tmp_path, saved, advice):
    (tmp_path / "golden.csv").write_bytes(saved)
    with pytest.raises(SettingsError, match=advice):
        golden_questions(None, tmp_path / "golden.csv")
