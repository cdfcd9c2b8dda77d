"""Distributions of a discrete and a normal variable together, after Cox and Wermuth (1992), §2.

These need no data. They show what each family implies, and why the families are so alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit, ndtr, ndtri

from chaingraph.errors import ModelError, check_choice
from chaingraph.keywords import checks_keywords, with_checked_keywords
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.cumulative import LINKS
from chaingraph.numerics.underlying.rectangles import density, interval

LOGIT_PER_PROBIT = float(logit(0.8) / ndtri(0.8))  # d of (2.7): the curves meet at 20, 50 and 80%
PROBIT_PER_LOGIT = 1 / LOGIT_PER_PROBIT
_ROUNDED = round(PROBIT_PER_LOGIT, 3)  # c, as (2.10) defines it
_LINKS = ("logit", "probit", "identity")
_GRID = np.linspace(-10, 10, 2001)
_WEIGHTS = density(_GRID) / density(_GRID).sum()


@with_checked_keywords
@dataclass(frozen=True)
class DichotomisedNormal:
    """A normal Y is correlated with a standard normal U, which is cut at `cuts` to give A.

    Args:
        rho: The correlation of Y and U.
        cuts: One cut point, or several in increasing order.
        mean: The mean of Y.
        sd: The standard deviation of Y.

    Examples:
        >>> import chaingraph as cg
        >>> [round(value, 2) for value in cg.theory.DichotomisedNormal(0.6, 0.5).probit]
        [-0.62, 0.75]
    """

    rho: float
    cuts: float | Sequence[float] = 0.0
    mean: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        if not (-1 <= self.rho <= 1 and self.sd > 0 and (np.diff(self._bounds) > 0).all()):
            raise ModelError(
                "Give a correlation within ±1, finite increasing cuts and a positive sd."
            )

    @classmethod
    def from_probit(
        cls, intercept: float, slope: float, mean: float = 0.0, sd: float = 1.0
    ) -> "DichotomisedNormal":
        """Make the distribution in which P(A = 1 | y) = Φ(intercept + slope · y).

        Args:
            intercept: The intercept of the probit regression.
            slope: Its slope.
            mean: The mean of Y.
            sd: The standard deviation of Y.

        Returns:
            The distribution.

        Examples:
            >>> import chaingraph as cg
            >>> round(cg.theory.DichotomisedNormal.from_probit(0, 0.75).rho, 2)
            0.6
        """
        scale = float(np.hypot(1, slope * sd))
        return cls(slope * sd / scale, -(intercept + slope * mean) / scale, mean, sd)

    @property
    def probit(self) -> tuple[float, float]:
        """Return the intercept and slope of the probit regression of A on Y: (2.6)."""
        alpha, spread = self._single_cut, float(np.sqrt(1 - self.rho**2))
        return -(self.rho * self.mean / self.sd + alpha) / spread, self.rho / (self.sd * spread)

    @property
    def logit(self) -> tuple[float, float]:
        """Return the nearly equal logistic regression: (2.7)."""
        intercept, slope = self.probit
        return LOGIT_PER_PROBIT * intercept, LOGIT_PER_PROBIT * slope

    def groups(self) -> pd.DataFrame:
        """Return each class's share, and the mean, variance and skewness of Y in it: (2.2)–(2.5).

        Returns:
            A dataframe with a row for each class.

        Examples:
            >>> import chaingraph as cg
            >>> cg.theory.DichotomisedNormal(0.6, 0).groups()["mean"].round(2).tolist()
            [-0.48, 0.48]
        """
        bounds = self._bounds
        shares = interval(bounds[:-1], bounds[1:])
        finite = np.nan_to_num(bounds, posinf=0, neginf=0)
        first, second, third = (
            -np.diff(finite**power * density(bounds)) / shares for power in range(3)
        )
        variance = 1 + second - first**2
        cumulant = third + 2 * first - 3 * first * variance - first**3
        mixed = self.rho**2 * variance + 1 - self.rho**2
        columns = {
            "share": shares,
            "mean": self.mean + self.rho * self.sd * first,
            "variance": self.sd**2 * mixed,
            "skewness": self.rho**3 * cumulant / mixed**1.5,
        }
        return pd.DataFrame(columns)

    @property
    def biserial_variance(self) -> float:
        """Return n times the variance of the biserial estimate of `rho` (Soper 1915)."""
        return biserial_variance(self.rho, self._single_cut)

    @property
    def biserial_efficiency(self) -> float:
        """Return the variance of the maximum likelihood estimate over that of the biserial one."""
        intercept, slope = DichotomisedNormal(self.rho, self.cuts).probit
        z, probit = intercept + slope * _GRID, LINKS["probit"]
        working_weights = _WEIGHTS * np.exp(
            2 * probit.log_density(z) - probit.log_cdf(z) - probit.log_cdf(-z)
        )
        model_matrix = np.column_stack([np.ones_like(_GRID), _GRID])
        slope_variance = np.linalg.inv((model_matrix.T * working_weights) @ model_matrix)[1, 1]
        # The correlation depends on the slope times the sd of Y, which is estimated too.
        return float(
            (1 - self.rho**2) ** 3 * (slope_variance + slope**2 / 2) / self.biserial_variance
        )

    @property
    def _bounds(self) -> Floats:
        return np.concatenate([[-np.inf], np.atleast_1d(self.cuts), [np.inf]])

    @property
    def _single_cut(self) -> float:
        if len(self._bounds) != 3 or abs(self.rho) == 1:
            raise ModelError("This needs a single cut, and a correlation strictly within ±1.")
        return float(self._bounds[1])


@with_checked_keywords
@dataclass(frozen=True)
class NormalMixture:
    """Y is normal with unit variance and mean ±`delta`, the plus with probability (1 + `xi`)/2."""

    delta: float
    xi: float = 0.0

    def __post_init__(self) -> None:
        if not -1 <= self.xi <= 1:
            raise ModelError(f"`xi` lies within ±1, not at {self.xi!r}.")

    @property
    def departure(self) -> float:
        """Return the largest gap between Y's density and the normal of equal moments: (2.11)."""
        plus, mean = (1 + self.xi) / 2, self.xi * self.delta
        y = _GRID * (1 + abs(self.delta))
        mixed = plus * density(y - self.delta) + (1 - plus) * density(y + self.delta)
        return _gap(y, mixed, mean, 1 + self.delta**2 - mean**2)


