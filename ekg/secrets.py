"""The top-level `secrets` folder, under a name that the standard module cannot hide.

Its modules are importable from here, as in `from ekg.secrets.base import SecretsProvider`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from ekg.root import root_file

if TYPE_CHECKING:
    from secrets.base import ChainedSecretsProvider

__path__ = [str(root_file("secrets"))]

if TYPE_CHECKING:
    from secrets import keys as keys
else:
    keys = import_module(f"{__name__}.keys")


def secrets_chain(providers: Sequence[str], **options: Any) -> ChainedSecretsProvider:
    """The chain of these providers. It, and this function, raise `RuntimeError` with a message fit to show."""
    base = import_module(f"{__name__}.base")
    # A user's provider says `from secrets.base import ...`. That must also work where the standard module leads,
    # and give the very error classes that the chain catches.
    if vars(import_module("secrets")).setdefault("__path__", __path__) == __path__:
        sys.modules["secrets.base"] = base
    return cast("ChainedSecretsProvider", base.build_secrets_chain(providers, **options))
