"""The sections of the report, in the order in which a co-author needs them."""

from pathlib import Path
from typing import Any

from chaingraph.analysis.hiding import hiding
from chaingraph.analysis.overview import Analysis
from chaingraph.errors import counted
from chaingraph.files import Destination, writable, write
from chaingraph.report.document import Block, Notes, Section, reworded
from chaingraph.report.page.doubts import checks_section, rivals_section
from chaingraph.report.page.graph import graph_section
from chaingraph.report.page.methods import methods
from chaingraph.report.page.parts import MOST_ROWS, subsection
from chaingraph.report.page.responses import responses_section
from chaingraph.report.summaries.absence import absence_sections
from chaingraph.report.summaries.analysis import margin_sections
from chaingraph.report.summaries.brief import absence_sentence
from chaingraph.report.summaries.data import data_section, rows_text
from chaingraph.report.summaries.doubts import missing_section
from chaingraph.report.summaries.findings import findings_blocks
from chaingraph.report.summaries.leading import leading
from chaingraph.report.summaries.questions import answer_section
from chaingraph.report.web import as_report
from chaingraph.results import Groups, rows_called

REPORT_ENDINGS = (".html", ".htm")


def save_report(analysis: Any, path: Destination, groups: Groups | None = None) -> None:
    with rows_called(analysis.row_word):
        write(path, page(analysis, writable(path, REPORT_ENDINGS).name, groups))


def page(analysis: Analysis, name: str, groups: Groups | None = None) -> str:
    """Return the whole report as HTML. Its methods quote the `name` that it is saved under."""
    analysis = analysis.for_sharing
    fit, diagram = analysis.fit, analysis.diagram(groups=groups)
    title = "Chain graph analysis"
    if source := analysis.data.origin.source:
        title += f" of {Path(source).name.removeprefix('example:')}"
    sizes = [
        rows_text(analysis.selection.n, fit.design),
        counted(len(fit.variables), "variable"),
        counted(len(analysis.selection.edges), "edge"),
    ]
    first = [*leading(analysis), *analysis.invalidating]
    doubts = [*analysis.warnings, *analysis.skipped]
    sections = {
        "first": _listed("Read this first", first),
        "answer": _answer(analysis),
        "findings": Section("Findings", *findings_blocks(analysis, 3 if analysis.effect else 5)),
        "graph": graph_section(analysis, diagram),
        "cautions": _listed("Cautions", doubts),
        "responses": responses_section(analysis),
        "absent": _absent(analysis),
        "methods": methods(analysis, name, diagram.groups),
        "data": _data(analysis),
        "checks": subsection(checks_section(analysis), folded=True),
        "rivals": subsection(rivals_section(analysis), folded=True),
    }
    hide = hiding(analysis.used.variables)
    filled = {anchor: reworded(part, hide) for anchor, part in sections.items() if part.blocks}
    return as_report(title, " · ".join(sizes), filled)


def _listed(title: str, lines: list[str]) -> Section:
    return Section(title, Notes(lines)) if lines else Section(title)


def _answer(analysis: Analysis) -> Section:
    """Return the answer, with what it rests on folded beneath."""
    if not analysis.effect:
        return Section("")
    section = answer_section(analysis.effect)
    headline, doubts, *rest = section.blocks
    title = "Its paths, and what it assumes" if analysis.effect.mediators else "What it assumes"
    return Section(section.title, headline, doubts, Section(title, *rest, folded=True))


def _data(analysis: Analysis) -> Section:
    blocks = list(data_section(analysis.used, with_extremes=False).blocks)
    if analysis.missing:
        blocks.append(subsection(missing_section(analysis.missing)))
    return Section("The data as read", *blocks, folded=True)


def _absent(analysis: Analysis) -> Section:
    details = [*absence_sections(analysis, MOST_ROWS), *margin_sections(analysis)]
    blocks: list[Block] = [
        absence_sentence(analysis),
        *(subsection(part, folded=True) for part in details),
    ]
    return Section("Pairs with no edge", *filter(None, blocks))
