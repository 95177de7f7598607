"""A stand-in for Neptune's bulk loader. It reads the CSV files from S3 by the format's rules, and writes the graph."""

import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from uuid import uuid4

RUNNING = ("LOAD_IN_QUEUE", "LOAD_IN_PROGRESS")

_ROWS_PER_SCRIPT = 500
_FIELD = re.compile(r' *(?:"([^"]*(?:""[^"]*)*)" *|([^",\r\n]*))(,|\r?\n|\Z)')
_COLUMN = re.compile(r"((?:\\:|[^\s,:])+):(\w+)(?:\((single|set)\))?")
_INTEGERS = {"byte": (8, "b"), "short": (16, "s"), "int": (32, "i"), "long": (64, "L")}
_DECIMAL = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{3})?Z?)?)?")
_COUNTERS = {"PARSING_ERROR": "parsingErrors", "DATATYPE_MISMATCH": "datatypeMismatchErrors"}


class RowError(Exception):
    pass


class Job:
    def __init__(self, request):
        self.id, self.request = str(uuid4()), request
        self.status, self.errors = "LOAD_IN_QUEUE", []
        self.is_cancelled = False

    def report(self, errors_shown):
        counts = Counter(_COUNTERS.get(error["errorCode"], "insertErrors") for error in self.errors)
        overall = {name: counts[name] for name in (*_COUNTERS.values(), "insertErrors")}
        report = {"overallStatus": {"fullUri": self.request["source"], "status": self.status, **overall}}
        return report | ({"errors": {"errorLogs": self.errors[:errors_shown]}} if errors_shown else {})