@with_checked_keywords
@dataclass(frozen=True)
class LinearResponse:
    """Y is standard normal, and P(A = 1 | y) = `share` + `epsilon` · y, for a small `epsilon`."""

    share: float
    epsilon: float

    def groups(self) -> pd.DataFrame:
        """Return Y's moments at A = 0 and 1, and the largest gap from a normal density: (2.12).

        The variances are equal only if the shares are.

        Returns:
            A dataframe with a row for each level of A.

        Examples:
            >>> import chaingraph as cg
            >>> cg.theory.LinearResponse(0.5, 0.1).groups()["mean"].round(2).tolist()
            [-0.2, 0.2]
        """
        shares = np.array([1 - self.share, self.share])
        means = np.array([-self.epsilon, self.epsilon]) / shares
        if not (0 < self.share < 1 and np.abs(means).max() < 1):
            raise ModelError("Give a share within (0, 1), and an epsilon smaller than both shares.")
        variances = 1 - means**2
        gaps = [_gap(_GRID, density(_GRID) * (1 + m * _GRID), m, 1 - m**2) for m in means]
        skewness = 2 * means**3 / variances**1.5
        return pd.DataFrame(
            {
                "share": shares,
                "mean": means,
                "variance": variances,
                "skewness": skewness,
                "departure": gaps,
            }
        )


