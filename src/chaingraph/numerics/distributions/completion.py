"""The E step: incomplete rows shared out over the values that they may have had."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.distributions.elimination import (
    Elimination,
    Grid,
    Posterior,
    Weighing,
    centred,
    drawn,
    likeliest,
    summed,
)
from chaingraph.numerics.distributions.integration import Nodes, batches
from chaingraph.numerics.distributions.propagation import log_density
from chaingraph.numerics.distributions.quadrature import polynomial_rule
from chaingraph.numerics.distributions.units import Factors, Scope, Units
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table, stacked

Vectors = Callable[[Table], Floats]  # a vector for each complete row
_NUMBERS_AT_ONCE = 10_000_000
IMPOSSIBLE = 1e-100  # a frequency below which a completed row may have no score


@dataclass(frozen=True)
class _Leaf:
    """The rows of a scope that lack no continuous value. Entries that are alike share a cell."""

    grid: Grid
    cells: Table
    place: Ints

    @classmethod
    def of(cls, rows: Table, scope: Scope, members: Ints, sizes: Mapping[str, int]) -> "_Leaf":
        discrete = sorted(scope.names & sizes.keys())
        grid = Grid.of(members, {name: rows.columns[name][members] < 0 for name in discrete}, sizes)
        filled = grid.filled(rows.select(scope.names))
        if len(discrete) < len(scope.names):
            return cls(grid, filled, np.arange(len(filled)))
        return cls(grid, *filled.grouped(discrete))


class Layout:
    """The ways to complete some rows, for factors of one form.

    Each scope holds the variables of its factors, of which it may have none. Discrete variables
    are eliminated in the order of `sizes`.
    """

    def __init__(
        self, rows: Table, sizes: Mapping[str, int], scopes: Sequence[Scope], factors: Factors
    ) -> None:
        self.rows, self.sizes, self.scopes = rows, sizes, scopes
        units = Units(rows, scopes, factors)
        self.batches = list(batches(units, sizes))
        self.leaves = [
            _Leaf.of(rows, scope, np.flatnonzero(scope.active & (unit < 0)), sizes)
            for scope, unit in zip(scopes, units.of_scope, strict=True)
        ]
        grids = [*(leaf.grid for leaf in self.leaves), *(batch.grid for batch in self.batches)]
        self.elimination = Elimination(grids, list(sizes), rows.frequencies)

    @property
    def is_exact(self) -> bool:
        """Whether no quadrature is needed."""
        return not any(batch.axes for batch in self.batches)

    def expected(self, factors: Factors, refinements: int = 0) -> "Completion":
        return self._completion(factors, refinements, summed, None)

    def likeliest(self, factors: Factors, refinements: int = 0) -> "Completion":
        """Each row at the likeliest cell of its hidden discrete variables."""
        return self._completion(factors, refinements, likeliest, None)

    def drawn(
        self, factors: Factors, rng: np.random.Generator, refinements: int = 0
    ) -> "Completion":
        return self._completion(factors, refinements, partial(drawn, rng), rng)

    def _completion(
        self, factors: Factors, refinements: int, weigh: Weighing, rng: np.random.Generator | None
    ) -> "Completion":
        nodes = [batch.integrated(factors, refinements, rng) for batch in self.batches]
        values = [
            log_density(scope_factors, leaf.cells)[leaf.place]
            for leaf, scope_factors in zip(self.leaves, factors, strict=True)
        ]
        posterior = self.elimination.run(
            [*values, *(batch_nodes.log_mass for batch_nodes in nodes)], weigh
        )
        return Completion(self, factors, refinements, nodes, posterior)


@dataclass(frozen=True)
class Completion:
    layout: Layout
    factors: Factors
    refinements: int
    nodes: Sequence[Nodes]
    posterior: Posterior

    @property
    def loglik(self) -> float:
        """The log likelihood of the observed values."""
        return float(self.layout.rows.frequencies @ self.posterior.loglik)

    def table(self, scope: int) -> Table:
        """Return complete rows with the expected statistics. The layout fixes their number."""
        leaf = self.layout.leaves[scope]
        leaf_rows = leaf.cells.with_frequencies(
            sums(leaf.place, self.posterior.frequencies[scope], len(leaf.cells))
        )
        return stacked([leaf_rows, *(table for table, _ in self._integrated(scope))])

    def by_row(self, scope: int) -> tuple[Table, Ints]:
        """Return `table` with no rows merged, and the row of the data that each completes."""
        leaf = self.layout.leaves[scope]
        leaf_rows = leaf.cells.take(leaf.place).with_frequencies(self.posterior.frequencies[scope])
        tables, rows = zip((leaf_rows, leaf.grid.row), *self._integrated(scope), strict=True)
        return stacked(tables), np.concatenate(rows)

    def scatter(self, functions: Mapping[int, tuple[slice, Vectors]], width: int) -> Floats:
        """Return the covariance of a sum of vectors given the observed values, summed over rows.

        Each function of a scope fills a slice of the vector, and is at most quadratic along the
        flat axes. For scores this is the missing information (Louis 1982).
        """
        layout = self.layout
        held = layout.elimination.entries + sum(
            nodes.shares.size * len(polynomial_rule(nodes.flat_axes.shape[2], 5)[1])
            for nodes in self.nodes
        )
        portions = min(len(layout.rows), math.ceil(held * width / _NUMBERS_AT_ONCE))
        if portions <= 1:
            return self._scatter(functions, width)
        total = np.zeros((width, width))
        for start in range(portions):
            portion = np.arange(start, len(layout.rows), portions)
            scopes = [Scope(names, active[portion]) for names, active in layout.scopes]
            part = Layout(layout.rows.take(portion), layout.sizes, scopes, self.factors)
            total += part.expected(self.factors, self.refinements)._scatter(functions, width)
        return total

    def _scatter(self, functions: Mapping[int, tuple[slice, Vectors]], width: int) -> Floats:
        layout, frequencies = self.layout, self.posterior.frequencies
        total, vectors = np.zeros((width, width)), []
        for scope, leaf in enumerate(layout.leaves):
            vectors.append(np.zeros((len(leaf.place), width)))
            if scope in functions and leaf.grid.strides:
                columns, function = functions[scope]
                possible = sums(leaf.place, frequencies[scope], len(leaf.cells)) > IMPOSSIBLE
                vectors[-1][:, columns] = _on(function, leaf.cells, possible)[leaf.place]
        for batch, nodes, entry_frequencies in zip(
            layout.batches, self.nodes, frequencies[len(layout.leaves) :], strict=False
        ):
            shares = batch.shares(nodes, 5)
            values = np.zeros((*shares.shape, width))
            for scope in functions.keys() & batch.members.keys():
                (columns, function), entries = functions[scope], batch.members[scope]
                possible = (
                    np.abs(entry_frequencies[entries, None] * shares[entries]).ravel() > IMPOSSIBLE
                )
                at_nodes = _on(function, batch.completed(scope, nodes, 5), possible)
                values[entries, :, columns] = at_nodes.reshape(
                    len(entries), shares.shape[1], at_nodes.shape[1]
                )
            means, within = centred(values, shares, entry_frequencies)
            vectors.append(means)
            total += within
        return total + layout.elimination.scatter(self.posterior, vectors)

    def _integrated(self, scope: int) -> Iterator[tuple[Table, Ints]]:
        frequencies = self.posterior.frequencies[len(self.layout.leaves) :]
        for batch, nodes, entry_frequencies in zip(
            self.layout.batches, self.nodes, frequencies, strict=False
        ):
            if (entries := batch.members.get(scope)) is not None:
                shares = entry_frequencies[entries, None] * batch.shares(nodes, 2)[entries]
                table = batch.completed(scope, nodes, 2).with_frequencies(shares.ravel())
                yield table, batch.grid.row[entries].repeat(shares.shape[1])


def _on(function: Vectors, rows: Table, possible: Bools) -> Floats:
    """Evaluate the function on the possible rows. The others, where it may be undefined, get 0."""
    evaluated = function(rows.take(possible))
    values = np.zeros((len(rows), evaluated.shape[1]))
    values[possible] = evaluated
    return values
