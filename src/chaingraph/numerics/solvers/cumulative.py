"""Cumulative logits and probits, P(Y ≤ k) = F(θ_k − xβ). A binary response has one threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr, ndtri

from chaingraph.numerics.arrays import MOST_ENTRIES, Bools, Column, Floats, check_size, gram
from chaingraph.numerics.groups import sums
from chaingraph.numerics.solvers.newton import Expansion
from chaingraph.numerics.solvers.summed import Startable

MOST_CUTS = 1000
_UNDERFLOWING = 1e-200  # a probability below which only the slower logarithms are accurate


@dataclass(frozen=True)
class Link:
    """A symmetric distribution function F with density f."""

    cdf: Callable[[Floats], Floats]
    density: Callable[[Floats], Floats]
    log_cdf: Callable[[Floats], Floats]
    log_density: Callable[[Floats], Floats]
    decay: Callable[[Floats], Floats]  # −f'/f
    quantile: Callable[[Floats], Floats]
    hazard: Callable[[Floats, Floats], Floats]  # f/F from log F, sound where both underflow


def _log_logistic(z: Floats) -> Floats:
    return np.asarray(np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z))))


def _log_logistic_density(z: Floats) -> Floats:
    return np.asarray(2 * _log_logistic(np.abs(z)) - np.abs(z))


def _log_bell(z: Floats) -> Floats:
    return np.asarray(-0.5 * z * z - np.log(2 * np.pi) / 2)


def _log_normal(z: Floats) -> Floats:
    """Return log Φ. SciPy's is twice as slow, and is needed only where Φ underflows."""
    return np.asarray(log_ndtr(z) if np.any(z < -35) else np.log(ndtr(z)))


LINKS = {
    "logit": Link(
        expit,
        lambda z: (tail := np.exp(-np.abs(z))) / (1 + tail) ** 2,
        _log_logistic,
        _log_logistic_density,
        lambda z: 2 * expit(z) - 1,
        logit,
        lambda z, log_p: np.exp(log_p - z),
    ),
    "probit": Link(
        ndtr,
        lambda z: np.exp(_log_bell(z)),
        _log_normal,
        _log_bell,
        lambda z: z,
        ndtri,
        lambda z, log_p: np.exp(_log_bell(z) - log_p),
    ),
}


