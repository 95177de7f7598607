"""A run's settings: from the environment, then ekg.env, then the defaults."""

from __future__ import annotations

import logging
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic import ConfigDict, ValidationError

from ekg.errors import SettingsError, did_you_mean
from ekg.settings.embeddings import EmbeddingSettings
from ekg.settings.engine import (
    GraphSettings,
    PrivacySettings,
    RunSettings,
    ServiceSettings,
    StoreSettings,
    TenantSettings,
)
from ekg.settings.grist import GristSettings, vedana_variables

ENV_FILE = "ekg.env"
_TARGET_PREFIX = "ekg_target_"
# The env provider reads these for the ref `ekg-target`. Settings travel to workers, so they must not hold them.
_LOGIN = ("_username", "_password")

log = logging.getLogger(__name__)

# What the last env file added to os.environ, so that it cannot outrank the next one.
_exported: dict[str, str] = {}


# Pydantic lists the fields of the last base first, and so does the reference.
class Settings(
    GristSettings,
    EmbeddingSettings,
    ServiceSettings,
    GraphSettings,
    StoreSettings,
    PrivacySettings,
    RunSettings,
    TenantSettings,
):
    """Each field is the variable of that name in upper case. Arguments outrank the environment.

    Paths are absolute. `model_fields_set` tells what was given. Bad values raise one `SettingsError`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    _target_variables: dict[str, str]

    def __init__(self, **fields: Any) -> None:
        variables = _variables()
        # $HOME is not the setting `home`.
        given = {name: value for name, value in variables.items() if name in type(self).model_fields and name != "home"}
        try:
            super().__init__(**_default_to_memgraph_uri(given | fields))
        except ValidationError as error:
            problems = dict.fromkeys(_problem(str(item["loc"][0]), item["type"]) for item in error.errors())
            raise SettingsError("\n".join(problems)) from None
        self._target_variables = {
            name: value
            for name, value in variables.items()
            if name.startswith(_TARGET_PREFIX) and not name.endswith(_LOGIN)
        }

    @property
    def vector_store(self) -> str:
        """A Grist data model's pgvector store is always the one with the tables that the chat reads."""
        if self.is_vedana and (self.ekg_vector_store or (self.db_conn_uri and "pgvector")) == "pgvector":
            return "vedana"
        return self.ekg_vector_store or "duckdb"

    @property
    def vector_file(self) -> Path:
        return self.vector_db_path or self.home / "vectors.duckdb"

    @property
    def embedder(self) -> str:
        return self.ekg_embedder or ("openai" if self.is_vedana or self.ekg_embeddings_url else "onnx")

    @property
    def default_threshold(self) -> float | None:
        return 0.8 if self.embeddings_threshold is None and self.is_vedana else self.embeddings_threshold

    def target_options(self) -> dict[str, str]:
        """Every `EKG_TARGET_*` variable that is set, in lower case and without that prefix, and `gcp_project`."""
        options = dict(self._target_variables)
        for name in self.model_fields_set:
            if name.startswith(_TARGET_PREFIX) or name == "gcp_project":
                options.pop(name, None)
                if (value := getattr(self, name)) is not None:
                    options[name] = str(value).lower() if isinstance(value, bool) else str(value)
        return {name.removeprefix(_TARGET_PREFIX): value for name, value in options.items()}


def load_settings(env_file: Path | None = None) -> Settings:
    """The settings of the environment and of `env_file`, by default ekg.env in the working folder if it is there.

    The file's variables are added to `os.environ`, where secret providers and cloud clients look for theirs.
    So are those of a .env of Vedana's beside it, which it outranks.
    """
    path = Path(env_file or ENV_FILE).absolute()
    problems = export_variables(path, must_exist=bool(env_file))[1]
    try:
        settings = Settings(home=path.parent)
    except SettingsError as error:
        problems.append(str(error))
        if not (path.exists() or {"gsr_client_id", "gsr_inst_id"} & _variables().keys()):
            problems.append(f"There is no {path}. Go to the folder that has it, or start with: ekg-etl init SOURCE")
    if problems:
        raise SettingsError("\n".join(problems))
    return settings


