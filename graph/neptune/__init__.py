"""Amazon Neptune."""

from graph.neptune.target import NeptuneTarget

__all__ = ["NeptuneTarget"]
