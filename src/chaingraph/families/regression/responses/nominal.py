"""A response with several levels in no order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Iterated
from chaingraph.numerics.arrays import Column, Floats, check_size
from chaingraph.numerics.solvers import multinomial
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.links import logits


class Nominal(Iterated):
    @property
    def kind(self) -> str:
        return "multinomial logistic regression"

    def dimension(self, columns: int) -> int:
        return columns * len(self.outcomes)

    def predict(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        allowed = np.ones((len(working), len(self.variable.labels)), dtype=bool)
        return multinomial.probabilities(estimate, *self._model_matrix(working), allowed)

    def inverse_link(self, predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
        return logits(predictors, readout)

    def lift(self, working: Floats, outcome: int) -> Floats:
        return self.statistics(working, np.full(len(working), outcome + 1))

    def _model_matrix(self, working: Floats) -> tuple[Floats, Floats]:
        size, what = self.dimension(working.shape[1]), f"The regression of {self.variable.name}"
        check_size(size * max(len(working), 8 * size), what, "Merge some of its levels.", 2 * 10**8)
        return np.tile(working.T, (len(self.outcomes), 1)).T, self._indicators[:, 1:].repeat(
            working.shape[1], 1
        )

    def likelihood(
        self, working: Floats, observed: Column, counts: Floats, offset: Floats
    ) -> multinomial.Multinomial:
        model_matrix = self._model_matrix(working)
        by_level = self._indicators[observed] * counts[:, None]
        return multinomial.Multinomial(*model_matrix, by_level, np.ones(by_level.shape, dtype=bool))

    def steadied_likelihood(
        self, block: Problem, pseudo: Sequence[tuple[float, float]], leverages: Floats
    ) -> multinomial.Multinomial:
        plain = self.likelihood(
            block.working, self._codes(block), block.rows.frequencies, block.offsets
        )
        return replace(
            plain, counts=plain.counts + np.outer(leverages, [share for _, share in pseudo])
        )

    def level_derivatives(self, fitted: Floats) -> tuple[Floats, Floats]:
        slopes = fitted[:, :, None] * (self._indicators[:, 1:] - fitted[:, None, 1:])
        return slopes, slopes

    @cached_property
    def _indicators(self) -> Floats:
        return np.eye(len(self.variable.labels))