@checks_keywords
def biserial_variance(rho: float, alpha: float) -> float:
    """Return the asymptotic variance of the biserial correlation, by Soper's formula.

    Args:
        rho: The correlation. The formula holds too for an estimate beyond ±1.
        alpha: The point at which the standard normal variable is cut.

    Returns:
        The variance times the number of people.

    Examples:
        >>> import chaingraph as cg
        >>> round(cg.theory.biserial_variance(0, 0), 3)
        1.571
    """
    p, f = float(ndtr(-alpha)), float(density(np.asarray(alpha)))
    spread = p * (1 - p) / f**2
    return rho**4 + rho**2 * (spread * alpha**2 + (2 * p - 1) * alpha / f - 2.5) + spread


@checks_keywords
def average_probability(
    mean: ArrayLike, sd: float, link: str = "logit", *, approximate: bool = False
) -> Floats:
    """Return the probability of the event when the linear predictor is normal.

    Args:
        mean: The mean of the linear predictor, or an array of them.
        sd: Its standard deviation.
        link: "logit", "probit" or "identity".
        approximate: For the logit, use the closed form (2.10) in place of quadrature.

    Returns:
        The probability for each mean.

    Examples:
        >>> import chaingraph as cg
        >>> cg.theory.average_probability([0, 1], sd=2).round(3).tolist()
        [0.5, 0.648]
    """
    check_choice("link", link, _LINKS)
    if not sd >= 0:
        raise ModelError(f"A standard deviation is 0 or more, not {sd!r}.")
    centre = np.asarray(mean, dtype=np.float64)
    if link == "identity":
        return centre
    with np.errstate(invalid="ignore"):
        if link == "probit" or approximate:
            return np.exp(LINKS[link].log_cdf(centre / attenuation(sd, link)))
        return np.asarray(
            sum(
                w * np.exp(LINKS[link].log_cdf(centre + sd * z))
                for z, w in zip(_GRID, _WEIGHTS, strict=True)
            )
        )


@checks_keywords
def attenuation(sd: float, link: str) -> float:
    """Return what divides the coefficients when normal noise in the predictor is averaged out.

    Args:
        sd: The standard deviation of the noise.
        link: "logit", "probit" or "identity".

    Returns:
        A factor of 1 or more, which for the logit is approximate.

    Examples:
        >>> import chaingraph as cg
        >>> cg.theory.attenuation(0.75, "probit")
        1.25
    """
    return float(np.hypot(1, sd * {"logit": _ROUNDED, "probit": 1, "identity": 0}[link]))


@checks_keywords
def score_weight(probability: ArrayLike, link: str) -> Floats:
    """Return the weight W of a person in the score test (3.9), relative to one at probability ½.

    It varies little between 0.2 and 0.8, which is why the links give nearly the same test.

    Args:
        probability: The probability of the event, or an array of them.
        link: "logit", "probit" or "identity".

    Returns:
        The weight at each probability.

    Examples:
        >>> import chaingraph as cg
        >>> cg.theory.score_weight([0.2, 0.5], "probit").round(2).tolist()
        [1.1, 1.0]
    """
    check_choice("link", link, _LINKS)
    p = np.asarray(probability, dtype=np.float64)
    if not ((p > 0) & (p < 1)).all():
        raise ModelError("Give probabilities strictly between 0 and 1.")
    slope = np.ones_like(p)
    if link != "identity":
        slope = np.exp(
            LINKS[link].log_density(LINKS[link].quantile(p)) - LINKS[link].log_density(0 * p)
        )
    return np.asarray(slope / (4 * p * (1 - p)))


def _gap(y: Floats, values: Floats, mean: float, variance: float) -> float:
    """Return the largest distance of a density's values from the normal with these moments."""
    return float(np.abs(values - density((y - mean) / np.sqrt(variance)) / np.sqrt(variance)).max())
