"""Groups of people that are large enough to be shown, so that no mark is one person's."""

import numpy as np

from chaingraph.errors import DataError
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.groups import sums

FEWEST = 10  # people behind any mark


def bins(values: Floats, people: Floats, most: int) -> Ints:
    """Number the rows by ordered groups of about equal size. Equal values stay together."""
    distinct, place = np.unique(values, return_inverse=True)
    sizes = sums(place, people, 0)
    if len(distinct) > 2 * most or sizes.sum() < FEWEST * len(distinct):
        midranks = (sizes.cumsum() - sizes / 2) / sizes.sum()
        count = min(most, max(1, sizes.sum() // FEWEST))
        place = np.unique((midranks * count).astype(np.intp), return_inverse=True)[1][place]
    return runs(sums(place, people, 0))[place]


def runs(*sizes: Floats, least: float = FEWEST) -> Ints:
    """Join neighbours until each run has `least` by every count. The last takes the rest."""
    totals, ends = np.cumsum(sizes, axis=1), [0]
    if not totals.size or totals[:, -1].min() < FEWEST:
        raise DataError(f"A plot shows groups of {FEWEST} people or more, and there are fewer.")
    reached = np.zeros(len(sizes))
    while (totals[:, -1] >= reached + least).all():
        last = max(map(np.searchsorted, totals, reached + least))
        ends.append(int(last) + 1)
        reached = totals[:, last]
    return np.searchsorted(ends[1:-1], np.arange(totals.shape[1]), side="right")
