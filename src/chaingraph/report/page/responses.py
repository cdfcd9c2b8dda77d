"""The report's section on each response: its model, its effects and their plots."""

from functools import partial
from typing import Any

from chaingraph.analysis.overview import Analysis
from chaingraph.families.base import Fit
from chaingraph.families.regression import SeveralRegressions
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.report.document import Block, Section
from chaingraph.report.effects import (
    adjustment_per_step,
    adjustment_tables,
)
from chaingraph.report.page.parts import MOST_PLOTTED, picture, statistic_name, subsection
from chaingraph.report.plots.averages import averages
from chaingraph.report.plots.fitted import curves
from chaingraph.report.plots.intervals import effects
from chaingraph.report.summaries.absence import test_table
from chaingraph.report.summaries.fits import chain_blocks, step_blocks
from chaingraph.structure.regression import Regression

_MOST_CURVES = 2  # for one response


def responses_section(analysis: Analysis) -> Section:
    """Return a subsection for each step, the last first, and then the tests of the edges."""
    blocks, edges, left = list[Block](), analysis.adjustments, MOST_PLOTTED
    for step in reversed(analysis.steps):
        adjustments = [
            adjustment_per_step(row, analysis.fit.locations)
            for row in edges or ()
            if row.adjusted.key.response in step.model.responses
        ]
        shown = None if edges is None else tuple(adjustment_tables(adjustments)) or ("",)
        facts, *tables, notes = step_blocks(step, shown)
        plotted = list(dict.fromkeys(row.adjusted.key.response for row in adjustments))[::-1][:left]
        left -= len(plotted)
        pictures = [
            picture(partial(effects, analysis, name), f"The effects on {name}") for name in plotted
        ]
        pictures += (
            picture(
                partial(averages, step, x, analysis.data, name), f"The average {name} against {x}"
            )
            for name in plotted
            for x in _curved(step, name)[:_MOST_CURVES]
        )
        if plotted and not analysis.allows_for_search and (x := _curve_along(step)):
            pictures.append(
                picture(
                    partial(curves, step, analysis.data, x),
                    f"{step_name(step)} against {x}, under each link",
                )
            )
        blocks.append(subsection(Section(step_name(step), facts, *pictures, *tables, notes)))
    if isinstance(fit := analysis.fit, ChainFit) and len(fit.steps) > 1:
        blocks.append(subsection(Section("All steps", *chain_blocks(fit))))
    if analysis.present is not None and len(analysis.present):
        lead = f"Each is the test of leaving that edge out, with its {statistic_name(analysis)}."
        blocks.append(
            subsection(
                Section("The test of each edge", lead, test_table(analysis, analysis.present))
            )
        )
    return Section("Each response", *blocks)


def _curve_along(step: Fit[Any]) -> str | None:
    """Return the first continuous predictor of a binary response, to plot its curve against.

    Return None under EM or a design, where a plot of the rows as they stand would mislead.
    """
    model = step.model
    if (
        step.em
        or step.design
        or not isinstance(model, Regression)
        or len(step.variables[min(model.responses)].labels) != 2
    ):
        return None
    return next(
        (n for n, v in step.variables.items() if n in model.predictors and not v.is_discrete), None
    )


def _curved(step: Fit[Any], name: str) -> list[str]:
    """Return the variables on which a response depends through a spline."""
    model = (step.regressions[name] if isinstance(step, SeveralRegressions) else step).model
    terms = model.terms if isinstance(model, Regression) else ()
    splines = (factor for term in terms for factor in term if factor.operator == "spline")
    return list(dict.fromkeys(min(factor.variables) for factor in splines))
