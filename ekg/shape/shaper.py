"""Raw source columns in, a Chunk out. This is the hot path, so it works a column at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from itertools import repeat
from typing import Any

import orjson
import pyarrow as pa

from ekg.errors import MappingError
from ekg.model.chunk import KEYS, Chunk, Outcome
from ekg.model.expressions import Expression
from ekg.model.mapping import Attribute, Mapping
from ekg.model.raw_batch import DELETE_FLAG, Columns, Faults, RawBatch, override_key, row_count
from ekg.model.values import convert_column, id_column, plain_column
from ekg.model.watermark import version_key
from ekg.shape.delete_flags import flagged_rows
from graph.records import ID_PROPERTY, TAG_LABEL, TAGGED_AS


class Shaper:
    """The constructor checks all that can be checked of a mapping without its source.

    `flag` is its delete_flag_column, if that is a Python expression and not something that the source computes.
    """

    def __init__(self, mapping: Mapping, prefix: str, flag: Expression | None = None) -> None:
        _check_kind(mapping)
        check_names(mapping)
        self._mapping = mapping
        self._prefix = prefix
        self._flag = flag
        self.id_expression = _compiled(mapping.id_column_expr, "id_column_expr")
        ends = {"from_id_column_expr": mapping.from_id_column_expr, "to_id_column_expr": mapping.to_id_column_expr}
        self._ends = [_compiled(text or "", setting) for setting, text in ends.items() if mapping.is_edge]
        self._transforms = {
            a.target_property: _compiled(a.transform_expr, f'transform_expr of "{a.target_property}"')
            for a in mapping.attributes
            if a.transform_expr
        }
        self._attributes = sorted(mapping.attributes, key=lambda a: a.target_property)
        self._content_salt = _salt([(a.target_property, a.data_type) for a in self._attributes])
        rules = [
            (a.source_column, a.target_property, a.data_type, a.nullable, a.transform_expr) for a in self._attributes
        ]
        self._hash_salt = _salt([sorted(mapping.hash_columns), rules])

    @property
    def variables(self) -> list[str]:
        """The columns that the Python expressions read."""
        names = {name for e in (self.id_expression, *self._ends, self._flag) if e for name in e.columns}
        return sorted(names | {name for e in self._transforms.values() for name in e.columns if name != "value"})

    @property
    def inputs(self) -> dict[str, str]:
        """The columns or SQL expressions that the mapping names, each with the setting that names it."""
        mapping = self._mapping
        named = [
            *((name, "hash_columns") for name in mapping.hash_columns),
            *((a.source_column, "source_column") for a in mapping.attributes),
            (mapping.watermark_column, "watermark_column"),
            (None if self._flag else mapping.delete_flag_column, "delete_flag_column"),
        ]
        return {text: setting for text, setting in named if text}

    def ids(self, columns: Columns) -> list[str | None]:
        return self._identify(self.id_expression, _PlainColumns(columns), row_count(columns))[0]

    def shape(self, batch: RawBatch) -> Chunk:
        """The batch holds the `variables` and the `inputs`."""
        columns, count = batch.columns, row_count(batch.columns)
        plain = _PlainColumns(columns)
        ids, faults = self._identify(self.id_expression, plain, count)
        for row in _nulls(ids):
            faults.setdefault(row, (_columns_at_fault(self.id_expression, columns, row), "the id is NULL"))
        ends: list[list[str | None]] = []
        without_endpoint: list[int] = []
        for expression in self._ends:
            end, end_faults = self._identify(expression, plain, count)
            ends.append(end)
            without_endpoint += (row for row in _nulls(end) if row not in end_faults)
            faults = end_faults | faults
        values: Columns = {}
        for attribute in self._mapping.attributes:
            values[attribute.target_property], unfit = self._convert(attribute, plain, count)
            faults = {row: (attribute.source_column, reason) for row, reason in unfit.items()} | faults
        flagged, flag_faults = self._flagged(plain, count)
        faults = flag_faults | faults | batch.errors

        # Each outcome overrules those before it.
        outcomes = dict.fromkeys(faults, Outcome.REJECTED)
        outcomes |= dict.fromkeys(without_endpoint, Outcome.NO_ENDPOINT)
        outcomes |= dict.fromkeys(batch.errors, Outcome.REJECTED)
        outcomes |= dict.fromkeys(flagged, Outcome.FLAGGED)
        outcomes |= {row: Outcome.FILTERED for row, passed in enumerate(batch.passes_filter or ()) if not passed}
        rejects = {row: fault for row, fault in faults.items() if outcomes[row] is Outcome.REJECTED}

        digests, sizes = self._digests(plain, values, ends, count)
        for digest in digests.values():
            for row in outcomes:
                digest[row] = None
        keys: dict[str, Any] = {"id": ids, "outcome": _dense_column(outcomes, count, int(Outcome.OK)), **digests}
        keys["size"] = sizes
        keys |= zip(("from_id", "to_id"), ends, strict=False)
        if self._mapping.watermark_column:
            keys["version"] = _versions(columns[self._mapping.watermark_column])
        if batch.key_hashes:
            keys["key_hash"] = batch.key_hashes
        if rejects:
            keys["column_name"] = _dense_column({row: fault[0] for row, fault in rejects.items()}, count, None)
            worded = cache(self._mapping.worded)
            keys["reason"] = _dense_column({row: worded(fault[1]) for row, fault in rejects.items()}, count, None)
        arrays = [pa.array(keys[f.name], f.type) if f.name in keys else pa.nulls(count, f.type) for f in KEYS]
        return Chunk(pa.Table.from_arrays(arrays, schema=KEYS), values)

    def _identify(self, expression: Expression, plain: _PlainColumns, count: int) -> tuple[list[str | None], Faults]:
        results, failed = expression.evaluate(plain.of(expression.columns), count)
        ids, unfit = id_column(results)
        if prefix := self._prefix:
            ids = [None if text is None else prefix + text for text in ids]
        return ids, {
            row: (_columns_at_fault(expression, plain.raw, row), reason) for row, reason in (unfit | failed).items()
        }

    def _convert(self, attribute: Attribute, plain: _PlainColumns, count: int) -> tuple[list[Any], dict[int, str]]:
        override = override_key(attribute.target_property)
        given = plain[override if override in plain.raw else attribute.source_column]
        failed: dict[int, str] = {}
        if transform := self._transforms.get(attribute.target_property):
            others = plain.of(name for name in transform.columns if name != "value")
            results, failed = transform.evaluate(others | {"value": given}, count)
            failed = {row: reason for row, reason in failed.items() if given[row] is not None}
            given = [None if value is None else result for value, result in zip(given, results, strict=True)]
        values, unfit = convert_column(given, attribute.data_type)
        missing = (
            {} if attribute.nullable else dict.fromkeys(_nulls(values), "the value is NULL, and nullable is false")
        )
        return values, missing | unfit | failed

    def _flagged(self, plain: _PlainColumns, count: int) -> tuple[list[int], Faults]:
        if not (name := self._mapping.delete_flag_column):
            return [], {}
        failed: dict[int, str] = {}
        if self._flag:
            flags, failed = self._flag.evaluate(plain.of(self._flag.columns), count)
        else:
            flags = plain.raw.get(override_key(DELETE_FLAG)) or plain.raw[name]
        flagged, unclear = flagged_rows(flags)
        return flagged, {row: (name, reason) for row, reason in (unclear | failed).items()}

    def _digests(
        self, plain: _PlainColumns, values: Columns, ends: list[list[Any]], count: int
    ) -> tuple[Columns, list[int]]:
        """Each row's digests, and the size of its values."""
        encoded = [_encodable(values[a.target_property], a.data_type) for a in self._attributes]
        rows = _encoded(self._content_salt, [*ends, *encoded], count)
        content, sizes = _digest(rows), list(map(len, rows))
        if not self._mapping.hash_columns:
            return {"fingerprint": content}, sizes
        chosen = [_encodable(plain[name], "Any") for name in sorted(self._mapping.hash_columns)]
        return {"fingerprint": _digest(_encoded(self._hash_salt, [*ends, *chosen], count)), "content": content}, sizes


