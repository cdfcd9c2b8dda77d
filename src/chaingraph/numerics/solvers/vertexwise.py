"""Covariance selection by regressing each variable on its neighbours (Dempster 1972; Hastie,
Tibshirani & Friedman 2009, algorithm 17.1). Variables that are not joined are updated together.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import MOST_ENTRIES, Bools, Floats, Ints

_MOST_SWEEPS = 2000
_MOST_REMEMBERED = 7  # sweeps that one extrapolation combines


def selected_covariance(sample: Floats, neighbours: Mapping[int, Sequence[int]]) -> Floats | None:
    """The fitted matrix, from positive definite correlations, or None if it is slow to come.

    Variables that are not keys of `neighbours` are all joined to one another.
    """
    groups = _independent_sets(neighbours)
    order = [v for group in groups for v in group]
    order += [v for v in range(len(sample)) if v not in neighbours]
    place = np.argsort(order)
    fitted, steps, start = sample[np.ix_(order, order)], [], 0
    for group in groups:
        degrees = np.array([len(neighbours[v]) for v in group])
        real = np.arange(max(1, degrees.max())) < degrees[:, None]
        near: Ints = np.zeros(real.shape, dtype=np.intp)
        near[real] = place[[u for v in group for u in neighbours[v]]]
        members = slice(start, start := start + len(group))
        targets = np.take_along_axis(fitted[members], near, axis=1) * real
        rows = np.arange(len(group) + 1) * near.shape[1]
        slopes = sparse.csr_array(
            (np.zeros(near.size), near.ravel(), rows), (len(group), len(order))
        )
        pairs = real[:, :, None] & real[:, None]
        places = near[:, :, None] * len(order) + near[:, None]
        padding = np.eye(near.shape[1]) * ~pairs
        steps.append(_Step(members, places, pairs, padding, targets[:, :, None], slopes))
    depth = min(_MOST_REMEMBERED, MOST_ENTRIES // 4 // fitted.size)
    matrices, moves = np.empty((depth, *fitted.shape)), list[Floats]()
    last = np.zeros_like(fitted)
    is_fresh = True  # the slopes did not come from this matrix, so their move says nothing
    for _ in range(_MOST_SWEEPS):
        move = np.concatenate([_update(fitted, step) for step in steps])
        if is_fresh:
            is_fresh = False
        elif np.abs(move).max() < 1e-10:
            # Covariances far from any vertex's neighbours may settle after the slopes.
            if np.abs(fitted - last).max() < 1e-10:
                return fitted[np.ix_(place, place)]
            last = fitted.copy()
        elif depth > 1:
            matrices[len(moves)] = fitted
            last = matrices[len(moves)]
            moves.append(move)
            if len(moves) == depth:
                fitted, moves, is_fresh = _extrapolated(matrices, np.array(moves)), [], True
    return None


def _extrapolated(matrices: Floats, moves: Floats) -> Floats:
    """Return the weighted mean of successive matrices at which their moves cancel best.

    This is reduced rank extrapolation (Eddy 1979). The mean keeps the entries that are fixed, and
    sweeps converge from any such matrix that is positive definite. Else the last one is returned.
    """
    from scipy.linalg.lapack import dpotrf

    shares = np.linalg.lstsq((moves[-1] - moves[:-1]).T, moves[-1])[0]
    mean: Floats = np.tensordot(np.append(shares, 1 - shares.sum()), matrices, 1)
    return matrices[-1].copy() if dpotrf(mean.T)[1] else mean


class _Step(NamedTuple):
    """The regressions of a set of unjoined vertices, padded to one size."""

    members: slice
    places: Ints  # in the matrix, of the covariances among each member's neighbours
    real: Bools
    padding: Floats
    targets: Floats
    slopes: "sparse.csr_array"


def _update(fitted: Floats, step: _Step) -> Floats:
    """Give the members their best covariances, and return the move of their slopes."""
    members, places, real, padding, targets, slopes = step
    among = fitted.take(places) * real + padding
    new = np.linalg.solve(among, targets).ravel()
    move, slopes.data = new - slopes.data, new
    across = slopes @ fitted
    down = np.ascontiguousarray(across.T)
    among_members = slopes @ down
    np.fill_diagonal(among_members, 1)
    fitted[members], fitted[:, members] = across, down
    fitted[members, members] = among_members
    return np.asarray(move)


def _independent_sets(neighbours: Mapping[int, Sequence[int]]) -> list[list[int]]:
    """Return sets of unjoined vertices of about one degree, whose regressions stack tightly."""
    colours: dict[int, int] = {}
    groups = defaultdict(list)
    for vertex, near in neighbours.items():
        taken = {colours.get(other) for other in near}
        colours[vertex] = next(colour for colour in count() if colour not in taken)
        groups[colours[vertex], max(len(near), 7).bit_length()].append(vertex)
    return list(groups.values())
