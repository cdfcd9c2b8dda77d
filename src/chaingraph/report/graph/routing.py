"""Which side of its node each label takes, and how each edge bends to clear the labels."""

import numpy as np

from chaingraph.report.graph.forces import Indices, Points
from chaingraph.report.graph.placement import Placement

RADIUS = 5.0
_GAP = RADIUS + 3
_CELL = 3.0
_MOST_BENT = 150  # edges, among more of which a bend finds no room
_MARGIN = 90.0
_BENDS = np.array([0, 10, 20, 34, 52, 78, 110])
_LABEL_COST, _OUTSIDE_COST, _OVERLAP_COST, _BEND_COST = 6.0, 3.0, 0.3, 0.035


def label_boxes(placement: Placement, blocks: Indices, labels: Points, ends: Indices) -> Points:
    """Return the centre of each label: above its node, unless another side is clearer.

    In a network it is the node itself.
    """
    positions, sides = placement.positions, np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
    options = positions[:, None] + sides * (labels / 2 + _GAP)[:, None]
    centres, starts = options[:, 0].copy(), positions[ends[:, 0]]
    centres[placement.networked] = positions[placement.networked]
    along, upward = positions[ends[:, 1]] - starts, np.argsort(positions[:, 1], kind="stable")
    for node in np.tile(upward[~placement.networked[upward]], 2):
        candidates = options[node, :, None]
        half = labels[node] / 2
        left, right = placement.bands[blocks[node]]
        crowded = (np.abs(centres - candidates) < labels / 2 + half + 4).all(axis=2)
        crowded |= (np.abs(positions - candidates) < half + 2.5 * RADIUS).all(axis=2)
        crowded[:, node] = False
        barred = (
            crowded.any(axis=1)
            | (candidates[:, 0, 0] - half[0] < left + 3)
            | (candidates[:, 0, 0] + half[0] > right - 3)
        )
        # The share of each straight edge that would lie under the label.
        limits = np.array(
            [
                (candidates + side * (half + 2) - starts) / np.where(along == 0, 1e-9, along)
                for side in (-1, 1)
            ]
        )
        inside = limits.max(axis=0).min(axis=2).clip(0, 1) - limits.min(axis=0).max(axis=2).clip(
            0, 1
        )
        cover = (inside > 0) @ np.where((ends == node).any(axis=1), 1, 0.4) + (0, 0.05, 0.2, 0.25)
        if not barred.all():
            centres[node] = options[node, np.where(barred, np.inf, cover).argmin()]
    return np.asarray(centres)


def routes(
    placement: Placement, blocks: Indices, labels: Points, centres: Points, ends: Indices
) -> list[Points]:
    """Return a cubic curve for each edge, as points from rim to rim. Short edges choose first.

    The edges of a network are straight, unless they pass over another block. In a small network
    they also bend round a node, behind which one edge would look like two.
    """
    positions = placement.positions
    origin = positions.min(axis=0) - _MARGIN
    shape = ((np.ptp(positions, axis=0) + 2 * _MARGIN) / _CELL).astype(np.intp) + 1
    solid, used = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)

    def cells(points: Points) -> Indices:
        return np.asarray(np.clip((points - origin) / _CELL, 0, shape - 1).astype(np.intp))

    for middles, halves in (
        (centres, labels / 2 + 1),
        (positions, np.full(labels.shape, RADIUS + 5)),
    ):
        for (left, bottom), (right, top) in zip(
            cells(middles - halves), cells(middles + halves), strict=True
        ):
            solid[left : right + 1, bottom : top + 1] = True
    offsets = np.concatenate([_BENDS, -_BENDS[1:]])
    bends = np.array(np.meshgrid(offsets, offsets)).reshape(2, -1).T
    strain = np.abs(bends).sum(axis=1) + 1.5 * np.abs(bends[:, 0] - bends[:, 1])
    low, high = positions[:, 1].min() - 34, positions[:, 1].max() + 34
    routed: dict[int, Points] = {}

    def between_rims(curve: Points, pair: Indices) -> Points:
        for node in pair[::-1]:
            reach = (
                _rim(labels[node], curve[-1] - curve[-2]) if placement.networked[node] else RADIUS
            )
            curve = trimmed(curve, reach + 1)[::-1]
        return curve

    for edge in np.argsort(
        np.hypot(*(positions[ends[:, 0]] - positions[ends[:, 1]]).T), kind="stable"
    ):
        (start, stop), (first, second) = positions[ends[edge]], blocks[ends[edge]]
        is_direct = placement.networked[ends[edge]].any() and abs(first - second) < 2
        if is_direct and (
            len(ends) > _MOST_BENT or not _is_hidden(ends[edge], centres, labels, positions)
        ):
            routed[edge] = between_rims(positions[ends[edge]], ends[edge])
            continue
        length = float(np.hypot(*(stop - start)))
        t = np.linspace(0, 1, min(400, int(length / _CELL) + 8))
        sway = bends @ np.array([3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t)])
        curves = (
            start
            + t[:, None] * (stop - start)
            + sway[..., None] * (stop - start)[::-1] * (1, -1) / length
        )
        clear = np.minimum(*(np.hypot(*(curves - end).transpose(2, 0, 1)) for end in (start, stop)))
        is_clear = clear > 3.4 * RADIUS
        for node in ends[edge][placement.networked[ends[edge]]]:  # its own box is no obstacle
            is_clear &= (np.abs(curves - positions[node]) > labels[node] / 2 + 2 * _CELL).any(
                axis=2
            )
        x, y = cells(curves).transpose(2, 0, 1)
        left, right = placement.bands[first] + (5, -5) if first == second else (-np.inf, np.inf)
        outside = (
            (curves[..., 0] < left)
            | (curves[..., 0] > right)
            | (curves[..., 1] < low)
            | (curves[..., 1] > high)
        )
        costs = (
            _LABEL_COST * (solid[x, y] & is_clear)
            + _OUTSIDE_COST * outside
            + _OVERLAP_COST * used[x, y]
        )
        best = int((costs.sum(axis=1) + _BEND_COST * strain * (0.5 + 100 / length)).argmin())
        for nudge in (-1, 0, 1):
            used[x[best], np.clip(y[best] + nudge, 0, shape[1] - 1)] = True
        routed[edge] = between_rims(curves[best], ends[edge])
    return [routed[edge] for edge in range(len(ends))]


def _is_hidden(pair: Indices, centres: Points, labels: Points, positions: Points) -> bool:
    """Say whether the straight line between two nodes passes behind the label of a third."""
    line = np.linspace(positions[pair[0]], positions[pair[1]], 50)
    is_behind = (np.abs(line[:, None] - centres) < labels / 2).all(axis=2)
    return bool(np.delete(is_behind, pair, axis=1).any())


def _rim(size: Points, direction: Points) -> float:
    """Return about how far a rounded box of this size reaches from its centre."""
    unit = np.abs(direction) / np.hypot(*direction)
    return float(((2 * unit / size) ** 2.5).sum() ** -0.4)


def trimmed(curve: Points, length: float) -> Points:
    """Return the curve with this length cut off its end."""
    run = np.concatenate([[0], np.hypot(*np.diff(curve, axis=0).T).cumsum()])
    length = min(length, 0.95 * run[-1])
    end = [np.interp(run[-1] - length, run, curve[:, axis]) for axis in (0, 1)]
    return np.vstack([curve[run < run[-1] - length], end])
