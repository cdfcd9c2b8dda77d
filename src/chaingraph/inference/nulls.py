"""Drawing a test statistic under the smaller model, exactly wherever that can be done."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf, isnan, prod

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
from chaingraph.inference.batches import DRAW, Batch, batch_sizes, copies
from chaingraph.inference.binary_bootstrap import BinaryRegressions, binary_draws
from chaingraph.inference.simulation import Draws, Rng, redrawn
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only, draw, whitened
from chaingraph.numerics.exact.shuffling import shuffled
from chaingraph.numerics.exact.walk import tables_like
from chaingraph.numerics.groups import about_medians, sums
from chaingraph.numerics.tables.streamed import not_in_memory
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.chain import Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term

_MOST_WALKED_CELLS = 5000


def null_draws(smaller: Step, larger: Step, workspace: Workspace) -> tuple[str, Draws]:
    """Return the method's name, and draws of the statistic with the given variables held fixed."""
    data, family = workspace.data, family_of(smaller)
    given_cells = data.table.margin(larger.given)
    if not given_cells.in_memory:
        raise not_in_memory("the data, to simulate a p-value where chi-squared fails,")
    if margins := family.sufficient_margins(smaller, workspace):
        batches = partial(_shuffled, given_cells, margins)
        return "exact", partial(_with_fixed_margins, smaller, larger, workspace, batches)
    null_fit = factors_of(smaller, workspace)
    walkable = not data.continuous and prod(data.sizes.values()) <= _MOST_WALKED_CELLS
    if walkable and (loglinear := family.fixed_margins(smaller)):
        fitted = factors.margin(given_cells, discrete_only(null_fit), smaller.variables)
        batches = partial(_walked, loglinear, data, fitted)
        return "markov chain", partial(_with_fixed_margins, smaller, larger, workspace, batches)
    if discrete_only(null_fit):
        return "bootstrap", _double_bootstrap(smaller, larger, workspace, given_cells)

    # With only normal responses the statistic hardly depends on the parameters.
    def sample(count: int, rng: Rng) -> Table:
        return draw(null_fit, copies(_people(given_cells), count), rng)

    return "bootstrap", partial(_refitted, smaller, larger, data, sample, data.n)


def permutation_draws(
    smaller: Step, larger: Step, groups: Variables, workspace: Workspace
) -> Draws:
    """Return draws of the statistic in which people exchange their standardised residuals.

    Under equal variances those have one distribution, whatever its shape (Boos & Brownie 1989).
    They are centred at the median of each cell of `groups`, because an outlier moves the mean.
    """
    data, null_fit = workspace.data, factors_of(smaller, workspace)
    people = _people(data.table)
    normals, cell = (f for f in null_fit if isinstance(f, Normal)), people.grouped(groups)[1]
    residuals = {f.names: about_medians(whitened(f, people)[0], cell) for f in normals}

    def sample(count: int, rng: Rng) -> Table:
        order = rng.permuted(np.tile(np.arange(len(people)), (count, 1)), axis=1).ravel()
        errors = {names: values[order] for names, values in residuals.items()}
        return draw(null_fit, copies(people.select(larger.given), count), rng, errors)

    # Drawn levels may be ones for which the fit has no mean, and that would spoil a whole batch.
    rows = inf if discrete_only(null_fit) else len(people)
    return partial(_refitted, smaller, larger, data, sample, rows)


def _with_fixed_margins(
    smaller: Step,
    larger: Step,
    workspace: Workspace,
    batches: Callable[[Rng], Iterator[Batch]],
    rng: Rng,
) -> Iterator[tuple[float, float]]:
    """Yield draws that refit only the larger model, since the smaller's margins are fixed."""
    data = workspace.data
    low, high = differing_components(smaller, larger, data)
    fixed = loglik_of(low, workspace)
    for batch in batches(rng):
        for index, loglik in enumerate(batch.logliks(high, data).tolist()):
            if isnan(loglik):
                table = batch.table(index)
                drawn = replace(data, table=table, index=pd.RangeIndex(len(table)))
                loglik = loglik_of(high, Workspace(drawn))
            value = max(0.0, 2 * (loglik - fixed))
            yield value, value


