"""The data source of the data model's mappings: it extracts, normalises and deduplicates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ekg.db.registry import SqlRegistry
from ekg.errors import MappingError, SettingsError
from ekg.model.mapping import SourceTable
from ekg.model.refusal import Refusal
from ekg.settings import Settings
from ekg.sources.grist.cells import CellError
from ekg.sources.grist.coverage import emptied_loss, hidden_loss, row_count
from ekg.sources.grist.memory import MemorySession
from ekg.vedana.deduplicate import Deduplicated
from ekg.vedana.documents import Documents
from ekg.vedana.elements import Edge, Node
from ekg.vedana.extensions import call_extension
from ekg.vedana.extraction import Extract, Extraction
from ekg.vedana.model import SOURCE, DataModel
from ekg.vedana.notices import Notices
from ekg.vedana.values import cast, cleaned


class VedanaData:
    """All rows of one run, read once. Mappings are keyed by table_name. One that is in `failures` must not be read."""

    def __init__(
        self,
        settings: Settings,
        documents: Documents,
        model: DataModel,
        notices: Notices,
        was_loaded: Callable[[str], bool],
    ) -> None:
        if not (documents.has("data") or settings.ekg_vedana_source):
            raise SettingsError("The data model has no data. Set GRIST_DATA_DOC_ID or GRIST_DATA_FILE.")
        self._settings, self._model = settings, model
        self._clean: Callable[[Any], Any] = cleaned if settings.ekg_vedana_clean_strings else lambda value: value
        # A prepare function may build any element from any other, so every mapping then depends on all tables.
        self._needs_all = bool(settings.ekg_vedana_prepare_nodes or settings.ekg_vedana_prepare_edges)
        mappings = [mapping.table.name for mapping in model.mappings()]
        extract = Extract()
        self.is_restricted = False
        """Whether access rules may be hiding a part of the Data document."""
        try:
            if documents.has("data"):
                with documents.open("data") as document:
                    extract = Extraction(model, notices, self._clean).read(document)
                    self.is_restricted = document.is_restricted()
            self._prepare(extract)
        except MappingError as error:
            extract = Extract(failures=dict.fromkeys(mappings, str(error)))
        self.deduplicated = Deduplicated(model, extract, notices)
        self.failures = extract.failures
        self._profiles = extract.profiles
        self.absent: set[str] = set()
        """The mappings that have nothing to read, and never had."""
        for name in mappings if documents.has("data") else ():
            if name in extract.with_input or name in self.failures or self.deduplicated.count(name):
                continue
            lack = "no such table" if name.startswith("Anchor_") else "neither this table nor a link column"
            if was_loaded(name):
                self.failures[name] = (
                    f"{name}: the Data document has {lack} any more, so nothing was deleted. "
                    "Bring it back, or remove its row from the data model."
                )
            else:
                self.absent.add(name)
                notices.add(
                    "missing_table", name, f"the data model has a row for it, but the Data document has {lack}."
                )
        extract.fail_dependent_links()
        if self.failures and self._needs_all:
            self.failures = dict.fromkeys(mappings, next(iter(self.failures.values()))) | self.failures

    def profiles(self, mapping: str) -> dict[str, Any]:
        """The profiles of the tables that a mapping depends on. Any table may hold a link, or one of its ends."""
        needs_all = self._needs_all or mapping.startswith("Link_")
        return {name: profile for name, profile in self._profiles.items() if needs_all or name == mapping}

    def _prepare(self, extract: Extract) -> None:
        settings = self._settings
        if settings.ekg_vedana_source:
            for element in call_extension(settings, "ekg_vedana_source", self._model, Node, Edge):
                (extract.nodes if isinstance(element, Node) else extract.edges).append(element)
        if settings.ekg_vedana_clean_strings or settings.ekg_vedana_cast_dtypes:
            elements: list[Node | Edge] = [*extract.nodes, *extract.edges]
            for element in elements:
                self._normalise(element)
        if extract.failures and self._needs_all:
            raise MappingError(next(iter(extract.failures.values())))
        if settings.ekg_vedana_prepare_nodes:
            extract.nodes = call_extension(settings, "ekg_vedana_prepare_nodes", extract.nodes, Node)
        if settings.ekg_vedana_prepare_edges:
            extract.edges = call_extension(settings, "ekg_vedana_prepare_edges", extract.edges, Edge)

    def _normalise(self, element: Node | Edge) -> None:
        clean = self._clean
        if isinstance(element, Node):
            element.node_id = clean(element.node_id)
            described = self._model.anchors.get(element.node_type, {})
        else:
            element.from_node_id, element.to_node_id = clean(element.from_node_id), clean(element.to_node_id)
            described = self._model.sentences.get(element.edge_label, {})
        element.attributes = {name: clean(value) for name, value in element.attributes.items()}
        if not self._settings.ekg_vedana_cast_dtypes:
            return
        for name in [name for name in element.attributes if name in described]:
            try:
                if (value := cast(element.attributes.pop(name), described[name]["dtype"])) is not None:
                    element.attributes[name] = value
            except Refusal as refusal:
                element.fault = element.fault or CellError(str(refusal), name)


class DataSession(MemorySession):
    loss_fails_mapping = True

    def __init__(self, data: VedanaData, settings: Settings) -> None:
        super().__init__(SOURCE, {}, SqlRegistry(settings.ekg_queries_file), settings.home)
        self._data = data
        self._prefix = settings.ekg_id_prefix
        self._numbers: dict[str, int] = {}

    def table(self, schema: str | None, name: str) -> str:
        """Tables are numbered, since SQLite would not tell two nouns apart by their case."""
        if name in self._data.failures:
            raise MappingError(self._data.failures[name])
        if name not in self._numbers:
            self.load(str(len(self._numbers)), self._data.deduplicated.columns(name, self._prefix))
            self._numbers[name] = len(self._numbers)
        return self.quote(str(self._numbers[name]))

    def coverage(self, table: SourceTable, relation: str) -> dict[str, Any]:
        name = table.table_name or ""
        return {"name": name, "rows": self._data.deduplicated.count(name), "tables": self._data.profiles(name)}

    def coverage_loss(self, before: dict[str, Any], now: dict[str, Any]) -> str | None:
        """Checks columns too. A hidden one raises no error here: it changes ids, or removes properties or links."""
        for name, old in before.get("tables", {}).items():
            if name in self._data.failures:  # It holds back the mappings that need it.
                continue
            new = now["tables"].get(name)
            if self._data.is_restricted and (loss := hidden_loss(name, old, new, with_columns=True)):
                return loss
            if new and (loss := emptied_loss(name, row_count(old), row_count(new))):
                return loss
        # Rows from EKG_VEDANA_SOURCE have no table, so the mapping's own count is checked too. But if the user has
        # removed the Data document from the settings, losing its rows is intended.
        has_same_tables = before.get("tables", {}).keys() == now["tables"].keys()
        return emptied_loss(now["name"], before.get("rows", 0), now["rows"]) if has_same_tables else None
