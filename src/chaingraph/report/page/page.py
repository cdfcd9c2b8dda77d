"""The sections of the report, in the order in which a co-author needs them."""

from pathlib import Path
from typing import Any

from chaingraph.analysis.overview import Analysis
from chaingraph.errors import counted, listing
from chaingraph.files import Destination, writable, write
from chaingraph.report.document import Section
from chaingraph.report.page.doubts import checks_section, rivals_section, warnings_section
from chaingraph.report.page.findings import findings_section
from chaingraph.report.page.graph import graph_section
from chaingraph.report.page.methods import methods
from chaingraph.report.page.parts import MOST_ROWS, subsection
from chaingraph.report.page.responses import responses_section
from chaingraph.report.summaries.absence import absence_sections
from chaingraph.report.summaries.analysis import (
    margins,
)
from chaingraph.report.summaries.data import data_section, rows_text
from chaingraph.report.summaries.doubts import missing_section
from chaingraph.report.summaries.questions import answer_section
from chaingraph.report.web import as_report
from chaingraph.results import Groups

REPORT_ENDINGS = (".html", ".htm")


def save_report(analysis: Any, path: Destination, groups: Groups | None = None) -> None:
    write(path, page(analysis, writable(path, REPORT_ENDINGS).name, groups))


def page(analysis: Analysis, name: str, groups: Groups | None = None) -> str:
    """Return the whole report as HTML. Its methods quote the `name` that it is saved under."""
    fit, diagram = analysis.fit, analysis.diagram(groups=groups)
    title = "Chain graph analysis"
    if source := analysis.data.origin.source:
        title += f" of {Path(source).name.removeprefix('example:')}"
    sizes = [
        rows_text(fit.n, fit.design),
        counted(len(fit.variables), "variable"),
        counted(len(analysis.selection.edges), "edge"),
    ]
    sections = {
        "first": warnings_section(analysis),
        "answer": answer_section(analysis.effect) if analysis.effect else Section(""),
        "findings": findings_section(analysis, diagram),
        "data": _data(analysis),
        "graph": graph_section(analysis, diagram),
        "responses": responses_section(analysis),
        "absent": _absent(analysis),
        "checks": checks_section(analysis),
        "rivals": rivals_section(analysis),
        "methods": methods(analysis, name),
    }
    filled = {anchor: section for anchor, section in sections.items() if section.blocks}
    return as_report(title, " · ".join(sizes), filled)


def _data(analysis: Analysis) -> Section:
    names = [name for name in analysis.data.variables if name in analysis.fit.variables]
    blocks = list(data_section(analysis.data, names).blocks)
    if analysis.left_out:
        blocks.append(f"Not in the order, and so left out: {listing(analysis.left_out, 40)}.")
    if analysis.missing:
        blocks.append(subsection(missing_section(analysis.missing)))
    return Section("The data as read", *blocks)


def _absent(analysis: Analysis) -> Section:
    sections = [*absence_sections(analysis, MOST_ROWS), *margins(analysis)]
    return Section("Absent edges and collapsibility", *map(subsection, sections))