class _PlainColumns(dict[str, Sequence[Any]]):
    """Columns with drivers' own types turned into plain values. Each is converted when it is first used."""

    def __init__(self, raw: Columns) -> None:
        self.raw = raw

    def __missing__(self, name: str) -> Sequence[Any]:
        return self.setdefault(name, plain_column(self.raw[name]))

    def of(self, names: Iterable[str]) -> dict[str, Sequence[Any]]:
        return {name: self[name] for name in names}


def _nulls(values: Sequence[object]) -> list[int]:
    return [row for row, value in enumerate(values) if value is None] if None in values else []


def _dense_column(by_row: dict[int, Any], count: int, default: object) -> list[Any]:
    column = [default] * count
    for row, value in by_row.items():
        column[row] = value
    return column


def _columns_at_fault(expression: Expression, columns: Columns, row: int) -> str:
    """The columns that an expression reads, or just the NULL ones if there are any."""
    names = sorted(expression.columns)
    return ", ".join([name for name in names if columns[name][row] is None] or names)


def _versions(values: list[Any]) -> Any:
    """For UTC times, Arrow gives the same text as version_key, and is several times faster."""
    if all(value is None or (type(value) is datetime and value.tzinfo in (None, UTC)) for value in values):
        return pa.array(values, pa.timestamp("us")).cast(pa.string())
    return list(map(version_key, values))


