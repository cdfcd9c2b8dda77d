"""Latent correlations one pair at a time, with the margins held fixed (Olsson 1979)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.groups import examples, sums
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.rectangles import Rectangles, density, interval, quick

_STEP = 1e-6


@dataclass(frozen=True)
class Margin:
    """Where each person's latent value lies. For a continuous variable `low` equals `high`."""

    low: Floats
    high: Floats
    low_gradient: Floats  # in the margin's own parameters
    high_gradient: Floats
    influence: Floats  # of each person on those parameters
    codes: Column | None  # the level, if the bounds depend on nothing else
    continuous: bool


class Sensitivity(NamedTuple):
    """The derivatives of a pair's summed score."""

    to_correlation: float
    to_margins: Sequence[Floats]


@dataclass(frozen=True)
class Pair:
    """The distinct rows of two margins, of which only the second may be continuous."""

    margins: tuple[Margin, Margin]
    bounds: Floats  # by row, then low and high, then margin
    counts: Floats
    place: Ints  # each person's row

    @classmethod
    def of(cls, first: Margin, second: Margin, counts: Floats) -> "Pair":
        place = example = np.arange(len(counts))
        if first.codes is not None and second.codes is not None:
            cells, place = Table({"1": first.codes, "2": second.codes}, counts).grouped("12")
            example, counts = examples(place, len(cells)), cells.frequencies
        ends = [[margin.low[example], margin.high[example]] for margin in (first, second)]
        return cls((first, second), np.transpose(ends), counts, place)

    @property
    def serial(self) -> bool:
        return self.margins[1].continuous

    def sensitivity(self, rho: float, people: Floats) -> Sensitivity:
        """Return how the sum of these rows' scores changes with each parameter."""
        by_bounds, by_correlation = self._changes(rho)
        through_margins = []
        for index, margin in enumerate(self.margins):
            low, high = people * by_bounds[self.place, :, index].T
            through_margins.append(low @ margin.low_gradient + high @ margin.high_gradient)
        return Sensitivity(float(self.counts @ by_correlation), through_margins)

    def _changes(self, rho: float) -> tuple[Floats, Floats]:
        """Return the derivatives of each row's score in its bounds, and in the correlation."""
        if self.serial:
            score, shifts = self._scores(self.bounds, rho), _STEP * np.eye(5)
            moved = [self._scores(self.bounds + s[:4].reshape(2, 2), rho + s[4]) for s in shifts]
            changes = (np.column_stack(moved) - score[:, None]) / _STEP
        else:  # differences would need five more of the probabilities, which are the dear part
            matrix = np.array([[1, rho], [rho, 1]])
            boxes = Rectangles.sharing(self.bounds[:, 0], self.bounds[:, 1], matrix)
            gradient, chance = boxes.gradient(quick), boxes.probabilities()[:, None]
            second = boxes.hessian(gradient, quick)[:, 4]
            changes = (second - gradient * (gradient[:, 4:] / chance)) / chance
        return changes[:, :4].reshape(-1, 2, 2), changes[:, 4]

    def influence(self, rho: float, sensitivity: Sensitivity) -> Floats:
        """Return each person's share of the estimate's error, that through the margins included."""
        total = self._scores(self.bounds, rho)[self.place]
        for margin, slopes in zip(self.margins, sensitivity.to_margins, strict=True):
            total = total + margin.influence @ slopes
        return np.asarray(-total / sensitivity.to_correlation)

    def _scores(self, bounds: Floats, rho: float) -> Floats:
        return _terms(bounds, np.array([rho]), np.zeros(len(bounds), np.intp), self.serial)[1]

    def boundary_loglik(self, sign: int) -> float:
        """Return the log likelihood at a correlation of exactly 1 or -1."""
        low, high = self.bounds[:, :, 0].T
        other_low, other_high = np.sort(sign * self.bounds[:, :, 1]).T
        if self.serial:
            return 0.0 if ((low < other_low) & (other_low < high)).all() else -np.inf
        start, end = np.maximum(low, other_low), np.minimum(high, other_high)
        return float(self.counts @ np.log(interval(start, end))) if (start < end).all() else -np.inf


def correlations(pairs: Sequence[Pair]) -> Floats:
    """Return the maximum of each pair's likelihood, found for all at once. They are of one kind."""
    bounds = np.concatenate([pair.bounds for pair in pairs])
    counts = np.concatenate([pair.counts for pair in pairs])
    owner, size = np.arange(len(pairs)).repeat([len(pair.counts) for pair in pairs]), len(pairs)
    rho, lowest, highest = np.zeros(size), np.full(size, -1 + 1e-9), np.full(size, 1 - 1e-9)
    before, score_before, loglik = np.full((3, size), np.nan)
    active = np.ones(size, dtype=bool)
    while active.any():
        rows = active[owner]
        log_p, scores = _terms(bounds[rows], rho, owner[rows], pairs[0].serial)
        totals = [
            sums(owner[rows], counts[rows] * part, size) for part in (log_p, scores, scores**2)
        ]
        loglik[active], score = totals[0][active], totals[1]
        # Where some row has become impossible, the maximum lies nearer to 0.
        rising = np.where(np.isfinite(score), score > 0, rho < 0)
        lowest = np.where(active & rising, rho, lowest)
        highest = np.where(active & ~rising, rho, highest)
        with np.errstate(all="ignore"):
            secant = (score_before - score) / (rho - before)
            step = score / np.where(secant > 0, secant, totals[2])
            slow = np.abs(step) > 0.7 * np.abs(rho - before)
        inside = (lowest <= rho + step) & (rho + step <= highest) & ~slow
        after = np.where(inside, rho + step, (lowest + highest) / 2)
        active &= np.abs(after - rho) > 1e-10
        before, score_before, rho = rho, score, np.where(active, after, rho)
    for index, pair in enumerate(pairs):
        sign = 1 if rho[index] > 0 else -1
        if not pair.boundary_loglik(sign) < loglik[index] - 1e-7:
            rho[index] = sign
    return rho


def _terms(bounds: Floats, rhos: Floats, which: Ints, serial: bool) -> tuple[Floats, Floats]:
    """Return each row's log likelihood, and its derivative in the correlation."""
    if serial:
        rho = rhos[which]
        z, spread = bounds[:, 1, 1], np.sqrt(1 - rho**2)
        low, high = ((bounds[:, end, 0].clip(-1e6, 1e6) - rho * z) / spread for end in (0, 1))
        probability = interval(low, high)
        slope = sum(
            s * density(t) * (rho * t / spread - z) / spread for s, t in [(-1, low), (1, high)]
        )
    else:
        matrices = np.where(np.eye(2), 1, rhos[:, None, None])
        boxes = Rectangles(bounds[:, 0], bounds[:, 1], matrices, which)
        probability, slope = boxes.probabilities(), boxes.slope(0, 1, quick)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(probability), slope / probability
