"""Two-step polychoric correlations of many pairs at once, from their tables."""

import numpy as np
from scipy.special import ndtri

from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.underlying.rectangles import MODERATE, TINY, density, quadrant_excess

_MOST_STEPS = 12
_CORNERS_AT_ONCE = 32_000


def polychorics(tables: Floats) -> Floats:
    """Return the correlations of tables of one shape with no empty margin, by Newton's method.

    A pair is NaN if its correlation is near ±1 or a cell is very unlikely, which takes more care.
    """
    step = max(1, _CORNERS_AT_ONCE // tables[0].size)
    batches = (tables[start : start + step] for start in range(0, len(tables), step))
    return np.concatenate(
        [_solved(np.ascontiguousarray(np.moveaxis(batch, 0, -1))) for batch in batches]
    )


def _solved(counts: Floats) -> Floats:
    """Return the correlation of each table of counts, whose last axis is the pair."""
    shares = counts / counts.sum(axis=(0, 1))
    margins = shares.sum(axis=1), shares.sum(axis=0)
    h, k = (ndtri(margin.cumsum(axis=0)[:-1]) for margin in margins)
    # The first step, from 0, is the correlation of normal scores corrected for grouping.
    rises = [np.diff(density(cuts), axis=0, prepend=0, append=0) for cuts in (h, k)]
    x, y = (rise / margin for rise, margin in zip(rises, margins, strict=True))
    reliability = (x * rises[0]).sum(axis=0) * (y * rises[1]).sum(axis=0)
    rho = np.clip((shares * x[:, None] * y).sum(axis=(0, 1)) / reliability, -0.9, 0.9)
    independent, estimates = margins[0][:, None] * margins[1], np.full(len(rho), np.nan)
    squares, products = (h[:, None] ** 2 + k**2) / 2, h[:, None] * k
    live, excess = np.arange(len(rho)), quadrant_excess(squares, products, rho)
    for _ in range(_MOST_STEPS):
        residual_variance = 1 - rho**2
        exponent = (squares - rho * products) / residual_variance
        slope = np.exp(-exponent) / (2 * np.pi * np.sqrt(residual_variance))
        bend = slope * (rho + products - 2 * rho * exponent) / residual_variance
        p = np.where(counts > 0, independent + _cells(excess), 1)
        sound = p.min(axis=(0, 1)) > TINY
        p = np.maximum(p, TINY)
        scores = _cells(slope) / p
        curvature = (counts * (scores**2 - _cells(bend) / p)).sum(axis=(0, 1))
        step = (counts * scores).sum(axis=(0, 1)) / np.maximum(curvature, 1e-300)
        sound &= (curvature > 1e-3) & (np.abs(rho + step) < MODERATE)
        done = np.abs(step) < 1e-6  # and the error after it is about its square
        estimates[live[sound & done]] = (rho + step)[sound & done]
        if not (on := sound & ~done).any():
            break
        live, rho = live[on], (rho + step)[on]
        counts, independent, squares, products = (
            array.compress(on, -1) for array in (counts, independent, squares, products)
        )
        excess = quadrant_excess(squares, products, rho)
    return estimates


def _cells(corners: Floats) -> Floats:
    """Return differences over each cell, of a function that vanishes at the outer corners."""
    cells = np.zeros(np.add(corners.shape, (1, 1, 0)))
    cells[:-1, :-1] = corners
    cells[1:, 1:] += corners
    cells[:-1, 1:] -= corners
    cells[1:, :-1] -= corners
    return cells
