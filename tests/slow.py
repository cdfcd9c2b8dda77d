"""The slow, obvious methods that the package's shortcuts are held against."""

from itertools import chain, combinations

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.optimize import linprog

import chaingraph as cg

LETTERS = "ABCDEFG"


def subsets(items, least=0):
    items = sorted(items)
    return chain.from_iterable(combinations(items, k) for k in range(least, len(items) + 1))


def text(generators):
    return "".join(f"[{''.join(sorted(g))}]" for g in generators)


def random_generators(rng, names):
    """Mostly pairs and triples, which make cycles and non-graphical models."""
    count = rng.integers(1, 2 * len(names))
    sizes = np.minimum(rng.choice([2, 3, 4], count, p=[0.7, 0.25, 0.05]), len(names))
    return [set(rng.choice(list(names), size, replace=False).tolist()) for size in sizes] + [
        {v} for v in names
    ]


seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_table(rng, variables, sparse):
    """Counts in which every level occurs."""
    shape = rng.choice([2, 3], variables, p=[0.7, 0.3])
    counts = (
        rng.poisson(rng.choice([0.3, 1]) * rng.exponential(size=shape))
        if sparse
        else rng.integers(1, 30, shape)
    )
    for level in range(3):
        counts[tuple(np.minimum(level, shape - 1))] += 1
    return counts


def as_data(counts, **options):
    names = LETTERS[: counts.ndim]
    cells = dict(zip(names, np.indices(counts.shape).reshape(counts.ndim, -1), strict=True))
    return cg.read(
        pd.DataFrame(cells | {"count": counts.ravel()}),
        count="count",
        discrete=list(names),
        **options,
    )


def outside(names, ndim):
    return tuple(axis for axis in range(ndim) if LETTERS[axis] not in names)


def model_matrix(generators, shape):
    """An indicator for every cell of every generator's margin."""
    codes = np.indices(shape).reshape(len(shape), -1)
    blocks = [np.ones((codes.shape[1], 1))]
    for generator in filter(None, generators):
        axes = [LETTERS.index(name) for name in sorted(generator)]
        cell = np.ravel_multi_index(tuple(codes[axes]), [shape[axis] for axis in axes])
        blocks.append(np.eye(cell.max() + 1)[cell])
    return np.hstack(blocks)


def facial_set(generators, counts, possible=True):
    """The cells that are positive in some real table with the same margins, up to scale."""
    x = model_matrix(generators, counts.shape)
    cells = len(x)
    upper = np.broadcast_to(possible, counts.shape).ravel()
    result = linprog(
        np.r_[-np.ones(cells), np.zeros(cells + 1)],
        A_eq=np.hstack([x.T, x.T, -(x.T @ counts.ravel())[:, None]]),
        b_eq=np.zeros(x.shape[1]),
        bounds=[(0, int(u)) for u in upper] + [(0, None if u else 0) for u in upper] + [(0, None)],
    )
    return (result.x[:cells] > 0.5).reshape(counts.shape)


def scale_full_table(generators, counts, possible=True):
    """Iterative proportional scaling of the whole table, on its facial set."""
    fitted = facial_set(generators, counts, possible).astype(float)
    for _ in range(20_000):
        before = fitted.copy()
        for generator in generators:
            axes = outside(generator, counts.ndim)
            have, want = fitted.sum(axes, keepdims=True), counts.sum(axes, keepdims=True)
            fitted *= want / np.where(have > 0, have, 1)
        if np.abs(fitted - before).max() < 1e-12:
            break
    return fitted


def rank_on(generators, cells):
    return np.linalg.matrix_rank(model_matrix(generators, cells.shape)[cells.ravel()])


def deviance(counts, fitted):
    seen = counts > 0
    return 2 * counts[seen] @ np.log(counts[seen] / fitted[seen])


def random_member(rng, generators, ndim):
    """A binary distribution in general position within the model."""
    x = model_matrix(generators, (2,) * ndim)
    p = np.exp(x @ rng.normal(size=x.shape[1]))
    return (p / p.sum()).reshape((2,) * ndim)


def lies_in(p, generators):
    x = model_matrix(generators, p.shape)
    logs = np.log(p).ravel()
    return np.abs(x @ np.linalg.lstsq(x, logs)[0] - logs).max() < 1e-9


def margin_of(p, names):
    """The margin, spread evenly over the other variables."""
    return np.broadcast_to(p.sum(outside(names, p.ndim), keepdims=True), p.shape)


def independent(p, a, b, given):
    a, b, given = set(a), set(b), set(given)
    left = margin_of(p, a | b | given) * margin_of(p, given)
    return np.allclose(left, margin_of(p, a | given) * margin_of(p, b | given), rtol=1e-9, atol=0)
