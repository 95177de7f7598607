"""The contract of whatever turns texts into vectors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ekg.errors import EkgError
from ekg.settings import Settings
from ekg.settings.credentials import Credentials

Vector = list[float]


class TextRefused(EkgError):
    """The embedder would not take these texts, but may take others. The message holds none of them."""


class Embedder(ABC):
    """Made in every run, so it loads and connects only in `embed`. A failure is an `EkgError`."""

    is_remote: ClassVar[bool] = True
    """Whether texts leave this process. If so, classified ones are withheld unless the user allows it."""

    default_model: ClassVar[str] = ""

    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self.settings = settings
        self.credentials = credentials
        self.model = settings.embeddings_model or self.default_model
        self.dimension = settings.embeddings_dim
        """The length that was asked for. None leaves it to the model."""

    @property
    def identity(self) -> str:
        """Vectors are comparable only under one identity. When it changes, every text is embedded again."""
        return f"{self.settings.embedder}:{self.model}" + (f":{self.dimension}" if self.dimension else "")

    def check(self) -> None:  # noqa: B027
        """Raise if `embed` is sure to fail. It loads no model and sends no text."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> list[Vector]:
        """One vector for each text, in order. There are at most EMBEDDINGS_MAX_BATCH_SIZE, and none is blank."""
