"""Secret providers, and everything that the standard module of this name offers.

When the checkout is first on `sys.path`, this package hides the standard `secrets`, which numpy and others import.
"""

import sysconfig
from importlib.machinery import SourceFileLoader
from types import ModuleType

_standard = ModuleType(__name__)
SourceFileLoader(__name__, f"{sysconfig.get_path('stdlib')}/secrets.py").exec_module(_standard)
globals().update({name: getattr(_standard, name) for name in _standard.__all__})

from .base import ChainedSecretsProvider, SecretsProvider, build_secrets_chain  # noqa: E402

__all__ = ["ChainedSecretsProvider", "SecretsProvider", "build_secrets_chain"]
__all__ += _standard.__all__
