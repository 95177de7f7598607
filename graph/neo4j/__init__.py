"""Neo4j."""

from graph.neo4j.target import Neo4jTarget

__all__ = ["Neo4jTarget"]
