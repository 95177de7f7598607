"""What Neo4j and Memgraph share: the Bolt client, and Cypher."""
