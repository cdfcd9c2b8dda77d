"""Several ordered probits with correlated errors, by full likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints, gram, ratio
from chaingraph.numerics.solvers.cumulative import Ordinal
from chaingraph.numerics.solvers.newton import Expansion, Maximum, maximise
from chaingraph.numerics.underlying.rectangles import (
    STEP,
    TINY,
    Rectangles,
    Rule,
    careful,
    correlation_matrix,
    density,
    interval,
    quick,
)

_CLEAR = 0.15  # the least eigenvalue of the correlations at the start
_SINGULAR = 1e-4
_FEW_STEPS, _MOST_STEPS = 10, 40
_BARRIERS = 0.1 ** np.arange(2, 7)  # for each person


@dataclass(frozen=True)
class JointProbits:
    """The parameters are those of each margin in turn, and then the correlations."""

    margins: Sequence[Ordinal]

    @cached_property
    def starts(self) -> list[int]:
        return list(accumulate((len(margin.rows[0].T) for margin in self.margins), initial=0))

    def maximum(self, alone: Sequence[Floats]) -> Maximum:
        """Maximise, from the estimate of each margin alone."""
        entries = self._rough_correlations(alone)
        start = np.concatenate([*alone, entries])
        if (at := self.expand(start)) is None:  # they all but rule someone out
            start = np.concatenate([*alone, 0 * entries])
        maximum = maximise(self.expand, start, _FEW_STEPS, at, confirm=False)
        return maximum if maximum.converged else self._behind_barriers(start)

    def is_singular(self, values: Floats) -> bool:
        matrix = correlation_matrix(values[self.starts[-1] :], len(self.margins))
        return bool(np.linalg.eigvalsh(matrix).min(initial=1) < _SINGULAR)

    def _behind_barriers(self, values: Floats) -> Maximum:
        """Keep off singular matrices by a barrier that shrinks, as interior point methods do.

        Newton's method alone stops where it first meets one, which may be far from the supremum.
        """
        for weight in _BARRIERS * self.margins[0].counts.sum():
            behind = partial(self._with_barrier, weight)
            values = maximise(behind, values, _FEW_STEPS, enough=weight).values
        steps = 0 if self.is_singular(values) else _MOST_STEPS
        return maximise(self.expand, values, steps, confirm=False)

    def _with_barrier(self, weight: float, values: Floats) -> Expansion | None:
        """Expand the log likelihood plus a multiple of the log determinant of the correlations."""
        if (at := self.expand(values)) is None:
            return None
        size, before = len(self.margins), self.starts[-1]
        inverse = np.linalg.inv(correlation_matrix(values[before:], size))
        i, j = np.triu_indices(size, 1)
        bend = inverse[i][:, i] * inverse[j][:, j] + inverse[i][:, j] * inverse[j][:, i]
        return at + Expansion(
            -weight * float(np.linalg.slogdet(inverse)[1]),
            np.pad(2 * weight * inverse[i, j], (before, 0)),
            np.pad(2 * weight * bend, (before, 0)),
        )

    def _rough_correlations(self, alone: Sequence[Floats]) -> Floats:
        """Return those of the latent values' means, corrected for grouping. They are shrunk."""
        bounds = (margin.bounds(own) for margin, own in zip(self.margins, alone, strict=True))
        means = [ratio(density(low) - density(high), interval(low, high)) for low, high in bounds]
        counts = self.margins[0].counts
        scatter = gram(np.transpose(means), counts / counts.sum())
        reliabilities = np.outer(scatter.diagonal(), scatter.diagonal())
        entries = ratio(scatter, reliabilities)[np.triu_indices(len(alone), 1)]
        least = np.linalg.eigvalsh(correlation_matrix(entries, len(alone)))[0]
        return np.asarray(entries * (1 - _CLEAR) / max(1 - least, 1 - _CLEAR))

    def expand(self, values: Floats) -> Expansion | None:
        """Expand with the observed information or, if that is not positive, the scores' scatter."""
        boxes, counts = self._rectangles(values), self.margins[0].counts
        if (boxes.high <= boxes.low).any() or np.linalg.eigvalsh(boxes.matrices).min() < 10 * STEP:
            return None
        probabilities = boxes.probabilities()
        if probabilities.min() < 1e-280:
            return None
        slopes = _log_slopes(boxes, probabilities)

        def hessian(rows: Ints, rule: Rule) -> Floats:
            return boxes.take(rows).hessian(slopes[rows] * probabilities[rows, None], rule)

        hessians, scores = _by_rule(hessian, probabilities), self._by_parameter(slopes)
        scatter, curvature = gram(scores, counts), np.zeros((len(values), len(values)))
        for index, argument in enumerate(np.eye(slopes.shape[1])):
            along = self._by_parameter(np.broadcast_to(argument, slopes.shape))
            curvature += (along.T * (counts / probabilities)) @ self._by_parameter(
                hessians[:, index]
            )
        information = scatter - (curvature + curvature.T) / 2
        usable = np.linalg.eigvalsh(information)[0] > -1e-8 * counts.sum()
        loglik = counts @ np.log(probabilities)
        noise = counts @ np.minimum(1e-15 / probabilities, 1e-7)
        return Expansion(
            float(loglik), counts @ scores, information if usable else scatter, noise=float(noise)
        )

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        boxes = self._rectangles(values)
        return self._by_parameter(_log_slopes(boxes, boxes.probabilities()))

    def _rectangles(self, values: Floats) -> Rectangles:
        """Return the rectangle in which each row's latent variables lie."""
        *by_margin, entries = np.split(values, self.starts[1:])
        bounds = np.array([m.bounds(v) for m, v in zip(self.margins, by_margin, strict=True)])
        low, high = bounds.transpose(1, 2, 0)
        return Rectangles.sharing(low, high, correlation_matrix(entries, len(by_margin)))

    def _by_parameter(self, slopes: Floats) -> Floats:
        """Turn derivatives in each row's bounds and correlations into those in the parameters."""
        size = len(self.margins)
        by_margin = [
            margin.rows[1] * slopes[:, [index]] + margin.rows[0] * slopes[:, [size + index]]
            for index, margin in enumerate(self.margins)
        ]
        return np.hstack([*by_margin, slopes[:, 2 * size :]])


def _log_slopes(boxes: Rectangles, probabilities: Floats) -> Floats:
    slopes = _by_rule(lambda rows, rule: boxes.take(rows).gradient(rule), probabilities)
    return slopes / probabilities[:, None]


def _by_rule(derivatives: Callable[[Ints, Rule], Floats], probabilities: Floats) -> Floats:
    """Return the derivatives of each row by the rule that its probability needs."""
    values = derivatives(np.arange(len(probabilities)), quick)
    if len(tiny := np.flatnonzero(probabilities < TINY)):
        values[tiny] = derivatives(tiny, careful)
    return values
