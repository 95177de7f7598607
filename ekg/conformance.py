"""The conformance suite on the graph that the environment names.

    EKG_CONFORMANCE=write EKG_GRAPH_TARGET=... EKG_TARGET_ENDPOINT=... pytest --noconftest --pyargs ekg.conformance

No env file is read, since that names the graph in daily use.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NoReturn
from uuid import UUID

import pytest

from ekg.errors import EkgError
from ekg.settings import Settings
from ekg.workspace import Workspace
from graph import GraphTarget, conformance
from graph.errors import GraphError


class TestConfiguredTarget(conformance.TargetConformance):
    @pytest.fixture
    def target(self) -> Iterator[GraphTarget]:
        if os.environ.get("EKG_CONFORMANCE") != "write":
            _refuse("The suite writes to the graph and deletes from it. Set EKG_CONFORMANCE=write to allow that.")
        try:
            with _workspace() as workspace:
                _check_empty(workspace.target)
                yield workspace.target
        except (EkgError, GraphError) as error:
            _refuse(str(error))
        # On a new connection: a test that failed may have left a bulk load open.
        with _workspace() as workspace:
            _clear(workspace.target)


def _workspace() -> Workspace:
    # Settings need a tenant, but no store is opened.
    return Workspace(Settings(gsr_client_id=UUID(int=0), gsr_inst_id=UUID(int=0)), read_only=True)


def _check_empty(target: GraphTarget) -> None:
    if not target.reads_back or type(target).labels is GraphTarget.labels:
        _refuse("The target cannot show that its graph is empty. Give it fetch, scan, is_empty and labels.")
    for edges in False, True:
        for label in target.labels(edges):
            if not target.is_empty(label, edges):
                _refuse(
                    f"The graph is not empty: it has {label!r} elements. Point EKG_TARGET_ENDPOINT at an empty one."
                )


def _clear(target: GraphTarget) -> None:
    for edges in True, False:
        for label in list(target.labels(edges)):
            for batch in list(target.scan(label, edges)):
                target.delete_batch(batch)


def _refuse(message: str) -> NoReturn:
    pytest.exit(message, returncode=2)
