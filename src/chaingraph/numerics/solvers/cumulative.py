"""Cumulative logits and probits, P(Y ≤ k) = F(θ_k − xβ). A binary response has one threshold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, logit, ndtr, ndtri

from chaingraph.numerics.arrays import (
    MOST_ENTRIES,
    Bools,
    Column,
    Floats,
    Ints,
    check_size,
    gram,
    ratio,
)
from chaingraph.numerics.groups import sums
from chaingraph.numerics.solvers.newton import Expansion
from chaingraph.numerics.solvers.summed import Figures, RowWise, Startable

Three = tuple[Floats, Floats, Floats]
MOST_CUTS = 1000
_UNDERFLOWING = 1e-200  # a probability below which only the slower logarithms are accurate


@dataclass(frozen=True)
class Link:
    """A symmetric distribution function F with density f."""

    log_cdf: Callable[[Floats], Floats]
    log_density: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    tails: Callable[[Floats], Three]  # F(−|z|), f and −f'/f
    of_event: Callable[[Floats], Three]  # log F, its derivative, and minus its second


def _log_logistic(z: Floats) -> Floats:
    return np.asarray(np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z))))


def _log_logistic_density(z: Floats) -> Floats:
    return np.asarray(2 * _log_logistic(np.abs(z)) - np.abs(z))


def _log_bell(z: Floats) -> Floats:
    return np.asarray(-0.5 * z * z - np.log(2 * np.pi) / 2)


def _log_normal(z: Floats) -> Floats:
    """Return log Φ. SciPy's is twice as slow, and is needed only where Φ underflows."""
    return np.asarray(log_ndtr(z) if np.any(z < -35) else np.log(ndtr(z)))


def _logistic_tails(z: Floats) -> Three:
    odds = np.exp(-np.abs(z))
    tail = odds / (1 + odds)
    return tail, tail - tail * tail, np.copysign(1 - 2 * tail, z)


def _logistic_event(z: Floats) -> Three:
    odds = np.exp(-np.abs(z))
    likelier = 1 / (1 + odds)
    tail = odds * likelier
    against = np.maximum(tail, likelier * (z <= 0))  # `where` is slow if its choice is random
    return np.minimum(z, 0) + np.log(likelier), against, tail * likelier


def _normal_tails(z: Floats) -> Three:
    return ndtr(-np.abs(z)), np.exp(_log_bell(z)), np.where(np.isinf(z), 0, z)


def _normal_event(z: Floats) -> Three:
    log_p = _log_normal(z)
    # Far in the tail the density and the probability both underflow, but their ratio does not.
    hazard = np.exp(_log_bell(z) - log_p)
    return log_p, hazard, hazard * (hazard + z)


LINKS = {
    "logit": Link(_log_logistic, _log_logistic_density, logit, _logistic_tails, _logistic_event),
    "probit": Link(_log_normal, _log_bell, ndtri, _normal_tails, _normal_event),
}


@dataclass(frozen=True)
class Binary(RowWise, Startable):
    """P(event) = F(xβ)."""

    model_matrix: Floats
    events: Column
    counts: Floats
    link: Link
    offset: Floats | float = 0.0

    @property
    def start(self) -> Floats:
        return np.zeros(self.model_matrix.shape[1])

    def closing(self, values: Floats) -> Expansion:
        """Return the expansion with the expected information, which is a logit's observed one."""
        log_p, slopes, weights = self._terms(values)
        if self.link is not LINKS["logit"]:
            # The odds of the observed level, which stand beside its squared score.
            chances = np.exp(log_p)
            weights = ratio(slopes**2 * chances, 1 - chances)
        at = self.assembled(
            (float(self.counts @ log_p), self.counts * slopes, self.counts * weights)
        )
        return replace(at, is_expected=True)

    def indices(self, values: Floats) -> Floats:
        """Return the linear predictor, as one row."""
        return np.asarray(self.model_matrix @ values + self.offset)[None]

    def chances(self, values: Floats) -> Floats:
        """Return a row of probabilities for each level."""
        return between(self.link, -self.indices(values))

    def certain(self, values: Floats, least: float) -> tuple[Floats, float]:
        return gram(self.model_matrix, np.where(self._suspect(values, least), 0.0, 1.0)), len(
            self.model_matrix
        )

    def suspects(self, values: Floats, least: float) -> Floats:
        suspect = self._suspect(values, least)
        return np.asarray(self.model_matrix[suspect] * self._signs[suspect, None])

    def _suspect(self, values: Floats, least: float) -> Bools:
        z = self._signs * self.indices(values)[0]
        return np.asarray(self.counts * np.exp(self.link.log_cdf(-z)) < least)

    def figures(self, values: Floats) -> Figures:
        log_p, slopes, curvatures = self._terms(values)
        return float(self.counts @ log_p), self.counts * slopes, self.counts * curvatures

    def assembled(self, figures: Figures) -> Expansion:
        loglik, slopes, curvatures = figures
        return Expansion(loglik, slopes @ self.model_matrix, gram(self.model_matrix, curvatures))

    def slope(self, values: Floats) -> tuple[float, Floats]:
        loglik, slopes, _ = self.figures(values)
        return loglik, slopes @ self.model_matrix

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        return np.asarray(self.model_matrix * self._terms(values)[1][:, None])

    def _terms(self, values: Floats) -> Three:
        log_p, hazard, curvatures = self.link.of_event(self._signs * self.indices(values)[0])
        return log_p, self._signs * hazard, curvatures

    @cached_property
    def _signs(self) -> Floats:
        return np.asarray(2.0 * (self.events != 0) - 1)


