"""docs/tutorial.md, followed block by block."""

import re
import shlex
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from ekg.root import root_file

PAGE = root_file("docs/tutorial.md").read_text()
STEPS = re.findall(r"```(\w+)\n(.*?)```\n|\| `(ekg-etl [^`]+)` \|", PAGE, re.DOTALL)


def edit(path, diff):
    text = path.read_text()
    for old, new in re.findall(r"(?m)^-(.*\n)(?:\+(.*\n))?", diff):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    path.write_text(text)


def run(me, words, monkeypatch):
    """What one command of the page prints."""
    match words:
        case ["ekg-etl", *arguments]:
            return me.types(*arguments)
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["export", *variables]:
            for variable in variables:
                monkeypatch.setenv(*variable.split("="))
        case _:
            subprocess.run(words, check=True)
    return ""


def test_following_the_page_gives_what_it_shows(me, neo4j, monkeypatch):
    printed, shown = "", 0
    for language, block, in_table in STEPS:
        if language == "sql":
            with closing(sqlite3.connect("shop.db")) as shop:
                shop.executescript(block)
        elif language == "diff":
            edit(Path("mapping.yaml"), block)
        elif language == "text":
            # The page shows some of the lines, in their order.
            lines = iter(printed.splitlines())
            assert all(line in lines for line in block.splitlines() if line not in ("", "...")), printed
            shown += 1
        else:
            script = block.replace("bolt://localhost:7687", neo4j.uri).replace("change-me", neo4j.password) or in_table
            commands = re.split(r" && |\n(?=\S)", script)
            printed = "".join(run(me, shlex.split(command), monkeypatch) for command in commands)
    assert shown == PAGE.count("```text") > 0
    assert neo4j.query("MATCH (:Purchase {id: 1})-[:BOUGHT_BY]->(c) RETURN c.id, c.email") == [(7, None)]
