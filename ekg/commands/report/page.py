"""Fills the page's template. Jinja escapes every value, and the page allows no script and no request."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from ekg.commands.report import chart
from ekg.commands.report.data import Link, ReportData
from ekg.commands.report.diagram import MAX_LINKS, draw
from ekg.commands.report.privacy import exposures
from ekg.model.mapping import Mapping


def render(data: ReportData) -> str:
    environment = Environment(
        loader=PackageLoader("ekg.commands.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value: f"{value:,.1f}".removesuffix(".0")
    environment.filters["utc"] = lambda moment: f"{moment:%Y-%m-%d %H:%M}"
    mappings = sorted(data.definitions.mappings, key=lambda item: (item.is_edge, item.label.casefold(), item.name))
    classified = list(exposures(mappings))
    by_mapping = defaultdict(list)
    for exposure in classified:
        by_mapping[exposure.mapping.mapping_id].append(exposure)
    runs = data.status.runs[::-1]
    return environment.get_template("page.html").render(
        data=data,
        status=data.status,
        mappings=mappings,
        mapping_status={item.mapping_id: item for item in data.status.mappings},
        tags={tag.tag_id: tag.display_name for tag in data.definitions.tags},
        anchor=partial(_anchor, mappings),
        diagram=draw(data.nodes, data.edges),
        max_links=MAX_LINKS,
        classified=by_mapping,
        personal={(item.mapping.label, item.mapping.is_edge) for item in classified if item.is_personal},
        personal_places=len({(item.mapping.label, item.place) for item in classified if item.is_personal}),
        runs=runs,
        durations=chart.linear(max((run.seconds or 0 for run in runs), default=0)),
        changes=chart.logarithmic(max((run.counts[n] for run in runs for n in ("written", "deleted")), default=0)),
    )


def _anchor(mappings: list[Mapping], part: Link | str | None) -> str:
    """The HTML anchor, in the lineage section, of the first mapping that makes a link or a node label."""
    for at, mapping in enumerate(mappings):
        if part.is_made_by(mapping) if isinstance(part, Link) else (not mapping.is_edge and mapping.label == part):
            return f"m{at}"
    return "lineage"