@dataclass(frozen=True)
class Ordinal(RowWise, Startable):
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

    def figures(self, values: Floats) -> Figures | None:
        cuts, counts = self.cuts, self.counts
        if not (values[1:cuts] > values[: cuts - 1]).all():
            return None
        with np.errstate(invalid="ignore"):
            log_p, densities, decays = self._terms(self.bounds(values))
        if not np.isfinite(loglik := float(counts @ log_p)):
            return None  # two cuts are too close to tell apart
        (bottom, top), weighted = densities, counts * densities
        # A person bears on the cuts below and above, and on one linear predictor.
        by_bound = weighted * (top - bottom + decays)
        by_bound[0] *= -1
        below, above, shared = (
            sums(self._levels, figures, cuts + 1) for figures in (*weighted, weighted[0] * top)
        )
        slopes = above[:-1] - below[1:], weighted[0] - weighted[1]
        return loglik, *slopes, self._by_cut(by_bound), shared

    def assembled(self, figures: Figures) -> Expansion:
        (loglik, cut_slopes, slopes, by_cut, shared), cuts = figures, self.cuts
        score, places = np.concatenate([cut_slopes, slopes @ self.model_matrix]), np.arange(cuts)
        information = np.zeros((len(score), len(score)))
        information[places, places] = by_cut.sum(axis=1) + shared[:-1] + shared[1:]
        information[places[1:], places[:-1]] = information[places[:-1], places[1:]] = -shared[1:-1]
        information[:cuts, cuts:] = across = -(by_cut @ self.model_matrix)
        information[cuts:, :cuts] = across.T
        # The weights are never below 0 but for rounding, which would only slow the product.
        information[cuts:, cuts:] = gram(self.model_matrix, np.maximum(by_cut.sum(axis=0), 0))
        return Expansion(loglik, score, information)

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        bottom, top = self._terms(self.bounds(values))[1]
        by_cut = self._by_cut(np.array([-bottom, top]))
        return np.vstack([by_cut, self.model_matrix.T * (bottom - top)]).T

    def indices(self, values: Floats) -> Floats:
        """Return the linear predictor without the thresholds, as one row."""
        return np.asarray(self.model_matrix @ values[self.cuts :])[None]

    def chances(self, values: Floats) -> Floats:
        """Return a row of probabilities for each level."""
        return between(self.link, values[: self.cuts, None] - self.indices(values))

    def _by_cut(self, by_bound: Floats) -> Floats:
        """Return a row for each cut, with a figure for each person who lies just to one side."""
        figures = np.zeros((self.cuts + 2, len(self.codes)))
        figures.ravel()[self._places] = by_bound
        return figures[1:-1]

    def _terms(self, bounds: Floats) -> Three:
        """Return log p between the bounds, and at each the density relative to p, and its decay."""
        tails, densities, decays = self.link.tails(bounds)
        [chances] = _differences(bounds, tails)
        if chances.min(initial=1) > _UNDERFLOWING:
            return np.log(chances), densities / chances, decays
        log_p = log_between(self.link, bounds[0], bounds[1])
        return log_p, np.exp(self.link.log_density(bounds) - log_p), decays

    def bounds(self, values: Floats) -> Floats:
        """Return the bounds between which each person's error must lie, as two rows."""
        ends = np.concatenate([[-np.inf], values[: self.cuts], [np.inf]])
        return np.asarray(ends.take(self._ends) - self.indices(values))

    @cached_property
    def _levels(self) -> Ints:
        check_cuts(self.cuts, len(self.codes))
        return self.codes.astype(np.intp)

    @cached_property
    def _ends(self) -> Ints:
        return np.array([self._levels, self._levels + 1])

    @cached_property
    def _places(self) -> Ints:
        """Where each person's bounds lie in an array with a row for each end of a level."""
        return self._ends * len(self.codes) + np.arange(len(self.codes))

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


def _differences(bounds: Floats, tails: Floats) -> Floats:
    """Return the probability between successive bounds, from the tail beyond each of them."""
    is_low, signed = np.signbit(bounds), np.copysign(tails, bounds)
    return np.asarray((is_low[:-1] > is_low[1:]) + (signed[:-1] - signed[1:]))


def between(link: Link, cuts: Floats) -> Floats:
    """Return the probability of each level, from a row for each cut."""
    bounds, tails = np.zeros((2, len(cuts) + 2, cuts.shape[1]))
    bounds[0], bounds[1:-1], tails[1:-1] = -1, cuts, link.tails(cuts)[0]
    return _differences(bounds, tails)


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
