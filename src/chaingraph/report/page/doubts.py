"""The report's sections on how far to trust it: warnings, checks and rival models."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.diagnostics.findings import worst_findings
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.report.document import (
    Block,
    Notes,
    Section,
    notes_section,
)
from chaingraph.report.page.parts import MOST_PLOTTED, picture, subsection
from chaingraph.report.plots import intervals, tiles
from chaingraph.report.plots.residuals import residuals
from chaingraph.report.plots.tiles import MOST_MOSAIC_CELLS, MOST_MOSAIC_VARIABLES
from chaingraph.report.summaries.analysis import (
    after_search,
    rival_blocks,
)
from chaingraph.report.summaries.doubts import stability_sentence
from chaingraph.results import worded

_SHAPES = {"skewness": "are skewed", "unequal variances": "have unequal variances"}
_SHAPE_MATTERS = {
    "model": "So intervals and tests there are only approximate.",
    "robust": "The intervals and the tests of edges allow for that, but the search did not.",
}


def warnings_section(analysis: Analysis) -> Section:
    """Return the warnings that may make the findings wrong."""
    lines = [*analysis.invalidating, *worded(analysis.selection.warnings)]
    if isinstance(analysis, AdaptiveAnalysis):
        lines = [*analysis.invalidating, *worded(analysis.doubts)]
    elif diagnosis := analysis.diagnosis:
        shapes = {
            kind: [c.response for c in diagnosis.failed if c.check == kind] for kind in _SHAPES
        }
        lines += worded(worst_findings(c for c in diagnosis.failed if c.check not in _SHAPES))
        doubts = [
            f"{_SHAPES[k]} for {listing(dict.fromkeys(names), 6)}"
            for k, names in shapes.items()
            if names
        ]
        if doubts:
            consequence = _SHAPE_MATTERS[analysis.fit.vcov]
            lines.append(f"The residuals {', and '.join(doubts)}. {consequence} See Checks.")
    return Section("Read this first", *((Notes(lines),) if lines else ()))


def checks_section(analysis: Analysis) -> Section:
    """Return the checks of the fit with their plots, and a list of what was not done."""
    blocks: list[Block] = []
    if analysis.diagnosis:
        first, *rest = analysis.diagnosis.summary().sections
        blocks += [*first.blocks, *map(subsection, [*rest, *_against_the_fit(analysis)])]
    blocks += map(subsection, notes_section(analysis.skipped, "Not done"))
    return Section("Checks", *blocks)


def _against_the_fit(analysis: Analysis) -> Iterator[Section]:
    """Yield a mosaic if the table is small, or else the residuals of the last responses."""
    fit, cells = analysis.fit, math.prod(analysis.fit.sizes.values())
    small = 1 < len(fit.variables) <= MOST_MOSAIC_VARIABLES and cells <= MOST_MOSAIC_CELLS
    if small and all(variable.is_discrete for variable in fit.variables.values()):
        names = [*sorted(fit.model.given), *chain(*analysis.selection.rules.blocks)]
        mosaic = picture(partial(tiles.mosaic, analysis, None, names), "A mosaic of the counts")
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
        picture(partial(residuals, analysis, None, name), f"The residuals of {name}")
        for name in names[::-1][: MOST_PLOTTED // 2]
    ]
    if pictures:
        lead = "Most points should lie in the shaded band, with no trend."
        if fit.em:
            lead += " Only complete rows are shown."
        yield Section("Residuals", lead, *pictures)


def _has_residuals(step: Fit[Any], name: str) -> bool:
    """Say whether a response has residuals worth plotting.

    Those of a discrete response are pooled within cells, so they are all 0 if the model fits each
    cell exactly.
    """
    if not step.variables[name].is_discrete:
        return True
    numeric = any(not step.variables[other].is_discrete for other in step.model.adjacency[name])
    return len(step.model.responses) == 1 and (numeric or bool(step.pearson and step.df))


def rivals_section(analysis: Analysis) -> Section:
    """Return the models that came close, and how often resamples gave each edge."""
    blocks = [after_search(analysis), *rival_blocks(analysis)]
    if (stability := analysis.stability) and len(stability.edges):
        blocks += [
            stability_sentence(stability),
            picture(partial(intervals.stability, stability), "How often each edge was found"),
        ]
    return Section("Rivals and stability", *blocks)
