"""The dm_ tables and eval_gds on real PostgreSQL, and the labels that select them."""

from contextlib import closing

import pytest

from ekg.cli.summary import print_run
from ekg.errors import SettingsError
from ekg.model.stages import Stages
from ekg.vedana import golden_set
from ekg.vedana.sheets import GOLDEN, MODEL
from ekg.workspace import Workspace
from tests.integration.grist.conftest import SHOP, VedanaSite, recorded, shop_data, shop_model
from tests.integration.grist.documents import model, table

GOLDEN_SET = {"Gds": table(",".join(GOLDEN.columns), ["Who owns it?", "Ann", "", "", ""], ["Why?", "", "", "", ""])}


@pytest.fixture
def site(tmp_path, postgres):
    name = postgres.create_database()
    uri = f"postgresql+psycopg://{postgres.user}:{postgres.password}@{postgres.host}:{postgres.port}/{name}"
    site = VedanaSite(tmp_path, db_conn_uri=uri, ekg_vector_store="duckdb")

    def ask(statement):
        with closing(postgres.connect(name)) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else []

    site.ask = ask
    site.tables = lambda: {row[0] for row in ask("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}
    return site


@pytest.mark.parametrize("origin", ["file", "rest"])
def test_the_demo_fills_the_eight_tables(site, samples, grist, origin):
    documents = {"data_model": "data_model", "test_set": "golden"}
    site.put(**{name: samples / "limit" / f"{file}.grist" for name, file in documents.items()})
    if origin == "rest":
        for file in documents.values():
            grist.serve(file, recorded(samples, f"limit__{file}"))
        site.use_server(grist, **documents)

    site.run(labels=["source=Data Model"])
    site.run(labels=["flow=eval"])

    counts = [site.ask(f"SELECT count(*) FROM {sheet.stored_as}")[0][0] for sheet in (*MODEL.values(), GOLDEN)]
    assert counts == [2, 4, 1, 0, 1, 8, 1, 100]
    assert site.ask("SELECT anchor1, anchor2, sentence, anchor1_link_column_name, has_direction FROM dm_links") == [
        ("person", "interest", "PERSON_has_INTEREST", "", False)
    ]
    columns = "attribute_name, embeddable, embed_threshold, embed_top_n"
    assert site.ask(f"SELECT {columns} FROM dm_anchor_attributes WHERE anchor = 'person' ORDER BY 1") == [
        ("person_id", False, None, 10),
        ("person_name", True, 0.8, 15),
    ]
    first = ("Who likes Joshua Trees?", "Dorathea Bastress, Geneva Durben", "interest sample 1", "", "")
    assert site.ask("SELECT * FROM eval_gds WHERE gds_question LIKE '%Joshua%'") == [first]
    with Workspace(site.settings(), read_only=True) as workspace:
        assert golden_set(workspace)[0] == dict(zip(GOLDEN.columns, first, strict=True))
        [name] = [a for m in workspace.definitions.mappings for a in m.attributes if a.target_property == "person_name"]
        assert (name.embeddable, name.embed_threshold, name.embed_top_n) == (True, 0.8, 15)


def test_a_table_that_vedana_left_is_brought_up_to_date(site):
    site.ask("CREATE TABLE dm_prompts (text varchar, name varchar PRIMARY KEY)")
    site.ask("INSERT INTO dm_prompts VALUES ('same', 'kept'), ('old', 'edited'), ('old', 'gone')")
    version = site.ask("SELECT xmin::text FROM dm_prompts WHERE name = 'kept'")
    odd = "'); DROP TABLE x; -- {schema} %s \\ é"
    rows = [("kept", "same"), ("edited", odd), ("edited", "a later row"), ("new", "n"), ("blank", "")]
    site.put(data_model=model({}, Prompts=[{"name": name, "text": text} for name, text in rows]))
    site.run(labels=["stage=data-model"])
    assert dict(site.ask("SELECT name, text FROM dm_prompts")) == {"kept": "same", "edited": odd, "new": "n"}
    assert site.ask("SELECT xmin::text FROM dm_prompts WHERE name = 'kept'") == version


@pytest.mark.parametrize(
    ("labels", "parts"),
    [
        ([], {"model", "graph", "golden"}),
        (["flow=regular"], {"model", "graph"}),
        (["flow=on-demand", "stage=extract"], {"model"}),
        (["stage=extract"], {"model", "golden"}),
        (["stage=transform"], set()),
        (["stage=load"], {"graph"}),
        (["source=Grist"], {"graph"}),
        (["pipeline=eval"], {"golden"}),
    ],
)
def test_labels_select_the_parts_of_a_run(site, labels, parts):
    site.put(data_model=shop_model(), data=shop_data(), test_set=GOLDEN_SET).run(labels=labels)
    tables = site.tables()
    done = {"model": "dm_links" in tables, "golden": "eval_gds" in tables, "graph": site.elements() == SHOP}
    assert {part for part, is_done in done.items() if is_done} == parts


def test_a_dry_run_stores_nothing_and_a_broken_golden_set_fails_alone(site):
    site.put(data_model=shop_model(), data=shop_data(), test_set=GOLDEN_SET)
    assert site.run(dry_run=True).vedana["tables"]["eval_gds"] == 1 and not site.tables()
    site.run(labels=["flow=eval"])
    result = site.pipeline(gds_table_name="Gdz").run()
    assert result.exit_code == 1 and 'Did you mean "Gds"' in result.errors[0]
    assert site.elements() == SHOP and site.ask("SELECT gds_answer FROM eval_gds") == [("Ann",)]


@pytest.mark.parametrize(
    ("labels", "has_model", "message"),
    [
        (["flow=reglar"], True, 'Did you mean "flow=regular"'),
        (["flow=eval", "stage=load"], True, "No part of a run"),
        (["stage=data-model"], False, "Set GRIST_DATA_MODEL_DOC_ID"),
    ],
)
def test_labels_that_select_nothing_are_refused(labels, has_model, message):
    with pytest.raises(SettingsError, match=message):
        Stages.of(labels, has_model)


def test_the_summary_says_that_nothing_changed_only_if_no_table_was_stored(site, capsys):
    site.put(data_model=shop_model(), data=shop_data())
    print_run(site.run(labels=["stage=extract"], dry_run=True))
    assert "Nothing changed." in capsys.readouterr().out and not site.tables()
    print_run(site.run(labels=["stage=extract"]))
    assert "The graph was not changed." in capsys.readouterr().out and "dm_links" in site.tables()
