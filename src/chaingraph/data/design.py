"""How the rows were sampled: their weights, strata and clusters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.values import Declaration
from chaingraph.errors import DataError
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import MOST_CELLS, Bools, Floats, Ints, ratio
from chaingraph.numerics.sampling import Clusters, Strata
from chaingraph.numerics.tables.clustered import CLUSTER, STRATUM, Sample
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table


class DesignSize(NamedTuple):
    """What a summary says of a design. Only clusters and strata that hold some row are counted."""

    columns: Mapping[str, str]  # by role: "weights", "strata" or "cluster"
    clusters: int
    strata: int
    weighting_effect: float  # Kish's design effect of unequal weights

    @property
    def df(self) -> int:
        return max(self.clusters - self.strata, 1)

    def satterthwaite(self, sums: Floats, squares: Floats) -> Floats:
        """Return the df of variances, from the sums of the clusters' shares and their squares."""
        return np.asarray((ratio(sums**2, squares) * self.df / self.clusters).clip(1, self.df))


@dataclass(frozen=True, eq=False)
class Design:
    """The design of some rows. Taking fewer rows keeps all the clusters."""

    columns: Mapping[str, str]
    source: pd.DataFrame  # those columns as they were read
    weights: Floats
    cluster: Ints  # of each row
    clusters: Clusters
    found: bool = False  # the cluster is an identifier that repeats, which nobody named
    shares: Floats | None = None  # of a person, where rows are copies with imputed values

    @classmethod
    def of(
        cls, frame: pd.DataFrame, columns: Mapping[str, str], rows: Ints, found: bool = False
    ) -> "Design":
        """Read the design of the observations in these rows of a frame, which may repeat."""
        count = len(rows)
        weights = (
            checked_weights(frame[columns["weights"]])[rows]
            if "weights" in columns
            else np.ones(count)
        )
        check_some_weight(columns, bool(weights.any()))
        stratum, label = (
            pd.factorize(checked_labels(frame[columns[role]], role))[0][rows]
            if role in columns
            else default
            for role, default in (
                ("strata", np.zeros(count, np.intp)),
                ("cluster", np.arange(count)),
            )
        )
        _, first, cluster = np.unique(
            stratum * (label.max() + 1) + label, return_index=True, return_inverse=True
        )
        clusters = Clusters(np.unique(stratum[first], return_inverse=True)[1])
        source = frame[list(dict.fromkeys(columns.values()))].iloc[rows]
        design = cls(columns, source, weights, cluster, clusters, found)
        design.check_strata()
        return design

    @property
    def strata(self) -> Strata:
        return self.clusters.layout

    def sample(self, rows: Table) -> Sample:
        """Return the design's rows, with the codes that add them up by cluster and by stratum."""
        codes = {CLUSTER: self.cluster, STRATUM: self.clusters.strata[self.cluster]}
        coded = rows.with_columns(codes)
        return Sample(
            coded, self.strata, self.clusters, "cluster" not in self.columns and self.shares is None
        )

    @property
    def listed(self) -> Clusters | None:
        """The clusters, unless they are stored rows and so too many to list."""
        return self.clusters

    def loaded(self, rows: Table) -> "Design":
        """Return the design of some rows that have come into memory with their codes."""
        cluster, clusters = rows.columns.get(CLUSTER), self.listed
        if cluster is None or clusters is None:
            stratum, sizes = rows.columns[STRATUM], self.strata.sizes
            # Rows that were left out still count as clusters, unless these are a mere sample.
            others = sizes - np.bincount(stratum, minlength=len(sizes))
            if others.sum() <= MOST_CELLS // 10:
                stratum = np.r_[stratum, np.arange(len(sizes)).repeat(others)]
            cluster, clusters = np.arange(len(rows)), Clusters(np.asarray(stratum, np.intp))
        source = pd.DataFrame(index=range(len(rows)))
        return Design(self.columns, source, rows.frequencies, cluster, clusters, self.found)

    def narrowed(self, rows: Table, kept: Callable[[], Bools]) -> "tuple[Design, Table]":
        """Return the design of the `rows` that were `kept`, and those rows weighted to mean 1."""
        design = self.take(kept())
        return design, People(rows.columns, design.frequencies)

    def take(self, rows: Bools | Ints | slice) -> "Design":
        cluster = self.cluster[rows]
        if len(cluster):
            self.check_several(1 + int(cluster.min() < cluster.max()))
        source, weights = self.source.iloc[rows], self.weights[rows]
        shares = None if self.shares is None else self.shares[rows]
        return replace(self, source=source, weights=weights, cluster=cluster, shares=shares)

    def check_several(self, clusters: int) -> None:
        if clusters == 1 and not self.strata.resampled:
            raise DataError(
                "The rows in use are all in one cluster, so nothing shows how clusters vary.",
                self.remedy("Check the column named in `cluster`, and any subset."),
            )

    def check_strata(self) -> None:
        if len(self.strata.sizes) > 1 and self.strata.sizes.max() == 1:
            raise DataError(
                f"Every level of {self.columns['strata']} holds one cluster, so nothing shows how "
                "clusters vary within a stratum.",
                self.remedy("Check that `strata` and `cluster` have not changed places."),
            )

    def remedy(self, if_named: str) -> str:
        """Return what to do about an error that the design causes."""
        if not self.found:
            return if_named
        return (
            f"{self.columns['cluster']} was taken as the cluster, because it is an identifier that "
            "repeats. If the rows are independent, read them with cluster=False (--no-cluster)."
        )

    @property
    def frequencies(self) -> Floats:
        """The weights, scaled to add up to the number of people."""
        return np.asarray(self._scaled * (1 if self.shares is None else self.shares))

    @property
    def _scaled(self) -> Floats:
        return np.asarray(self.weights / np.average(self.weights, weights=self.shares))

    @cached_property
    def size(self) -> DesignSize:
        occupied = (
            np.arange(len(self.clusters)) if self.clusters.resampled else np.unique(self.cluster)
        )
        strata = len(np.unique(self.clusters.strata[occupied]))
        effect = float(np.average(self._scaled**2, weights=self.shares))
        return DesignSize(self.columns, len(occupied), strata, effect)

    def df(self, shares: Floats) -> Floats:
        """Return Satterthwaite's df for variances, each with a column of the clusters' shares."""
        return self.size.satterthwaite(shares.sum(axis=0), (shares**2).sum(axis=0))

    def resampled(self, rng: np.random.Generator) -> "Design":
        """Return the design with weights from a draw of clusters (Rao & Wu 1988)."""
        weights = self.weights * self.clusters.multipliers(rng)[self.cluster]
        return replace(self, weights=weights, clusters=replace(self.clusters, resampled=True))

    def remarks(self, unweighted: int) -> list[Note]:
        """Return the notes on a design in which so many people had a weight of 0."""
        remarks = []
        if self.found:
            remarks.append(inform("identifier as cluster", column=self.columns["cluster"]))
        if unweighted:
            remarks.append(inform("weights of 0", column=self.columns["weights"], rows=unweighted))
        if lonely := int((self.strata.sizes == 1).sum()):
            remarks.append(caution("lonely clusters", column=self.columns["strata"], strata=lonely))
        return remarks


