"""How the rows were sampled: their weights, strata and clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.errors import DataError
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Bools, Floats, Ints, ratio
from chaingraph.numerics.sampling import Clusters


class DesignSize(NamedTuple):
    """What a summary says of a design. Only clusters and strata that hold some row are counted."""

    columns: Mapping[str, str]  # by role: "weights", "strata" or "cluster"
    clusters: int
    strata: int
    weighting_effect: float  # Kish's design effect of unequal weights

    @property
    def df(self) -> int:
        return max(self.clusters - self.strata, 1)


@dataclass(frozen=True, eq=False)
class Design:
    """The design of some rows. Taking fewer rows keeps all the clusters."""

    columns: Mapping[str, str]
    source: pd.DataFrame  # those columns as they were read
    weights: Floats
    cluster: Ints  # of each row
    clusters: Clusters

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Mapping[str, str], rows: Ints) -> "Design":
        """Read the design of the observations in these rows of a frame, which may repeat."""
        count = len(rows)
        weights = _weights(frame[columns["weights"]])[rows] if "weights" in columns else None
        stratum, label = (
            _codes(frame[columns[role]], role)[rows] if role in columns else default
            for role, default in (
                ("strata", np.zeros(count, np.intp)),
                ("cluster", np.arange(count)),
            )
        )
        _, first, cluster = np.unique(
            stratum * (label.max() + 1) + label, return_index=True, return_inverse=True
        )
        clusters = Clusters(np.unique(stratum[first], return_inverse=True)[1])
        if len(clusters) > 1 and clusters.per_stratum.max() == 1:
            raise DataError(
                f"Every level of {columns['strata']} holds one cluster, so nothing shows how "
                "clusters vary within a stratum.",
                "Check that `strata` and `cluster` have not changed places.",
            )
        source = frame[list(dict.fromkeys(columns.values()))].iloc[rows]
        return cls(
            columns, source, np.ones(count) if weights is None else weights, cluster, clusters
        )

    def take(self, rows: Bools) -> "Design":
        cluster = self.cluster[rows]
        if len(cluster) and cluster.min() == cluster.max() and not self.clusters.resampled:
            raise DataError(
                "The rows in use are all in one cluster, so nothing shows how clusters vary.",
                "Check the column named in `cluster`, and any subset.",
            )
        return replace(self, source=self.source[rows], weights=self.weights[rows], cluster=cluster)

    @property
    def frequencies(self) -> Floats:
        """The weights, scaled to add up to the number of rows."""
        return np.asarray(self.weights / self.weights.mean())

    @cached_property
    def size(self) -> DesignSize:
        occupied = (
            np.arange(len(self.clusters)) if self.clusters.resampled else np.unique(self.cluster)
        )
        strata = len(np.unique(self.clusters.strata[occupied]))
        return DesignSize(self.columns, len(occupied), strata, float(np.mean(self.frequencies**2)))

    def df(self, shares: Floats) -> Floats:
        """Return Satterthwaite's df for variances, each with a column of the clusters' shares."""
        effective = ratio(shares.sum(axis=0) ** 2, (shares**2).sum(axis=0))
        return np.asarray((effective * self.size.df / self.size.clusters).clip(1, self.size.df))

    def resampled(self, rng: np.random.Generator) -> "Design":
        """Return the design with weights from a draw of clusters (Rao & Wu 1988)."""
        weights = self.weights * self.clusters.multipliers(rng)[self.cluster]
        return replace(self, weights=weights, clusters=replace(self.clusters, resampled=True))

    @property
    def remarks(self) -> list[Note]:
        remarks = []
        if unweighted := int((self.weights == 0).sum()):
            remarks.append(inform("weights of 0", column=self.columns["weights"], rows=unweighted))
        if lonely := int((self.clusters.per_stratum == 1).sum()):
            remarks.append(caution("lonely clusters", column=self.columns["strata"], strata=lonely))
        return remarks


def _weights(column: "pd.Series[Any]") -> Floats:
    weights = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(
        np.float64, na_value=np.nan
    )
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        value = column.iloc[wrong[0]]
        fault = "is empty" if pd.isna(value) else f"holds {value}"
        raise DataError(
            f"Row {wrong[0] + 1} of {column.name} {fault}, but a weight is a number, 0 or more.",
            "Correct it. For someone who is outside the sample that the weights describe, write 0.",
        )
    if not weights.any():
        raise DataError(f"Every weight in {column.name} is 0.", "Check that this is the column.")
    return weights


def _codes(column: "pd.Series[Any]", role: str) -> Ints:
    codes = np.asarray(pd.factorize(column)[0], np.intp)
    if len(empty := np.flatnonzero(codes < 0)):
        raise DataError(
            f"Row {empty[0] + 1} of {column.name} is empty, but `{role}` needs it in each row.",
            "Fill it in, or leave that row out.",
        )
    return codes
