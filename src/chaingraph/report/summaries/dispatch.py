"""Which summary each kind of result gets."""

from collections.abc import Callable
from typing import Any

from chaingraph.analysis.exposure.answer import ExposureEffect
from chaingraph.analysis.groups import GroupComparison
from chaingraph.analysis.hiding import code_numbers, hiding, with_codes_numbered
from chaingraph.analysis.missingness import Missingness
from chaingraph.analysis.overview import Analysis
from chaingraph.analysis.paper.description import Description
from chaingraph.analysis.paper.edges import EdgesTable
from chaingraph.analysis.paper.effects import EffectsTable
from chaingraph.cox_wermuth.efficiency import LinearProbability
from chaingraph.cox_wermuth.joint import JointBinaryFit
from chaingraph.cox_wermuth.marginal import MarginalRegression
from chaingraph.cox_wermuth.side_by_side import FamilyComparison, FamilyTests, Standing
from chaingraph.data.dataset import Data
from chaingraph.diagnostics.diagnosis import Diagnosis
from chaingraph.families.base import Fit
from chaingraph.families.latent import LatentZeros
from chaingraph.fitting.chains import ChainFit
from chaingraph.inference.comparison import Comparison
from chaingraph.inference.correlations import Correlation
from chaingraph.inference.independence_result import IndependenceTest
from chaingraph.report.document import Picture, Section, reworded
from chaingraph.report.figures import rendered
from chaingraph.report.summaries.analysis import analysis_summary
from chaingraph.report.summaries.brief import brief_summary
from chaingraph.report.summaries.cox_wermuth import (
    efficiency_summary,
    families_summary,
    family_tests_summary,
    joint_binary_summary,
    marginal_summary,
    standing_summary,
)
from chaingraph.report.summaries.data import data_summary
from chaingraph.report.summaries.doubts import diagnosis_summary, missing_summary, stability_summary
from chaingraph.report.summaries.fits import chain_summary, fit_summary
from chaingraph.report.summaries.leading import with_leading_notes
from chaingraph.report.summaries.paper import (
    description_summary,
    edges_table_summary,
    effects_table_summary,
)
from chaingraph.report.summaries.questions import exposure_summary, groups_summary
from chaingraph.report.summaries.structure import collapsibility_summary, structure_summary
from chaingraph.report.summaries.tests import (
    comparison_summary,
    correlation_summary,
    independence_summary,
    zeros_summary,
)
from chaingraph.report.summary import Summary
from chaingraph.report.web import as_page
from chaingraph.results import Drawable, Summarised, rows_called
from chaingraph.search.resampling import Stability
from chaingraph.structure.chain import Chain
from chaingraph.structure.check import StructureCheck
from chaingraph.structure.collapse import Collapsibility
from chaingraph.structure.model import Model

_SUMMARIES: dict[type, Callable[[Any], Summary]] = {
    Analysis: analysis_summary,
    Chain: lambda chain: structure_summary(StructureCheck(chain)),
    ChainFit: chain_summary,
    Collapsibility: collapsibility_summary,
    Comparison: comparison_summary,
    Correlation: correlation_summary,
    Data: data_summary,
    Description: description_summary,
    Diagnosis: diagnosis_summary,
    EdgesTable: edges_table_summary,
    EffectsTable: effects_table_summary,
    ExposureEffect: exposure_summary,
    GroupComparison: groups_summary,
    FamilyComparison: families_summary,
    FamilyTests: family_tests_summary,
    Fit: fit_summary,
    IndependenceTest: independence_summary,
    JointBinaryFit: joint_binary_summary,
    LatentZeros: zeros_summary,
    LinearProbability: efficiency_summary,
    MarginalRegression: marginal_summary,
    Missingness: missing_summary,
    Model: lambda model: structure_summary(StructureCheck(model)),
    Stability: stability_summary,
    Standing: standing_summary,
    StructureCheck: structure_summary,
}
_MOST_IN_A_NOTEBOOK = 40  # variables, past which a result does not draw itself


def summarise(result: Summarised) -> Summary:
    """Return the summary that belongs to the result's class, or to its nearest ancestor."""
    make = next(_SUMMARIES[kind] for kind in type(result).__mro__ if kind in _SUMMARIES)
    with rows_called(result.row_word):
        return with_leading_notes(make(result), result)


def to_send(result: Summarised) -> Summary:
    """Return the summary for a file, in which an analysis or an answer names no one."""
    match result:
        case Analysis():
            summary = result.for_sharing.summary()
            hide = hiding(result.used.variables)
        case ExposureEffect() | GroupComparison():
            summary = with_codes_numbered(result, code_numbers(result.variables)).summary()
            hide = hiding(result.variables)
        case _:
            return result.summary()
    return Summary(summary.title, *(reworded(section, hide) for section in summary.sections))


def summarise_briefly(result: Summarised) -> Summary:
    return brief_summary(result) if isinstance(result, Analysis) else result.summary()


def illustrated(result: object, summary: Summary) -> Summary:
    """Return the summary with the result's graph after its first section, if the graph is small."""
    pictures = []
    drawn = result.fit if isinstance(result, Analysis) else result
    small = isinstance(drawn, Fit | LatentZeros) and 1 < len(drawn.graph) <= _MOST_IN_A_NOTEBOOK
    if small and isinstance(result, Drawable):
        pictures.append(Picture(rendered(result.plot, "svg"), "The graph of the model"))
    first, *rest = summary.sections
    return Summary(summary.title, first, Section("", *pictures), *rest)


def web_page(result: Summarised) -> str:
    """Return the illustrated summary as a web page that needs no other file."""
    return as_page(illustrated(result, to_send(result)))
