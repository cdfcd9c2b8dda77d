"""Intervals and tests that allow for the standard errors being estimates themselves."""

import math
from dataclasses import dataclass, replace

from scipy.special import chdtrc, fdtrc

from chaingraph.families.parts import Estimands


@dataclass(frozen=True)
class Sampling:
    """How a latent normal fit's estimates vary from sample to sample.

    By full likelihood, continuous variables get the usual t and Fisher intervals.
    """

    n: int
    columns: int  # of the covariates' model matrix, the intercept included
    pairwise: bool
    robust: bool

    @property
    def sandwich(self) -> bool:
        return self.pairwise or self.robust

    def of_coefficients(self, estimands: Estimands) -> Estimands:
        residual_df = max(1, self.n - self.columns)
        df = min(residual_df, self._sandwich_df(1)) if self.sandwich else residual_df
        return replace(estimands, df=df, stretch=math.sqrt(self.n / residual_df))

    def of_correlations(self, estimands: Estimands) -> Estimands:
        """Put the intervals of correlations on Fisher's scale, which keeps them within ±1."""
        residual_df = self.n - self.columns - 2
        return replace(
            estimands,
            df=self._sandwich_df(1) if self.sandwich else math.inf,
            stretch=math.sqrt(self.n / residual_df) if residual_df > 0 else math.inf,
            correlations=True,
        )

    def tail(self, wald: float, df: int, variables: int) -> float:
        """Return the p-value of a Wald statistic of partial correlations on Fisher's scale.

        Their variance grows with all that they are given. With a sandwich covariance, the
        statistic is also taken as Hotelling's.
        """
        fisher = wald * max(0, self.n - self.columns - variables) / self.n
        tail = float(chdtrc(df, fisher))
        if not self.sandwich:
            return tail
        # Normal residuals shrink with all that they are given, and their sandwich with them.
        given = self.columns + variables - 2
        statistic = wald if self.pairwise else wald * max(0, self.n - given) / self.n
        total = self._sandwich_df(df)
        hotelling = statistic * (total - df + 1) / (df * total)
        return max(tail, float(fdtrc(df, total - df + 1, hotelling)))

    def _sandwich_df(self, count: int) -> float:
        """Return the df of a Wishart matrix as variable as the sandwich of `count` estimates.

        A person's influence on each is like a product of two normals, which has kurtosis 9.
        """
        return self.n * (count + 1) / (count + 7)
