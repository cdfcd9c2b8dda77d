"""Iterative proportional scaling on a junction tree (Jiroušek & Přeučil 1995)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Bools, Floats, ratio
from chaingraph.numerics.limits import can_be_positive

Axes = tuple[int, ...]
PATIENCE = 200  # sweeps before asking whether some cells are on their way to zero
MOST_SWEEPS = 5000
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


class Scaling:
    """The fitted table of each clique, and the factor by which each generator was scaled."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.tables = [node.allowed.astype(np.float64) for node in nodes]
        self._targets = [
            [node.observed.sum(axes, keepdims=True) for axes in node.margins] for node in nodes
        ]
        self.log_factors = [[np.zeros(t.shape) for t in targets] for targets in self._targets]
        self._messages = [np.ones(node.observed.sum(node.own_axes).shape) for node in nodes]
        self._total = float(nodes[0].observed.sum())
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
            error = self._scale(0)
            for index, downward in self._tour:
                self._pass(index, downward)
                if downward:
                    error = max(error, self._scale(index))
            if error < 1e-10:
                return True
        return False

    def _scale(self, index: int) -> float:
        table, error = self.tables[index], 0.0
        generators = zip(
            self.nodes[index].margins, self._targets[index], self.log_factors[index], strict=True
        )
        for axes, target, log_factor in generators:
            factor = ratio(target, table.sum(axes, keepdims=True))
            table *= factor
            change = np.log(factor + (target == 0))
            log_factor += change
            error = max(error, float(np.abs(change).max()))
        return error

    def _pass(self, index: int, downward: bool) -> None:
        """Make a clique and its parent agree on their separator."""
        node = self.nodes[index]
        assert node.parent is not None
        ends = [(self.tables[index], node.own_axes), (self.tables[node.parent], node.parent_axes)]
        (source, summed), (target, spread) = ends[::-1] if downward else ends
        message = np.asarray(source.sum(summed))
        target *= np.expand_dims(ratio(message, self._messages[index]), spread)
        self._messages[index] = message

    def _collect(self) -> None:
        for index in reversed(range(len(self.nodes))):
            # Unscaled, the total would be the number of cells, which can overflow.
            self.tables[index] *= self._total / self.tables[index].sum()
            if index:
                self._pass(index, downward=False)

    def _walk(self) -> Iterator[tuple[int, bool]]:
        """Down and back up every edge of the tree, depth first."""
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
        alive = np.concatenate([table.ravel() > 0 for table in self.tables])
        empty = np.concatenate([node.observed.ravel() == 0 for node in self.nodes])[alive]
        entries = sum(node.observed.size * (len(node.margins) + 2) for node in self.nodes)
        if not empty.any() or entries > MOST_PROGRAMME_ENTRIES:
            return
        starts = np.cumsum([0, *(table.size for table in self.tables)])

        def summation(index: int, axes: Axes) -> sparse.csc_array:
            table = self.tables[index]
            kept = [1 if axis in axes else size for axis, size in enumerate(table.shape)]
            cells = np.arange(np.prod(kept, dtype=int))
            rows = np.broadcast_to(cells.reshape(kept), table.shape).ravel()
            places = (rows, starts[index] + np.arange(table.size))
            return sparse.csc_array((np.ones(table.size), places), (len(cells), starts[-1]))

        equations = []
        for index, node in enumerate(self.nodes):
            equations += [summation(index, axes) for axes in node.margins]
            if node.parent is not None:
                shared = summation(node.parent, node.parent_axes)
                equations.append(summation(index, node.own_axes) - shared)
        places = np.flatnonzero(alive)
        matrix = sparse.csc_array(sparse.vstack(equations))[:, places]
        alive[places[empty]] = can_be_positive(matrix, empty)
        for table, start in zip(self.tables, starts, strict=False):
            table *= alive[start : start + table.size].reshape(table.shape)
        self._collect()
