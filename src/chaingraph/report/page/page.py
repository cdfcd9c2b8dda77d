"""The sections of the report, in the order in which a co-author needs them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from chaingraph import plots
from chaingraph.analysis.crude import Adjustment
from chaingraph.analysis.overview import Analysis
from chaingraph.diagnostics.findings import worst_findings
from chaingraph.errors import Error, counted, listing
from chaingraph.families.base import Fit
from chaingraph.files import Destination, writable, write
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.report.document import Block, Html, Notes, Section, notes_section
from chaingraph.report.effects import (
    adjustment_per_step,
    adjustment_tables,
    effect_tables,
    per_step,
)
from chaingraph.report.figures import embedded
from chaingraph.report.graph.diagram import Diagram
from chaingraph.report.markup import block_html, escaped, section_html
from chaingraph.report.numbers import p_text, statistic
from chaingraph.report.page.findings import edge_sentence, findings
from chaingraph.report.page.methods import methods
from chaingraph.report.plots.tiles import MOST_MOSAIC_CELLS, MOST_MOSAIC_VARIABLES
from chaingraph.report.summaries.analysis import (
    SEARCH_CAVEAT,
    absent_edges,
    independences,
    margins,
    rival_blocks,
    test_table,
)
from chaingraph.report.summaries.data import data_section
from chaingraph.report.summaries.doubts import missing_section, stability_sentence
from chaingraph.report.summaries.fits import chain_blocks, step_blocks
from chaingraph.results import Axes, worded
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

REPORT_ENDINGS = (".html", ".htm")
_MOST_PLOTTED = 12  # responses, counting from the last
_MOST_ROWS = 400  # of one table
_SHAPES = {"skewness": "are skewed", "unequal variances": "have unequal variances"}
_SHAPE_MATTERS = {
    "model": "So intervals and tests there are only approximate.",
    "robust": "The intervals and the tests of edges allow for that, but the search did not.",
}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_ADJUSTED = "Each figure is adjusted for the other variables in its heading. "
_ASSOCIATION = (
    "These are associations. The order of the variables was given, not found, and an arrow does "
    "not show a cause."
)


def save_report(analysis: Any, path: Destination) -> None:
    write(path, page(analysis, writable(path, REPORT_ENDINGS).name))


def page(analysis: Analysis, name: str) -> str:
    """The whole report, which will be saved under this name."""
    fit, source, diagram = analysis.fit, analysis.data.origin.source, analysis.diagram()
    title = "Chain graph analysis" + (
        f" of {Path(source).name.removeprefix('example:')}" if source else ""
    )
    parts = {
        "first": _first(analysis),
        "findings": _findings(analysis, diagram),
        "data": _data(analysis),
        "graph": _graph(analysis, diagram),
        "responses": _responses(analysis),
        "absent": _absent(analysis),
        "checks": _checks(analysis),
        "rivals": _rivals(analysis),
        "methods": methods(analysis, name),
    }
    parts = {anchor: section for anchor, section in parts.items() if section.blocks}
    links = "".join(f'<a href="#{anchor}">{escaped(s.title)}</a> ' for anchor, s in parts.items())
    size = [
        counted(fit.n, "person", "people"),
        counted(len(fit.variables), "variable"),
        counted(len(analysis.selection.edges), "edge"),
    ]
    style, script = (
        files(__package__).joinpath(own).read_text("utf-8") for own in ("style.css", "graph.js")
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<link rel="icon" href="data:,">'
        f"<title>{escaped(title)}</title><style>{style}</style></head><body><header><h1>{escaped(title)}</h1>"
        f"<p>{' · '.join(size)}</p><nav>{links}</nav></header><main>\n"
        f"{''.join(section_html(section, 2, anchor) for anchor, section in parts.items())}"
        f"</main><script>{script}</script></body></html>\n"
    )


def _first(analysis: Analysis) -> Section:
    """What may make the findings wrong."""
    lines = [*analysis.invalidating, *worded(analysis.selection.warnings)]
    if diagnosis := analysis.diagnosis:
        shapes = {
            kind: [c.response for c in diagnosis.failed if c.check == kind] for kind in _SHAPES
        }
        lines += worded(worst_findings(c for c in diagnosis.failed if c.check not in _SHAPES))
        doubts = [
            f"{_SHAPES[k]} for {listing(dict.fromkeys(own), 6)}" for k, own in shapes.items() if own
        ]
        if doubts:
            lines.append(
                f"The residuals {', and '.join(doubts)}. {_SHAPE_MATTERS[analysis.fit.vcov]} See Checks."
            )
    return Section("Read this first", *((Notes(lines),) if lines else ()))


def _findings(analysis: Analysis, diagram: Diagram) -> Section:
    blocks: list[Block] = [
        block
        for lead, lines in findings(analysis, diagram)
        for block in (
            Html(f"<p><strong>{escaped(lead)}</strong></p>") if lines else lead,
            Notes(lines),
        )
    ]
    others = [*analysis.reversals, *worded(analysis.selection.regrouped), *analysis.close_calls]
    others += analysis.unordered
    blocks += ["Also:", Notes(others)] if others else []
    caveat = (
        _ASSOCIATION
        if len(analysis.selection.rules.reached) > 2 or analysis.fit.model.given
        else "These are associations, and do not show causes."
    )
    return Section(
        "Findings",
        *(blocks or ["The search kept no association. That does not show that there is none."]),
        Html(f'<p class="aside">{_ADJUSTED * bool(analysis.selection.edges)}{caveat}</p>'),
    )


def _data(analysis: Analysis) -> Section:
    data, missing = analysis.data, analysis.missing
    read = data_section(data, [name for name in data.variables if name in analysis.fit.variables])
    unused = f"Not in the order, and so left out: {listing(analysis.left_out, 40)}." * bool(
        analysis.left_out
    )
    return Section(
        "The data as read",
        *read.blocks,
        unused,
        *([_inner(missing_section(missing))] if missing else []),
    )


def _graph(analysis: Analysis, diagram: Diagram) -> Section:
    try:
        picture = diagram.to_svg()
    except Error as error:
        return Section("The graph", str(error))
    number = {node.name: index for index, node in enumerate(diagram.nodes)}
    options, panels = [], []
    for index, (edge, panel) in enumerate(
        zip(diagram.edges, _edge_panels(analysis, diagram), strict=True)
    ):
        ends = f"{number[edge.source]} {number[edge.target]}"
        options.append(
            f'<option value="{index}" data-ends="{ends}">{escaped(panel.title)}</option>'
        )
        panels.append(f'<div id="panel-{index}" hidden>{section_html(panel, 3)}</div>')
    tools = (
        '<p class="tools" hidden><label>Choose an edge, in the graph or here: <select id="edges">'
        f'<option value="">none</option>{"".join(options)}</select></label> '
        '<button id="smaller" aria-label="Zoom out">−</button> '
        '<button id="larger" aria-label="Zoom in">+</button></p>'
    )
    key = (
        "Each box is a block, modelled given those before it. Two variables with no edge are taken "
        "as independent, given the rest of the same and earlier boxes. A level in brackets is the "
        "one that counts as higher."
    )
    figure = (
        f'<div id="drawing" class="scrolls" role="img" aria-label="The chain graph">{picture}</div>'
    )
    return Section(
        "The graph",
        Html(f'{tools}{figure}<div id="panels" aria-live="polite">{"".join(panels)}</div>'),
        key,
    )


def _edge_panels(analysis: Analysis, diagram: Diagram) -> Iterator[Section]:
    effects, places = analysis.fit.effects_by_pair(), analysis.fit.locations
    paired: dict[Variables, list[Adjustment]] = defaultdict(list)
    for row in analysis.adjustments or ():
        paired[row.adjusted.key.pair].append(adjustment_per_step(row, places))
    block = {node.name: node.block for node in diagram.nodes}
    step_of = {name: step for step in analysis.steps for name in step.model.responses}
    tests = {
        frozenset([row["response"], row["variable"]]): row
        for row in ([] if analysis.present is None else analysis.present.to_dict("records"))
    }
    for edge in diagram.edges:
        pair, blocks = frozenset(edge[:2]), list[Block]()
        if pair in effects:
            blocks.append(edge_sentence(step_of[edge.target], effects[pair]))
            if pair in paired:
                blocks += adjustment_tables(paired[pair])
            else:
                blocks += effect_tables([per_step(effect, places) for effect in effects[pair]])
        blocks.append(_test_text(tests.get(pair)))
        if analysis.stability:
            blocks.append(
                f"The search found it in {analysis.stability.share(pair):.0%} of resamples."
            )
        yield Section(
            (
                f"{edge.source} {'–' if block[edge.source] == block[edge.target] else '→'} "
                f"{edge.target}"
            ),
            *blocks,
        )


def _test_text(test: dict[Any, Any] | None) -> str:
    if test is None:
        return "Its test was skipped for size: `compare` gives it."
    if math.isnan(test["p_value"]):
        return "This edge cannot be tested alone."
    return (
        f"Test of leaving this edge out: likelihood ratio {statistic(test['statistic'])} on "
        f"{test['df']:,} df, {p_text(test['p_value'])} ({test['method']})."
    )


def _responses(analysis: Analysis) -> Section:
    blocks, edges, left = list[Block](), analysis.adjustments, _MOST_PLOTTED
    for step in reversed(analysis.steps):
        own = [
            adjustment_per_step(row, analysis.fit.locations)
            for row in edges or ()
            if row.adjusted.key.response in step.model.responses
        ]
        shown = None if edges is None else tuple(adjustment_tables(own)) or ("",)
        facts, *tables, notes = step_blocks(step, shown)
        plotted = list(dict.fromkeys(row.adjusted.key.response for row in own))[::-1][:left]
        left -= len(plotted)
        pictures = [
            _picture(partial(plots.effects, analysis, name), f"The effects on {name}")
            for name in plotted
        ]
        if plotted and (x := _curve_along(step)):
            pictures.append(
                _picture(
                    partial(plots.curves, step, analysis.data, x),
                    f"{step_name(step)} against {x}, under each link",
                )
            )
        blocks.append(_inner(Section(step_name(step), facts, *pictures, *tables, notes)))
    if isinstance(fit := analysis.fit, ChainFit) and len(fit.steps) > 1:
        blocks.append(_inner(Section("All steps", *chain_blocks(fit))))
    if analysis.present is not None and len(analysis.present):
        lead = "Each is the test of leaving that edge out of the chosen model, with its likelihood ratio."
        blocks.append(
            _inner(Section("The test of each edge", lead, test_table(analysis, analysis.present)))
        )
    return Section("Each response", *blocks)


def _curve_along(step: Fit[Any]) -> str | None:
    """The continuous predictor of a binary response. Under EM, complete rows would mislead."""
    model = step.model
    if (
        step.em
        or not isinstance(model, Regression)
        or len(step.variables[min(model.responses)].labels) != 2
    ):
        return None
    return next(
        (n for n, v in step.variables.items() if n in model.predictors and not v.is_discrete), None
    )


def _absent(analysis: Analysis) -> Section:
    sections = [
        independences(analysis),
        *absent_edges(analysis),
        *margins(analysis),
    ]
    return Section("Absent edges and collapsibility", *map(_inner, sections))


def _checks(analysis: Analysis) -> Section:
    blocks: list[Block] = []
    if analysis.diagnosis:
        first, *rest = analysis.diagnosis.summary().sections
        blocks += [*first.blocks, *map(_inner, [*rest, *_against_the_fit(analysis)])]
    blocks += map(_inner, notes_section(analysis.skipped, "Not done"))
    return Section("Checks", *blocks)


def _against_the_fit(analysis: Analysis) -> Iterator[Section]:
    """A mosaic of a small table, or else the residuals of the last responses."""
    fit, cells = analysis.fit, math.prod(analysis.fit.sizes.values())
    small = 1 < len(fit.variables) <= MOST_MOSAIC_VARIABLES and cells <= MOST_MOSAIC_CELLS
    if small and all(variable.is_discrete for variable in fit.variables.values()):
        names = [*sorted(fit.model.given), *chain(*analysis.selection.rules.blocks)]
        mosaic = _picture(partial(plots.mosaic, analysis, None, names), "A mosaic of the counts")
        yield Section("Counts against the fit", mosaic)
        return
    names = [
        name
        for step in analysis.steps
        for name in step.variables
        if name in step.model.responses
        and step.model.adjacency[name]
        and _has_residuals(step, name)
    ]
    pictures = [
        _picture(partial(plots.residuals, analysis, None, name), f"The residuals of {name}")
        for name in names[::-1][: _MOST_PLOTTED // 2]
    ]
    if pictures:
        lead = "Most points should lie in the shaded band, with no trend."
        yield Section(
            "Residuals", lead + " Only complete rows are shown." * bool(fit.em), *pictures
        )


def _has_residuals(step: Fit[Any], name: str) -> bool:
    """Pooled in cells that are fitted exactly, those of a discrete response would all be 0."""
    if not step.variables[name].is_discrete:
        return True
    numeric = any(not step.variables[other].is_discrete for other in step.model.adjacency[name])
    return len(step.model.responses) == 1 and (numeric or bool(step.pearson and step.df))


def _rivals(analysis: Analysis) -> Section:
    blocks = [SEARCH_CAVEAT, *rival_blocks(analysis)]
    if (stability := analysis.stability) and len(stability.edges):
        blocks += [
            stability_sentence(stability),
            _picture(partial(plots.stability, stability), "How often each edge was found"),
        ]
    return Section("Rivals and stability", *blocks)


def _picture(plot: Callable[..., Axes], description: str) -> Html:
    try:
        image = embedded(lambda ax: plot(ax=ax), description)
        return Html(f'<figure class="scrolls">{image.markup}</figure>')
    except Error as error:
        return Html(block_html(f"{description}: not drawn. {error}"))


def _inner(section: Section) -> Html:
    blocks = [part for block in section.blocks for part in _cut(block)]
    return Html(section_html(Section(section.title, *blocks), 3))


def _cut(block: Block) -> list[Block]:
    if isinstance(block, pd.DataFrame) and len(block) > _MOST_ROWS:
        return [
            block.head(_MOST_ROWS),
            f"… and {len(block) - _MOST_ROWS:,} more rows, which --json gives.",
        ]
    return [block]
