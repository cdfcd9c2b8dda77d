"""Log likelihoods and dimensions without building a fit, for searches and simulations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from chaingraph.data.dataset import Data
from chaingraph.families.interaction.dimension import nominal_dimension
from chaingraph.families.interaction.solvers import piece_loglik, pieces_for, prepared
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses import Iterated, Response, response_of
from chaingraph.numerics.solvers.newton import Maximum
from chaingraph.numerics.solvers.summed import Solution
from chaingraph.structure.model import Model
from chaingraph.structure.pieces import Piece
from chaingraph.structure.regression import Regression

Scored = Model | Regression
Part = Piece | Regression


class Score(NamedTuple):
    loglik: float
    dimension: int


def parts_of(step: Scored, data: Data) -> tuple[Part, ...]:
    """The parts whose scores add up to the step's."""
    return (step,) if isinstance(step, Regression) else pieces_for(step, data)


def differing_parts(smaller: Scored, larger: Scored, data: Data) -> list[list[Part]]:
    """The parts of each model that the other lacks. The rest cancel in a likelihood ratio."""
    both = [parts_of(model, data) for model in (smaller, larger)]
    shared = set(both[0]) & set(both[1])
    return [[part for part in parts if part not in shared] for parts in both]


def effort(parts: Iterable[Part], data: Data) -> float:
    """A guess from sizes alone at what fitting costs. One small regression is 1."""

    def one(part: Part) -> float:
        rows = 1 + len(data.table) / 2000
        if isinstance(part, Regression):
            return (
                rows
                * (1 + len(part.terms) / 10)
                * max(1, data.sizes.get(min(part.responses), 0) - 1)
            )
        if part.is_saturated and not part.continuous:
            return rows / 5
        if not part.continuous:
            return rows + math.prod(data.sizes[name] for name in part.variables) / 100
        cells = math.prod(data.sizes.get(name, 1) for name in part.responses)
        return rows * (1 if len(part.responses) == 1 else 3 + len(part.terms) * cells / 30)

    return sum(map(one, parts))


class Climbed(NamedTuple):
    """A regression at its maximum, before any work on its estimate."""

    response: Response
    problem: Problem
    loglik: float
    maximum: Maximum | None

    @classmethod
    def of(cls, model: Regression, data: Data) -> "Climbed":
        response, problem = response_of(model, data), Problem.of(model, data)
        if not isinstance(response, Iterated):
            return cls(response, problem, response.supremum(problem), None)
        maximum = response.summed(problem).maximum()
        return cls(response, problem, maximum.at.loglik, maximum)

    def solution(self) -> Solution:
        if isinstance(self.response, Iterated):
            return self.response.summed(self.problem).solve(self.maximum)
        return self.response.solve(self.problem)


@dataclass(frozen=True)
class Scorer:
    """Scores parts on complete data, and remembers them."""

    data: Data
    _known: dict[Part, Score] = field(default_factory=dict)
    _climbed: dict[Regression, Climbed] = field(default_factory=dict)

    def __call__(self, parts: Iterable[Part]) -> Score:
        parts = list(parts)
        prepared([p for p in parts if isinstance(p, Piece) and p not in self._known], self.data)
        scores = [self._known.get(p) or self._known.setdefault(p, self._score(p)) for p in parts]
        return Score(sum(s.loglik for s in scores), sum(s.dimension for s in scores))

    @property
    def work(self) -> float:
        return effort(self._known, self.data)

    def _score(self, part: Part) -> Score:
        if isinstance(part, Piece):
            return Score(piece_loglik(part, self.data), nominal_dimension(part, self.data))
        own = self.climbed(part)
        return Score(own.loglik, own.response.dimension(len(own.problem.design.names)))

    def climbed(self, model: Regression) -> Climbed:
        if model not in self._climbed:
            self._climbed[model] = Climbed.of(model, self.data)
        return self._climbed[model]
