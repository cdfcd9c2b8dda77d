"""Moment-matched points: a few rows that replace many where only means and covariances matter."""

from collections.abc import Iterable
from math import prod

import numpy as np

from chaingraph.numerics.basis import triangular
from chaingraph.numerics.groups import members
from chaingraph.numerics.tables.table import Table, stacked

_MOST_CELLS, _MOST_CONTINUOUS = 256, 1000


def moment_points(table: Table) -> Table:
    """Fewer rows with the same counts, means and covariances in each discrete cell."""
    if not table.continuous:
        return table.margin(table.columns)
    return table.fold(
        _moment_points, lambda first, second: _moment_points(stacked([first, second]))
    )


def most_moment_points(table: Table) -> float:
    """Return the most moment-matched points there can be, or infinity if they are slow to find."""
    numeric = table.continuous
    cells = prod(len(table.profile(name).counts) for name in table.columns.keys() - numeric)
    quick = cells <= _MOST_CELLS and len(numeric) <= _MOST_CONTINUOUS
    return cells * max(1, 2 * len(numeric)) if quick else np.inf


def keep_digits(table: Table, names: Iterable[str]) -> bool:
    """Say whether these variables are near enough to 0 for moment-matched points to be accurate."""
    profiles = map(table.profile, table.continuous.intersection(names))
    return all(abs(profile.low) <= 1e4 * (profile.high - profile.low) for profile in profiles)


def _moment_points(table: Table) -> Table:
    names, parts = sorted(table.continuous), []
    for rows in members(table.grouped(table.columns.keys() - names)[1]):
        part = table.take(rows)
        if len(rows) > 2 * len(names):
            values, shares = part.matrix(names), part.frequencies / part.total
            mean = shares @ values
            mean += shares @ (values - mean)  # removes the rounding of a large mean
            spokes = np.sqrt(len(names)) * triangular(values - mean, shares)
            points = dict(zip(names, (mean + np.vstack([spokes, -spokes])).T, strict=True))
            frequencies = np.full(2 * len(names), part.total / (2 * len(names)))
            part = (
                part.take(np.arange(len(frequencies)))
                .with_columns(points)
                .with_frequencies(frequencies)
            )
        parts.append(part)
    return stacked(parts)
