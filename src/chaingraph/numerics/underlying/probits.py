"""Several ordered probits with correlated errors, by full likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from chaingraph.numerics.arrays import Floats, gram
from chaingraph.numerics.solvers.cumulative import Ordinal
from chaingraph.numerics.solvers.newton import Expansion, Maximum, maximise
from chaingraph.numerics.underlying.rectangles import TINY, Rectangles, careful, quick

_STEP = 1e-7
_CHEAP_STEPS = 8


def correlation_matrix(entries: Floats, size: int) -> Floats:
    """The matrix with these entries above its diagonal, row by row."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = entries
    return matrix + matrix.T + np.eye(size)


@dataclass(frozen=True)
class JointProbits:
    """The parameters are those of each margin in turn, and then the correlations."""

    margins: Sequence[Ordinal]

    @cached_property
    def starts(self) -> list[int]:
        return list(accumulate((len(margin.rows[0].T) for margin in self.margins), initial=0))

    def maximum(self, start: Floats) -> Maximum:
        """Maximise, first by the scatter of the scores, since the observed information is dear."""
        near = maximise(partial(self.expand, observed=False), start, most_steps=_CHEAP_STEPS)
        return maximise(self.expand, near.values, most_steps=100, confirm=False)

    def expand(self, values: Floats, observed: bool = True) -> Expansion | None:
        """Expand with the observed information or, if that is not positive, the scores' scatter."""
        *by_margin, entries = np.split(values, self.starts[1:])
        size, counts = len(by_margin), self.margins[0].counts
        bounds = np.array(
            [margin.bounds(v) for margin, v in zip(self.margins, by_margin, strict=True)]
        )
        low, high = bounds.transpose(1, 2, 0)
        matrix = correlation_matrix(entries, size)
        if (high <= low).any() or np.linalg.eigvalsh(matrix)[0] < 10 * _STEP:
            return None
        probabilities = Rectangles.sharing(low, high, matrix).probabilities()
        if probabilities.min() < 1e-280:
            return None

        def slopes(shift: Floats) -> Floats:
            """The gradient of each probability, relative to it, after a shift of its arguments."""
            moved = correlation_matrix(entries + shift[2 * size :], size)
            boxes = Rectangles.sharing(low + shift[:size], high + shift[size : 2 * size], moved)
            return _log_slopes(boxes, probabilities)

        shifts = _STEP * np.eye(2 * size + len(entries))
        here = slopes(0 * shifts[0])
        scores = self._spread(here)
        scatter, curvature = gram(scores, counts), np.zeros((len(values), len(values)))
        for shift in shifts if observed else ():
            along = self._spread(np.broadcast_to(shift / _STEP, here.shape))
            curvature += (along.T * counts) @ self._spread(slopes(shift) - here) / _STEP
        information = scatter - (curvature + curvature.T) / 2
        usable = np.linalg.eigvalsh(information)[0] > -1e-8 * counts.sum()
        loglik = counts @ np.log(probabilities)
        noise = counts @ np.minimum(1e-15 / probabilities, 1e-7)
        return Expansion(
            float(loglik), counts @ scores, information if usable else scatter, noise=float(noise)
        )

    def scores(self, values: Floats) -> Floats:
        """Return the scores of one person in each row."""
        *margins, entries = np.split(values, self.starts[1:])
        bounds = np.array([m.bounds(v) for m, v in zip(self.margins, margins, strict=True)])
        boxes = Rectangles.sharing(
            bounds[:, 0].T, bounds[:, 1].T, correlation_matrix(entries, len(bounds))
        )
        return self._spread(_log_slopes(boxes, boxes.probabilities()))

    def _spread(self, slopes: Floats) -> Floats:
        """Turn derivatives in each row's bounds and correlations into those in the parameters."""
        size = len(self.margins)
        by_margin = [
            margin.rows[1] * slopes[:, [index]] + margin.rows[0] * slopes[:, [size + index]]
            for index, margin in enumerate(self.margins)
        ]
        return np.hstack([*by_margin, slopes[:, 2 * size :]])


def _log_slopes(boxes: Rectangles, probabilities: Floats) -> Floats:
    slopes, tiny = boxes.gradient(quick), probabilities < TINY
    if tiny.any():
        slopes[tiny] = boxes.take(tiny).gradient(careful)
    return slopes / probabilities[:, None]
