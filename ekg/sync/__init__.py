"""The engine: capture the sources' changes, plan what they mean for the graph, and apply the plan."""
