"""Loads a table of types by way of `init`, and compares the graph with the source's own text of each value.

The table has a column for each type and a row for each value, so a value that is rejected hides no other.
"""

import json
import re
import struct
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from uuid import UUID

import yaml

from ekg.settings import load_settings
from ekg.workspace import Workspace
from tests.integration.init.newcomer import Newcomer


@dataclass(frozen=True)
class Type:
    sql: str
    drafted: str
    """What `init` must draft when it sees the ordinary values."""
    ordinary: tuple = ()
    extreme: tuple = ()
    """Values that come later, and must load."""
    unfit: tuple = ()
    """Values that the drafted type must reject, and that a draft which sees them must load."""
    form: str = "text"
    """How a String is compared with the source's text: a key of FORMS."""
    answer: str | None = None
    """SQL for the source's own text of column {}, where the usual one is not exact."""


def numbered(types):
    """(row id, column, type, which kind of value, the value), for every value."""
    ids = count(1)
    return [
        (next(ids), f"c{at}", kind, stage, value)
        for at, kind in enumerate(types)
        for stage in ("ordinary", "extreme", "unfit")
        for value in getattr(kind, stage)
    ]


def check(me, types, source, insert, answers, change=None):
    """`insert` takes rows of `numbered`. `answers` gives the source's text by row id. `change` edits the source."""
    rows = numbered(types)
    insert([row for row in rows if row[3] == "ordinary"])
    drafted = _init(me, source, change)
    wrong = [
        f"{kind.sql}: {found}" for at, kind in enumerate(types) if (found := drafted.get(f"c{at}")) != kind.drafted
    ]
    assert not wrong, "\n".join(wrong)
    insert([row for row in rows if row[3] != "ordinary"])
    texts = answers()
    _compare(me, rows, texts, {row[0] for row in rows if row[3] == "unfit"})

    (me.folder / "again").mkdir()
    again = Newcomer(me.folder / "again")
    _init(again, source, change)
    _compare(again, rows, texts, set())


def _init(me, source, change):
    """The drafted type of each column."""
    env = ("--env-file", me.folder / "ekg.env")
    me.types("init", source, *env)
    path = me.folder / "mapping.yaml"
    document = yaml.safe_load(path.read_text())
    if change:
        change(*document["sources"].values())
        path.write_text(yaml.safe_dump(document))
        me.types("apply", path, *env)
    (node,) = document["nodes"].values()
    return {name: how if isinstance(how, str) else how["type"] for name, how in node["properties"].items()}


def _compare(me, rows, texts, unfit):
    from ekg.pipeline import EKGETLPipeline

    settings = load_settings(me.folder / "ekg.env")
    assert not EKGETLPipeline(settings).run("incremental").errors
    with Workspace(settings, read_only=True) as workspace:
        (label,) = workspace.target.labels(False)
        batches = list(workspace.target.scan(label, False))
        nodes = {node.props["id"]: node.props for batch in batches for node in workspace.target.fetch(batch)}
    listed = me.json("rejects", "--limit", 1000, "--env-file", me.folder / "ekg.env")["rejects"]
    reasons = {int(item["id"].partition(":")[2]): item["reason"] for item in listed}
    faults = []
    for number, column, kind, _, literal in rows:
        about = f"{kind.sql} {literal!r:.80}"
        if number in unfit:
            if number in nodes or not reasons.get(number):
                faults.append(f"{about} must be rejected with a reason: {nodes.get(number)}")
        elif number not in nodes:
            faults.append(f"{about} was rejected: {reasons.get(number)}")
        elif not agrees(value := nodes[number].get(column), texts[number], kind.form):
            faults.append(f"{about} is {value!r:.200}, and the source says {texts[number]!r:.200}")
    assert not faults, "\n".join(faults)


def agrees(value, text, form):
    """Whether a value from the graph is what a source's text, or its list of texts, says."""
    if value is None or text is None:
        return value is text
    try:
        if isinstance(text, list):
            items = json.loads(value, parse_float=Decimal) if isinstance(value, str) else value
            return len(items) == len(text) and all(map(agrees, items, text, [form] * len(text)))
        if isinstance(value, bool):
            return text in (("t", "true", "1") if value else ("f", "false", "0"))
        if isinstance(value, float) and form == "real":
            return struct.pack("f", value + 0.0) == struct.pack("f", float(text) + 0.0)
        if isinstance(value, float) and form == "double":
            return value == float(text)
        if isinstance(value, int | float | Decimal):
            return Decimal(text) in (Decimal(value), Decimal(str(value)))
        if isinstance(value, datetime):
            return _moment(value.isoformat()) == _moment(text)
        if isinstance(value, date):
            return value == date.fromisoformat(text)
        return value == text or FORMS[form](value) == FORMS[form](text)
    except (ValueError, TypeError, ArithmeticError):
        return False


def _moment(text):
    """The instant, and all digits of its fraction."""
    moment, fraction = datetime.fromisoformat(text), re.search(r"\.(\d+)", text)
    return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC), Decimal(f"0.{fraction[1] if fraction else 0}")


def _number(text):
    number = Decimal({"true": "1", "false": "0"}.get(text, text))
    return "NaN" if number.is_nan() else number


def _duration(text):
    """Months, days and seconds, from ISO 8601 or from a source's words."""
    if iso := re.fullmatch(r"(-?)P(?:(-?\d+)M)?(-?\d+)DT(-?[\d.]+)S", text):
        return tuple(Decimal(part or 0) * (-1 if iso[1] else 1) for part in iso.groups()[1:])
    amounts = {unit: int(number) for number, unit in re.findall(r"([-+]?\d+) (year|mon|day)", text)}
    sign, *clock = (re.findall(r"(-?)(\d+):(\d+):([\d.]+)", text) or [("", 0, 0, 0)])[0]
    seconds = sum(Decimal(part) * scale for part, scale in zip(clock, (3600, 60, 1), strict=True))
    return 12 * amounts.get("year", 0) + amounts.get("mon", 0), amounts.get("day", 0), -seconds if sign else seconds


FORMS = {
    "text": str,
    "number": _number,
    "real": lambda text: str(struct.pack("f", float(text) + 0.0)),
    "double": float,
    "hex": lambda text: text.removeprefix("\\x").lower(),
    "moment": _moment,
    "time": lambda text: (_moment(f"2000-01-01T{text}"), datetime.fromisoformat(f"2000-01-01T{text}").utcoffset()),
    "duration": _duration,
    "seconds": lambda text: 86400 * _duration(text)[1] + _duration(text)[2] if "P" in text else Decimal(text),
    "uuid": UUID,
    "json": lambda text: json.loads(text, parse_float=Decimal, object_pairs_hook=lambda pairs: sorted(pairs, key=str)),
}
