"""Standard errors from the observed information: the complete less the missing (Louis 1982)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod

import numpy as np
from scipy.linalg import block_diag

from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.design import evaluate
from chaingraph.families.interaction.cluster import Cluster, clustered, united
from chaingraph.families.interaction.solvers import PieceFit
from chaingraph.families.regression.equation import Solved
from chaingraph.families.regression.responses import Binary, Nominal, Ordinal
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.sample import reaches
from chaingraph.numerics.arrays import Bools, Floats, check_size
from chaingraph.numerics.distributions.completion import Vectors
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables

_MOST_PARAMETERS = 2500
_MOST_WHOLE_CELLS = 256
_ALL_MISSING = 1 - 1e-5  # the fraction of information, past which a direction is not identified


@dataclass(frozen=True)
class Block:
    """Parameters as complete data would estimate them, and the score of each complete row."""

    step: int
    names: Variables
    estimate: Estimate
    scores: Vectors
    cluster: Cluster | None = None

    @cached_property
    def root(self) -> Floats:
        if self.estimate.root is not None and self.estimate.root.shape[1] == self.estimate.rank:
            return self.estimate.root
        values, vectors = np.linalg.eigh(self.estimate.covariance)
        kept = slice(len(values) - self.estimate.rank, None)
        return np.asarray(vectors[:, kept] * np.sqrt(values[kept].clip(0)))

    def standard_scores(self, rows: Table) -> Floats:
        return self.scores(rows) @ self.root


@dataclass(frozen=True)
class Information:
    """In coordinates where complete data would have unit information, block after block."""

    blocks: Sequence[Block]
    fractions: Floats  # of the information that is missing, along each direction
    directions: Floats

    @classmethod
    def of(
        cls, maximum: EmMaximum, steps: Sequence[int], places: Mapping[str, Location]
    ) -> "Information":
        """That of these steps. The others must have no hidden value."""
        try:
            return cls._of(maximum, steps, places, whole=True)
        except TooLargeError:
            return cls._of(maximum, steps, places, whole=False)

    @classmethod
    def _of(
        cls, maximum: EmMaximum, steps: Sequence[int], places: Mapping[str, Location], whole: bool
    ) -> "Information":
        sample, reach = maximum.sample, reaches(maximum.steps)
        groups = [(step, own) for step in steps for own in _groups(maximum, step, whole)]
        scopes = [Scope(_variables(own), sample.active(reach[step])) for step, own in groups]
        completion, first, blocks = maximum.completion(scopes), len(maximum.fits), []
        for index, (step, own) in enumerate(groups):
            names = scopes[index].names
            if isinstance(own, Solved):
                blocks.append(Block(step, names, _complete_estimate(own), partial(_scores, own)))
            else:
                data = sample.as_data(completion.table(first + index))
                cluster = Cluster.of(own, united(own), data, places)
                blocks.append(Block(step, names, cluster.estimate, cluster.scores, cluster))
            count = sum(block.estimate.rank for block in blocks)
            check_size(
                count**2, "The information matrix", "Use a smaller model.", _MOST_PARAMETERS**2
            )
        missing = completion.scatter(score_functions(blocks, first), count)
        if not np.isfinite(missing).all():
            raise DataError("The estimate lies too far out for its information to be found.")
        return cls(blocks, *np.linalg.eigh(missing))

    @property
    def unidentified(self) -> int:
        return int(self._lost.sum())

    @property
    def doubtful(self) -> list[Block]:
        """The blocks that take part in what is not identified."""
        return [block for block in self.blocks if self._lost_within([block]).size]

    @cached_property
    def root(self) -> Floats:
        """Of the covariance, along the directions that are identified."""
        return np.asarray(
            self.directions[:, ~self._lost] / np.sqrt(1 - self.fractions[~self._lost])
        )

    def estimate(self, blocks: Sequence[Block]) -> Estimate:
        """The parameters of these blocks, with their covariance on the data that were seen."""
        roots = block_diag(*(block.root for block in blocks))
        complete = Estimate.joined([block.estimate for block in blocks])
        return complete.revised(
            roots @ self.root[self._places(blocks)], roots @ self._lost_within(blocks)
        )

    def spread_of(self, gradients: Floats) -> Floats:
        """The standard errors of functions with these gradients, or NaN if not identified."""
        lost = np.linalg.norm(gradients @ self.directions[:, self._lost], axis=1)
        identified = lost <= 1e-3 * np.linalg.norm(gradients, axis=1)
        return np.where(identified, np.linalg.norm(gradients @ self.root, axis=1), np.nan)

    @property
    def _lost(self) -> Bools:
        return self.fractions > _ALL_MISSING

    def _places(self, blocks: Sequence[Block]) -> Bools:
        chosen = [any(block is own for own in blocks) for block in self.blocks]
        return np.repeat(chosen, [block.estimate.rank for block in self.blocks])

    def _lost_within(self, blocks: Sequence[Block]) -> Floats:
        vectors, lengths, _ = np.linalg.svd(
            self.directions[self._places(blocks)][:, self._lost], full_matrices=False
        )
        return np.asarray(vectors[:, lengths > 1e-3])


def score_functions(blocks: Sequence[Block], first: int) -> dict[int, tuple[slice, Vectors]]:
    """For `scatter`, where the blocks' scopes are numbered from `first`."""
    ends = np.cumsum([0, *(block.estimate.rank for block in blocks)])
    return {
        first + i: (slice(ends[i], ends[i + 1]), b.standard_scores) for i, b in enumerate(blocks)
    }


