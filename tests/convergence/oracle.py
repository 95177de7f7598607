"""What a fresh load should give, worked out from plain dictionaries. It imports nothing of the engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spec:
    """A mapping over a table of rows with the columns id, a, b, x, y, number, shown, gone and at."""

    table: str
    label: str
    prefix: str
    order: int
    mode: str = "hash"
    properties: tuple = ()
    """Each is (property, column, upper-cased, privacy class)."""
    ends: tuple | None = None
    """For an edge, the id prefix and the declared label of its start, then of its end."""
    tags: frozenset = frozenset()
    filtered: bool = False
    enrich: bool = False


def expected_graph(specs, tables, tags, privacy):
    """The nodes, the edges, and the ids for which the promise makes an exception.

    `specs` is by mapping id, and `tags` gives each tag id's name.
    """
    ordered = [spec for _, spec in sorted(specs.items(), key=lambda s: (bool(s[1].ends), s[1].order, s[0]))]
    excused, offers = set(), []
    for spec in ordered:
        for element_id, outcomes in _outcomes(spec, specs, tables, privacy).items():
            if "rejected" in outcomes or any(outcome != outcomes[0] for outcome in outcomes):
                excused.add(element_id)
            elif outcomes[0] is not None:
                offers.append((spec, element_id, *outcomes[0]))

    holder = {}
    for spec, element_id, ends, _ in offers:
        if not spec.enrich:
            holder.setdefault(element_id, (spec.label, ends))
    labels = {element_id: label for element_id, (label, ends) in holder.items() if not ends}
    values, edges = {}, {}
    for spec, element_id, ends, given in offers:
        if holder.get(element_id) != (spec.label, ends):
            continue
        if ends and not all(
            end in labels and want in (None, labels[end]) for end, want in zip(ends, spec.ends[1::2], strict=True)
        ):
            continue
        values.setdefault(element_id, {}).update(given)
        for tag in () if ends else spec.tags:
            edges[f"{element_id}|TAGGED_AS|{tag}"] = ("TAGGED_AS", element_id, tag, {})

    nodes = {
        tag: ("ConceptTag", {"name": name, "category": "domain", "display_name": name}) for tag, name in tags.items()
    }
    for element_id, given in values.items():
        label, ends = holder[element_id]
        properties = {name: value for name, (value, _) in given.items() if value is not None}
        properties |= {f"{name}__privacy_class": c for name, (value, c) in given.items() if c and value is not None}
        (edges if ends else nodes)[element_id] = (label, *ends, properties)
    return nodes, edges, excused


def claims(specs, tables, privacy):
    """By id, the mappings that would make an element of it, each with its label and order."""
    found = {}
    for mapping_id, spec in specs.items():
        for element_id, outcomes in _outcomes(spec, specs, tables, privacy).items():
            if not spec.enrich and any(outcome is not None for outcome in outcomes):
                found.setdefault(element_id, set()).add((mapping_id, spec.label, spec.order))
    return found


def without(excused, nodes, edges):
    """The graph less the excused elements and their edges. A kept version may keep a deleted tag alive too."""
    return (
        {k: node for k, node in nodes.items() if k not in excused and not (excused and node[0] == "ConceptTag")},
        {k: edge for k, edge in edges.items() if excused.isdisjoint((k, edge[1], edge[2]))},
    )


def _outcomes(spec, specs, tables, privacy):
    """By the id as it is stored, what each of its latest rows makes."""
    protected = {column for table, column in privacy.protected(list(specs.values())) if table == spec.table}

    def stored(clear_id, column):
        return f"masked:{privacy.token(clear_id)}" if column in protected else clear_id

    def outcome(clear_id, row):
        ends = (f"{spec.ends[0]}{row['a']}", f"{spec.ends[2]}{row['b']}") if spec.ends else ()
        given = _outcome(spec, row) if privacy.erased.isdisjoint((clear_id, *ends)) else None
        if not isinstance(given, dict):
            return given
        for name, column, *_ in spec.properties:
            given[name] = (privacy.masked(given[name][0]), given[name][1]) if column in protected else given[name]
        return tuple(map(stored, ends, "ab")), given

    found = _latest_rows(spec, tables[spec.table]).items()
    return {stored(clear_id, "id"): [outcome(clear_id, row) for row in rows] for clear_id, rows in found}


def _latest_rows(spec, rows):
    by_id = {}
    for row in rows.values():
        if row["id"] is not None and (row["shown"] or not spec.filtered):
            by_id.setdefault(f"{spec.prefix}{row['id']}", []).append(row)
    latest = {element_id: max(row["at"] or "" for row in rows) for element_id, rows in by_id.items()}
    return {k: [row for row in rows if (row["at"] or "") == latest[k]] for k, rows in by_id.items()}


def _outcome(spec, row):
    """None if the row makes nothing, "rejected", or its values with their classes."""
    if row["gone"] or (spec.ends and None in (row["a"], row["b"])):
        return None
    given = {}
    for name, column, upper, privacy in spec.properties:
        value = row[column]
        if value is not None and column == "number":
            if not value.isdigit():
                return "rejected"
            value = int(value)
        elif value is not None:
            value = value.upper() if upper else str(value)
        given[name] = (value, privacy)
    return given
