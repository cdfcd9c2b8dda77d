"""Drawing a test statistic under the smaller model, exactly wherever that can be done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.families.interaction.solvers import fit_bounded, pieces_for
from chaingraph.families.regression.equation import Solved
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses import response_of
from chaingraph.fitting.scoring import Scored, Scorer, differing_parts
from chaingraph.inference.simulation import Draws, Rng, redrawn
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only, draw
from chaingraph.numerics.exact.shuffling import shuffled
from chaingraph.numerics.exact.walk import tables_like
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.model import Model
from chaingraph.structure.terms import Term

_MOST_WALKED_CELLS = 5000


def likelihood_ratio(smaller: Scored, larger: Scored, data: Data) -> float:
    """The statistic, from the parts that the two models do not share."""
    if _is_constant(smaller, data):
        return 0.0
    before, after = (Scorer(data)(own).loglik for own in differing_parts(smaller, larger, data))
    return max(0.0, 2.0 * (after - before))


def factors_of(step: Scored, data: Data) -> list[AnyFactor]:
    """The fitted distribution."""
    if isinstance(step, Model):
        return [f for piece in pieces_for(step, data) for f in fit_bounded(piece, data).factors]
    return list(Solved.of(step, data).factors)


def null_draws(smaller: Scored, larger: Scored, data: Data) -> tuple[str, Draws]:
    """The method's name, and draws of the statistic with the given variables held fixed."""
    strata = data.table.margin(larger.given)
    if not strata.in_memory:
        raise not_in_memory("the data, to simulate a p-value where chi-squared fails,")

    def statistics(tables: Callable[[Rng], Iterator[Table]]) -> Draws:
        """The smaller model's margins are fixed, so only the larger one needs fitting again."""
        low, high = differing_parts(smaller, larger, data)

        def draws(rng: Rng) -> Iterator[tuple[float, float]]:
            fixed = Scorer(data)(low).loglik
            for table in tables(rng):
                drawn = replace(data, table=table, index=pd.RangeIndex(len(table)))
                value = max(0.0, 2 * (Scorer(drawn)(high).loglik - fixed))
                yield value, value

        return draws

    if margins := _sufficient_margins(smaller, data):
        return "exact", statistics(lambda rng: iter(lambda: shuffled(strata, margins, rng), None))
    null_fit = factors_of(smaller, data)
    walkable = not data.continuous and prod(data.sizes.values()) <= _MOST_WALKED_CELLS
    if isinstance(smaller, Model) and walkable:
        fitted = factors.margin(strata, discrete_only(null_fit), smaller.variables)
        return "markov chain", statistics(lambda rng: _walked(smaller, data, fitted, rng))

    def pair(rng: Rng) -> tuple[float, float]:
        first = data.with_rows(_resampled(strata, null_fit, rng))
        value = likelihood_ratio(smaller, larger, first)
        # With only normal responses the statistic hardly depends on the parameters.
        if not discrete_only(null_fit) or _is_constant(smaller, first):
            return value, value
        second = first.with_rows(_resampled(strata, factors_of(smaller, first), rng))
        return value, likelihood_ratio(smaller, larger, second)

    return "bootstrap", partial(redrawn, pair)


def _resampled(strata: Table, fitted: Sequence[AnyFactor], rng: Rng) -> Table:
    if len(discrete_only(fitted)) == len(fitted):
        return factors.sample(strata, discrete_only(fitted), rng)
    check_size(int(strata.total), "Simulating the test", "Merge the levels that few people have.")
    return draw(fitted, strata.one_by_one(), rng)


def _is_constant(step: Scored, data: Data) -> bool:
    return all(data.sizes.get(name) == 1 for name in step.responses)


def _sufficient_margins(step: Scored, data: Data) -> Sequence[Table]:
    """The margins to shuffle, if the step is a product of saturated tables."""
    if isinstance(step, Model):
        pieces = pieces_for(step, data)
        decomposable = all(piece.is_saturated for piece in pieces)
        return [data.table.margin(piece.variables) for piece in pieces] if decomposable else []
    response, problem = response_of(step, data), Problem.of(step, data)
    free = len(data.table.margin(step.predictors)) * (len(response.variable.labels) - 1)
    saturated = response.dimension(problem.basis.rank) == free
    return [data.table.margin(step.responses | step.predictors)] if saturated else []


def _walked(model: Model, data: Data, fitted: Table, rng: Rng) -> Iterator[Table]:
    names = sorted(model.variables)
    varying = [axis for axis, name in enumerate(names) if data.sizes[name] > 1]
    lacking: list[tuple[int, ...]] = []
    present: list[tuple[int, ...]] = [(axis,) for axis in varying]
    while present:
        known = set(present)
        above = [(*axes, axis) for axes in present for axis in varying if axis > axes[-1]]
        present = []
        for axes in above:
            if all(axes[:i] + axes[i + 1 :] in known for i in range(len(axes))):
                held = model.has_term(Term(frozenset(names[axis] for axis in axes)))
                (present if held else lacking).append(axes)
    cells = Table.full(names, data.sizes)
    observed, expected = (table.dense(names, data.sizes) for table in (data.table, fitted))
    for counts in map(np.ravel, tables_like(observed, expected, lacking, rng)):
        yield cells.weighted(counts).take(counts > 0)
