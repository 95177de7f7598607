"""The README's `ekg-etl` commands, in their order, with a SQLite file in place of the reader's database."""

import re
import shlex

from ekg.root import root_file

BLOCKS = re.findall(r"```sh\n(.*?)```", root_file("README.md").read_text(), re.DOTALL)
COMMANDS = re.findall(r"(?m)^ekg-etl (.*)", "".join(BLOCKS))
SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE visits (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers);
INSERT INTO customers VALUES (1, 'Graz'), (2, 'Lyon');
INSERT INTO visits VALUES (1, 2);
"""


def test_the_commands_load_query_verify_and_report(me, graphviz):
    database = me.sqlite(SHOP)
    printed = {}
    for command in COMMANDS:
        words = shlex.split(re.sub(r"postgresql://\S+", database, command), comments=True)
        printed[words[1] if words[0] == "--mode" else words[0]] = me.types(*words)
    assert "succeeded: 4 written, 0 deleted." in printed["full"]
    assert re.findall(r"(?m)^(\w+)  +\d", printed["full"]) == ["Customer", "HAS_CUSTOMER", "Visit"]
    assert printed["query"].splitlines()[1].strip() == "2"
    assert "succeeded: 0 written, 0 deleted." in printed["incremental"]
    assert "No drift: 4 elements" in printed["verify"]
    assert "HAS_CUSTOMER" in (me.folder / "report.html").read_text()
