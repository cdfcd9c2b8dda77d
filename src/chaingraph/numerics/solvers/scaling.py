"""Iterative proportional scaling on a junction tree (Jiroušek & Přeučil 1995)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.solvers.limits import can_be_positive

Axes = tuple[int, ...]
PATIENCE = 200  # sweeps before asking whether some cells are on their way to zero
MOST_SWEEPS = 5000
_MOST_INDEXED = 16_384  # cells
MOST_PROGRAMME_ENTRIES = 5_000_000


@dataclass(frozen=True)
class Node:
    """A clique. Its axes, and those of every margin, are in one common order."""

    observed: Floats
    allowed: Bools
    margins: Sequence[Axes]  # for each generator placed here, the axes that it sums over
    parent: int | None
    own_axes: Axes  # those outside the separator, here and in the parent
    parent_axes: Axes


class Projection:
    """From a clique's cells to a margin's, both flat. A small table is quicker through an index."""

    def __init__(self, shape: tuple[int, ...], summed: Axes) -> None:
        self.shape, self.summed = shape, summed
        self.kept = tuple(1 if axis in summed else size for axis, size in enumerate(shape))
        self.size, self.small = prod(self.kept), prod(shape) <= _MOST_INDEXED
        if self.small:
            self._index = self.index

    @property
    def index(self) -> Ints:
        return np.broadcast_to(np.arange(self.size).reshape(self.kept), self.shape).flatten()

    def total(self, table: Floats) -> Floats:
        if self.small:
            return np.bincount(self._index, table)  # type: ignore[return-value]
        return np.ravel(table.reshape(self.shape).sum(self.summed))

    def scale(self, table: Floats, factor: Floats) -> None:
        if self.small:
            table *= factor[self._index]
        else:
            table.reshape(self.shape)[...] *= factor.reshape(self.kept)


class Scaling:
    """The fitted table of each clique, and the factor by which each generator was scaled."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes, projection = nodes, cache(Projection)
        self._cells = [node.allowed.astype(np.float64).ravel() for node in nodes]
        self.tables = [
            cells.reshape(node.observed.shape)
            for cells, node in zip(self._cells, nodes, strict=True)
        ]
        self._margins = [[projection(n.observed.shape, axes) for axes in n.margins] for n in nodes]
        self._links = [
            (
                projection(node.observed.shape, node.own_axes),
                projection(nodes[node.parent or 0].observed.shape, node.parent_axes),
            )
            for node in nodes
        ]
        self._messages = [np.ones(link.size) for link, _ in self._links]
        # The factors of one sweep lie end to end, so that they are checked and logged at once.
        self._factors = np.ones(sum(margin.size for clique in self._margins for margin in clique))
        self._logs, end = np.zeros_like(self._factors), 0
        self._steps: list[list[tuple[Projection, Floats, Floats]]] = []
        self.log_factors: list[list[Floats]] = []
        for node, margins in zip(nodes, self._margins, strict=True):
            places = [slice(end, end := end + margin.size) for margin in margins]
            targets = (margin.total(node.observed.ravel()) for margin in margins)
            self._steps.append(
                list(zip(margins, targets, (self._factors[at] for at in places), strict=True))
            )
            self.log_factors.append([self._logs[at] for at in places])
        self._total = float(nodes[0].observed.sum())
        self._zeros = not all(node.allowed.all() for node in nodes) or not all(
            target.all() for steps in self._steps for _, target, _ in steps
        )
        self._tour = list(self._walk())
        self._collect()
        self.converged = self._sweep(PATIENCE)
        if not self.converged:
            self._drop_cells_off_the_face()
            self.converged = self._sweep(MOST_SWEEPS)
        for index in range(1, len(nodes)):
            self._pass(index, downward=True)

    def _sweep(self, most: int) -> bool:
        for _ in range(most):
            self._scale(0)
            for index, downward in self._tour:
                self._pass(index, downward)
                if downward:
                    self._scale(index)
            changes = np.log(self._factors + (self._factors == 0))
            self._logs += changes
            if np.abs(changes).max() < 1e-10:
                return True
        return False

    def _scale(self, index: int) -> None:
        table = self._cells[index]
        for margin, target, factor in self._steps[index]:
            np.divide(target, self._divisor(margin.total(table)), out=factor)
            margin.scale(table, factor)

    def _divisor(self, margin: Floats) -> Floats:
        """Return the margin with 1 for 0: where a margin is 0, so is what it divides."""
        return margin + (margin == 0) if self._zeros else margin

    def _pass(self, index: int, downward: bool) -> None:
        """Make a clique and its parent agree on their separator."""
        summing, spreading = self._links[index]
        source = index
        target = self.nodes[index].parent or 0
        if downward:
            summing, spreading, source, target = spreading, summing, target, source
        message = summing.total(self._cells[source])
        spreading.scale(self._cells[target], message / self._divisor(self._messages[index]))
        self._messages[index] = message

    def _collect(self) -> None:
        for index in reversed(range(len(self.nodes))):
            # Unscaled, the total would be the number of cells, which can overflow.
            self._cells[index] *= self._total / self._cells[index].sum()
            if index:
                self._pass(index, downward=False)

    def _walk(self) -> Iterator[tuple[int, bool]]:
        """Yield the steps down and back up every edge of the tree, depth first."""
        children: list[list[int]] = [[] for _ in self.nodes]
        for index, node in enumerate(self.nodes):
            if node.parent is not None:
                children[node.parent].append(index)
        pending = [(child, True) for child in children[0]]
        while pending:
            index, downward = pending.pop()
            yield index, downward
            if downward:
                pending += [(index, False), *((child, True) for child in children[index])]

    def _drop_cells_off_the_face(self) -> None:
        """Zero the empty cells that no change which keeps the margins can fill."""
        from scipy import sparse

        alive = np.concatenate([table.ravel() > 0 for table in self.tables])
        empty = np.concatenate([node.observed.ravel() == 0 for node in self.nodes])[alive]
        entries = sum(node.observed.size * (len(node.margins) + 2) for node in self.nodes)
        if not empty.any() or entries > MOST_PROGRAMME_ENTRIES:
            return
        starts = np.cumsum([0, *(table.size for table in self.tables)])

        def summation(index: int, margin: Projection) -> sparse.csc_array:
            size = self.tables[index].size
            places = (margin.index, starts[index] + np.arange(size))
            return sparse.csc_array((np.ones(size), places), (margin.size, starts[-1]))

        equations = []
        for index, (node, (in_child, in_parent)) in enumerate(
            zip(self.nodes, self._links, strict=True)
        ):
            equations += [summation(index, margin) for margin in self._margins[index]]
            if node.parent is not None:
                equations.append(summation(index, in_child) - summation(node.parent, in_parent))
        places = np.flatnonzero(alive)
        matrix = sparse.csc_array(sparse.vstack(equations))[:, places]
        alive[places[empty]] = can_be_positive(matrix, empty)
        for table, start in zip(self.tables, starts, strict=False):
            table *= alive[start : start + table.size].reshape(table.shape)
        self._zeros = True
        self._collect()
