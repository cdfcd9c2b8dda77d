"""Cumulative logits and probits, P(Y ≤ k) = F(θ_k − xβ). A binary response has one threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_expit, log_ndtr, logit, ndtri

from chaingraph.numerics.arrays import MOST_ENTRIES, Column, Floats, check_size, gram
from chaingraph.numerics.limits import Estimate, null_space, separate, vanishing
from chaingraph.numerics.multinomial import Solution
from chaingraph.numerics.newton import Expansion, Maximum, maximise
from chaingraph.numerics.table import sums

MOST_CUTS = 1000


@dataclass(frozen=True)
class Link:
    """A symmetric distribution function F with density f."""

    log_cdf: Callable[[Floats], Floats]
    log_density: Callable[[Floats], Floats]
    decay: Callable[[Floats], Floats]  # −f'/f
    quantile: Callable[[Floats], Floats]


LINKS = {
    "logit": Link(
        log_expit, lambda z: log_expit(z) + log_expit(-z), lambda z: np.tanh(z / 2), logit
    ),
    "probit": Link(log_ndtr, lambda z: -(z**2 + np.log(2 * np.pi)) / 2, lambda z: z, ndtri),
}


@dataclass(frozen=True)
class Binary:
    """P(event) = F(xβ)."""

    design: Floats
    events: Column
    counts: Floats
    link: Link

    def maximum(self) -> Maximum:
        return maximise(self.expand, np.zeros(self.design.shape[1]))

    def solve(self) -> Solution:
        """The estimate, with covariance from the expected information."""
        maximum = self.maximum()
        z = self._signs * (self.design @ maximum.values)
        log_p, log_q = self.link.log_cdf(z), self.link.log_cdf(-z)
        expected = gram(
            self.design, self.counts * np.exp(2 * self.link.log_density(z) - log_p - log_q)
        )
        rows = self.design * self._signs[:, None]
        return _solution(maximum, rows, self.counts * np.exp(log_q), expected)

    def expand(self, values: Floats) -> Expansion:
        z = self._signs * (self.design @ values)
        log_p = self.link.log_cdf(z)
        # Far in the tail the density and the probability both underflow, but not their ratio.
        hazard = np.exp(self.link.log_density(z) - log_p)
        return Expansion(
            loglik=float(self.counts @ log_p),
            score=self.design.T @ (self.counts * self._signs * hazard),
            information=gram(self.design, self.counts * hazard * (hazard + self.link.decay(z))),
        )

    def scores(self, values: Floats) -> Floats:
        """Those of one person in each row."""
        z = self._signs * (self.design @ values)
        hazard = np.exp(self.link.log_density(z) - self.link.log_cdf(z))
        return np.asarray(self.design * (self._signs * hazard)[:, None])

    @cached_property
    def _signs(self) -> Floats:
        return np.where(self.events, 1.0, -1.0)


@dataclass(frozen=True)
class Ordinal:
    """The parameters are the thresholds and then the slopes. The design has no intercept."""

    design: Floats
    codes: Column
    counts: Floats
    link: Link
    cuts: int

    def maximum(self) -> Maximum:
        shares = np.cumsum(sums(self.codes, self.counts, 0)) / self.counts.sum()
        start = [self.link.quantile(shares[:-1]), np.zeros(self.design.shape[1])]
        return maximise(self.expand, np.concatenate(start))

    def solve(self) -> Solution:
        """The estimate, with covariance from the observed information."""
        maximum = self.maximum()
        upper, lower = self.rows
        rows = np.vstack([upper[self._has_upper], -lower[self._has_lower]])
        counts = np.concatenate([self.counts[self._has_upper], self.counts[self._has_lower]])
        beyond = counts * np.exp(self.link.log_cdf(-rows @ maximum.values))
        return _solution(maximum, rows, beyond, maximum.at.information)

    def expand(self, values: Floats) -> Expansion | None:
        upper, lower = self.rows
        low, high = self.bounds(values)
        if (high <= low).any():
            return None
        log_p, top, bottom = self._densities(low, high)
        scores = upper * top[:, None] - lower * bottom[:, None]
        return Expansion(
            loglik=float(self.counts @ log_p),
            score=self.counts @ scores,
            information=gram(scores, self.counts)
            + gram(upper, self.counts * top * self.link.decay(upper @ values))
            - gram(lower, self.counts * bottom * self.link.decay(lower @ values)),
        )

    def scores(self, values: Floats) -> Floats:
        """Those of one person in each row."""
        (upper, lower), (_, top, bottom) = self.rows, self._densities(*self.bounds(values))
        return upper * top[:, None] - lower * bottom[:, None]

    def _densities(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """The log probability between the bounds, and the density at each relative to it."""
        log_p = log_between(self.link, low, high)
        top, bottom = (np.exp(self.link.log_density(z) - log_p) for z in (high, low))
        return log_p, top, bottom

    def bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Where each person's error must lie for the level seen."""
        upper, lower = self.rows
        low = np.where(self._has_lower, lower @ values, -np.inf)
        return low, np.where(self._has_upper, upper @ values, np.inf)

    @cached_property
    def rows(self) -> tuple[Floats, Floats]:
        """The gradients of each person's upper and lower bound."""
        what, remedy = f"An ordinal variable of {self.cuts + 1:,} levels", "Declare it continuous."
        check_size(self.cuts**2, what, remedy, MOST_CUTS**2)
        check_size(self.cuts * len(self.codes), what, remedy, MOST_ENTRIES)
        cuts = np.arange(self.cuts)
        above, below = (self.codes[:, None] == cuts + shift for shift in (0, 1))
        return np.hstack([above, -self.design]), np.hstack([below, -self.design])

    @cached_property
    def _has_upper(self) -> Column:
        return np.asarray(self.codes < self.cuts)

    @cached_property
    def _has_lower(self) -> Column:
        return self.codes > 0


def log_between(link: Link, low: Floats, high: Floats) -> Floats:
    """log(F(high) − F(low)), taken in the lower tail, where F is accurate."""
    flip = low > -high
    near = link.log_cdf(np.where(flip, -low, high))
    far = link.log_cdf(np.where(flip, -high, low))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(low == high, -np.inf, near + np.log(-np.expm1(far - near)))


def _solution(maximum: Maximum, rows: Floats, beyond: Floats, information: Floats) -> Solution:
    """Settle separation. `beyond` is the fitted count on the wrong side of each row."""
    suspect = beyond < vanishing(maximum)
    null = null_space(gram(rows, (~suspect).astype(np.float64)), len(rows))
    null, separated, _ = separate(maximum, null, lambda: rows[suspect])
    estimate = Estimate.of(maximum.values, information, null, separated)
    return Solution(estimate, maximum.at.loglik, maximum.converged)
