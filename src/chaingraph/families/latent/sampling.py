"""Intervals and tests that allow for the standard errors being estimates themselves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from chaingraph.families.effects import Limits, about, critical_value
from chaingraph.numerics.arrays import Floats


@dataclass(frozen=True)
class Sampling:
    """By full likelihood, continuous variables get the usual t and Fisher intervals."""

    n: int
    columns: int  # of the covariates' design, the intercept included
    sandwich: bool

    def coefficient_limits(self, values: Floats, errors: Floats, level: float) -> Limits:
        spare = max(1, self.n - self.columns)
        df = min(spare, self._sandwich_df(1)) if self.sandwich else spare
        return about(values, critical_value(level, df) * np.sqrt(self.n / spare) * errors)

    def correlation_limits(self, values: Floats, errors: Floats, level: float) -> Limits:
        """On Fisher's scale, which keeps them within ±1."""
        quantile = critical_value(level, self._sandwich_df(1) if self.sandwich else None)
        with np.errstate(divide="ignore", invalid="ignore"):
            inflation = np.sqrt(np.divide(self.n, max(0, self.n - self.columns - 2)))
            low, high = about(np.arctanh(values), quantile * inflation * errors / (1 - values**2))
            return np.tanh(low), np.tanh(high)

    def tail(self, wald: float, df: int, variables: int) -> float:
        """Of partial correlations on Fisher's scale, whose variance grows with all they are given.

        With a sandwich covariance, the statistic is also taken as Hotelling's.
        """
        fisher = float(chdtrc(df, wald * max(0, self.n - self.columns - variables) / self.n))
        if not self.sandwich:
            return fisher
        total = self._sandwich_df(df)
        return max(fisher, float(fdtrc(df, total - df + 1, wald * (total - df + 1) / (df * total))))

    def _sandwich_df(self, count: int) -> float:
        """Those of a Wishart matrix as variable as the sandwich covariance of so many estimates.

        A person's influence on each is like a product of two normals, which has kurtosis 9.
        """
        return self.n * (count + 1) / (count + 7)
