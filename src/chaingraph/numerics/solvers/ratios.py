"""The null distribution of a likelihood ratio, and whether chi-squared describes it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, digamma, fdtrc, polygamma

from chaingraph.errors import NoDesignTestError
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.tables.clustered import ByRow, fourth_powers, side_by_side

Regressions = Sequence[tuple[float, float]]  # people and predictors, of each response in turn


def gain(smaller: Sequence[Measure], larger: Sequence[Measure], n: int) -> tuple[int, float]:
    """Return the degrees of freedom and Williams' term of a test, from the parts that differ."""
    df = sum(part.rank for part in larger) - sum(part.rank for part in smaller)
    williams_term = sum(part.williams_term for part in larger) - sum(
        part.williams_term for part in smaller
    )
    # With p parameters for n people, a logistic model inflates the statistic by about p/n.
    return df, abs(williams_term) + 4 * df * sum(part.iterated_parameters for part in larger) / n


class Cumulants(NamedTuple):
    """Of twice the gain in log likelihood over the truth, in normal regressions."""

    mean: float
    variance: float
    bias: float  # the excess of the mean over the number of parameters

    @classmethod
    def of(cls, regressions: Regressions) -> "Cumulants":
        """Return the cumulants, taking each residual sum of squares as independent chi-squared."""
        n, predictors = np.reshape(regressions, (-1, 2)).T
        half = np.maximum(n - predictors, 1e-3) / 2
        mean = float(n @ (np.log(n / 2) - digamma(half)))
        return cls(mean, float(n**2 @ polygamma(1, half)), mean - float((predictors + 1).sum()))

    @classmethod
    def between(cls, smaller: Regressions, larger: Regressions) -> "Cumulants":
        """Return the cumulants of a likelihood ratio, from the regressions that differ."""
        low, high = cls.of(smaller), cls.of(larger)
        return cls(*np.subtract(high, low).tolist())


def chi_squared_holds(williams_term: float, df: int, bias: float = 0.0) -> bool:
    """Whether no cell is tiny, and the statistic's bias is small beside its spread.

    `bias` is the part that comes from estimating variances.
    """
    return williams_term <= 0.25 * df and williams_term / 6 + bias <= min(
        0.1 * (2 * df) ** 0.5, 0.07 * df
    )


def f_test(
    likelihood_ratio: float, n: int, df: int, residual_df: int
) -> tuple[float, float | None]:
    """The F statistic of linear regressions, and its tail."""
    statistic = float(np.expm1(likelihood_ratio / n)) * residual_df / max(df, 1)
    return statistic, float(fdtrc(df, residual_df, statistic)) if df else None


def chi_squared_tail(statistic: float, df: int) -> float | None:
    return float(chdtrc(df, statistic)) if df > 0 else None


class RobustF(NamedTuple):
    """A corrected statistic for `df` constraints, with the df of its F distribution."""

    statistic: float
    df: int
    numerator_df: float
    denominator_df: float

    @property
    def p_value(self) -> float:
        if math.isinf(self.denominator_df):
            return float(chdtrc(self.numerator_df, self.statistic * self.numerator_df))
        return float(fdtrc(self.numerator_df, self.denominator_df, self.statistic))


class DesignedPart(NamedTuple):
    """One part of a test under a design, in coordinates whose model covariance is the identity."""

    statistic: float  # which the model would refer to chi-squared
    deviations: Floats  # of the clusters' totals, whose cross-products are the true covariance
    design_df: float
    at_null: bool = False  # it comes from the scores at the smaller model's fit
    by_row: ByRow | None = None  # where the clusters are stored rows, and `deviations` only a root
    bias: float = 0.0  # the squared length of any bias of the estimate

    @property
    def df(self) -> int:
        return int(self.deviations.shape[1])


def rao_scott(parts: Sequence[DesignedPart]) -> RobustF:
    """Correct the parts of a test together, with Satterthwaite's df (Thomas & Rao 1987).

    A cluster's product with itself is noise, which makes the design effects look unequal. That
    offsets a bias of the larger fit, so it is taken out only for scores `at_null`.
    """
    deviations = side_by_side([(part.deviations, part.by_row) for part in parts])
    statistic, design_df = sum(p.statistic for p in parts), min(p.design_df for p in parts)
    at_null = all(part.at_null for part in parts)
    effects, df = deviations.T @ deviations, deviations.shape[1]
    total, squares = float(np.trace(effects)), float((effects**2).sum())
    if total < 1e-10:
        raise NoDesignTestError(
            "The clusters do not show how the effects under test vary, so there is no test.",
            "Merge the levels that lie in few clusters.",
        )
    noise = fourth_powers(deviations, [p.by_row for p in parts if p.by_row]) if at_null else 0.0
    numerator = (
        min(df, (total**2 - noise) / (squares - noise)) if squares > noise * (1 + 1e-9) else 1.0
    )
    total += sum(part.bias for part in parts)
    return RobustF(statistic / total, df, numerator, numerator * design_df)