def export_variables(path: Path, must_exist: bool) -> tuple[set[str], list[str]]:
    """Put the files' variables in the environment, in place of earlier files'. Give their names, and what is wrong."""
    for name, value in _exported.items():
        if os.environ.get(name) == value:
            del os.environ[name]
    _exported.clear()

    variables, problems = _read(path) if must_exist or path.exists() else ({}, [])
    for name, value in (vedana_variables(path.parent) | variables).items():
        try:
            if value and not os.environ.get(name, "").strip():
                os.environ[name] = _exported[name] = value
        except UnicodeEncodeError:
            problems.append(f"{name} in {path} has characters that this locale lacks. Run with PYTHONUTF8=1.")
    return set(_exported), problems


def _default_to_memgraph_uri(given: dict[str, Any]) -> dict[str, Any]:
    """Under a Grist data model, MEMGRAPH_URI names the graph unless our own variables do."""
    has_model = given.get("grist_data_model_doc_id") or given.get("grist_data_model_file")
    is_bolt = str(given.get("ekg_graph_target", "memgraph")).lower() in ("memgraph", "neo4j")
    if has_model and is_bolt and given.get("memgraph_uri"):
        return {"ekg_graph_target": "memgraph", "ekg_target_endpoint": given["memgraph_uri"]} | given
    return given


def _variables() -> dict[str, str]:
    """The environment by lower-case name, without what is empty."""
    return {name.lower(): value.strip() for name, value in os.environ.items() if name.isupper() and value.strip()}


def _read(path: Path) -> tuple[dict[str, str], list[str]]:
    """The variables of an env file, and what is wrong in it. No line is quoted, since it may hold a password."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            lines = list(parse_stream(stream))
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Name a readable file with --env-file.") from None
    except UnicodeError:
        raise SettingsError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None

    known = [name.upper() for name in Settings.model_fields if name != "home"]
    variables: dict[str, str] = {}
    problems: list[str] = []
    for line in lines:
        if line.key is None and not line.error:
            continue
        text = line.original.string
        if line.key is None or line.value is None or "\0" in text or not re.fullmatch(r"[\w.-]+", line.key):
            # The parser counts from the blank lines before a statement.
            number = line.original.line + text.removesuffix(text.lstrip()).count("\n")
            problems.append(f"Line {number} of {path} is not NAME=value. Mend it, or start it with #.")
            continue
        name = line.key.upper() if line.key.upper() in known else line.key
        if name not in known and (nearest := get_close_matches(name.upper(), known, n=1, cutoff=0.9)):
            # Going on without one of these could write clear values.
            report = problems.append if nearest[0].lower() in PrivacySettings.model_fields else log.warning
            report(f"{name} in {path} is not a setting. Did you mean {nearest[0]}?")
        if name in known and re.search(r"[\a\b\f\n\r\t\v]", line.value.strip()):
            problems.append(f'{name} in {path} has a control character, as "\\n" or "\\t" gives. Use single quotes.')
        elif re.fullmatch("[\u201c\u201e\u2018].*[\u201d\u201c\u2019]", line.value):
            problems.append(f"{name} in {path} is in typographic quotes. Use straight ones.")
        else:
            variables[name] = line.value
    return variables, problems


def _problem(name: str, kind: str) -> str:
    """One line on a bad field. The value is left out, since a password may have been pasted in its place."""
    if name not in Settings.model_fields:
        return f'There is no setting "{name}".{did_you_mean(name, Settings.model_fields)}'
    wanted = Settings.model_fields[name].description or "text"
    if kind == "missing":
        return f"{name.upper()} is not set. Set it, in the environment or in {ENV_FILE}, to {wanted}."
    return f"{name.upper()} is not valid. Set it to {wanted}."
