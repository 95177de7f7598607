"""Secrets from credentials.ini, one section for each ref."""

from __future__ import annotations

import configparser
import logging
import os
import re
import shlex
import stat
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from .base import SecretsError, SecretsProvider
from .keys import CONNECTION_KEYS, tls_key

log = logging.getLogger(__name__)

_VALUE = re.compile(r"""(["']?)(?P<bare>.*?)\1(\s+[#;].*)?""")


class IniSecretsProvider(SecretsProvider):
    """Reads the first file that exists: `credentials_file` or `EKG_CREDENTIALS_FILE`, then credentials.ini in
    `home`, in the working folder and in ~/.ekg.

    A password is the rest of its line, as typed: `%`, `#`, `;` and quotes have no special meaning in it.
    """

    def __init__(self, credentials_file: Path | str | None = None, home: Path | None = None, **options: Any) -> None:
        super().__init__(**options)
        folders = (home or Path.cwd(), Path.cwd(), Path(os.path.expanduser("~/.ekg")))
        self._candidates = list(dict.fromkeys(folder / "credentials.ini" for folder in folders))
        if named := credentials_file or os.environ.get("EKG_CREDENTIALS_FILE"):
            self._candidates.insert(0, Path(os.path.expanduser(named)))
            if not os.path.exists(self._candidates[0]):
                log.warning("There is no credentials file at %s. Check EKG_CREDENTIALS_FILE.", named)
        self.path = next(filter(os.path.exists, self._candidates), None)

    def resolve(self, ref: str) -> dict[str, Any] | None:
        secret = dict(self._sections.get(ref, {}))
        for key, value in secret.items():
            if (match := _VALUE.fullmatch(value)) and match["bare"] != value:
                if _can_strip(key, match["bare"]):
                    secret[key] = match["bare"]
                else:
                    log.warning(
                        "The %s of [%s] in %s is used as typed. Remove any quotes or comment that are not part of it.",
                        key,
                        ref,
                        self.path,
                    )
        return secret or None

    def explain_miss(self, ref: str) -> str:
        if self.path is None:
            return f"no file at {' or '.join(map(str, self._candidates))}"
        if ref in self._sections:
            return f"that section of {self.path} is empty"
        nearest = get_close_matches(ref, self._sections, n=1, cutoff=0.8)
        return f"{self.path} has no such section" + (f"; the nearest is [{nearest[0]}]" if nearest else "")

    @cached_property
    def _sections(self) -> dict[str, dict[str, str]]:
        if self.path is None:
            return {}
        parser = _parse(self.path)
        if os.name == "posix" and self.path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            log.warning("Other users can read %s. Run: chmod 600 %s", self.path, shlex.quote(str(self.path)))
        return {name.strip(): {key: value for key, value in parser.items(name) if value} for name in parser.sections()}


def _can_strip(key: str, value: str) -> bool:
    """Whether surrounding quotes and a trailing comment may be removed. In a password they may be part of it."""
    return key in ("username", *CONNECTION_KEYS) or not (tls_key(key, value) or "password").endswith("password")


def _parse(path: Path) -> configparser.ConfigParser:
    """The parser's own errors quote the line, which may be a password. Only its number is passed on."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        with path.open(encoding="utf-8-sig") as lines:
            # Stripped, or an indented key would be read as more of the value above it.
            parser.read_file(line.strip() for line in lines)
    except OSError as error:
        problem = f"{error.strerror}. Make it a file that this user can read."
    except UnicodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8."
    except configparser.MissingSectionHeaderError as error:
        problem = f"line {error.lineno} is outside any section. Put a line such as [prod/meta-db] above it."
    except configparser.ParsingError as error:
        problem = f"line {error.errors[0][0]} is neither [ref] nor key = value. Mend it, or start it with #."
    except (configparser.DuplicateSectionError, configparser.DuplicateOptionError) as error:
        problem = f"line {error.lineno} repeats an earlier section or key. Keep one of the two."
    else:
        return parser
    raise SecretsError(f"Cannot read {path}: {problem}")
