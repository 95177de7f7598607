"""A session with its plug-ins. Nothing of Vedana or of embeddings is imported for a run that has none."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ekg.errors import SettingsError
from ekg.sync.listener import WriteListener
from ekg.sync.metadata import Metadata
from ekg.sync.session import SyncSession

if TYPE_CHECKING:
    from ekg.sync.context import RunContext
    from ekg.sync.owners import Owners


class Workspace(SyncSession):
    @cached_property
    def metadata(self) -> Metadata:
        if self.settings.is_vedana:
            from ekg.vedana.job import VedanaJob

            return VedanaJob(self)
        if self.settings.ekg_vedana:
            raise SettingsError(
                "EKG_VEDANA is true, and no Grist data model is named. Set GRIST_DATA_MODEL_DOC_ID, "
                f"or check that Vedana's .env is in {self.settings.home} and can be read."
            )
        return Metadata()

    def open_listener(self, context: RunContext, owners: Owners) -> WriteListener:
        has_texts = any(item.embeddable for owner in owners.ours for item in owner.output_schema.properties)
        if self.settings.vector_store != "vedana" and not (has_texts and self.settings.embedder != "none"):
            return WriteListener()
        from ekg.embeddings.listener import VectorListener

        return VectorListener(self, context, owners)
