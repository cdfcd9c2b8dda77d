"""Variable elimination for many rows at once, each with its own hidden discrete variables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, check_size, gram
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table

MOST_COMPLETIONS = 5_000_000
# From the log weights of a variable's levels, a row for each case: their total, and their shares.
Weighing = Callable[[Floats], tuple[Floats, Floats]]


def check_completions(count: float) -> None:
    remedy = "Use smaller generators, or leave out the variables that are missing most."
    what = "Weighing all the values that are missing together"
    check_size(int(min(count, 1e300)), what, remedy, MOST_COMPLETIONS)


def summed(log_weights: Floats) -> tuple[Floats, Floats]:
    top = log_weights.max(axis=1, keepdims=True)
    masses = np.exp(log_weights - np.where(top > -np.inf, top, 0))
    totals = np.maximum(masses.sum(axis=1, keepdims=True), 1)
    return (top + np.log(totals))[:, 0], masses / totals


def likeliest(log_weights: Floats) -> tuple[Floats, Floats]:
    chosen = log_weights.argmax(axis=1)[:, None] == np.arange(log_weights.shape[1])
    return log_weights.max(axis=1), chosen.astype(np.float64)


def drawn(rng: np.random.Generator, log_weights: Floats) -> tuple[Floats, Floats]:
    noisy = log_weights + rng.gumbel(size=log_weights.shape)
    return summed(log_weights)[0], likeliest(noisy)[1]


@dataclass(frozen=True)
class Grid:
    """Each owner, which belongs to a row, has an entry for each cell of the variables it varies."""

    rows: Ints
    strides: Mapping[str, Ints]  # 0 for an owner that does not vary the variable
    widths: Ints
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, rows: Ints, varied: Mapping[str, Bools], sizes: Mapping[str, int]) -> "Grid":
        """Return the grid that varies each variable where its mask says, the first one fastest."""
        widths, strides = np.ones(len(rows)), {}
        for name, mask in varied.items():
            if mask.any():
                strides[name] = (widths * mask).astype(np.intp)
                widths = widths * np.where(mask, sizes[name], 1)
                check_completions(widths.sum() - len(rows))
        return cls(rows, strides, widths.astype(np.intp), sizes)

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def owner(self) -> Ints:
        return np.arange(len(self.rows)).repeat(self.widths)

    @cached_property
    def row(self) -> Ints:
        """The row of each entry."""
        return self.rows[self.owner]

    def codes(self, name: str, entries: Ints) -> Ints:
        owner = self.owner[entries]
        steps = (entries - self.starts[owner]) // np.maximum(self.strides[name][owner], 1)
        return np.asarray(steps % self.sizes[name])

    def column(self, name: str, observed: Column, entries: Ints) -> Column:
        """A column of the data at these entries, with their codes where it is varied."""
        values: Column = observed[self.row[entries]]
        if name in self.strides:
            varied = self.strides[name][self.owner[entries]] > 0
            values[varied] = self.codes(name, entries[varied])
        return values

    def filled(self, table: Table) -> Table:
        entries = np.arange(len(self))
        columns = {
            name: self.column(name, observed, entries) for name, observed in table.columns.items()
        }
        return Table(columns, table.frequencies[self.row])


class _Link(NamedTuple):
    """Entries `here`, of a bucket, agree with entries `there`, of the grid `source`."""

    source: int
    here: Ints
    there: Ints


class _Bucket(NamedTuple):
    entries: int
    levels: int
    links: list[_Link]


class Posterior(NamedTuple):
    loglik: Floats  # of each row
    frequencies: list[Floats]  # of the entries of each leaf, and then of each message
    shares: list[Floats]  # for each bucket, of its variable's levels given its message's entry


class Elimination:
    """Sums a product of functions, each given on a grid, over every row's hidden variables.

    Each variable in turn has a bucket, which gathers the owners that vary it and sends on a
    message that does not (Dechter 1999).
    """

    def __init__(self, leaves: Sequence[Grid], order: Sequence[str], counts: Floats) -> None:
        self._grids, self._counts, self._buckets = list(leaves), counts, list[_Bucket]()
        self._leaves = len(leaves)
        self._unsent = [np.ones(len(grid.rows), dtype=bool) for grid in leaves]
        for name in order:
            if senders := dict(self._senders(name)):
                self._add_bucket(name, senders)

    @property
    def entries(self) -> int:
        return sum(map(len, self._grids)) + sum(bucket.entries for bucket in self._buckets)

    def run(self, log_values: Sequence[Floats], weigh: Weighing = summed) -> Posterior:
        values, shares = list(log_values), []
        for entries, levels, links in self._buckets:
            gathered = sum(
                sums(here, values[source][there], entries) for source, here, there in links
            )
            message, level_shares = weigh(np.reshape(gathered, (-1, levels)))
            values.append(message)
            shares.append(level_shares)
        loglik, frequencies = (
            np.zeros(len(self._counts)),
            [np.zeros(len(grid)) for grid in self._grids],
        )
        for index, (rows, entries_of_rows) in self._roots.items():
            loglik += sums(rows, values[index][entries_of_rows], len(loglik))
            frequencies[index][entries_of_rows] = self._counts[rows]
        for index, bucket in reversed(list(enumerate(self._buckets))):
            joint = (frequencies[self._leaves + index][:, None] * shares[index]).ravel()
            for source, here, there in bucket.links:
                frequencies[source] += sums(there, joint[here], len(frequencies[source]))
        return Posterior(loglik, frequencies, shares)

    def scatter(self, posterior: Posterior, vectors: Sequence[Floats]) -> Floats:
        """The covariance of a sum of vectors, one from each leaf, added up over the rows.

        Each bucket adds an uncorrelated increment to the expectation of that sum.
        """
        values, width = list(vectors), vectors[0].shape[1]
        total = np.zeros((width, width))
        for index, (entries, levels, links) in enumerate(self._buckets):
            gathered = np.zeros((entries, width))
            for source, here, there in links:
                shape = entries, len(values[source])
                joining = sparse.csr_array((np.ones(len(here)), (here, there)), shape)
                gathered += np.asarray(joining @ values[source])
            shares, frequencies = (
                posterior.shares[index],
                posterior.frequencies[self._leaves + index],
            )
            means, spread = centred(gathered.reshape(-1, levels, width), shares, frequencies)
            values.append(means)
            total += spread
        return total

    @cached_property
    def _roots(self) -> dict[int, tuple[Ints, Ints]]:
        """For each grid, the rows and entries of the owners that vary nothing."""
        pairs = enumerate(zip(self._grids, self._unsent, strict=True))
        return {
            i: (grid.rows[unsent], grid.starts[unsent])
            for i, (grid, unsent) in pairs
            if unsent.any()
        }

    def _senders(self, name: str) -> Iterator[tuple[int, Ints]]:
        for index, (grid, unsent) in enumerate(zip(self._grids, self._unsent, strict=True)):
            if name in grid.strides and (owners := unsent & (grid.strides[name] > 0)).any():
                yield index, np.flatnonzero(owners)

    def _add_bucket(self, name: str, senders: Mapping[int, Ints]) -> None:
        rows = np.unique(
            np.concatenate([self._grids[i].rows[owners] for i, owners in senders.items()])
        )
        places = {
            i: np.searchsorted(rows, self._grids[i].rows[owners]) for i, owners in senders.items()
        }
        others: dict[str, Bools] = defaultdict(lambda: np.zeros(len(rows), dtype=bool))
        for index, owners in senders.items():
            for other, strides in self._grids[index].strides.items():
                others[other][places[index][strides[owners] > 0]] = True
            self._unsent[index][owners] = False
        sizes, eliminated = self._grids[min(senders)].sizes, others.pop(name)
        bucket, links = Grid.of(rows, {name: eliminated, **others}, sizes), []
        for index, owners in senders.items():
            source, widths = self._grids[index], bucket.widths[places[index]]
            shifts = bucket.starts[places[index]] - (np.cumsum(widths) - widths)
            here, owner = np.arange(widths.sum()) + shifts.repeat(widths), owners.repeat(widths)
            there = source.starts[owner]
            for other in source.strides.keys() & bucket.strides.keys():
                there += source.strides[other][owner] * bucket.codes(other, here)
            links.append(_Link(index, here, there))
        self._buckets.append(_Bucket(len(bucket), sizes[name], links))
        self._grids.append(Grid.of(rows, others, sizes))
        self._unsent.append(np.ones(len(rows), dtype=bool))


def centred(vectors: Floats, shares: Floats, frequencies: Floats) -> tuple[Floats, Floats]:
    """The mean of each case's vectors, and the weighted sum of their covariances."""
    means = np.einsum("cn,cnp->cp", shares, vectors)
    gaps = (vectors - means[:, None]).reshape(-1, vectors.shape[2])
    return means, gram(gaps, (frequencies[:, None] * shares).ravel())
