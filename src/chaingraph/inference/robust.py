"""The test of nested models that holds when the larger one has the variances or the shape wrong.

A statistic that the model refers to chi-squared is then a weighted sum of squares, whose weights
are the eigenvalues of the sandwich relative to the model's covariance. It is divided by their
sum, and referred to the F distribution with the same first two moments (Box 1954; Rao & Scott
1984). For one coefficient, that is the t test that agrees with its interval.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chaingraph.families.leverages import Corrected, DfSums, degrees_of_freedom
from chaingraph.families.parts import Estimands, model_covariance
from chaingraph.families.sandwich import Observations, Sandwich, bias_of
from chaingraph.fitting.constraints import whitened
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.ratios import RobustF


class Correction(NamedTuple):
    """What the sandwich says of some constraints, of which `df` are free of one another."""

    df: int
    wald: float  # by the covariance of maximum likelihood
    total: float  # of the eigenvalues
    numerator_df: float
    denominator_df: float

    def f_test(self, statistic: float) -> RobustF:
        """Correct a statistic that the model refers to chi-squared."""
        value = statistic / self.total if self.total else math.inf if statistic else 0.0
        return RobustF(value, self.df, self.numerator_df, self.denominator_df)


def correction(constraints: Sequence[Estimands], observations: Observations) -> Correction:
    """Return the correction of a test that these functions of a fit's parameters are all 0."""
    sandwich, whole = Sandwich(constraints, observations), Estimands.stacked(constraints)
    values, rotation = whitened(whole, model_covariance(sandwich.gradients, len(whole)))
    df = rotation.shape[1]
    if not df:
        return Correction(0, 0.0, 0.0, 0.0, math.inf)

    def kernel(
        counts: Floats, influence: Floats, blocks: Mapping[int, Corrected]
    ) -> tuple[Floats, float, list[DfSums]]:
        sums = []
        for index, block in blocks.items():
            sensitivity = block.sensitivity @ rotation[sandwich.columns[index]]
            squares = (sensitivity**2).sum(axis=1)
            cubes = (block.counts * squares) @ sensitivity
            sums.append(block.df_sums(squares[:, None], cubes[None]))
        lengths = ((influence @ rotation) ** 2).sum(axis=1)
        return sandwich.scatter(counts, influence, blocks), float(counts @ lengths**2), sums

    scatter, alone, sums = sandwich.fold(kernel)
    relative = rotation.T @ scatter @ rotation
    bias = bias_of(constraints, observations) @ rotation
    relative += np.outer(bias, bias)
    total = float(np.trace(relative))
    # Each person's product with themselves is noise, which would make the eigenvalues look unequal.
    squares = float((relative**2).sum()) - alone
    numerator = (total**2 - alone) / squares if squares > 1e-9 * total**2 else df
    shares = [float(DfSums(*of_response).powers[1, 0]) for of_response in sums]
    noise = sum(
        share**2 / float(degrees_of_freedom(DfSums(*of_response), regression)[0])
        for share, of_response, regression in zip(
            shares, sums, sandwich.regressions.values(), strict=True
        )
    )
    return Correction(
        df=df,
        wald=float(((values @ rotation) ** 2).sum()),
        total=total,
        numerator_df=min(max(numerator, 1), df),
        denominator_df=sum(shares) ** 2 / noise if noise else math.inf,
    )