def _encodable(values: Sequence[Any], data_type: str) -> Sequence[Any]:
    """Use repr for an `Any` column, since in JSON a date would equal its text, and NaN would equal null."""
    return list(map(ascii, values)) if data_type == "Any" else values


def _encoded(salt: str, columns: Sequence[Sequence[Any]], count: int) -> list[bytes]:
    return list(map(orjson.dumps, zip(repeat(salt, count), *columns, strict=True)))


def _digest(rows: list[bytes]) -> list[Any]:
    return [sha256(row).hexdigest() for row in rows]


def _salt(definition: object) -> str:
    return sha256(orjson.dumps(definition)).hexdigest()[:16]


def _compiled(text: str, setting: str) -> Expression:
    try:
        return Expression(text)
    except MappingError as error:
        raise MappingError(f"{setting}: {error}") from None


def _check_kind(mapping: Mapping) -> None:
    if mapping.is_edge and not (mapping.from_id_column_expr and mapping.to_id_column_expr):
        raise MappingError("an edge needs both its ends. Set from_id_column_expr and to_id_column_expr.")
    if mapping.is_edge and mapping.enrich_only:
        raise MappingError("enrich_only is for nodes, and this is an edge. Set it to false.")
    if mapping.change_mode == "timestamp" and not mapping.watermark_column:
        raise MappingError("timestamp mode needs a watermark. Set watermark_column, or use hash mode.")


def check_names(mapping: Mapping) -> None:
    """Case is ignored, as some graphs ignore it."""
    if mapping.label.lower() in (TAG_LABEL.lower(), TAGGED_AS.lower()):
        raise MappingError(f'the label "{mapping.label}" is reserved for concept tags. Choose another entity_name.')
    names = [a.target_property for a in mapping.attributes]
    companions = {f"{name}__{kind}_class".lower(): name for name in names for kind in ("privacy", "security")}
    uses = Counter(names)
    for name in names:
        if name.lower() == ID_PROPERTY:
            fact = "is reserved for the element's id"
        elif name.lower() in companions:
            fact = f'is reserved for a class of "{companions[name.lower()]}"'
        elif uses[name] > 1:
            fact = "is mapped twice"
        else:
            continue
        raise MappingError(f'the property "{name}" {fact}. Choose another target_property.')