def checked_weights(column: "pd.Series[Any]", numbered: bool = True) -> Floats:
    numbers = column if column.dtype.kind in "iuf" else column.astype(object)
    weights = pd.to_numeric(numbers, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        value = column.iloc[wrong[0]]
        fault = "is empty" if pd.isna(value) else f"holds {value}"
        raise DataError(
            f"{_row(column, wrong[0], numbered)} {fault}, but a weight is a number, 0 or more.",
            "Correct it. For someone who is outside the sample that the weights describe, write 0.",
        )
    return weights


def check_some_weight(columns: Mapping[str, str], any_is_positive: bool) -> None:
    if not any_is_positive:
        raise DataError(
            f"Every weight in {columns['weights']} is 0.", "Check that this is the column."
        )


def checked_labels(column: "pd.Series[Any]", role: str, numbered: bool = True) -> "pd.Series[Any]":
    if len(empty := np.flatnonzero(column.isna())):
        raise DataError(
            f"{_row(column, empty[0], numbered)} is empty, but `{role}` needs it in each row.",
            "Fill it in, or leave that row out.",
        )
    return column


def without_codes(column: "pd.Series[Any]", declared: Declaration) -> "pd.Series[Any]":
    """Return the column with blanks in place of its codes for missing, as numbers or as text."""
    if not declared.missing_codes:
        return column
    codes = pd.Series(list(declared.missing_codes), dtype=object)
    values = column if column.dtype.kind in "iuf" else column.astype(object)
    numbers = pd.to_numeric(values, errors="coerce").isin(
        pd.to_numeric(codes, errors="coerce").dropna()
    )
    return values.mask(numbers | values.isin(codes))


def _row(column: "pd.Series[Any]", place: int, numbered: bool) -> str:
    """Name a row. Stored rows have no order, and so no numbers."""
    return f"Row {place + 1} of {column.name}" if numbered else f"A row of {column.name}"
