"""Any DB-API 2.0 module that has no session of its own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import product
from typing import Any

from ekg.errors import MappingError
from ekg.sources.dialects import GENERIC
from ekg.sources.fragments import doubled_outside_quotes
from ekg.sources.paramstyles import MARKS, as_typed, doubled
from ekg.sources.server import ServerSession
from ekg.sources.session import VALUE_ERRORS

_LOGIN = ("host", "port", "database", "user", "password")


class GenericSession(ServerSession):
    """connect() gets the keywords that DB-API suggests, and all extra_params except those that begin with ekg_."""

    knows_types = False

    def _connect(self, secret: dict[str, Any]) -> Any:
        self._module = module = import_module(self.source.driver_module)
        is_db_api = hasattr(module, "connect") and hasattr(module, "Error")
        if not is_db_api or getattr(module, "paramstyle", None) not in MARKS:
            raise MappingError(
                f'data source {self.source.name}: "{self.source.driver_module}" is not a DB-API 2.0 module, which has '
                "connect, Error and paramstyle. Name the driver's module that has, such as its .dbapi."
            )
        self.errors = (module.Error, OSError, *VALUE_ERRORS)
        self.paramstyle = module.paramstyle
        options = dict(self.source.extra_params)
        self._choose_dialect(options.pop("ekg_dialect", GENERIC))
        quotes, names = options.pop("ekg_quotes", self.traits.quotes), options.pop("ekg_names", {})
        if not (isinstance(quotes, str) and len(quotes) in (1, 2)):
            raise ValueError('ekg_quotes is not what opens and closes a name, such as "[]"')
        if not (isinstance(names, dict) and names.keys() <= set(_LOGIN)):
            raise ValueError(f"ekg_names is not an object with some of the keys {', '.join(_LOGIN)}")
        self.traits = replace(self.traits, quotes=quotes)
        return module.connect(**(self._login(secret, **names) | options))

    def _begin(self) -> None:
        if "%" in MARKS[self.paramstyle]:
            self._detect_percent_escape()
        super()._begin()

    def _detect_percent_escape(self) -> None:
        """DB-API leaves open how a percent sign is written, and a wrong guess would change a row_filter's meaning."""
        # Some drivers accept pyformat's named placeholders only in a statement that has no other percent sign.
        own = self.paramstyle
        for paramstyle, escape in product((own, "format"), (doubled, as_typed, doubled_outside_quotes)):
            self.paramstyle, self.escape = paramstyle, escape
            with suppress(*self.errors):
                if [tuple(row) for row in self.query_before_snapshot("percent_signs", 1)] == [("%", 2)]:
                    return
        self.paramstyle, self.escape = own, doubled

    def _column_type(self, column: Sequence[Any]) -> str:
        """DB-API does not tell whole numbers from others, so only text can be looked up by key."""
        return "text" if column[1] is not None and column[1] == getattr(self._module, "STRING", None) else "other"

    def _may_pass(self, error: Exception) -> bool:
        return isinstance(error, OSError) or isinstance(error.__cause__, OSError) or super()._may_pass(error)
