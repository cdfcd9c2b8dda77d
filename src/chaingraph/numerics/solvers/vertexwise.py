"""Covariance selection by regressing each variable on its neighbours (Dempster 1972; Hastie,
Tibshirani & Friedman 2009, algorithm 17.1). Variables that are not joined are updated together.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints

_MOST_SWEEPS = 2000


def selected_covariance(sample: Floats, neighbours: Mapping[int, Sequence[int]]) -> Floats | None:
    """The fitted matrix, from positive definite correlations, or None if it is slow to come.

    Variables that are not keys of `neighbours` are all joined to one another.
    """
    from scipy import sparse

    groups = _independent_sets(neighbours)
    order = [v for group in groups for v in group]
    order += [v for v in range(len(sample)) if v not in neighbours]
    place = np.argsort(order)
    fitted, steps, start = sample[order][:, order], [], 0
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
        steps.append((members, near, real[:, :, None] & real[:, None], targets[:, :, None], slopes))
    for _ in range(_MOST_SWEEPS):
        change = 0.0
        for members, near, real, targets, slopes in steps:
            among = np.where(real, fitted[near[:, :, None], near[:, None]], np.eye(near.shape[1]))
            new = np.linalg.solve(among, targets).ravel()
            change, slopes.data = max(change, np.abs(new - slopes.data).max()), new
            across = slopes @ fitted
            down = np.ascontiguousarray(across.T)
            among_members = slopes @ down
            np.fill_diagonal(among_members, 1)
            fitted[members], fitted[:, members] = across, down
            fitted[members, members] = among_members
        if change < 1e-10:
            return fitted[place][:, place]
    return None


def _independent_sets(neighbours: Mapping[int, Sequence[int]]) -> list[list[int]]:
    """Return sets of unjoined vertices of about one degree, whose regressions stack tightly."""
    colours: dict[int, int] = {}
    groups = defaultdict(list)
    for vertex, near in neighbours.items():
        taken = {colours.get(other) for other in near}
        colours[vertex] = next(colour for colour in count() if colour not in taken)
        groups[colours[vertex], max(len(near), 7).bit_length()].append(vertex)
    return list(groups.values())