def _groups(maximum: EmMaximum, step: int, whole: bool) -> Sequence[Solved | list[PieceFit]]:
    """A small step is taken whole, which gives errors for its moments too."""
    model, data = maximum.steps[step], maximum.sample.data
    fits = [maximum.fits[task] for task in maximum.by_step[step]]
    if not isinstance(model, Model):
        return [fit for fit in fits if isinstance(fit, Solved)]
    pieces = [fit for fit in fits if not isinstance(fit, Solved)]
    if whole and prod(data.sizes.get(name, 1) for name in model.responses) <= _MOST_WHOLE_CELLS:
        return [pieces]
    return list(clustered(model, pieces, data))


def _variables(fits: Solved | list[PieceFit]) -> Variables:
    return fits.problem.model.variables if isinstance(fits, Solved) else united(fits).variables


def _complete_estimate(fit: Solved) -> Estimate:
    """With the observed information of the completed rows. A variance comes last, as its log."""
    estimate, response, n = fit.equation.estimate, fit.equation.response, fit.problem.rows.total
    if isinstance(response, Binary | Nominal | Ordinal):
        expansion = response.likelihood(fit.problem).expand(estimate.values)
        assert expansion is not None
        observed = Estimate.of(estimate.values, expansion.information, estimate.null)
        return replace(estimate, covariance=observed.covariance)
    slopes = replace(estimate, covariance=estimate.covariance * (n - estimate.rank) / n)
    return Estimate.joined([slopes, with_covariance(np.zeros(1), np.full((1, 1), 2 / n), 1)])


def _scores(fit: Solved, rows: Table) -> Floats:
    equation, response = fit.equation, fit.equation.response
    working = equation.basis.working(equation.design.matrix(rows))
    if isinstance(response, Binary | Nominal | Ordinal):
        problem = replace(fit.problem, rows=rows.weighted(np.ones(len(rows))))
        return response.likelihood(problem).scores(equation.estimate.values)
    assert fit.variance is not None
    gaps = evaluate(fit.problem.model.response, rows) - working @ equation.estimate.values
    return np.column_stack(
        [working * gaps[:, None] / fit.variance, (gaps**2 / fit.variance - 1) / 2]
    )
