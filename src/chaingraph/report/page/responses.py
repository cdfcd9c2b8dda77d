"""The report's section on each response: its model, its effects and their plots."""

from functools import partial
from typing import Any

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.families.regression import SeveralRegressions
from chaingraph.fitting.chains import step_names
from chaingraph.report.document import Aside, Block, Notes, Section
from chaingraph.report.effects import adjustment_tables
from chaingraph.report.page.parts import MOST_PLOTTED, picture, statistic_name, subsection
from chaingraph.report.plots.averages import averages
from chaingraph.report.summaries.absence import test_table
from chaingraph.report.summaries.analysis import reversals_shown
from chaingraph.report.summaries.findings import edge_table
from chaingraph.report.summaries.fits import step_blocks
from chaingraph.report.words import called
from chaingraph.structure.regression import Regression

_KEY = (
    "Each row sets one variable to two values for all, and averages the response. A number goes "
    "from its lower to its upper quartile. A change in a chance is in percentage points."
)
_FOUND_IN = " “Found in” is the share of resamples that had the edge."
_DETAILS = "How these vary, their ratios, crude figures and the model"


def responses_section(analysis: Analysis) -> Section:
    """Return each step's edges, the last step first, with its model folded beneath."""
    blocks, name = list[Block](), called(analysis.data.labels)
    if isinstance(analysis, AdaptiveAnalysis) and analysis.selection.edges:
        blocks.append(Aside(_KEY + _FOUND_IN if analysis.stability else _KEY))
    curved = [
        (n, x) for step in analysis.steps[::-1] for n in step_names(step) for x in _curved(step, n)
    ]
    for step in reversed(analysis.steps):
        responses, edges = step.model.responses, analysis.adjustments
        adjustments = [
            row.per_step(analysis.fit.locations)
            for row in edges or ()
            if row.adjusted.key.response in responses
        ]
        shown = None if edges is None else tuple(adjustment_tables(adjustments)) or ("",)
        facts, *tables, notes = step_blocks(step, shown)
        pictures = [
            picture(partial(averages, analysis, x, None, y), f"The average {y} against {x}")
            for y, x in curved[: MOST_PLOTTED // 2]
            if y in responses
        ]
        main, details = tables, [*pictures, facts, notes]
        if isinstance(analysis, AdaptiveAnalysis):
            main, details = [edge_table(analysis, responses)], [*pictures, facts, *tables, notes]
        folded = subsection(
            Section(_DETAILS if adjustments else "The model", *details), folded=True
        )
        blocks.append(subsection(Section(listing(map(name, step_names(step)), 6), *main, folded)))
    if reversals := reversals_shown(analysis):
        blocks.append(Section("Effects that reverse on adjustment", Notes(reversals), folded=True))
    if analysis.present is not None and len(analysis.present):
        lead = f"Each is the test of leaving that edge out, with its {statistic_name(analysis)}."
        tests = Section("The test of each edge", lead, test_table(analysis, analysis.present))
        blocks.append(subsection(tests, folded=True))
    return Section("Each edge", *blocks)


def _curved(step: Fit[Any], name: str) -> list[str]:
    """Return the variables on which a response depends through a spline."""
    model = (step.regressions[name] if isinstance(step, SeveralRegressions) else step).model
    terms = model.terms if isinstance(model, Regression) else ()
    splines = (factor for term in terms for factor in term if factor.operator == "spline")
    return list(dict.fromkeys(min(factor.variables) for factor in splines))
