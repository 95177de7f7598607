"""The statements of queries.ini, and connections. Both the stores and the sources use them."""
