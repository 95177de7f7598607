"""Values of a megabyte, for the targets whose servers limit a request."""

from graph.records import Batch, Kind

DOC, CITES = Kind("Doc"), Kind("CITES", "Doc", "Doc")


def check_large_values(target, count, size=10**6):
    """They go in as one batch, and come back whole. Writes and deletes that carry no value work on them too."""
    ids = [f"d{number}" for number in range(count)]
    bodies = {key: key.ljust(size, "x") for key in ids}
    edges = Batch(CITES, [f"e{key}" for key in ids], ids, ids[::-1])
    target.write_batch(Batch(DOC, ids, columns={"body": list(bodies.values())}, types={"body": "String"}, new=True))
    target.write_batch(Batch(DOC, ids, columns={"title": ids}, types={"title": "String"}))
    target.write_batch(edges)
    intact = [doc.id for doc in target.fetch(Batch(DOC, ids)) if doc.props == {"body": bodies[doc.id], "title": doc.id}]
    assert sorted(intact) == sorted(ids)
    assert sum(map(len, target.scan("CITES", True))) == count
    target.delete_batch(Batch(DOC, ids))
    assert target.is_empty("Doc", False)
