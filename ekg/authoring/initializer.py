"""What `init` does: drafts mappings from a source, and sets up a folder that is ready for its first run."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ekg.authoring.apply import apply_document
from ekg.authoring.document import MAPPING_FILE
from ekg.authoring.inference import Choice, Draft, draft_mappings
from ekg.authoring.inference.address import Address
from ekg.authoring.last_applied import record_applied
from ekg.authoring.reader import read_document
from ekg.authoring.workspace_setup import NewWorkspace, configured_variables, credentials_of, new_workspace
from ekg.db.registry import SqlRegistry
from ekg.errors import EkgError, MappingError, SettingsError
from ekg.model.mapping import DataSource
from ekg.settings.tls import Mode, mode_of
from ekg.sources.factory import open_session
from ekg.sources.session import Session
from ekg.store.connect import migrate_database

DRY_RUN_HINT = "To see a new draft, add --dry-run."

_NEEDS_PASSWORD = re.compile(r"no password supplied|using password: NO|Login failed for user|DPY-4001")


class Initializer:
    """`ask_password` is called once, if the address has none and the server wants one."""

    def __init__(self, address: Address, env_file: Path, ask_password: Callable[[], str] | None = None) -> None:
        self._address = address
        self._env_file = env_file
        self._ask_password = ask_password
        self._given = configured_variables(env_file)
        queries = self._given.get("EKG_QUERIES_FILE")
        self._registry = SqlRegistry(env_file.parent / Path(queries).expanduser() if queries else None)
        self._login = dict(address.login)
        self._stored = None
        if address.is_server:
            self._stored = credentials_of(self._given, env_file.parent).find(address.source.name)
        if self._stored and self._login.items() <= self._stored.items():
            self._login = self._stored
            if (mode_of(address.tls) or Mode.DISABLE) >= Mode.REQUIRE and not mode_of(self._stored):
                raise SettingsError(
                    f"The URL asks for TLS, and the secret '{address.source.name}', which has the login, does not. "
                    f"Add {', '.join(address.tls)} to that secret, so that every connection is held to it."
                )
        else:
            self._login |= address.tls

    def draft(self, choice: Choice) -> Draft:
        """Reads the source, and writes nothing."""
        try:
            return self._draft(choice)
        except MappingError as error:
            if self._ask_password and "password" not in self._login and _NEEDS_PASSWORD.search(str(error)):
                self._login = self._login | {"password": self._ask_password()}
                self._ask_password = None
                return self.draft(choice)
            # The remedies speak of the meta database's columns, and there is none yet.
            advice = " Check the URL and its login." if self._address.is_server else " Check SOURCE."
            message = re.sub(r" Check its (host|database_name)\b.*", advice, str(error))
            raise EkgError(message[:1].upper() + message[1:]) from error

    def set_up(self, draft: Draft) -> NewWorkspace:
        """Write the files and apply the draft. If that fails, the folder is left as it was."""
        secrets = {self._address.source.name: self._login} if self._login and self._login != self._stored else {}
        data = [] if self._address.is_server else [Path(self._address.source.database_name or "")]
        with new_workspace(self._env_file.parent, secrets, env_name=self._env_file.name, data=data) as made:
            path = made.write(MAPPING_FILE, draft.text)
            settings, document = made.settings, read_document(draft.text)
            for role in ("meta", "run"):
                # An older schema may serve other tenants, so its upgrade is left to `migrate`.
                is_server = not getattr(settings, f"{role}_db_path")
                if is_server and migrate_database(role, settings, dry_run=True).found is None:
                    migrate_database(role, settings)
                    made.migrated.append(role)
            changes = apply_document(settings, document, dry_run=True, allow_mass_delete=True)
            if lost := [f"{change.kind} {change.name}" for change in changes if change.action != "add"]:
                raise SettingsError(
                    f"The meta database has definitions that the draft would replace, such as the {lost[0]}. "
                    f"Edit what `ekg-etl dump` gives, or choose another GSR_INST_ID or --name. {DRY_RUN_HINT}"
                )
            apply_document(settings, document)
            record_applied(settings, path, draft.text.encode(), document)
        return made

    def _draft(self, choice: Choice) -> Draft:
        source = self._address.source
        if "password" in self._login and "username" not in self._login and self._login != self._stored:
            # The driver would choose the same, but a scheduler's run may have another user.
            default = os.environ.get("PGUSER") if source.driver_module.startswith("psycopg") else None
            self._login = self._login | {"username": default or getpass.getuser()}
        source = replace(source, secret_ref=source.name if self._login else None)
        return draft_mappings(source, self._connect, self._registry, choice, has_tenant="GSR_CLIENT_ID" in self._given)

    def _connect(self, source: DataSource) -> Session:
        return open_session(source, dict(self._login), self._registry, self._env_file.parent)
