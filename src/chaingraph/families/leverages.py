"""What a regression's leverages say of a sandwich: which rows lack a residual, and its df.

A figure's sandwich variance is a weighted sum of squared residuals, and rests on few of them if a
few rows have large shares in it. Its degrees of freedom are found in three steps:

1. Satterthwaite's, were the errors normal and alike (Bell & McCaffrey 2002).
2. They are lowered if the errors are not alike, as Welch's are. The variances are fitted once as a
   rising line in the shares and once on the discrete predictors, and the lower df is taken.
3. They are lowered if skewed errors meet unbalanced shares, which puts the interval off centre.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chaingraph.families.parts import Part, Regressors
from chaingraph.numerics.arrays import Bools, Floats, gram, multiplied, ratio
from chaingraph.numerics.basis import whitening

_ALONE = 1 - 1e-8  # a leverage past this leaves no residual to estimate a variance from
_MOST_EXACT_WORK = 2e8  # people times coefficients cubed; past this a bound gives the df
# The Edgeworth term of a two-sided t statistic in its squared skewness (Hall 1992, section 2.6),
# as the rise in 1/df that would move the 95% point as far.
_SKEWNESS_PRICE = 0.9
_FEWEST_LOWERED_DF = 4.0  # the line and the skewness are approximations, which overshoot below this


class DfSums(NamedTuple):
    """Sums over rows, an entry for each figure. A row's *share* is its squared sensitivity."""

    powers: Floats  # of the shares, from the 0th to the 4th
    errors: Floats  # the squared residuals, alone and times the shares
    diagonal: Floats  # with `pairs`, half the variance of the sandwich under step 1
    pairs: Floats
    borrowed: Floats  # the shares of rows that have no residual
    cubes: Floats  # of the sensitivities
    by_group: Floats  # the shares times their groups' variances, and the squares of those


class FirstSums(NamedTuple):
    """The sums over rows that come before any leverage."""

    scatter: Floats  # of the columns
    powers: Floats  # of the residuals: the 0th, 2nd and 3rd
    group_scatter: Floats
    group_squares: Floats  # the squared residuals in each group

    @classmethod
    def of(cls, regressors: Regressors, counts: Floats) -> "FirstSums":
        columns, residuals, groups = regressors
        if residuals is None or groups is None:
            residuals, groups = np.zeros(len(counts)), columns[:, :0]
        squares = counts * residuals**2
        powers = np.array([counts.sum(), squares.sum(), squares @ residuals])
        return cls(gram(columns, counts), powers, gram(groups, counts), squares @ groups)


@dataclass(frozen=True)
class Leverages:
    """What one pass over the rows says of a response's regression."""

    part: Part
    response: str
    whitening: Floats  # makes the columns orthonormal
    n: float
    skewness: float  # squared, and less what chance gives under normality
    group_whitening: Floats
    group_variances: Floats  # the squared residuals, regressed on the whitened groups

    @classmethod
    def of(cls, part: Part, response: str, sums: FirstSums) -> "Leverages":
        n, second, third = sums.powers
        skewness = max(0.0, n * third**2 / second**3 - 6 / n) if second else 0.0
        columns, groups = (
            whitening(scatter, scatter.diagonal()) for scatter in (sums.scatter, sums.group_scatter)
        )
        return cls(part, response, columns, n, skewness, groups, sums.group_squares @ groups)

    def variances(self, groups: Floats | None) -> Floats | float:
        """Return the variance in each row's group."""
        if groups is None or len(self.group_variances) < 2:
            return 1.0
        whitened = multiplied(groups, self.group_whitening)
        shrunk = 1 - np.einsum("ij,ij->i", whitened, whitened)
        fitted = ratio((whitened @ self.group_variances).clip(0), shrunk)
        return np.where(shrunk < 1 - _ALONE, 1, fitted)

    @property
    def rank(self) -> int:
        return int(self.whitening.shape[1])

    @property
    def residual_df(self) -> float:
        return max(self.n - self.rank, 1)


