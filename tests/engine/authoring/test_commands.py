"""`apply`, `dump` and `migrate` as real processes."""

import re

from tests.engine.authoring.shop import EXAMPLE, PAGE, apply, dump, edited
from tests.program import document, ekg, only_error


def example(shop, *edits):
    """The example as the page has it, line for line."""
    text = edited(EXAMPLE, "shop.db", str(shop.folder / "source.db"), *edits)
    (shop.folder / "mapping.yaml").write_text(text)
    return text


def test_five_different_mistakes_are_reported_in_one_go(embedded_shop):
    before = embedded_shop.meta_rows()
    slips = {
        "email": "emial",
        "row_filter": "row_filtr",
        "Double": "Duble",
        "f'Placed_{id}'": "open(id)",
        "from: Customer": "from: Custmer",
    }
    example(embedded_shop, *(text for pair in slips.items() for text in pair))
    done = ekg(embedded_shop, "apply", "mapping.yaml")
    heading, *lines = done.stderr.splitlines()
    assert (done.returncode, heading) == (2, "Error: mapping.yaml has 5 mistakes, so nothing was applied.")
    assert [line.split(":")[1] for line in lines] == ["18", "22", "24", "29", "30"]
    assert 'Did you mean "Double"?' in lines[2] and "edge PLACED: id: " in lines[3]
    assert [lines[at] for at in (0, 1, 4)] == re.findall(r"(?m)^mapping\.yaml:.*", PAGE)
    assert embedded_shop.meta_rows() == before


def test_apply_shows_its_difference(embedded_shop):
    apply(embedded_shop, embedded_shop.text)
    example(embedded_shop, "total > 0", "total > 10", EXAMPLE[EXAMPLE.index("edges:") :], "")
    command, shown = re.search(r"```console\n\$ ekg-etl (.*?)\n(.*?)```", PAGE, re.DOTALL).groups()
    assert ekg(embedded_shop, *command.split()).stdout == shown

    example(embedded_shop, "column: total", "column: soon")
    edit = {"key": "properties.amount"} | {
        side: {"type": "Double", "column": column, "nullable": False}
        for side, column in (("old", "total"), ("new", "soon"))
    }
    assert document(ekg(embedded_shop, "apply", "mapping.yaml", "--skip-sources", "--json")) == {
        "dry_run": False,
        "changes": [{"action": "change", "kind": "node", "name": "Order", "edits": [edit]}],
    }


def test_dump_writes_only_yaml_and_replaces_no_file(embedded_shop):
    apply(embedded_shop, edited(embedded_shop.text, "amount", "Größe"))
    text = dump(embedded_shop)
    assert ekg(embedded_shop, "dump", "--debug", PYTHONIOENCODING="ascii").stdout == text
    assert ekg(embedded_shop, "dump", "new.yaml").stdout == "Wrote 3 mappings to new.yaml.\n"
    assert ekg(embedded_shop, "apply", "new.yaml").stdout == "Nothing to change.\n"
    assert "dump replaces nothing" in only_error(ekg(embedded_shop, "dump", "new.yaml"), 2)
    assert (embedded_shop.folder / "new.yaml").read_text() == text


def test_migrate_says_what_it_did(embedded_shop):
    embedded_shop.fields["run_db_path"].unlink()
    schemas = document(ekg(embedded_shop, "migrate", "--dry-run", "--json"))["schemas"]
    assert [(schema["role"], schema["found"]) for schema in schemas] == [("meta", 2), ("run", None)]
    assert ekg(embedded_shop, "migrate").stdout.splitlines() == [
        'The schema "meta" of the meta database is up to date, at version 2.',
        f'The schema "run" of the run database was created at version {schemas[1]["version"]}.',
    ]
