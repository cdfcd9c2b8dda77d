"""Least squares, and binary responses that are linear in probability.

Every model matrix here is in the working coordinates of a `Basis`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from chaingraph.numerics.arrays import Bools, Column, Floats, gram
from chaingraph.numerics.solvers.limits import Estimate, null_space
from chaingraph.numerics.solvers.newton import Expansion, Maximum, maximise, tolerance
from chaingraph.numerics.solvers.summed import Solution

ON_BOUNDARY = 1e-9  # a fitted probability this near to 0 or 1 is 0 or 1


def least_squares(model_matrix: Floats, response: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the residuals, of one response or of a column for each."""
    weighted = model_matrix.T * (counts / counts.sum())
    values, residuals = np.zeros((model_matrix.shape[1], *response.shape[1:])), response
    # The model matrix is orthonormal only up to rounding.
    for _ in range(3 if model_matrix.shape[1] else 0):
        values = values + weighted @ residuals
        residuals = response - model_matrix @ values
    return values, residuals


def with_covariance(values: Floats, covariance: Floats, rank: int) -> Estimate:
    """An estimate of which only the first `rank` working coordinates are identified."""
    null = np.eye(len(values))[:, rank:]
    return Estimate(values, covariance, null, np.empty((0, null.shape[1])))


def snapped(probabilities: Floats) -> Floats:
    """Probabilities, with rounding at 0 and 1 removed."""
    nearest = (probabilities > 0.5).astype(np.float64)
    return np.where(np.abs(probabilities - nearest) < ON_BOUNDARY, nearest, probabilities)


@dataclass(frozen=True)
class LinearInProbability:
    """P(event) = xβ, where the first `rank` columns of the model matrix are not zero."""

    model_matrix: Floats
    events: Column
    counts: Floats
    rank: int

    def least_squares(self) -> Solution:
        """Fit by least squares, with the covariance (A1.1) of Cox and Wermuth (1992).

        The log likelihood is NaN if some fitted value is not a probability.
        """
        values, _ = least_squares(self.model_matrix, self.events.astype(np.float64), self.counts)
        p = snapped(self.model_matrix @ values)
        covariance = self._sandwich(p.clip(0, 1))  # beyond those, p(1 − p) is no variance
        loglik = self._loglik(p) if 0 <= p.min() <= p.max() <= 1 else np.nan
        return Solution(with_covariance(values, covariance, self.rank), loglik, converged=True)

    def maximum_likelihood(self, start: Floats) -> Solution:
        """The maximum with every fitted probability in [0, 1], from a start strictly inside.

        The covariance is from the expected information or, on the boundary where that is
        infinite, that of least squares at these probabilities.
        """
        values, converged = start, True
        for barrier in 10.0 ** np.arange(-1, -11, -3):
            maximum = self._maximise(
                values, np.eye(len(values)), np.ones_like(self.counts, bool), barrier
            )
            values, converged = values + maximum.values, maximum.converged
        values = self._polished(values)
        p = snapped(self.model_matrix @ values)
        if 0 < p.min() <= p.max() < 1:
            null = np.eye(len(values))[:, self.rank :]
            estimate = Estimate.of(
                values, gram(self.model_matrix, self.counts / (p * (1 - p))), null
            )
        else:
            estimate = with_covariance(values, self._sandwich(p), self.rank)
        return Solution(estimate, self._loglik(p), converged)

    def pseudo_estimate(self, start: Floats | None) -> Estimate:
        """Return the estimate after each row gains h events and h non-events, for h its leverage.

        For two groups that is the adjustment of Agresti and Caffo (2000). It is by maximum
        likelihood from `start`, or else by least squares.
        """
        leverages = self.counts * (self.model_matrix**2).sum(axis=1) / self.counts.sum()
        people, identity = self.counts + 2 * leverages, np.eye(self.model_matrix.shape[1])
        if start is not None:
            everyone = np.ones_like(self.counts, bool)
            values = start + self._maximise(start, identity, everyone, leverages).values
            p = self.model_matrix @ values
            information = gram(self.model_matrix, people / (p * (1 - p)))
            return Estimate.of(values, information, identity[:, self.rank :])
        inverse = np.linalg.pinv(gram(self.model_matrix, people), hermitian=True)
        values = inverse @ (self.counts * self.events + leverages).dot(self.model_matrix)
        p = np.clip(self.model_matrix @ values, 0, 1)
        covariance = inverse @ gram(self.model_matrix, people * p * (1 - p)) @ inverse
        return with_covariance(values, covariance, self.rank)

    def _polished(self, values: Floats) -> Floats:
        """Put the rows that the barrier holds near the boundary on it, and maximise along it."""
        p = self.model_matrix @ values
        held = np.where(self.events, 1 - p, p) < 1e-6
        rows = self.model_matrix[held]
        onto = values + np.linalg.lstsq(rows, self.events[held] - p[held], rcond=1e-9)[0]
        if self._expand(onto, ~held, 0.0) is None:
            return values
        along = null_space(rows.T @ rows, len(rows))
        polished = onto + along @ self._maximise(onto, along, ~held, 0.0).values
        after = snapped(self.model_matrix @ polished)
        floor = self._loglik(p) - tolerance(self._loglik(p))
        better = 0 <= after.min() <= after.max() <= 1 and self._loglik(after) >= floor
        return polished if better else values

    def _maximise(
        self, origin: Floats, along: Floats, rows: Bools, barrier: Floats | float
    ) -> Maximum:
        def expand(shift: Floats) -> Expansion | None:
            at = self._expand(origin + along @ shift, rows, barrier)
            return at and Expansion(at.loglik, along.T @ at.score, along.T @ at.information @ along)

        return maximise(expand, np.zeros(along.shape[1]))

    def _expand(self, values: Floats, rows: Bools, barrier: Floats | float) -> Expansion | None:
        """Expand the log likelihood, with `barrier` people of each outcome added to each row."""
        model_matrix = self.model_matrix[rows]
        p = model_matrix @ values
        if (p <= 0).any() or (p >= 1).any():
            return None
        events = (self.counts * self.events)[rows] + barrier
        others = (self.counts * (1 - self.events))[rows] + barrier
        return Expansion(
            loglik=float(events @ np.log(p) + others @ np.log1p(-p)),
            score=model_matrix.T @ (events / p - others / (1 - p)),
            information=gram(model_matrix, events / p**2 + others / (1 - p) ** 2),
        )

    def _sandwich(self, p: Floats) -> Floats:
        return np.asarray(
            gram(self.model_matrix, self.counts * p * (1 - p)) / self.counts.sum() ** 2
        )

    def _loglik(self, p: Floats) -> float:
        return float(xlogy(self.counts, np.where(self.events, p, 1 - p)).sum())
