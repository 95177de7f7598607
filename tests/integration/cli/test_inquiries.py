"""verify, rejects and explain."""

import pytest

from ekg.commands.explain import Explanation, explain
from ekg.commands.rejects import Waiting, list_rejects, list_waiting
from ekg.errors import SettingsError
from tests.program import document, ekg, line_of, only_error


def test_verify_names_drift_and_repair_mends_it(shop):
    shop.run()
    with shop.target() as target:
        target.delete_vertex("Cust_1")
        target.upsert_node("Cust_2", "Customer", {"age": 99})
    done = ekg(shop, "verify")
    assert (done.returncode, line_of(done, "Customer")) == (3, ["2", "1", "0", "1"])
    for text in ("missing, such as Cust_1", "differing, such as Cust_2", "verify --repair"):
        assert text in done.stdout
    assert document(ekg(shop, "verify", "--repair", "--only", "Customer", "--json"))["repair"]["totals"]["written"] == 2
    done = ekg(shop, "verify")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "No drift: 2 elements checked against the sources.")


def test_verify_does_not_vouch_for_a_mapping_that_it_cannot_read(shop):
    shop.run()
    shop.sql("DROP TABLE customers")
    done = ekg(shop, "verify")
    assert done.returncode == 1
    assert "incomplete" in done.stdout and "No drift" not in done.stdout


def test_rejects_lists_rows_until_they_are_mended(shop):
    assert ekg(shop, "rejects").stdout == "No row is rejected.\n"
    shop.sql("INSERT INTO customers VALUES (3, 'private', NULL), (4, 'private', NULL)")
    shop.run()
    done = ekg(shop, "rejects", "--limit", "1")
    assert line_of(done, "Customer")[:2] == ["Cust_3", "age"]
    assert "2 rejected rows, of which 1 shown" in done.stdout and "private" not in done.stdout
    assert "not a number" in ekg(shop, "explain", "Cust_4").stdout
    shop.sql("UPDATE customers SET age = '7' WHERE id = 3")
    shop.run()
    answer = document(ekg(shop, "rejects", "--only", "Customer", "--json"))
    assert (answer["total"], [reject["id"] for reject in answer["rejects"]]) == (1, ["Cust_4"])


def test_asking_makes_no_run_database(shop):
    path = shop.settings().run_db_path
    path.unlink(missing_ok=True)
    assert list_rejects(shop.settings(), [], 10) == ([], 0)
    assert explain(shop.settings(), "Cust_1") == Explanation("Cust_1", [], [])
    with pytest.raises(SettingsError, match='No mapping named "Customer" has been loaded'):
        list_rejects(shop.settings(), ["Customer"], 10)
    assert not path.exists()


def test_what_waits_is_listed_until_its_node_comes(postgres_shop):
    shop = postgres_shop
    shop.edge("KNOWS", "customers", "f'K_{id}'", "f'Cust_{id}'", "f'Cust_{friend + 7}'")
    shop.run()
    assert list_waiting(shop.settings(), [], 1) == ([Waiting("KNOWS", "K_1", "Cust_1", "Cust_9")], 2)
    assert list_waiting(shop.settings(), ["Customer"], 1) == list_waiting(shop.neighbour().settings(), [], 1) == ([], 0)
    shop.sql("INSERT INTO customers (id) VALUES (9)")
    shop.run()
    waiting = {"mapping": "KNOWS", "id": "K_2", "from_id": "Cust_2", "to_id": "Cust_8"}
    assert document(ekg(shop, "rejects", "--waiting", "--json")) == {"total": 1, "waiting": [waiting]}


def test_explain_gives_the_origin_or_the_reason_to_wait(shop):
    shop.sql("UPDATE customers SET friend = 9 WHERE id = 2")
    shop.edge("KNOWS", "customers", "f'K_{id}'", "f'Cust_{id}'", "f'Cust_{friend}'")
    shop.run()
    (origin,) = document(ekg(shop, "explain", "Cust_1", "--json"))["origins"]
    assert [origin[key] for key in ("source", "table", "mapping", "run_id")] == ["shop", "customers", "Customer", 1]
    assert line_of(ekg(shop, "rejects", "--waiting"), "KNOWS") == ["K_2", "Cust_2", "Cust_9"]
    assert "waiting. No mapping makes node Cust_9." in ekg(shop, "explain", "K_2").stdout
    assert "made or rejected that id" in only_error(ekg(shop, "explain", "Cust_77"), 1)
    assert "UTF-8" in only_error(ekg(shop, "explain", "\udcff"), 2)
