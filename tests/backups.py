"""Backups of a `Site`'s graph and run database. Each function takes one, and gives what restores it."""

_COPY = "CREATE (n{labels}) SET n = $properties RETURN elementId(n)"
_LINK = "MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b CREATE (a)-[e:`{kind}`]->(b) SET e = $properties"


def back_up_graph(site):
    if site.fields["ekg_graph_target"] not in ("ladybug", "neo4j"):
        return _back_up_through_target(site)
    if not site.neo4j:
        saved = graph_file(site).read_bytes()
        return lambda: graph_file(site).write_bytes(saved)
    query = site.neo4j.query
    nodes = query("MATCH (n) RETURN elementId(n), labels(n), properties(n)")
    edges = query("MATCH (a)-[e]->(b) RETURN elementId(a), elementId(b), type(e), properties(e)")

    def restore():
        query("MATCH (n) DETACH DELETE n")
        copies = {}
        for key, labels, properties in nodes:
            ((copies[key],),) = query(_COPY.format(labels="".join(f":`{x}`" for x in labels)), properties=properties)
        for a, b, kind, properties in edges:
            query(_LINK.format(kind=kind), a=copies[a], b=copies[b], properties=properties)

    return restore


def _back_up_through_target(site):
    nodes, edges = site.graph()
    with site.target() as target:
        stamps = target.read_stamps()

    def restore():
        held, _ = site.graph()
        with site.target() as target:
            for node_id in held:
                target.delete_vertex(node_id)
            for node_id, node in nodes.items():
                target.upsert_node(node_id, *node)
            for edge_id, edge in edges.items():
                target.upsert_edge(edge_id, *edge)
            for name, stamp in stamps.items():
                target.write_stamp(name, stamp)

    return restore


def back_up_run_database(site):
    if not site.postgres:
        saved = site.fields["run_db_path"].read_bytes()
        return lambda: site.fields["run_db_path"].write_bytes(saved)
    listed = site.store("run", "SELECT tablename FROM pg_tables WHERE schemaname = 'run'")
    # The tables that others refer to come first.
    tables = sorted((name for (name,) in listed), key=lambda name: name not in ("load_run", "applied_mapping"))
    rows = [site.store("run", f"SELECT coalesce(json_agg(t), '[]')::text FROM run.{name} t")[0][0] for name in tables]
    counters = site.store("run", "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'run'")
    script = [f"TRUNCATE {', '.join(f'run.{name}' for name in tables)}"]
    script += [f"INSERT INTO run.{name} SELECT * FROM json_populate_recordset(NULL::run.{name}, %s)" for name in tables]
    script += [f"SELECT setval('run.{name}', {value or 1})" for name, value in counters]
    return lambda: site.store("run", ";".join(script), *rows)


def graph_file(site):
    return site.folder / site.fields["ekg_target_endpoint"]


def change_address(site):
    """Reach the same graph by its other host name, or move its file."""
    old = site.fields["ekg_target_endpoint"]
    names = ("127.0.0.1", "localhost") if site.neo4j else ("graph.lbug", "moved.lbug")
    site.fields["ekg_target_endpoint"] = old.replace(*(names if names[0] in old else reversed(names)))
    if not site.neo4j:
        (site.folder / old).rename(graph_file(site))
