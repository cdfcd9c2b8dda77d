"""Where the nodes of a graph go, in points. Each has its own slot, so labels cannot overlap."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chaingraph.report.graph.forces import Indices, Points, by_forces, by_stress

_MOST_ON_A_GRID = 8  # joined variables of one block, past which they are drawn as a network
_MOST_IN_A_COLUMN = 14
_SPARE_SLOTS = 2.3
_WIDEST_GAP = 40.0  # between blocks
_MOST_TRIALS = 6000  # of moving a node; a count, so that every machine draws the same
_CROSSING, _OBSTRUCTION, _CROWDING = 1.0, 2.5, 0.6  # costs, where 100 points of edge cost about 1


def in_networks(blocks: Indices, ends: Indices) -> NDArray[np.bool_]:
    """Say of each node whether its block is large, and has lines enough to be placed by them."""
    counts, (first, second) = np.bincount(blocks), blocks[ends].T
    lines = np.bincount(first[first == second], minlength=len(counts))
    return np.asarray(((counts > _MOST_ON_A_GRID) & (3 * lines >= counts))[blocks])


@dataclass(frozen=True)
class Placement:
    positions: Points
    bands: Points  # the left and right end of each block
    networked: NDArray[np.bool_]  # for each node

    @classmethod
    def of(cls, blocks: Indices, labels: Points, ends: Indices, strengths: Points) -> "Placement":
        """Place the nodes, from the width and height of each label, and from the edges."""
        networked, networks = in_networks(blocks, ends), {}
        for block in np.unique(blocks[networked]).tolist():
            members, lines = blocks == block, (blocks[ends] == block).all(axis=1)
            within = (members.cumsum() - 1)[ends[lines]]
            networks[block] = by_forces(labels[members], within, strengths[lines])
        slots, bands = _slots(blocks, labels, ends, networks)
        targets = by_stress(len(blocks), ends, np.ones(len(ends)))
        if blocks.any():  # the blocks already run across, so the main direction goes up
            targets = targets[:, ::-1]
        search = _Search(slots, blocks, labels, ends, networked)
        search.assign(targets)
        search.improve()
        positions, closed, shift = search.positions, np.zeros_like(bands), 0.0
        for block, (left, right) in enumerate(bands):  # close up the columns that stayed empty
            members = blocks == block
            low = (positions[members, 0] - labels[members, 0] / 2).min() - 16
            high = (positions[members, 0] + labels[members, 0] / 2).max() + 16
            low, high = min(low, (low + high) / 2 - 28), max(high, (low + high) / 2 + 28)
            shift += left - low
            positions[members, 0] += shift
            closed[block] = low + shift, high + shift
            shift -= right - high
        return cls(positions, closed, networked)


def _slots(
    blocks: Indices, labels: Points, ends: Indices, networks: dict[int, Points]
) -> tuple[list[Points], Points]:
    """Return each block's slots for nodes, and its left and right ends.

    A network's slots are its own places. Those of another block are offset like bricks.
    """
    counts, (first, second) = np.bincount(blocks), blocks[ends].T
    rise = labels[~np.isin(blocks, list(networks)), 1].max(initial=0) + 34
    skipping = int((np.abs(first - second) > 1).sum())
    rows, grids = min(6, 1 + math.ceil(math.sqrt(skipping))), {}
    for block in (block for block in range(len(counts)) if block not in networks):
        count, pitch = counts[block], max(labels[blocks == block, 0].max() * 1.1 + 14, 62)
        lines = int(((first == block) & (second == block)).sum())
        columns = math.ceil(count / _MOST_IN_A_COLUMN) + (lines > 1)
        if len(counts) == 1:
            columns = max(columns, round(math.sqrt(1.5 * _SPARE_SLOTS * count * rise / pitch)))
        columns = min(columns, math.ceil(math.sqrt(3 * count)))
        spare = _SPARE_SLOTS if columns > 2 else 1.3 if columns > 1 else 1
        grids[block], rows = (pitch, columns), max(rows, math.ceil(count * spare / columns))
    height = max([0.0, *(np.ptp(places[:, 1]) for places in networks.values())])
    rows = max(rows, int(height // rise))
    slots, bands, left = [], [], 0.0
    for block, count in enumerate(counts):
        if block in networks:
            places = networks[block] - networks[block].min(axis=0)
            width = np.ptp(places[:, 0])
            slots.append(places + np.array([left, ((rows - 1) * rise - places[:, 1].max()) / 2]))
        else:
            (pitch, columns), steps = grids[block], 2 if count == 1 else 1  # a lone node half steps
            column, row = np.indices((columns, (rows - 1) * steps + 1)).reshape(2, -1)
            x, y = left + (column + 0.5) * pitch, (row / steps + column % 2 / 2) * rise
            slots.append(np.column_stack([x, y]))
            width = columns * pitch
        bands.append((left, left + width))
        passing = ((np.minimum(first, second) <= block) & (np.maximum(first, second) > block)).sum()
        left += (
            width + 14 + min(9 * math.sqrt(passing) * (1 if len(counts) > 5 else 1.5), _WIDEST_GAP)
        )
    return slots, np.array(bands)


class _Search:
    """Moves nodes between slots while edges get shorter, cross less and pass fewer nodes."""

    def __init__(
        self,
        slots: list[Points],
        blocks: Indices,
        labels: Points,
        ends: Indices,
        fixed: NDArray[np.bool_],
    ) -> None:
        self.slots, self.blocks, self.fixed = slots, blocks, fixed
        self.ends = ends = ends[~fixed[ends].all(axis=1)]
        self.half_width = labels / 2 + (4, 12)
        self.slot, self.positions = np.zeros(len(blocks), np.intp), np.zeros((len(blocks), 2))
        self.clashes: dict[int, float] = {}
        self.incident = [np.flatnonzero((ends == node).any(axis=1)) for node in range(len(blocks))]

    def assign(self, targets: Points) -> None:
        from scipy.optimize import linear_sum_assignment

        for block, slots in enumerate(self.slots):
            members = np.flatnonzero(self.blocks == block)
            if self.fixed[members[0]]:
                self.positions[members] = slots
                continue
            spread = np.ptp(targets[members], axis=0)
            scaled = (targets[members] - targets[members].min(axis=0) + 1e-9) / (spread + 2e-9)
            wanted = slots.min(axis=0) + scaled * np.ptp(slots, axis=0)
            self.slot[members] = linear_sum_assignment(
                ((wanted[:, None] - slots) ** 2).sum(axis=2)
            )[1]
            self.positions[members] = slots[self.slot[members]]

    def improve(self) -> None:
        movable = np.flatnonzero(~self.fixed).tolist()
        trials = _MOST_TRIALS // max(1, len(self.ends) // 300)
        if not len(self.ends) or (near := min(24, trials // (2 * len(movable)))) < 3:
            return
        while trials > 0:
            moved = False
            for node in movable:
                slots = self.slots[self.blocks[node]]
                distances = ((slots - self.positions[node]) ** 2).sum(axis=1)
                nearest = np.argsort(distances, kind="stable")[1 : near + 1]
                trials -= len(nearest)
                for slot in nearest:
                    moved |= self._try(node, slot)
            if not moved:
                return

    def _try(self, node: int, slot: int) -> bool:
        """Move a node to a slot, swapping with any holder, if that is better. Say if it moved."""
        block, old = self.blocks[node], self.slot[node]
        nodes = np.array(
            [node, *np.flatnonzero((self.blocks == block) & (self.slot == slot) & (slot != old))]
        )
        edges = np.unique(np.concatenate([self.incident[each] for each in nodes]))

        def put(*slots: int) -> None:
            self.slot[nodes] = slots[: len(nodes)]
            self.positions[nodes] = self.slots[block][self.slot[nodes]]

        # A clash of the two with each other counts twice, so their sum is only a bound.
        for each in nodes:
            if each not in self.clashes:
                self.clashes[each] = self._clashes(np.array([each]), self.incident[each])
        length = self._length(edges)
        put(slot, old)
        if (extra := self._length(edges) - length) < sum(
            self.clashes[each] for each in nodes
        ) - 1e-9:
            after = self._clashes(nodes, edges)
            put(old, slot)
            if (
                extra + after
                < (self._clashes(nodes, edges) if len(nodes) > 1 else self.clashes[node]) - 1e-9
            ):
                put(slot, old)
                self.clashes.clear()
                return True
        put(old, slot)
        return False

    def _length(self, edges: Indices) -> float:
        along = self.positions[self.ends[edges, 0]] - self.positions[self.ends[edges, 1]]
        return float(((np.hypot(*along.T) / 100) ** 1.5).sum())

    def _clashes(self, nodes: Indices, edges: Indices) -> float:
        """Return the cost of the crossings and near misses of these nodes and their edges."""
        starts, stops = self.positions[self.ends[:, 0]], self.positions[self.ends[:, 1]]
        along = stops - starts
        lengths = np.hypot(*along.T)

        def side(line: Indices | slice, points: Points) -> Points:
            gaps = points - starts[line, None]
            return np.asarray(
                along[line, None, 0] * gaps[..., 1] - along[line, None, 1] * gaps[..., 0]
            )

        everything = slice(None)
        astride = side(edges, starts) * side(edges, stops) < -1e-6
        straddled = side(everything, starts[edges]) * side(everything, stops[edges]) < -1e-6
        crossings = astride & straddled.T
        shared = (self.ends[edges, None, :, None] == self.ends[:, None]).any(axis=(2, 3))
        parallel = shared & (
            np.abs(along[edges] @ along.T) > 0.985 * np.outer(lengths[edges], lengths)
        )
        others = np.setdiff1d(np.arange(len(self.ends)), edges, assume_unique=True)
        blocked = self._obstructions(edges, np.arange(len(self.blocks))) + self._obstructions(
            others, nodes
        )
        return float(
            _CROSSING * crossings.sum() + _CROWDING * parallel.sum() + _OBSTRUCTION * blocked
        )

    def _obstructions(self, edges: Indices, nodes: Indices) -> int:
        starts, stops = (
            (self.positions[self.ends[edges, end], None] - self.positions[nodes])
            / self.half_width[nodes]
            for end in (0, 1)
        )
        along = stops - starts
        share = -(starts * along).sum(axis=2) / (along**2).sum(axis=2)
        nearest = starts + share[..., None] * along
        return int(((share > 1e-6) & (share < 1 - 1e-6) & ((nearest**2).sum(axis=2) < 1)).sum())
