"""The parts of a test of nested models under a survey design (Rao & Scott 1984).

They are not independent when people are clustered, so `rao_scott` corrects them together.
"""

from collections.abc import Sequence

import numpy as np

from chaingraph.families.linearisation import linearised
from chaingraph.families.parts import Estimands, model_covariance
from chaingraph.families.registry import family_of
from chaingraph.families.regression import FittedRegression, ScoreTests
from chaingraph.families.sandwich import Observations
from chaingraph.families.workspace import Workspace
from chaingraph.inference.robust import whitened
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.structure.chain import Step


def by_contrasts(constraints: Sequence[Estimands], observations: Observations) -> DesignedPart:
    """Return the part with Wald's statistic, for those constraints that are finite."""
    whole, errors = Estimands.stacked(constraints), linearised(constraints, observations)
    values, rotation = whitened(whole, model_covariance(whole.gradients, len(whole)))
    used = rotation.any(axis=1)
    if not used.any():
        return DesignedPart(0.0, errors.deviations[:, :0], 1.0)
    # The medians suit a typical contrast, whatever the reference levels are.
    scaled = rotation * np.sqrt(np.median(errors.bias[used]))
    wald, df = float(((values @ rotation) ** 2).sum()), float(np.median(errors.df[used]))
    by_row = errors.by_row and errors.by_row.rotated(scaled)
    return DesignedPart(wald, errors.deviations @ scaled, df, by_row=by_row)


def by_scores(smaller: Step, larger: Step, name: str, workspace: Workspace) -> DesignedPart | None:
    """Return the score test in one response's regression on all else, which no empty cell harms."""
    low, high = (family_of(m).conditional(m, name, workspace.data) for m in (smaller, larger))
    rows = workspace.seeing(high.data)
    tests = ScoreTests(low.regression, rows)
    if not tests.has_score:
        return None
    return tests.under_design(FittedRegression.of(high.regression, rows).columns)
