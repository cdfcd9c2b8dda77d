"""Sums and means over groups of rows, where `place` gives each row's group."""

import math
from itertools import pairwise

import numpy as np

from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, ratio

_WORTH_A_MATRIX = 20_000  # values, past which a sparse product repays the time to set it up


def sums(place: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(place, values, count).astype(np.float64, copy=False)


def distinct(values: Floats) -> tuple[Floats, Ints]:
    """Return some rising values that include these, and the place of each among them."""
    are_few = values.min(initial=0) >= 0 and (most := values.max(initial=0)) < values.size
    if are_few and ((place := values.astype(np.intp)) == values).all():
        return np.arange(most + 1), place  # counts need no sorting
    listed, place = np.unique(values, return_inverse=True)
    return listed, place.reshape(values.shape)


def group_means(values: Floats, place: Ints, frequencies: Floats) -> Floats:
    """The weighted mean of the rows in each group."""
    shares = ratio(frequencies, sums(place, frequencies, 0)[place])
    if len(place) and not place.any():
        return np.asarray(shares[None] @ values)
    if values.ndim == 1 or values.size <= _WORTH_A_MATRIX:
        count, width = int(place.max(initial=-1)) + 1, math.prod(values.shape[1:])
        entries = (place.astype(np.intp)[:, None] * width + np.arange(width)).ravel()
        means = sums(entries, (values.T * shares).T.ravel(), count * width)
        return means.reshape(count, *values.shape[1:])
    from scipy import sparse

    return np.asarray(sparse.csr_array((shares, (place, np.arange(len(place))))) @ values)


def examples(place: Ints, count: int) -> Ints:
    """One row of each group, or row 0 for a group that has none."""
    rows = np.zeros(count, dtype=np.intp)
    rows[place] = np.arange(len(place))
    return rows


def members(place: Ints) -> list[Ints]:
    """The rows of each group."""
    ends = np.bincount(place, minlength=1).cumsum()
    # NumPy sorts short integers by radix, which is several times as fast.
    order = np.argsort(place.astype(np.min_scalar_type(len(ends))), kind="stable")
    return [order[start:end] for start, end in pairwise([0, *ends.tolist()])]


def by_class(matrices: Floats, which: Ints, vectors: Floats) -> Floats:
    """Each row of `vectors` times its class's matrix."""
    if len(matrices) == 1:
        return np.asarray(vectors @ matrices[0].T)
    if matrices[0].size <= 16:
        return np.asarray(np.einsum("nij,nj->ni", matrices[which], vectors))
    products = np.empty((len(vectors), matrices.shape[1]))
    for matrix, rows in zip(matrices, members(which), strict=False):
        products[rows] = vectors[rows] @ matrix.T
    return products


def about_medians(values: Floats, place: Ints) -> Floats:
    """Return each row less the median of its group."""
    medians = np.array([np.median(values[rows], axis=0) for rows in members(place)])
    return np.asarray(values - medians[place])


def sampled(labels: Column, share: float) -> Bools:
    """Return which rows are in a sample that depends on nothing but their whole-number labels.

    Multiples of the golden ratio fall evenly round a circle, and keep step with no period.
    """
    turns = labels.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(turns <= np.uint64(min(share * 2**64, 2**64 - 1)))


def holm(ascending: Floats) -> Floats:
    """Return p-values, which come in order from the least, adjusted for their number."""
    return np.minimum(1, np.maximum.accumulate(ascending * np.arange(len(ascending), 0, -1)))
