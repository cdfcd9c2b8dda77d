"""Where the nodes of a graph go, in points. Each has its own slot, so labels cannot overlap."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Points = NDArray[np.float64]
Indices = NDArray[np.intp]
_MOST_IN_A_COLUMN = 14
_SPARE_SLOTS = 2.3
_MOST_TRIALS = 6000  # of moving a node; a count, so that every machine draws the same
_CROSSING, _OBSTRUCTION, _CROWDING = 1.0, 2.5, 0.6  # costs, where 100 points of edge cost about 1


@dataclass(frozen=True)
class Placement:
    positions: Points
    bands: Points  # the left and right end of each block

    @classmethod
    def of(cls, blocks: Indices, labels: Points, ends: Indices) -> "Placement":
        """Place the nodes, from the width and height of each label and the ends of each edge."""
        slots, bands = _slots(blocks, labels, ends)
        wishes = _by_stress(len(blocks), ends, blocks)
        search = _Search(slots, blocks, labels, ends)
        search.assign(wishes)
        search.improve()
        positions, lean, shift = search.positions, np.zeros_like(bands), 0.0
        for block, (left, right) in enumerate(bands):  # close up the columns that stayed empty
            members = blocks == block
            low = (positions[members, 0] - labels[members, 0] / 2).min() - 16
            high = (positions[members, 0] + labels[members, 0] / 2).max() + 16
            low, high = min(low, (low + high) / 2 - 28), max(high, (low + high) / 2 + 28)
            shift += left - low
            positions[members, 0] += shift
            lean[block] = low + shift, high + shift
            shift -= right - high
        return cls(positions, lean)


def _slots(blocks: Indices, labels: Points, ends: Indices) -> tuple[list[Points], Points]:
    """Return each block's slots for nodes, offset like bricks, and its left and right ends."""
    counts, (first, second) = np.bincount(blocks), blocks[ends].T
    rise, shapes = labels[:, 1].max() + 34, []
    for block, count in enumerate(counts):
        pitch = max(labels[blocks == block, 0].max() * 1.1 + 14, 62)
        lines = int(((first == block) & (second == block)).sum())
        columns = math.ceil(count / _MOST_IN_A_COLUMN) + (lines > 1)
        if len(counts) == 1 or (count > 8 and lines > count / 2):
            columns = max(
                columns,
                round(
                    math.sqrt(
                        _SPARE_SLOTS * count * rise / pitch * (1.5 if len(counts) == 1 else 0.45)
                    )
                ),
            )
        columns = min(columns, math.ceil(math.sqrt(3 * count)))
        shapes.append(
            (
                pitch,
                columns,
                math.ceil(
                    count * (_SPARE_SLOTS if columns > 2 else 1.3 if columns > 1 else 1) / columns
                ),
            )
        )
    skipping = int((np.abs(first - second) > 1).sum())
    rows = max(*(shape[2] for shape in shapes), min(6, 1 + math.ceil(math.sqrt(skipping))))
    slots, bands, left = [], [], 0.0
    for block, (pitch, columns, _) in enumerate(shapes):
        # A lone column has half steps too, if its nodes are few enough never to need them both.
        steps = 2 if counts[block] == 1 else 1
        column, row = np.indices((columns, (rows - 1) * steps + 1)).reshape(2, -1)
        slots.append(
            np.column_stack([left + (column + 0.5) * pitch, (row / steps + column % 2 / 2) * rise])
        )
        bands.append((left, left + columns * pitch))
        passing = int(
            ((np.minimum(first, second) <= block) & (np.maximum(first, second) > block)).sum()
        )
        left += columns * pitch + 14 + 9 * math.sqrt(passing) * (1 if len(counts) > 5 else 1.5)
    return slots, np.array(bands)


def _by_stress(count: int, ends: Indices, blocks: Indices) -> Points:
    """Return points whose distances follow those in the graph (Gansner, Koren & North 2004)."""
    from scipy.sparse.csgraph import shortest_path

    joined = sparse.csr_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), (count, count))
    apart = np.asarray(shortest_path(joined, directed=False, unweighted=True))
    apart[np.isinf(apart)] = apart[np.isfinite(apart)].max() / 2 + 2
    squares = apart**2 - (apart**2).mean(axis=0)
    values, vectors = np.linalg.eigh(-(squares - squares.mean(axis=1, keepdims=True)) / 2)
    points = np.random.default_rng(0).normal(0, 0.05, (count, 2))
    points[:, : min(2, count)] += (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    if blocks.any():  # the blocks already run across, so the main direction goes up
        points = points[:, ::-1]
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)
    for _ in range(min(150, 10**8 // count**2) if count > 1 else 0):
        lengths = np.hypot(*(points[:, None, axis] - points[:, axis] for axis in (0, 1)))
        pulls = weights * apart / np.maximum(lengths, 1e-9)
        moved = (weights - pulls) @ points + pulls.sum(axis=1, keepdims=True) * points
        points = (points + moved / weights.sum(axis=1, keepdims=True)) / 2
    return np.asarray(points)


class _Search:
    """Moves nodes between slots while edges get shorter, cross less and pass fewer nodes."""

    def __init__(self, slots: list[Points], blocks: Indices, labels: Points, ends: Indices) -> None:
        self.slots, self.blocks, self.ends = slots, blocks, ends
        self.half_width = labels / 2 + (4, 12)
        self.slot, self.positions = np.zeros(len(blocks), np.intp), np.zeros((len(blocks), 2))
        self.clashes: dict[int, float] = {}
        self.incident = [np.flatnonzero((ends == node).any(axis=1)) for node in range(len(blocks))]

    def assign(self, wishes: Points) -> None:
        from scipy.optimize import linear_sum_assignment

        for block, slots in enumerate(self.slots):
            members = np.flatnonzero(self.blocks == block)
            spread = np.ptp(wishes[members], axis=0)
            scaled = (wishes[members] - wishes[members].min(axis=0) + 1e-9) / (spread + 2e-9)
            wanted = slots.min(axis=0) + scaled * np.ptp(slots, axis=0)
            self.slot[members] = linear_sum_assignment(
                ((wanted[:, None] - slots) ** 2).sum(axis=2)
            )[1]
            self.positions[members] = slots[self.slot[members]]

    def improve(self) -> None:
        count, trials = len(self.blocks), _MOST_TRIALS // max(1, len(self.ends) // 300)
        if (near := min(24, trials // (2 * count))) < 3 or not len(self.ends):
            return
        while trials > 0:
            moved = False
            for node in range(count):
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
