"""Memgraph."""

from graph.memgraph.target import MemgraphTarget

__all__ = ["MemgraphTarget"]
