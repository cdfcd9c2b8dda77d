"""Drawing a test statistic under the smaller model, exactly wherever that can be done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import (
    differing_components,
    factors_of,
    is_constant,
    likelihood_ratio,
    loglik_of,
)
from chaingraph.inference.simulation import Draws, Rng, redrawn
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only, draw, whitened
from chaingraph.numerics.exact.shuffling import shuffled
from chaingraph.numerics.exact.walk import tables_like
from chaingraph.numerics.groups import about_medians
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term

_MOST_WALKED_CELLS = 5000


def null_draws(smaller: Step, larger: Step, workspace: Workspace) -> tuple[str, Draws]:
    """The method's name, and draws of the statistic with the given variables held fixed."""
    data, family = workspace.data, family_of(smaller)
    given_cells = data.table.margin(larger.given)
    if not given_cells.in_memory:
        raise not_in_memory("the data, to simulate a p-value where chi-squared fails,")

    def statistics(tables: Callable[[Rng], Iterator[Table]]) -> Draws:
        """Return draws that refit only the larger model, since the smaller's margins are fixed."""
        low, high = differing_components(smaller, larger, data)

        def draws(rng: Rng) -> Iterator[tuple[float, float]]:
            fixed = loglik_of(low, workspace)
            for table in tables(rng):
                drawn = replace(data, table=table, index=pd.RangeIndex(len(table)))
                value = max(0.0, 2 * (loglik_of(high, Workspace(drawn)) - fixed))
                yield value, value

        return draws

    if margins := family.sufficient_margins(smaller, workspace):
        return "exact", statistics(
            lambda rng: iter(lambda: shuffled(given_cells, margins, rng), None)
        )
    null_fit = factors_of(smaller, workspace)
    walkable = not data.continuous and prod(data.sizes.values()) <= _MOST_WALKED_CELLS
    if walkable and (loglinear := family.fixed_margins(smaller)):
        fitted = factors.margin(given_cells, discrete_only(null_fit), smaller.variables)
        return "markov chain", statistics(lambda rng: _walked(loglinear, data, fitted, rng))

    def pair(rng: Rng) -> tuple[float, float]:
        first = Workspace(data.with_rows(_resampled(given_cells, null_fit, rng)))
        value = likelihood_ratio(smaller, larger, first)
        # With only normal responses the statistic hardly depends on the parameters.
        if not discrete_only(null_fit) or is_constant(smaller, first.data):
            return value, value
        second = first.data.with_rows(_resampled(given_cells, factors_of(smaller, first), rng))
        return value, likelihood_ratio(smaller, larger, Workspace(second))

    return "bootstrap", partial(redrawn, pair)


def permutation_draws(
    smaller: Step, larger: Step, groups: Variables, workspace: Workspace
) -> Draws:
    """Return draws of the statistic in which people exchange their standardised residuals.

    Under equal variances those have one distribution, whatever its shape (Boos & Brownie 1989).
    They are centred at the median of each cell of `groups`, because an outlier moves the mean.
    """
    data, null_fit = workspace.data, factors_of(smaller, workspace)
    check_size(data.n, "Simulating the test", "Merge the levels that few people have.")
    people = data.table.one_by_one()
    normals, cell = (f for f in null_fit if isinstance(f, Normal)), people.grouped(groups)[1]
    residuals = {f.names: about_medians(whitened(f, people)[0], cell) for f in normals}

    def pair(rng: Rng) -> tuple[float, float]:
        order = rng.permutation(len(people))
        errors = {names: values[order] for names, values in residuals.items()}
        drawn = draw(null_fit, people.select(larger.given), rng, errors)
        value = likelihood_ratio(smaller, larger, Workspace(data.with_rows(drawn)))
        return value, value

    return partial(redrawn, pair)


def _resampled(given_cells: Table, fitted: Sequence[AnyFactor], rng: Rng) -> Table:
    if len(discrete_only(fitted)) == len(fitted):
        return factors.sample(given_cells, discrete_only(fitted), rng)
    check_size(
        int(given_cells.total), "Simulating the test", "Merge the levels that few people have."
    )
    return draw(fitted, given_cells.one_by_one(), rng)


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
        yield cells.with_frequencies(counts).take(counts > 0)
