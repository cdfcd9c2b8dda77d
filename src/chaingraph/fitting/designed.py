"""The parts of a test of nested models under a survey design (Rao & Scott 1984).

They are not independent when people are clustered, so `rao_scott` corrects them together.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import NoDesignTestError, TooLargeError
from chaingraph.families.linearisation import linearised
from chaingraph.families.parts import Estimands, Role, model_covariance
from chaingraph.families.protocol import FitSettings, Nested
from chaingraph.families.registry import family_of
from chaingraph.families.regression import FittedRegression, ScoreTests
from chaingraph.families.sandwich import Observations, bias_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.cell_scores import by_cells, check_table, indicators
from chaingraph.fitting.constraints import whitened
from chaingraph.fitting.ratio import Ratio
from chaingraph.fitting.scoring import components_of, dimension_of
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.chain import Step, saturated_for
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression

_MOST_SATURATED = 500  # parameters of a saturated model that is fitted to test another


def under_design(ratio: Ratio) -> tuple[float, int, DesignedPart | None]:
    """Return the statistic and df that ignore the design, and the part that allows for it.

    A table is tested by its scores, since a larger fit's rare cells would hide how clusters vary.
    """
    (smaller, larger, _), data = ratio.models, ratio.data
    if family_of(smaller) is not family_of(larger):
        return ratio.statistic, ratio.gain[0], in_table(ratio)
    if not data.continuous and isinstance(larger, Model | Regression):
        with suppress(TooLargeError):
            if part := in_table(ratio):
                return ratio.statistic, ratio.gain[0], part
    constraints, observations = ratio.constraints()
    if not (constraints and observations):
        return 0.0, 0, None
    if not (family_of(larger).has_likelihood(larger, data) and (df := ratio.gain[0])):
        part = by_contrasts(constraints, observations)
        return part.statistic, part.df, part
    part = by_ratio(constraints, observations, ratio.statistic, df)
    for name in sorted(larger.responses - ratio.numeric):
        if part.df < df and data.sizes[name] > 1:  # some effects are infinite
            scores = by_scores(smaller, larger, name, ratio.workspace)
            part = scores if scores and scores.df > part.df else part
    return ratio.statistic, df, testable(part)


def against_saturated(model: Step, data: Data, unequal: bool) -> list[DesignedPart]:
    """Return the parts of a test of fit. The saturated model may have `unequal` variances."""
    workspace, continuous = Workspace(data), frozenset(data.continuous)
    saturated = saturated_for(model, continuous, unequal)
    if not continuous:
        parts = [in_table(Ratio(Nested(model, saturated, model), workspace))]
    else:
        if dimension_of(components_of(saturated, data), data) > _MOST_SATURATED:
            raise TooLargeError(f"The saturated model has over {_MOST_SATURATED} parameters.")
        is_alike = family_of(model) is family_of(saturated)
        smaller = model if is_alike else model.as_interaction(continuous, frozenset())
        assert smaller  # as it has a deviance
        parts = [
            under_design(Ratio(nested, workspace.on(nested.larger.variables)))[2]
            for nested in family_of(saturated).nested(smaller, saturated, data)
        ]
    return [part for part in parts if part and part.df]


def in_table(ratio: Ratio) -> DesignedPart | None:
    """Return the score test of two models of discrete variables, unless nothing is left to test."""
    (smaller, larger, _), data, workspace = ratio.models, ratio.data, ratio.workspace
    if not isinstance(larger, Model):
        return by_scores(smaller, larger, min(larger.responses), workspace)
    count = len(ratio.given) * prod(data.sizes[name] for name in larger.responses)
    check_table(count, 1)
    cells = ratio.null_margins(larger.variables)
    new = indicators(larger, cells)
    return by_cells(data, cells, larger.given, _tangents(smaller, cells, workspace), new)


def by_contrasts(constraints: Sequence[Estimands], observations: Observations) -> DesignedPart:
    """Return the part with Wald's statistic, for those constraints that are finite."""
    whole, errors = Estimands.stacked(constraints), linearised(constraints, observations)
    covariance = model_covariance(observations.lifted(whole.gradients), len(whole))
    values, rotation = whitened(whole, covariance)
    used = rotation.any(axis=1)
    if not used.any():
        return DesignedPart(0.0, errors.deviations[:, :0], 1.0)
    # The medians suit a typical contrast, whatever the reference levels are.
    scaled = rotation * np.sqrt(np.median(errors.bias[used]))
    wald, df = float(((values @ rotation) ** 2).sum()), float(np.median(errors.df[used]))
    by_row = errors.by_row and errors.by_row.rotated(scaled)
    # The bias that wrong variances give to EM is one more source of error.
    bias = bias_of(constraints, observations) @ rotation
    return DesignedPart(wald, errors.deviations @ scaled, df, False, by_row, float(bias @ bias))


def by_ratio(
    constraints: Sequence[Estimands], observations: Observations, statistic: float, df: int
) -> DesignedPart:
    """Return the part with its share of the likelihood ratio, or Wald's if only means differ."""
    part = by_contrasts(constraints, observations)
    if all(estimands.role is Role.MEAN for estimands in constraints):
        return part
    return part._replace(statistic=statistic * part.df / df)


def by_scores(smaller: Step, larger: Step, name: str, workspace: Workspace) -> DesignedPart | None:
    """Return the score test in one response's regression on all else, which no empty cell harms."""
    if workspace.data.sizes.get(name) == 1:
        return None
    low, high = (family_of(m).conditional(m, name, workspace.data) for m in (smaller, larger))
    rows = workspace.seeing(high.data)
    tests = ScoreTests(low.regression, rows)
    if not tests.has_score:
        return None
    return tests.under_design(FittedRegression.of(high.regression, rows).columns)


def testable(part: DesignedPart) -> DesignedPart:
    """Return the part, or raise if it has no degrees of freedom."""
    if not part.df:
        raise NoDesignTestError(
            "The effects under test have no finite estimate, so the design gives no test.",
            "Merge the levels that few people have.",
        )
    return part


def _tangents(model: Step, cells: Table, workspace: Workspace) -> Floats:
    """Return columns that span a model's scores in these cells."""
    if isinstance(model, Model):
        return indicators(model, cells)
    settings = FitSettings(vcov="model", for_test=True)
    fit = family_of(model).fit(model, workspace.on(model.variables), settings)
    gradients = Estimands.stacked([block.estimands for block in fit.coefficients]).gradients
    if not gradients:
        raise NoDesignTestError("Tests need standard errors.", "Leave out se=False (--no-se).")
    return np.hstack([gradient.part.scores(cells) for gradient in gradients])
