"""What the meta database says about privacy: the policies, and the list of erased ids."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Action = Literal["keep", "hash", "redact", "drop"]
NO_POLICY = "none"
REDACTED = "[redacted]"


@dataclass(frozen=True)
class Rule:
    class_name: str
    action: str
    """An Action, or `transform`."""
    transform_expr: str | None = None


@dataclass(frozen=True)
class Policy:
    name: str
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Erasure:
    id_hash: str
    key_id: str
    """The key that made the hash."""
    erased_at: datetime
    undone_at: datetime | None
    made_by: list[list[str]]
    """The id, the label and the id pattern of each mapping that gave the erased id, or could have."""