def _refitted(
    smaller: Step,
    larger: Step,
    data: Data,
    sample: Callable[[int, Rng], Table],
    rows: float,
    rng: Rng,
) -> Iterator[tuple[float, float]]:
    """Yield draws that refit both models. `sample` gives a number of data sets of `rows` each."""
    low, high = differing_components(smaller, larger, data)
    sizes, waiting = batch_sizes(rows), deque[tuple[Batch, int, float]]()

    def pair(rng: Rng) -> tuple[float, float]:
        if not waiting:
            count = next(sizes)
            batch = Batch(sample(count, rng), count)
            ratios = np.maximum(0, 2 * (batch.logliks(high, data) - batch.logliks(low, data)))
            waiting.extend((batch, index, value) for index, value in enumerate(ratios.tolist()))
        batch, index, value = waiting.popleft()
        if isnan(value):
            value = likelihood_ratio(smaller, larger, Workspace(data.with_rows(batch.table(index))))
        return value, value

    return redrawn(pair, rng)


def _double_bootstrap(
    smaller: Step, larger: Step, workspace: Workspace, given_cells: Table
) -> Draws:
    """Return draws from the smaller fit, each paired with one from that draw's own fit."""
    data, null_fit = workspace.data, factors_of(smaller, workspace)

    def pair(rng: Rng) -> tuple[float, float]:
        first = Workspace(data.with_rows(_resampled(given_cells, null_fit, rng)))
        value = likelihood_ratio(smaller, larger, first)
        if is_constant(smaller, first.data):
            return value, value
        second = first.data.with_rows(_resampled(given_cells, factors_of(smaller, first), rng))
        return value, likelihood_ratio(smaller, larger, Workspace(second))

    low, high = (BinaryRegressions.of(model, workspace, given_cells) for model in (smaller, larger))
    if not (low and high):
        return partial(redrawn, pair)
    [name], rows = smaller.responses, data.table.margin(larger.variables)
    events = sums(given_cells.find(rows), rows.frequencies * rows.columns[name], len(given_cells))
    return binary_draws(low, high, events, partial(redrawn, pair))


def _people(rows: Table) -> Table:
    check_size(int(rows.total), "Simulating the test", "Merge the levels that few people have.")
    return rows.one_by_one()


def _shuffled(given_cells: Table, margins: Sequence[Table], rng: Rng) -> Iterator[Batch]:
    for count in batch_sizes(given_cells.total):
        each = [copies(margin, count) for margin in margins]
        yield Batch(shuffled(copies(given_cells, count), each, rng, count), count)


def _resampled(given_cells: Table, fitted: Sequence[AnyFactor], rng: Rng) -> Table:
    if len(discrete_only(fitted)) == len(fitted):
        return factors.sample(given_cells, discrete_only(fitted), rng)
    return draw(fitted, _people(given_cells), rng)


def _least_absent_terms(model: Model, sizes: Mapping[str, int]) -> list[tuple[int, ...]]:
    """Return the terms that the model lacks though it has all below them, as axes of its table."""
    names = sorted(model.variables)
    varying = [axis for axis, name in enumerate(names) if sizes[name] > 1]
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
    return lacking


def _walked(model: Model, data: Data, fitted: Table, rng: Rng) -> Iterator[Batch]:
    """Yield tables with the model's margins, from a Markov chain."""
    names, lacking = sorted(model.variables), _least_absent_terms(model, data.sizes)
    cells = Table.full(names, data.sizes)
    observed, expected = (table.dense(names, data.sizes) for table in (data.table, fitted))
    for counts in tables_like(observed, expected, lacking, rng):
        index, cell = np.nonzero(counts)
        rows = cells.take(cell).with_columns({DRAW: index}).with_frequencies(counts[index, cell])
        yield Batch(rows, len(counts))
