"""The null distribution of a statistic of two-way tables with fixed margins, summed over strata."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from chaingraph.numerics.arrays import Floats, Ints, check_size

MOST_TABLES = 200_000
DRAWS = 20_000
_CELLS_AT_ONCE = 2_000_000
# For some cells (i, j) and their counts, what each adds to a statistic. The last axis is its own.
Contribution = Callable[[Ints, Ints, Ints], Floats]


@dataclass(frozen=True)
class Stratum:
    """The margins of a table, and a statistic that adds over its cells and is 0 in empty ones."""

    rows: Ints
    columns: Ints
    contribution: Contribution


def null_distribution(
    strata: Sequence[Stratum], rng: np.random.Generator
) -> tuple[Floats, Floats | None]:
    """All values of the sum with their probabilities or, if there are too many, draws of it."""
    values, log_weights = np.zeros((1, 1)), np.zeros(1)
    for stratum in strata:
        if (enumerated := _enumerated(stratum, MOST_TABLES // len(values))) is None:
            return np.asarray(sum(_drawn(stratum, rng) for stratum in strata)), None
        values = (values[:, None] + enumerated[0]).reshape(-1, enumerated[0].shape[1])
        log_weights = np.add.outer(log_weights, enumerated[1]).ravel()
    return values, np.exp(log_weights - np.logaddexp.reduce(log_weights))


def _enumerated(stratum: Stratum, most: int) -> tuple[Floats, Floats] | None:
    """List every table, cell by cell, or return None if there are more than `most`."""
    flipped = len(stratum.rows) > len(stratum.columns)
    short, long = (stratum.columns, stratum.rows) if flipped else (stratum.rows, stratum.columns)
    left, values, log_weights = short[None, :].copy(), np.zeros((1, 1)), np.zeros(1)
    for outer, total in enumerate(long):
        needed = np.full(len(left), total)
        for inner in range(len(short)):
            least = np.maximum(0, needed - left[:, inner + 1 :].sum(axis=1))
            choices = np.minimum(left[:, inner], needed) - least + 1
            if choices.sum() > most:
                return None
            source = np.arange(len(left)).repeat(choices)
            counts = least[source] + np.arange(len(source)) - (np.cumsum(choices) - choices)[source]
            cell = (outer, inner) if flipped else (inner, outer)
            values = values[source] + stratum.contribution(
                np.array(cell[0]), np.array(cell[1]), counts
            )
            left, needed = left[source], needed[source] - counts
            left[:, inner] -= counts
            log_weights = log_weights[source] - gammaln(counts + 1)
    return values, log_weights


def _drawn(stratum: Stratum, rng: np.random.Generator) -> Floats:
    from scipy.stats import random_table

    shape, people = (len(stratum.rows), len(stratum.columns)), int(stratum.rows.sum())
    by_cell = shape[0] * shape[1] <= 10 * people
    size = shape[0] * shape[1] if by_cell else people
    check_size(size, "An exact test", "With so many values, use method='score'.", 200_000)
    batches, step = [], max(1, _CELLS_AT_ONCE // size)
    for count in np.diff([*range(0, DRAWS, step), DRAWS]):
        if by_cell:
            tables = random_table.rvs(stratum.rows, stratum.columns, size=count, random_state=rng)
            rows, columns = np.indices(shape).reshape(2, -1)
            parts = stratum.contribution(rows, columns, tables.reshape(count, -1).astype(np.intp))
        else:
            rows, columns = (np.arange(len(m)).repeat(m) for m in (stratum.rows, stratum.columns))
            cells = np.sort(rows * shape[1] + rng.permuted(np.tile(columns, (count, 1)), axis=1))
            parts = stratum.contribution(*np.divmod(cells, shape[1]), _run_lengths(cells))
        batches.append(parts.sum(axis=1))
    return np.concatenate(batches)


def _run_lengths(cells: Ints) -> Ints:
    """The length of each run of equal values in a row, at its start, and 0 elsewhere."""
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    lengths = np.zeros(cells.size, dtype=np.intp)
    lengths[starts] = np.diff(starts, append=cells.size)
    return lengths.reshape(cells.shape)
