"""A response with two levels, whose probability is linear."""

import numpy as np

from chaingraph.errors import ModelError
from chaingraph.families.effects import EffectMeasure
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Response
from chaingraph.notes import Note, caution, inform, unsafe
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.solvers import linear
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Solution


class Identity(Response):
    @property
    def kind(self) -> str:
        return "linear-in-probability regression"

    def measure(self, per_unit: bool, outcome: int) -> EffectMeasure:
        return EffectMeasure.RISK_DIFFERENCE

    def solve(self, problem: Problem, maximum: Maximum | None = None) -> Solution:
        likelihood, start = self._likelihood(problem), self._start(problem)
        return likelihood.least_squares() if start is None else likelihood.maximum_likelihood(start)

    def pseudo_estimate(self, problem: Problem) -> Estimate:
        return self._likelihood(problem).pseudo_estimate(self._start(problem))

    def pseudo_remarks(self) -> list[Note]:
        return []

    def scores(self, values: Floats, working: Floats, observed: Column, offset: Floats) -> Floats:
        chances = working @ values
        return np.asarray(working * ((observed - chances) / (chances * (1 - chances)))[:, None])

    def on_boundary(self, estimate: Estimate, working: Floats) -> Bools:
        return np.asarray(self._chances(estimate, working).min(axis=1) == 0)

    def remarks(self, problem: Problem, estimate: Estimate) -> list[Note]:
        nearest_end = self._chances(estimate, problem.working).min(axis=1)
        name, counts = self.variable.name, problem.rows.frequencies
        if (outside := nearest_end < 0).any():
            return [caution("probability out of range", [name], people=counts[outside].sum())]
        if (held := nearest_end == 0).any():
            # A saturated model gives each group its own share, which no boundary distorts.
            saturated = len(np.unique(problem.working.round(9), axis=0)) == problem.basis.rank
            if problem.model.method == "ml" and not saturated:
                return [unsafe("held by the boundary", [name], people=counts[held].sum())]
            code = (
                "maximum on the boundary"
                if problem.model.method == "ml"
                else "line on the boundary"
            )
            return [caution(code, [name], people=counts[held].sum())]
        if (extreme := nearest_end < 0.2).any():
            return [inform("probability far from half", [name], people=counts[extreme].sum())]
        return []

    def _likelihood(self, problem: Problem) -> linear.LinearInProbability:
        codes, counts = self._codes(problem), problem.rows.frequencies
        return linear.LinearInProbability(problem.working, codes, counts, problem.basis.rank)

    def _start(self, problem: Problem) -> Floats | None:
        """Return coefficients that keep every probability in (0, 1), or None for least squares."""
        if problem.model.method == "ls":
            return None
        counts, working = problem.rows.frequencies, problem.working
        start, _ = linear.least_squares(working, np.full(len(counts), 0.5), counts)
        start *= 0.5 / max(0.5, (working @ start).max())
        if (working @ start).min() <= 0:
            raise ModelError(
                f"Without an intercept, {problem.model} cannot keep its probabilities above 0. "
                "Add the intercept."
            )
        return start

    def predict(self, estimate: Estimate, working: Floats, offset: Floats) -> Floats:
        return self._chances(estimate, working)

    def inverse_link(self, predictors: Floats, readout: Floats) -> tuple[Floats, Floats]:
        rise = readout[1] - readout[0]
        return readout[0] + predictors * rise, np.tile(rise[:, None], (len(predictors), 1, 1))

    def _chances(self, estimate: Estimate, working: Floats) -> Floats:
        p = linear.snapped(estimate.at(working))
        return np.column_stack([1 - p, p])