@dataclass(frozen=True)
class Binary(Startable):
    """P(event) = F(xβ)."""

    model_matrix: Floats
    events: Column
    counts: Floats
    link: Link
    offset: Floats | float = 0.0

    @property
    def start(self) -> Floats:
        return np.zeros(self.model_matrix.shape[1])

    def expected_information(self, values: Floats) -> Floats:
        z = -np.abs(self.model_matrix @ values + self.offset)
        log_p = self.link.log_cdf(z)
        working_weights = np.exp(2 * self.link.log_density(z) - log_p) / (1 - np.exp(log_p))
        return gram(self.model_matrix, self.counts * working_weights)

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        return gram(self.model_matrix, np.where(self._suspect(values, least), 0.0, 1.0)), len(
            self.model_matrix
        )

    def suspects(self, values: Floats, least: float) -> Floats:
        suspect = self._suspect(values, least)
        return np.asarray(self.model_matrix[suspect] * self._signs[suspect, None])

    def _suspect(self, values: Floats, least: float) -> Bools:
        z = self._signs * (self.model_matrix @ values + self.offset)
        return np.asarray(self.counts * np.exp(self.link.log_cdf(-z)) < least)

    def expand(self, values: Floats) -> Expansion:
        z, log_p, hazard = self._terms(values)
        weighted = self.counts * hazard
        hazard += self.link.decay(z)
        return Expansion(
            loglik=float(self.counts @ log_p),
            score=(weighted * self._signs) @ self.model_matrix,
            information=gram(self.model_matrix, weighted * hazard),
        )

    def slope(self, values: Floats) -> tuple[float, Floats]:
        _, log_p, hazard = self._terms(values)
        return float(self.counts @ log_p), (self.counts * hazard * self._signs) @ self.model_matrix

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        return np.asarray(self.model_matrix * (self._signs * self._terms(values)[2])[:, None])

    def _terms(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        z = self._signs * (self.model_matrix @ values + self.offset)
        log_p = self.link.log_cdf(z)
        return z, log_p, self.link.hazard(z, log_p)

    @cached_property
    def _signs(self) -> Floats:
        return np.asarray(2.0 * (self.events != 0) - 1)


@dataclass(frozen=True)
class Ordinal(Startable):
    """The parameters are the thresholds and then the slopes. There is no intercept column."""

    model_matrix: Floats
    codes: Column
    counts: Floats
    link: Link
    cuts: int

    @property
    def start(self) -> Floats:
        return ordinal_start(
            sums(self.codes, self.counts, 0), self.model_matrix.shape[1], self.link
        )

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        rows, suspect = self._sides(values, least)
        return gram(rows, np.where(suspect, 0.0, 1.0)), len(rows)

    def suspects(self, values: Floats, least: float) -> Floats:
        rows, suspect = self._sides(values, least)
        return rows[suspect]

    def _sides(self, values: Floats, least: float) -> tuple[Floats, Bools]:
        """The gradient of each bound that a person has, and whether few are fitted beyond it."""
        upper, lower = self.rows
        rows = np.vstack([upper[self._has_upper], -lower[self._has_lower]])
        counts = np.concatenate([self.counts[self._has_upper], self.counts[self._has_lower]])
        return rows, counts * np.exp(self.link.log_cdf(-rows @ values)) < least

    def expand(self, values: Floats) -> Expansion | None:
        low, high = self.bounds(values)
        if (high <= low).any():
            return None
        log_p, top, bottom = self._densities(low, high)
        counts, codes, cuts, slope = self.counts, self.codes, self.cuts, top - bottom
        # A person bears on the cuts above and below, and on one linear predictor.
        by_high = counts * top * (slope + self.link.decay(np.where(self._has_upper, high, 0)))
        by_low = -counts * bottom * (slope + self.link.decay(np.where(self._has_lower, low, 0)))
        by_cut = self._by_cut(by_high, by_low)
        across = -by_cut @ self.model_matrix
        shared = sums(codes, counts * top * bottom, cuts + 1)
        among_cuts = np.diag(by_cut.sum(axis=1) + shared[:-1] + shared[1:])
        among_cuts -= np.diag(shared[1:-1], 1) + np.diag(shared[1:-1], -1)
        above, below = (sums(codes, counts * side, cuts + 1) for side in (top, bottom))
        among_slopes = gram(self.model_matrix, by_high + by_low)
        return Expansion(
            loglik=float(counts @ log_p),
            score=np.append(above[:-1] - below[1:], -(counts * slope) @ self.model_matrix),
            information=np.block([[among_cuts, across], [across.T, among_slopes]]),
        )

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        _, top, bottom = self._densities(*self.bounds(values))
        return np.vstack([self._by_cut(top, -bottom), self.model_matrix.T * (bottom - top)]).T

    def _by_cut(self, above: Floats, below: Floats) -> Floats:
        """Return a row for each cut, with a figure for each person who lies just to one side."""
        figures, people = np.zeros((self.cuts + 2, len(above))), np.arange(len(above))
        figures[1:][self.codes, people], figures[self.codes, people] = above, below
        return figures[1:-1]

    def _densities(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """The log probability between the bounds, and the density at each relative to it."""
        link, side = self.link, np.where(low > -high, -1.0, 1.0)  # F is accurate in its lower tail
        chances = side * (link.cdf(side * high) - link.cdf(side * low))
        if chances.min(initial=1) > _UNDERFLOWING:
            return np.log(chances), link.density(high) / chances, link.density(low) / chances
        log_p = log_between(link, low, high)
        top, bottom = (np.exp(link.log_density(z) - log_p) for z in (high, low))
        return log_p, top, bottom

    def bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the bounds between which each person's error must lie, given their level."""
        check_cuts(self.cuts, len(self.codes))
        ends = np.concatenate([[-np.inf], values[: self.cuts], [np.inf]])
        index = self.model_matrix @ values[self.cuts :]
        return ends[self.codes] - index, ends[1:][self.codes] - index

    @cached_property
    def rows(self) -> tuple[Floats, Floats]:
        """The gradients of each person's upper and lower bound."""
        check_cuts(self.cuts, len(self.codes))
        cuts = np.arange(self.cuts)
        above, below = (self.codes[:, None] == cuts + shift for shift in (0, 1))
        return np.vstack([above.T, -self.model_matrix.T]).T, np.vstack(
            [below.T, -self.model_matrix.T]
        ).T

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


def check_cuts(cuts: int, rows: int) -> None:
    what, remedy = f"An ordinal variable of {cuts + 1:,} levels", "Declare it continuous."
    check_size(cuts**2, what, remedy, MOST_CUTS**2)
    check_size(cuts * rows, what, remedy, MOST_ENTRIES)


def ordinal_start(people: Floats, slopes: int, link: Link) -> Floats:
    """The thresholds that suit the people at each level, with no slopes."""
    return np.append(link.quantile(np.cumsum(people)[:-1] / people.sum()), np.zeros(slopes))
