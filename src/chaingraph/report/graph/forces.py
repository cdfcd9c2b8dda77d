"""Where the nodes of a large block go: near those to which their edges are strong."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Points = NDArray[np.float64]
Indices = NDArray[np.intp]
_PULL = 15.0  # of a node's strongest edge, as a rule, against a repulsion and a gravity of 1
_MOST_STARTS = 12
_ASPECT = 1.45
_ROOM, _GAP, _LEAST_GAP = 46.0, 17.0, 3.0  # between nodes in points: on average, wanted, and least
_MOST_WORK = 4 * 10**7  # pairs times steps; a count, so that every machine draws the same


def by_forces(sizes: Points, ends: Indices, strengths: Points) -> Points:
    """Place nodes of these widths and heights, in points, so that none overlaps another.

    The places minimise the LinLog energy (Noack 2007), which leaves gaps between clusters. An edge
    pulls with the square of its strength, and a little gravity holds unjoined parts together.
    """
    count, strongest = len(sizes), np.zeros(len(sizes))
    np.maximum.at(strongest, ends, strengths[:, None])
    relative = (strengths / max(np.median(strongest[strongest > 0]), 1e-9)).clip(0.05, 1.5)
    weights = np.zeros((count, count))
    weights[ends[:, 0], ends[:, 1]] = weights[ends[:, 1], ends[:, 0]] = relative**2
    # Variables with strong edges to the same others belong together too.
    weights = _PULL * np.sqrt(count / 25) * (weights + 2 * weights @ weights * (1 - np.eye(count)))

    def energy(points: Points) -> tuple[float, Points]:
        squares = (_gaps(points) ** 2).sum(axis=0) + np.eye(count) + 1e-9
        lengths = np.sqrt(squares + 0.05)  # rounded off at 0, so that the energy is smooth
        value = (weights * lengths / 2 - np.log(squares) / 4).sum() + (points**2).sum() / 2
        slopes = weights / lengths - 1 / squares
        return value, slopes.sum(axis=1, keepdims=True) * points - slopes @ points + points

    first, rng = by_stress(count, ends, 1 / relative), np.random.default_rng(0)
    starts = [
        first / first.std(),
        *rng.normal(size=(min(_MOST_STARTS, 20_000 // count**2), count, 2)),
    ]
    found = (_minimised(energy, start * np.sqrt(count) / 2) for start in starts)
    points = min(found, key=lambda points: round(energy(points)[0], 2))
    # Nodes with weak edges or none would lie far out, and leave most of the picture empty.
    joined = strongest >= np.median(strongest[strongest > 0]) / 2
    points -= points[joined].mean(axis=0)
    radii = np.hypot(*points.T) + 1e-9
    points *= np.minimum(1, 1.15 * radii[joined].max() / radii)[:, None]
    points = points @ np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2].T
    points *= np.where(points[0] > 0, (-1, 1), (1, -1))  # the first node is at the top left
    area = (sizes + _ROOM).prod(axis=1).sum()
    points *= np.sqrt(area * np.array([_ASPECT, 1 / _ASPECT])) / np.ptp(points, axis=0)
    return _without_overlaps(points, sizes)


def _without_overlaps(targets: Points, sizes: Points) -> Points:
    """Move nodes as little as leaves a gap between them, in which their edge can be seen."""
    touching = (sizes.T[:, :, None] + sizes.T[:, None]) / 2
    apart, itself = touching + _GAP, np.eye(len(sizes))

    def energy(points: Points) -> tuple[float, Points]:
        gaps = _gaps(points) / apart
        distances = np.sqrt((gaps**2).sum(axis=0)) + 2 * itself + 1e-9
        overlaps = (1.1 - distances).clip(0)
        pushes = (2e4 * overlaps / distances * gaps / apart).sum(axis=2).T
        moves = points - targets
        return 5e3 * (overlaps**2).sum() + (moves**2).sum() / 2, moves - pushes

    points = _minimised(energy, targets)
    clearance = (np.abs(_gaps(points)) / (touching + _LEAST_GAP)).max(axis=0) + itself
    return np.asarray(points / clearance.min())


def _gaps(points: Points) -> Points:
    across = np.ascontiguousarray(points.T)
    return np.asarray(across[:, :, None] - across[:, None])


def _minimised(energy: Callable[[Points], tuple[float, Points]], start: Points) -> Points:
    from scipy.optimize import minimize

    def flat(vector: Points) -> tuple[float, Points]:
        value, gradient = energy(vector.reshape(-1, 2))
        return value, gradient.ravel()

    steps = int(np.clip(_MOST_WORK // len(start) ** 2, 60, 400))
    found = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps})
    return np.asarray(found.x.reshape(-1, 2))


def by_stress(count: int, ends: Indices, lengths: Points) -> Points:
    """Return points whose distances follow those in the graph (Gansner, Koren & North 2004)."""
    from scipy.sparse.csgraph import shortest_path

    joined = sparse.csr_array((lengths, (ends[:, 0], ends[:, 1])), (count, count))
    apart = np.asarray(shortest_path(joined, directed=False))
    apart[np.isinf(apart)] = apart[np.isfinite(apart)].max() / 2 + 2
    squares = apart**2 - (apart**2).mean(axis=0)
    values, vectors = np.linalg.eigh(-(squares - squares.mean(axis=1, keepdims=True)) / 2)
    points = np.random.default_rng(0).normal(0, 0.05, (count, 2))
    points[:, : min(2, count)] += (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)
    for _ in range(min(150, _MOST_WORK // count**2) if count > 1 else 0):
        pulls = weights * apart / np.maximum(np.sqrt((_gaps(points) ** 2).sum(axis=0)), 1e-9)
        moved = (weights - pulls) @ points + pulls.sum(axis=1, keepdims=True) * points
        points = (points + moved / weights.sum(axis=1, keepdims=True)) / 2
    return np.asarray(points)
