"""Tries a mapping's table, columns and SQL on its source, without reading a row."""

from __future__ import annotations

import logging
from contextlib import suppress

from ekg.authoring.document import Document
from ekg.authoring.file_values import mapping_values
from ekg.authoring.meta_reader import dump_document
from ekg.authoring.passwords import hide_passwords, restore_passwords
from ekg.errors import EkgError
from ekg.model.faults import Fault, find_faults, refusals
from ekg.model.file_terms import in_file_terms
from ekg.model.mapping import Mapping, Scope
from ekg.settings import Settings
from ekg.shape.shaper import Shaper
from ekg.store.runs import utc_now
from ekg.sync.reader import Reader
from ekg.sync.session import SyncSession

log = logging.getLogger(__name__)


class SourceCheck:
    """Only new and changed mappings are checked, so a broken one that is already stored does not block other edits."""

    def __init__(self, settings: Settings) -> None:
        stored = Document()
        # An error in the meta database is reported later, when the file is applied.
        with suppress(EkgError):
            stored = dump_document(settings)
        self._stored = {mapping.name: _comparable(mapping) for mapping in stored.mappings}
        self._sources = {source.name: source for source in stored.sources}
        self._scope = Scope(settings.gsr_client_id, settings.gsr_inst_id, stored.snapshot or utc_now())
        self._session = SyncSession(settings, read_only=True)
        self._unreachable: set[str] = set()

    def faults(self, mapping: Mapping) -> list[Fault]:
        """The faults that only the source can show. An unreachable source just gets a warning, since mappings are
        often applied from a machine that has no access to it.
        """
        source = mapping.table.source
        if source.name in self._unreachable or self._stored.get(mapping.name) == _comparable(mapping):
            return []
        try:
            sources = self._session.sources
            # The readers below get this session, which has the stored passwords.
            sources.session(restore_passwords(source, self._sources.get(source.name)))
            faults = find_faults(
                mapping, lambda candidate: Reader(candidate, sources.relation(candidate, self._scope), "")
            )
        except EkgError as error:
            self._unreachable.add(source.name)
            log.warning(
                "The tables and columns of source %s were not checked. %s", source.name, in_file_terms(str(error))
            )
            return []
        return [fault for fault in faults if _is_well_formed(fault.candidate)]

    def close(self) -> None:
        self._session.close()


def _is_well_formed(mapping: Mapping) -> bool:
    with refusals() as messages:
        Shaper(mapping, "")
    return not messages


def _comparable(mapping: Mapping) -> object:
    return mapping_values(mapping, tags=()), hide_passwords(mapping.table.source)
