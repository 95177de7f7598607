"""How GraphML and GML spell the names and values that they have no form for."""

from __future__ import annotations

import re
from datetime import date, time
from typing import Any

import orjson

LABEL = "ekg_label"
_PREFIX = "esc_"

# networkx passes properties as keyword arguments, beside parameters of these names.
_RESERVED = {LABEL, "self", "node_for_adding"}


def property_name(name: str, fits: bool = True) -> str:
    """The name itself if the format can hold it, else a reversible form in ASCII letters, digits and underscores."""
    if fits and name not in _RESERVED and not name.startswith(_PREFIX):
        return name
    return _PREFIX + re.sub("[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):x}_", name)


def as_text(value: Any) -> str:
    """Dates in ISO 8601, and lists in JSON."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | dict):
        return orjson.dumps(value, default=str).decode()
    return str(value)
