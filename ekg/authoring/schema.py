"""The keys of a mapping file: the field that each one sets, and the kind of value that it takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, get_args

from ekg.model.mapping import ChangeMode
from ekg.model.values import DATA_TYPES

_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class Key:
    field: str
    kind: Literal["text", "expression", "choice", "switch", "integer", "number", "names", "json"] = "text"
    default: Any = None
    choices: tuple[str, ...] = ()
    bounds: tuple[int, int] = (1, _INTEGER)


SOURCE = {
    "driver": Key("driver_module"),
    "host": Key("host"),
    "port": Key("port", "integer", bounds=(1, 65535)),
    "database": Key("database_name"),
    "secret_ref": Key("secret_ref"),
    "extra_params": Key("extra_params", "json", {}),
    "active": Key("is_active", "switch", True),
}
TABLE = {
    "schema": Key("schema_name"),
    "table": Key("table_name"),
    "override_query": Key("override_query"),
    "partition_column": Key("partition_column"),
    "partition_size": Key("partition_size", "integer", 100_000),
    "scoped": Key("is_scoped", "switch", True),
}
_ID = {"id": Key("id_column_expr", "expression")}
_READING = {
    "row_filter": Key("row_filter"),
    "change_mode": Key("change_mode", "choice", "hash", get_args(ChangeMode)),
    "watermark_column": Key("watermark_column"),
    "detect_deletes": Key("detect_deletes", "switch", True),
    "delete_flag_column": Key("delete_flag_column"),
    "hash_columns": Key("hash_columns", "names", ()),
    "duplicates": Key("duplicates", "choice", "reject", ("reject", "any")),
    "load_order": Key("load_order", "integer", 100, bounds=(-_INTEGER - 1, _INTEGER)),
    "active": Key("is_active", "switch", True),
}
NODE = {**_ID, "enrich_only": Key("enrich_only", "switch", False), **_READING}
EDGE = {
    **_ID,
    "from": Key("from_label"),
    "from_id": Key("from_id_column_expr", "expression"),
    "to": Key("to_label"),
    "to_id": Key("to_id_column_expr", "expression"),
    **_READING,
}
PROPERTY = {
    "type": Key("data_type", "choice", "String", DATA_TYPES),
    "column": Key("source_column"),
    "nullable": Key("nullable", "switch", True),
    "transform": Key("transform_expr", "expression"),
    "privacy_class": Key("privacy_class"),
    "security_class": Key("security_class"),
    "embeddable": Key("embeddable", "switch", False),
    "embed_threshold": Key("embed_threshold", "number", bounds=(-1, 1)),
    "embed_top_n": Key("embed_top_n", "integer"),
}


def said(keys: dict[str, Key], model: object) -> dict[str, Any]:
    """The model's values by key, without those that have their default."""
    values = {name: getattr(model, key.field) for name, key in keys.items()}
    return {name: value for name, value in values.items() if value != keys[name].default}
