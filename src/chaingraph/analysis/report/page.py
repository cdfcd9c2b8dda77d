"""The sections of the report, in the order in which a co-author needs them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from chaingraph import plots
from chaingraph.analysis import account
from chaingraph.analysis.report.findings import findings, sentence
from chaingraph.analysis.report.methods import methods
from chaingraph.display.figures import Axes, embedded
from chaingraph.display.markup import block_html, escaped, section_html
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.summary import Block, Html, Notes, Section, notes_section
from chaingraph.errors import Error, counted, listing
from chaingraph.families.base import Fit
from chaingraph.families.effects import per_step
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.plots.tiles import MOST_MOSAIC_CELLS, MOST_MOSAIC_VARIABLES
from chaingraph.structure.regression import Regression

if TYPE_CHECKING:
    from chaingraph.analysis.overview import Analysis

_MOST_PLOTTED = 12  # responses, counting from the last
_MOST_ROWS = 400  # of one table
_SHAPES = {"skewness": "are skewed", "unequal variances": "have unequal variances"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_ADJUSTED = "Each figure is adjusted for the other variables in its heading. "
_ASSOCIATION = (
    "These are associations. The order of the variables was given, not found, and an arrow does "
    "not show a cause."
)


def page(analysis: "Analysis", name: str) -> str:
    """The whole report, which will be saved under this name."""
    fit, source = analysis.fit, analysis.data.origin.source
    title = "Chain graph analysis" + (
        f" of {Path(source).name.removeprefix('example:')}" if source else ""
    )
    parts = {
        "first": _first(analysis),
        "findings": _findings(analysis),
        "data": _data(analysis),
        "graph": _graph(analysis),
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


def _first(analysis: "Analysis") -> Section:
    """What may make the findings wrong."""
    lines = [*analysis.invalidating, *analysis.selection.warnings]
    if diagnosis := analysis.diagnosis:
        shapes = {
            kind: [c.response for c in diagnosis.failed if c.check == kind] for kind in _SHAPES
        }
        lines += diagnosis.sentences(c for c in diagnosis.failed if c.check not in _SHAPES)
        doubts = [
            f"{_SHAPES[k]} for {listing(dict.fromkeys(own), 6)}" for k, own in shapes.items() if own
        ]
        if doubts:
            lines.append(
                f"The residuals {', and '.join(doubts)}, so intervals and tests there are only "
                "approximate. See Checks."
            )
    return Section("Read this first", *((Notes(lines),) if lines else ()))


def _findings(analysis: "Analysis") -> Section:
    blocks: list[Block] = [
        block
        for lead, lines in findings(analysis)
        for block in (
            Html(f"<p><strong>{escaped(lead)}</strong></p>") if lines else lead,
            Notes(lines),
        )
    ]
    others = [*analysis.reversals, *analysis.selection.regrouped, *analysis.close_calls]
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


def _data(analysis: "Analysis") -> Section:
    data, missing = analysis.data, analysis.missing
    read = data.section([name for name in data.variables if name in analysis.fit.variables])
    unused = f"Not in the order, and so left out: {listing(analysis.left_out, 40)}." * bool(
        analysis.left_out
    )
    return Section(
        "The data as read", *read.blocks, unused, *([_inner(missing.section())] if missing else [])
    )


def _graph(analysis: "Analysis") -> Section:
    diagram = analysis.diagram()
    try:
        picture = diagram.to_svg()
    except Error as error:
        return Section("The graph", str(error))
    number = {node.name: index for index, node in enumerate(diagram.nodes)}
    options, panels = [], []
    for index, (edge, panel) in enumerate(zip(diagram.edges, _edge_panels(analysis), strict=True)):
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


def _edge_panels(analysis: "Analysis") -> Iterator[Section]:
    diagram, effects, edges = analysis.diagram(), analysis.fit.effects_by_pair(), analysis.edges
    block = {node.name: node.block for node in diagram.nodes}
    step_of = {name: step for step in analysis.steps for name in step.model.responses}
    tests = {
        frozenset([row["response"], row["variable"]]): row
        for row in ([] if analysis.present is None else analysis.present.to_dict("records"))
    }
    for edge in diagram.edges:
        pair, blocks = frozenset(edge[:2]), list[Block]()
        if pair in effects:
            rows = effects[pair][0]
            if edges is not None:
                rows = edges[edges["response"].isin(pair) & edges["variable"].isin(pair)]
            blocks += [
                sentence(step_of[edge.target], rows),
                *account.effect_blocks(per_step(rows, analysis.fit.locations)),
            ]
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


def _responses(analysis: "Analysis") -> Section:
    blocks, edges, left = list[Block](), analysis.edges, _MOST_PLOTTED
    for step in reversed(analysis.steps):
        own = None if edges is None else edges[edges["response"].isin(step.model.responses)]
        own = None if own is None else per_step(own, analysis.fit.locations)
        facts, *tables, notes = step.blocks(
            None if own is None else tuple(account.effect_blocks(own)) or ("",)
        )
        plotted = [] if own is None else list(own["response"].unique()[::-1][:left])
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
        blocks.append(_inner(Section("All steps", *fit.blocks())))
    if analysis.present is not None and len(analysis.present):
        lead = "Each is the likelihood ratio test of leaving that edge out of the chosen model."
        blocks.append(
            _inner(
                Section(
                    "The test of each edge", lead, account.test_table(analysis, analysis.present)
                )
            )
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


def _absent(analysis: "Analysis") -> Section:
    sections = [
        account.independences(analysis),
        *account.absent_edges(analysis),
        *account.margins(analysis),
    ]
    return Section("Absent edges and collapsibility", *map(_inner, sections))


def _checks(analysis: "Analysis") -> Section:
    blocks: list[Block] = []
    if analysis.diagnosis:
        first, *rest = analysis.diagnosis.summary().sections
        blocks += [*first.blocks, *map(_inner, [*rest, *_against_the_fit(analysis)])]
    blocks += map(_inner, notes_section(analysis.skipped, "Not done"))
    return Section("Checks", *blocks)


def _against_the_fit(analysis: "Analysis") -> Iterator[Section]:
    """A mosaic of a small table, or else the residuals of the last responses."""
    fit, cells = analysis.fit, math.prod(analysis.fit.sizes.values())
    small = 1 < len(fit.variables) <= MOST_MOSAIC_VARIABLES and cells <= MOST_MOSAIC_CELLS
    if small and not fit.model.continuous:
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


def _rivals(analysis: "Analysis") -> Section:
    blocks = [account.SEARCH_CAVEAT, *account.rival_blocks(analysis)]
    if (stability := analysis.stability) and len(stability.edges):
        blocks += [
            stability.sentence,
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
