"""Raw rows in, graph elements out. No I/O."""
