"""Vedana's job: a Grist data model says what to load. These names are for the functions that extend it."""

from __future__ import annotations

from typing import Any

from ekg.sync.session import SyncSession
from ekg.vedana.documents import Documents
from ekg.vedana.elements import Edge, Node
from ekg.vedana.model import DataModel
from ekg.vedana.notices import Notices

__all__ = ["DataModel", "Edge", "Node", "golden_set"]


def golden_set(session: SyncSession) -> list[dict[str, Any]]:
    """The golden questions, read from Grist, with the columns of eval_gds."""
    return Documents(session.settings, session.credentials).golden_set(Notices())