class BulkLoader:
    """Jobs run one at a time, in order.

    While `gate` is clear, a job waits between reading its files and writing them. A row that holds the text
    `poison` cannot be parsed. Each of `verdicts` ends one job with that status and nothing written.
    """

    def __init__(self, gremlin, s3):
        self._gremlin, self._s3 = gremlin, s3
        self._queue = ThreadPoolExecutor(1)
        self.jobs, self.files, self.verdicts = {}, {}, []
        self.poison, self.obeys_cancel = None, True
        self.gate, self.is_at_gate = threading.Event(), threading.Event()
        self.gate.set()

    def start(self, request):
        job = Job(request)
        self.jobs[job.id] = job
        self._queue.submit(self._run, job)
        return job.id

    def cancel(self, job):
        job.is_cancelled = self.obeys_cancel
        if job.is_cancelled and job.status == "LOAD_IN_QUEUE":
            job.status = "LOAD_CANCELLED_BY_USER"

    def finish(self):
        """Let every job run to its end."""
        self.gate.set()
        self._queue.submit(int).result()

    def _run(self, job):
        if not job.is_cancelled:
            job.status = "LOAD_IN_PROGRESS"
            try:
                job.status = self.verdicts.pop(0) if self.verdicts else self._load(job)
            except Exception:
                job.status = "LOAD_UNEXPECTED_ERROR"
                raise

    def _load(self, job):
        bucket, _, prefix = job.request["source"].removeprefix("s3://").partition("/")
        keys = [item["Key"] for item in self._s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", ())]
        files = {key: self._s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode() for key in keys}
        self.files |= files
        self.is_at_gate.set()
        while not self.gate.wait(0.02) and not job.is_cancelled:
            pass
        if job.is_cancelled:
            return "LOAD_CANCELLED_BY_USER"
        if not files:
            return "LOAD_FAILED_INVALID_REQUEST"
        for key, text in sorted(files.items(), key=lambda file: "~from" in file[1].partition("\n")[0]):
            try:
                self._load_file(job, f"s3://{bucket}/{key}", text)
            except RowError as error:
                job.errors.append(_error_log(error, key, 0))
                return "LOAD_FAILED"
            if job.errors and job.request.get("failOnError", True):
                return "LOAD_FAILED"
        return "LOAD_COMPLETED"

    def _load_file(self, job, name, text):
        empty = "" if job.request.get("parserConfiguration", {}).get("allowEmptyStrings") == "true" else None
        header, *rows = _parse(text, empty)
        is_edge = "~from" in header
        columns = {column: _column(column, is_edge) for column in header if column[0] != "~"}
        for start in range(0, len(rows), _ROWS_PER_SCRIPT):
            part = [dict(zip(header, row, strict=True)) for row in rows[start : start + _ROWS_PER_SCRIPT]]
            held = self._held("E" if is_edge else "V", [row["~id"] for row in part])
            ends = self._ends(part) if is_edge else set()
            statements = []
            for number, row in enumerate(part, start + 1):
                try:
                    find = _edge(row, held, ends) if is_edge else _vertex(row, held)
                    statements.append(f"g.{find}{self._properties(job, row, columns, held)}")
                except RowError as error:
                    job.errors.append(_error_log(error, name, number))
                else:
                    held.setdefault(row["~id"], {"ends": [row.get("~from"), row.get("~to")], "keys": []})
            if statements:
                self._gremlin.query(".iterate();".join(statements) + ".id()")

    def _properties(self, job, row, columns, held):
        steps = ""
        for column, (name, data_type, cardinality) in columns.items():
            if row[column] is None:
                continue
            if row[column] == self.poison:
                raise RowError("PARSING_ERROR", f"Cannot parse {row[column]}")
            replaces = cardinality != "set," and name in held.get(row["~id"], {}).get("keys", ())
            if replaces and not job.request.get("updateSingleCardinalityProperties"):
                raise RowError("SINGLE_CARDINALITY_VIOLATION", f"Cannot replace {name} with {row[column]}")
            steps += f".property({cardinality}{json.dumps(name)},{_value(row[column], data_type)})"
        return steps

    def _held(self, step, ids):
        ends = "union(outV(),inV()).id().fold()" if step == "E" else "constant(0)"
        shape = f"project('id','ends','keys').by(id).by({ends}).by(properties().key().fold())"
        found = self._gremlin.query(f"g.{step}({json.dumps(ids)[1:-1]}).{shape}")
        return {element["id"]: element for element in found}

    def _ends(self, rows):
        ids = list({row[end] for row in rows for end in ("~from", "~to")})
        return set(self._gremlin.query(f"g.V({json.dumps(ids)[1:-1]}).id()"))


def _error_log(error, file, number):
    code, message = error.args
    return {"errorCode": code, "errorMessage": message, "fileName": file, "recordNum": number}


def _parse(text, empty):
    rows, row, at = [], [], 0
    while at < len(text):
        if not (field := _FIELD.match(text, at)):
            raise RowError("PARSING_ERROR", "A stray quote")
        quoted, bare, end = field.groups()
        row.append((bare.strip() or None) if quoted is None else (quoted.replace('""', '"') or empty))
        at = field.end()
        if end != ",":
            rows.append(row)
            row = []
    return rows


def _column(text, is_edge):
    found = _COLUMN.fullmatch(text)
    if not found or (is_edge and found[3]):
        raise RowError("PARSING_ERROR", f"Invalid header {text}")
    return found[1].replace(r"\:", ":"), found[2].lower(), "" if is_edge else f"{found[3] or 'set'},"


def _vertex(row, held):
    if row["~id"] in held:
        return f"V({json.dumps(row['~id'])})"
    return f"addV({json.dumps(row['~label'].replace(';', '::'))}).property(id,{json.dumps(row['~id'])})"


def _edge(row, held, ends):
    edge_id, label, source, target = (json.dumps(row[key]) for key in ("~id", "~label", "~from", "~to"))
    if row["~from"] not in ends or row["~to"] not in ends:
        raise RowError("FROM_OR_TO_VERTEX_ARE_MISSING", f"Either {source} or {target} is not present")
    if row["~id"] not in held:
        return f"addE({label}).from(__.V({source})).to(__.V({target})).property(id,{edge_id})"
    if held[row["~id"]]["ends"] != [row["~from"], row["~to"]]:
        raise RowError("ID_ASSIGNED_TO_MULTIPLE_EDGES", f"{edge_id} has other ends")
    return f"E({edge_id})"


def _value(text, data_type):
    if data_type == "string":
        return json.dumps(text)
    if data_type == "bool":
        return "true" if text == "true" else "false"
    if data_type in _INTEGERS and re.fullmatch(r"-?\d+", text):
        bits, suffix = _INTEGERS[data_type]
        if -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1):
            return text + suffix
    if data_type in ("float", "double") and _DECIMAL.fullmatch(text):
        return text + data_type[0]
    if data_type in ("date", "datetime") and _DATE.fullmatch(text):
        return f"datetime('{datetime.fromisoformat(text).isoformat()}')"
    raise RowError("DATATYPE_MISMATCH", f"{text} is no {data_type}")
