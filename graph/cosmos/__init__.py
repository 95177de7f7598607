"""Azure Cosmos DB, through its Gremlin API."""

from graph.cosmos.target import CosmosTarget

__all__ = ["CosmosTarget"]
