"""The rows of one regression, a block at a time, with how they were sampled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Bools, Column, Floats, Ints
from chaingraph.numerics.sampling import Grouping, Sums
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.clustered import CLUSTER
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.bank import Bank, Codings, Rows
from chaingraph.search.adaptive.terms import Segment
from chaingraph.search.bootstrap import Resamples

PLACE = "\0place"


class Sampling(NamedTuple):
    """What a block needs to know of all the rows. A count of 0 says that there is no such thing."""

    clusters: int
    is_weighted: bool


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows on which a response was observed."""

    name: str
    codings: Codings
    sampling: Sampling
    source: Rows | None  # where its columns are kept, if the rows are in memory
    table: Table

    @property
    def observed(self) -> Column:
        return self.table.columns[self.name]

    @property
    def counts(self) -> Floats:
        return self.table.frequencies

    @cached_property
    def people(self) -> Floats:
        """The number of people that each row stands for, whatever their weights."""
        return np.ones(len(self.table)) if self.sampling.is_weighted else self.counts

    @cached_property
    def weights(self) -> Floats:
        return self.counts / self.people

    def matrix(self, segments: Iterable[Segment], constant: bool = True) -> Floats:
        return self.codings.stacked(segments, self._rows, self.places, constant)

    def people_at(self, factors: Sequence[str], sizes: Mapping[str, int]) -> Floats:
        """Return the people in each cell of some discrete predictors."""
        codes = {name: self._rows.table.columns[name][self.places] for name in factors}
        return Table(codes, self.people).dense(factors, sizes)

    def by_cluster(self, values: Column) -> Sums:
        """Return a row of totals for each cluster, from a row for each figure."""
        return self._clusters.sums(values.T)

    def by_unit(self, values: Floats, resamples: Resamples) -> Sums:
        """Return the same for each unit that is resampled, if that is not a cluster."""
        units = resamples.moves.shape[1]
        unit = np.arange(len(self.table)) if resamples.unit is None else resamples.unit[self.places]
        if resamples.is_pooled:  # the people of one row would otherwise all move together
            values = values / np.sqrt(np.maximum(self.people, 1), dtype=values.dtype)
        return Grouping.of(unit % units, units).sums(values.T)

    @cached_property
    def places(self) -> Ints | slice:
        """Where these rows are among those of the source."""
        if self.source is None:
            return slice(None)
        places = self.table.columns[PLACE]
        is_run = places[-1] - places[0] + 1 == len(places)
        return slice(places[0], places[-1] + 1) if is_run else places

    @cached_property
    def _rows(self) -> Rows:
        return self.source or Rows(self.table, {})

    @cached_property
    def _clusters(self) -> Grouping:
        return Grouping.of(self.table.columns[CLUSTER], self.sampling.clusters)


def sampling_of(data: Data) -> Sampling:
    design = data.design
    clusters = len(design.listed or ()) if design and "cluster" in design.columns else 0
    return Sampling(clusters, design is not None)


def blocks_of(name: str, own: Data, kept: Bools | None, bank: Bank) -> Blockwise[Block]:
    """Return the blocks of a response, which is `own` on the rows of the bank that were `kept`."""
    sampling, stored = sampling_of(own), bank.data.table
    if not stored.in_memory:
        stored = own.design.sample(stored).coded if own.design and sampling.clusters else stored
        return Blockwise(stored, partial(Block, name, bank.codings, sampling, None))
    places = np.arange(len(own.table)) if kept is None else np.flatnonzero(kept)
    columns = {name: own.table.columns[name], PLACE: places}
    if own.design and sampling.clusters:
        columns[CLUSTER] = own.design.cluster
    make = partial(Block, name, bank.codings, sampling, bank.rows)
    return Blockwise(People(columns, own.table.frequencies), make)
