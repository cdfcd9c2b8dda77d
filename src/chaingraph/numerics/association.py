"""The likelihood ratio statistics of independence of all pairs, from one matrix product."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import xlogy

from chaingraph.numerics.arrays import Column, Floats, check_size, ratio
from chaingraph.numerics.table import Table

_NUMBERS_AT_ONCE = 8_000_000


def pair_statistics(table: Table, names: Sequence[str], sizes: Mapping[str, int]) -> Floats:
    """A variable that has no size is normal, with equal variances. The diagonal means nothing."""
    widths = np.array([sizes.get(name, 1) for name in names])
    starts, n = np.cumsum(widths) - widths, table.total
    discrete = np.array([name in sizes for name in names])
    gram = _gram(table, names, sizes, int(widths.sum()))
    levels, totals = discrete.repeat(widths), gram.diagonal()
    statistics = np.empty((len(names), len(names)))
    for row, (start, width) in enumerate(zip(starts, widths, strict=True)):
        products = gram[start : start + width]
        independent = np.outer(totals[start : start + width], totals)
        explained = np.add.reduceat(ratio(products**2, independent).sum(axis=0), starts)
        statistics[row] = -n * np.log(np.maximum(1 - explained, 1e-300))
        if discrete[row]:
            counts = products * levels
            parts = xlogy(counts, ratio(n * counts, independent)).sum(axis=0)
            statistics[row, discrete] = 2 * np.add.reduceat(parts, starts)[discrete]
    return statistics


def _gram(table: Table, names: Sequence[str], sizes: Mapping[str, int], width: int) -> Floats:
    """Cross products of indicators and of centred values."""
    check_size(width**2, "The table of all pairs of levels", "Use fewer variables.", 4 * 10**8)
    numeric = [name for name in names if name not in sizes]
    means = {name: np.average(table.columns[name], weights=table.weights) for name in numeric}
    # Single precision counts a few million people exactly, and twice as fast.
    kind = np.float32 if not numeric and (table.weights == 1).all() else np.float64
    gram, step = np.zeros((width, width)), _NUMBERS_AT_ONCE // width
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        part: Column = np.vstack(
            [
                table.columns[name][rows] == np.arange(sizes[name])[:, None]
                if name in sizes
                else table.columns[name][rows] - means[name]
                for name in names
            ],
            dtype=kind,
        )
        part *= np.sqrt(table.weights[rows]).astype(kind)
        gram += part @ part.T
    return gram
