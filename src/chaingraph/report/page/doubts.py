"""The report's sections on how far to trust it: checks and rival models."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from chaingraph.analysis.overview import Analysis
from chaingraph.families.base import Fit
from chaingraph.report.document import (
    Block,
    Notes,
    Section,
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


def checks_section(analysis: Analysis) -> Section:
    """Return the checks of the fit with their plots."""
    blocks: list[Block] = []
    if analysis.diagnosis:
        first, *rest = analysis.diagnosis.summary().sections
        overview = (block for block in first.blocks if not isinstance(block, Notes))  # see Cautions
        blocks += [*overview, *map(subsection, [*rest, *_against_the_fit(analysis)])]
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
        for name in names[::-1][: MOST_PLOTTED // 4]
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
