"""Willibald's first delivery gives one graph from its CSV files, from workbooks and from JSON Lines."""

import csv
import json
import re
from contextlib import suppress
from datetime import datetime
from unicodedata import normalize

import pytest

from ekg.pipeline import EKGETLPipeline
from ekg.settings import load_settings
from tests.integration.init.conftest import me  # noqa: F401
from tests.integration.init.newcomer import Newcomer
from tests.unit.files.reading import save_workbook


def typed(texts):
    """A column as a spreadsheet or a program would hold it. A code with a leading zero stays text."""
    texts = [normalize("NFC", text.strip()) or None for text in texts]
    parsers = {
        r"0|-?[1-9]\d{0,14}": int,
        r"-?(0|[1-9]\d*)(,\d+)?": lambda text: float(text.replace(",", ".")),
        r"\d\d\.\d\d\.\d{4}": lambda text: datetime.strptime(text, "%d.%m.%Y").date(),
    }
    for pattern, parse in parsers.items():
        if all(re.fullmatch(pattern, text) for text in texts if text):
            with suppress(ValueError):
                return [text and parse(text) for text in texts]
    return texts


def graph(me, name, source):  # noqa: F811
    (folder := me.folder / name).mkdir()
    Newcomer(folder).types("init", source, "--env-file", folder / "ekg.env")
    assert EKGETLPipeline(load_settings(folder / "ekg.env")).run("full").exit_code == 0
    me.types("export", folder / "graph.jsonl", "--env-file", folder / "ekg.env")
    return {element["id"]: element for element in map(json.loads, (folder / "graph.jsonl").read_text().splitlines())}


@pytest.mark.soak
def test_three_formats_give_one_graph(me, shared_data):  # noqa: F811
    original, sheets = shared_data / "willibald/period1", {}
    (me.folder / "lines").mkdir()
    for path in sorted(original.glob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter=";")
        header, rows = [name.strip() for name in header], list(zip(*map(typed, zip(*rows, strict=True)), strict=True))
        sheets[path.stem] = [header, *rows]
        save_workbook(me.folder / "books" / f"{path.stem}.xlsx", Tabelle1=sheets[path.stem])
        lines = (json.dumps(dict(zip(header, row, strict=True)), default=str) + "\n" for row in rows)
        (me.folder / "lines" / f"{path.stem}.jsonl").write_text("".join(lines))
    save_workbook(me.folder / "shop.xlsx", **sheets)

    wanted = graph(me, "from csv", original)
    assert len(wanted) > 20_000
    for source in ("books", "shop.xlsx", "lines"):
        found = graph(me, f"from {source}", me.folder / source)
        assert not [(wanted.get(key), found.get(key)) for key in wanted | found if wanted.get(key) != found.get(key)][
            :3
        ]
