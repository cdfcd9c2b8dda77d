"""Sums by cluster over blocks of rows, in memory or in an engine.

Where each stored row is a cluster, no total is kept for it: its stratum's sums and the
cross-products take its place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from chaingraph.numerics.arrays import Floats, Ints, gram
from chaingraph.numerics.sampling import Clusters, Grouping, Strata, Sums
from chaingraph.numerics.tables.streamed import Streamed
from chaingraph.numerics.tables.table import Part, Table, added

STRATUM, CLUSTER = "\0stratum", "\0cluster"  # columns of codes, which are no variables
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of a sample. What its methods return can be added to that of other blocks."""

    coded: Table
    sample: "Sample"

    @cached_property
    def rows(self) -> Table:
        return self.coded.select(self.coded.columns.keys() - {STRATUM, CLUSTER})

    @cached_property
    def by_stratum(self) -> Grouping:
        return Grouping.of(self.coded.columns[STRATUM], len(self.sample.strata.sizes))

    @cached_property
    def by_cluster(self) -> Grouping:
        assert self.sample.clusters
        return Grouping.of(self.coded.columns[CLUSTER], len(self.sample.clusters))

    @property
    def factors(self) -> Floats:
        """The factor of each row's stratum in a variance."""
        return np.asarray(self.sample.strata.factors[self.coded.columns[STRATUM]])

    def totals(self, values: Floats) -> Any:
        """Return what `Sample.deviations` needs of these values, which have a row for each row."""
        if self.sample.clusters:
            return self.by_cluster.sums(values)
        return self.by_stratum.sums(values), gram(values, self.factors)

    def shares(self, apart: Floats, together: Floats | None = None) -> Any:
        """Return what `Sample.shares` needs.

        A cluster's share is its total of `apart`, plus the square of its total of `together`.
        """
        both = [apart] if together is None else [apart, together]
        if self.sample.of_single_rows:
            return _powers(*both)
        return [self.by_cluster.sums(values) for values in both]


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with their weights as frequencies, and the codes of their strata and clusters."""

    coded: Table
    strata: Strata
    clusters: Clusters | None  # None if they are stored rows, and so too many to list
    of_single_rows: bool  # each row is a cluster

    def fold(self, kernel: Callable[[Block], Part], width: int) -> Part:
        """Add up a kernel, over blocks so short that `width` numbers for each row can be held."""

        def in_portions(rows: Table) -> Part:
            return reduce(added, (kernel(Block(part, self)) for part in _portions(rows, width)))

        return self.coded.fold(in_portions)

    def deviations(self, totals: Any) -> Floats:
        """Return rows whose cross-products are the covariance of the grand totals.

        They are one for each cluster, if the clusters are listed.
        """
        if self.clusters:
            return self.clusters.deviations(totals.dense)
        sums, products = totals
        return _root(products - gram(sums.dense, self.strata.factors * self.strata.centring))

    def shares(self, folded: Any) -> tuple[Floats, Floats]:
        """Return the sums of the clusters' shares in each variance, and of their squares."""
        first, second = folded if self.of_single_rows else _powers(*(s.dense for s in folded))
        return first, second

    def by_row(self, values: Callable[[Table], Floats], width: int) -> "ByRow | None":
        """Return how to find the values again, if their deviations are not by cluster."""
        return None if self.clusters else ByRow(self, values, width, np.eye(width))


class ByRow(NamedTuple):
    """Values of stored rows that are each a cluster. They are found anew in each pass."""

    sample: Sample
    values: Callable[[Table], Floats]
    width: int
    rotation: Floats

    def rotated(self, rotation: Floats) -> "ByRow":
        return self._replace(rotation=self.rotation @ rotation)


def side_by_side(parts: Sequence[tuple[Floats, ByRow | None]]) -> Floats:
    """Return the joint deviations of some totals, which may be over different rows of a sample."""
    parts = [part for part in parts if part[0].shape[1]] or parts[:1]
    listed = [by_row for _, by_row in parts if by_row]
    if len(listed) < 2:
        return np.hstack([deviations for deviations, _ in parts])
    return listed[0].sample.deviations(_fold_together(listed, Block.totals))


def fourth_powers(deviations: Floats, parts: Sequence[ByRow]) -> float:
    """Return the sum over clusters of the fourth power of the length of their joint deviations."""
    if not parts:
        return float(((deviations**2).sum(axis=1) ** 2).sum())
    strata = parts[0].sample.strata
    totals: Sums = _fold_together(parts, lambda block, values: block.by_stratum.sums(values))
    means = totals.dense * strata.centring[:, None]
    if_empty = (strata.factors * (means**2).sum(axis=1)) ** 2

    def gain(block: Block, values: Floats) -> float:
        stratum = block.coded.columns[STRATUM]
        lengths = block.factors * ((values - means[stratum]) ** 2).sum(axis=1)
        return float((lengths**2 - if_empty[stratum]).sum())

    return float(strata.sizes @ if_empty + _fold_together(parts, gain))


def _fold_together(parts: Sequence[ByRow], kernel: Callable[[Block, Floats], Part]) -> Part:
    """Add up a kernel of all the parts' values, which are 0 in the rows that a part lacks."""
    sample = replace(parts[0].sample, coded=Table({}, np.empty(0)))
    width = sum(part.width for part in parts)

    def on_rows(whole: Table, each: Sequence[tuple[Table, Ints]]) -> Part:
        columns = []
        for part, (rows, places) in zip(parts, each, strict=True):
            columns.append(values := np.zeros((len(whole), part.rotation.shape[1])))
            if len(rows):
                values[places] = part.values(Block(rows, sample).rows) @ part.rotation
        return kernel(Block(whole, sample), np.hstack(columns))

    tables = [part.sample.coded for part in parts]
    return Streamed.fold_together(tables, on_rows, lambda rows: _portions(rows, width))


def _portions(rows: Table, width: int) -> list[Table]:
    step = max(256, _NUMBERS_AT_ONCE // max(width, 1))
    return [rows.take(slice(start, start + step)) for start in range(0, len(rows), step)]


def _powers(apart: Floats, together: Floats | None = None) -> tuple[Floats, Floats]:
    shares = apart if together is None else apart + together**2
    return shares.sum(axis=0), np.einsum("ij,ij->j", shares, shares)


def _root(covariance: Floats) -> Floats:
    """Return a matrix with these cross-products, however unlike the scales of its columns are."""
    known = np.isfinite(covariance.diagonal())
    scales = np.sqrt(np.where(known, covariance.diagonal(), 0).clip(0))
    used = np.flatnonzero(scales)
    values, vectors = np.linalg.eigh(
        covariance[np.ix_(used, used)] / np.outer(scales[used], scales[used])
    )
    root = np.zeros_like(covariance)
    root[: len(used), used] = (vectors * np.sqrt(values.clip(0))).T * scales[used]
    return np.where(known, root, np.nan)