class Corrected(NamedTuple):
    """A block of rows as they bear on the estimands of one regression."""

    counts: Floats
    sensitivity: Floats  # of each estimand to one standard deviation of each row's error
    leverage: Floats
    orthonormal: Floats
    residuals: Floats | None
    group_variances: Floats | float
    regression: Leverages

    @property
    def alone(self) -> Bools:
        return self.leverage > _ALONE

    @property
    def borrowed(self) -> Floats:
        """The multipliers of rows that must borrow the common variance, for lack of a residual."""
        return np.asarray(
            self.counts * self.alone * self.regression.n / self.regression.residual_df
        )

    def df_sums(self, squares: Floats, cubes: Floats) -> DfSums:
        """Return the sums for `degrees_of_freedom`, for some figures.

        Each has a column of squared sensitivities, and a row of the sums of their cubes.
        """
        shrunk = np.where(self.alone, np.inf, 1 - self.leverage)
        scaled, regression = squares / shrunk[:, None], self.regression
        if regression.n * regression.rank**3 <= _MOST_EXACT_WORK:
            diagonal = (self.counts * (1 - 2 * self.leverage)) @ scaled**2
            grams = [gram(self.orthonormal, self.counts * column) for column in scaled.T]
            pairs = np.reshape(grams, (len(grams), regression.rank, regression.rank))
        else:
            diagonal = (self.counts * (1 - self.leverage)) @ scaled**2
            pairs = np.zeros((len(diagonal), 1, 1))
        second = squares**2  # products are far quicker than higher powers
        raised = np.ones_like(squares), squares, second, second * squares, second**2
        powers = np.array([self.counts @ power for power in raised])
        # A row without a residual, or of a discrete response, counts as having the common variance.
        errors = (
            1.0 if self.residuals is None else np.where(self.alone, 1, self.residuals**2 / shrunk)
        )
        squared = self.counts * errors
        by_error = np.array([np.full(len(diagonal), squared.sum()), squared @ squares])
        weighted = self.counts * self.group_variances
        by_group = np.array([weighted @ squares, (weighted * self.group_variances) @ second])
        borrowed = (self.counts * self.alone) @ squares
        return DfSums(powers, by_error, diagonal, pairs, borrowed, cubes, by_group)


def degrees_of_freedom(sums: DfSums, regression: Leverages) -> Floats:
    """Return the degrees of freedom of each figure's sandwich variance."""
    total, residual_df = sums.powers[1], regression.residual_df
    spread = sums.diagonal + (sums.pairs**2).sum(axis=(1, 2)) + sums.borrowed**2 / residual_df
    inverse = np.clip(ratio(spread, total**2), 1 / residual_df, 1)
    imbalance = ratio((sums.cubes**2).sum(axis=1), total**3)
    lowered = inverse / _evenness(sums) + _SKEWNESS_PRICE * regression.skewness * imbalance
    df = 1 / np.maximum(inverse, np.minimum(lowered, 1 / _FEWEST_LOWERED_DF))
    return np.asarray(np.minimum(df, (_evenness_of_groups(sums) / inverse).clip(1)))


def _evenness_of_groups(sums: DfSums) -> Floats:
    """Return the fraction of the df that is left if each group has its own variance."""
    total, squares = sums.by_group
    fraction = ratio(total**2 * sums.powers[2], squares * sums.powers[1] ** 2)
    return np.where(total > 1e-12 * sums.powers[1], fraction, 1)


def _evenness(sums: DfSums) -> Floats:
    """Return the fraction of the df that is left if variances are a rising line in the shares."""
    n, first, second, third, fourth = sums.powers
    squares, weighted = sums.errors
    scatter = second - first**2 / n
    scatter[scatter < 1e-9 * second] = 0  # all rows have the same share
    slope = ratio(weighted - squares * first / n, scatter).clip(0)
    level = ((squares - slope * first) / n).clip(0)
    uneven = ratio(
        (level * first + slope * second) ** 2,
        level**2 * second + 2 * level * slope * third + slope**2 * fourth,
    )
    return np.where(slope > 0, np.minimum(ratio(uneven * second, first**2), 1), 1)
