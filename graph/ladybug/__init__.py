"""LadybugDB, a graph in one file."""

from graph.ladybug.target import LadybugTarget

__all__ = ["LadybugTarget"]
