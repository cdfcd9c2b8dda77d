"""Multinomial logits: log-linear models, joint or conditional, and nominal regressions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, gram, ratio
from chaingraph.numerics.limits import Estimate, null_space, separate, vanishing
from chaingraph.numerics.newton import Expansion, Maximum, maximise


@dataclass(frozen=True)
class Solution:
    estimate: Estimate
    loglik: float
    converged: bool


@dataclass(frozen=True)
class Multinomial:
    """Counts by stratum and cell, with log odds Σ β_j strata[s, j] cells[c, j] where allowed."""

    strata: Floats
    cells: Floats
    counts: Floats
    allowed: Bools

    def maximum(self) -> Maximum:
        return maximise(self.expand, np.zeros(self.cells.shape[1]))

    def solve(self) -> tuple[Solution, Floats]:
        """The extended estimate, and fitted counts that are exactly 0 off the facial set."""
        maximum = self.maximum()
        fitted = self._fitted(maximum.values)
        suspect = self.allowed & (self.counts == 0) & (fitted < vanishing(maximum))
        certain = (self.allowed & ~suspect).astype(np.float64)
        stratum, cell = np.nonzero(suspect)

        def odds_against_suspects() -> Floats:
            occupied = self.counts.argmax(axis=1)[stratum]
            return np.asarray(self.strata[stratum] * (self.cells[occupied] - self.cells[cell]))

        null = null_space(self.information(certain), certain.sum())
        null, rows, separated = separate(maximum, null, odds_against_suspects)
        converged = maximum.converged
        if separated is not None and separated.any():
            facial = self.allowed.copy()
            facial[stratum[separated], cell[separated]] = False
            limit = replace(self, allowed=facial)
            maximum = maximise(limit.expand, maximum.values)
            fitted, converged = limit._fitted(maximum.values), maximum.converged
        estimate = Estimate.of(maximum.values, maximum.at.information, null, rows)
        return Solution(estimate, maximum.at.loglik, converged), fitted

    def expand(self, values: Floats) -> Expansion:
        log_p = self._log_probabilities(values)
        fitted = self._totals * np.exp(log_p)
        occupied = self.counts > 0
        return Expansion(
            loglik=float(self.counts[occupied] @ log_p[occupied]),
            score=np.einsum("sj,sj->j", (self.counts - fitted) @ self.cells, self.strata),
            information=self.information(fitted),
        )

    def scores(self, values: Floats) -> Floats:
        """Those of one person in each stratum, where a stratum's people share one cell."""
        gaps = (self.counts - self._fitted(values)) / self._totals
        return np.asarray(gaps @ self.cells * self.strata)

    def information(self, weights: Floats) -> Floats:
        """The scatter of the design within strata, under these weights."""
        total = np.zeros((self.cells.shape[1], self.cells.shape[1]))
        few, many, by_few = self.strata, self.cells, weights
        if len(few) > len(many):
            few, many, by_few = many, few, weights.T
        for row, weight in zip(few, by_few, strict=True):
            used = np.flatnonzero(row)
            if len(used) == len(row):
                total += gram(many, weight) * np.outer(row, row)
            else:
                total[used[:, None], used] += gram(many[:, used] * row[used], weight)
        sizes = weights.sum(axis=1)
        return total - gram((weights @ self.cells) * self.strata, ratio(np.ones(1), sizes))

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1, keepdims=True))

    def _fitted(self, values: Floats) -> Floats:
        return self._totals * np.exp(self._log_probabilities(values))

    def _log_probabilities(self, values: Floats) -> Floats:
        return _normalised(_log_odds(values, self.strata, self.cells, self.allowed))


def probabilities(estimate: Estimate, strata: Floats, cells: Floats, allowed: Bools) -> Floats:
    """Cell probabilities in any strata, with NaN in one for which the data leave them open."""
    odds = _log_odds(estimate.values, strata, cells, allowed)
    if estimate.null.size:
        best = odds.argmax(axis=1)
        pending = np.arange(len(strata))
        for _ in cells:
            behind = [estimate.at(strata[pending] * (cells[best[pending]] - c)) for c in cells]
            odds[pending] = np.where(allowed[pending], -np.column_stack(behind), -np.inf)
            # The likeliest cell at the last iterate need not be so in the limit.
            overtaken = np.isposinf(odds[pending])
            best[pending] = overtaken.argmax(axis=1)
            pending = pending[overtaken.any(axis=1)]
            if not len(pending):
                break
    with np.errstate(invalid="ignore"):
        return np.exp(_normalised(odds))


def _log_odds(values: Floats, strata: Floats, cells: Floats, allowed: Bools) -> Floats:
    return np.where(allowed, (strata * values) @ cells.T, -np.inf)


def _normalised(odds: Floats) -> Floats:
    shifted: Floats = odds - odds.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
