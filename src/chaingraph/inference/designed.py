"""The test of nested models under a survey design (Rao & Scott 1984).

The parts of a test are not independent when people are clustered, so they are corrected together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaingraph.families.linearisation import linearised
from chaingraph.families.parts import Estimands, model_covariance
from chaingraph.families.sandwich import Observations
from chaingraph.inference.robust import whitened
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.ratios import RobustF, rao_scott


class DesignedPart(NamedTuple):
    """One part of a test, in coordinates whose model-based covariance is the identity."""

    statistic: float  # which the model would refer to chi-squared
    deviations: Floats  # of the clusters' totals, with a column for each degree of freedom
    design_df: float

    @classmethod
    def of(cls, constraints: Sequence[Estimands], observations: Observations) -> "DesignedPart":
        """Return the part with Wald's statistic."""
        whole, errors = Estimands.stacked(constraints), linearised(constraints, observations)
        values, rotation = whitened(whole, model_covariance(whole.gradients, len(whole)))
        used = rotation.any(axis=1)
        if not used.any():
            return cls(0.0, errors.deviations[:, :0], 1.0)
        # The medians suit a typical contrast, whatever the reference levels are.
        deviations = errors.deviations @ rotation * np.sqrt(np.median(errors.bias[used]))
        return cls(
            float(((values @ rotation) ** 2).sum()), deviations, float(np.median(errors.df[used]))
        )

    @property
    def df(self) -> int:
        return int(self.deviations.shape[1])


def designed_f(parts: Sequence[DesignedPart]) -> RobustF:
    """Return the F test of all the parts together."""
    return rao_scott(
        sum(part.statistic for part in parts),
        np.hstack([part.deviations for part in parts]),
        min(part.design_df for part in parts),
    )
