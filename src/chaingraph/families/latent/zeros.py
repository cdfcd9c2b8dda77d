"""Zeros among latent partial correlations, judged by their own sampling covariance.

Pearson's formula with n would treat the latent variables as observed, and find false edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from chaingraph.families.latent.sampling import Sampling
from chaingraph.notes import Note, caution
from chaingraph.numerics.arrays import Floats
from chaingraph.results import Drawable, Noted, Result

_PEOPLE_PER_ZERO = 10  # with fewer, the covariance of many estimates is too rough to invert


@dataclass(frozen=True, repr=False)
class LatentZeros(Result, Noted, Drawable):
    """A Wald test that some partial correlations of the underlying variables are all 0."""

    names: Sequence[str]
    zeros: list[tuple[str, str]]
    statistic: float | None
    p_value: float | None
    remarks: Sequence[Note]
    given: frozenset[str] = frozenset()
    estimates: pd.DataFrame | None = None  # the partial correlations, with no zeros imposed

    @classmethod
    def tested(
        cls,
        names: Sequence[str],
        zeros: list[tuple[str, str]],
        values: Floats,
        covariance: Floats,
        sampling: Sampling,
    ) -> "LatentZeros":
        df = len(zeros)
        if df > 1 and df * _PEOPLE_PER_ZERO > sampling.n:
            note = caution("too few for zeros", zeros=df, needed=df * _PEOPLE_PER_ZERO)
            return cls(names, zeros, None, None, [note])
        wald = float(values @ np.linalg.solve(covariance, values))
        return cls(names, zeros, wald, sampling.tail(wald, df, len(names)) if df else None, [])

    @property
    def df(self) -> int:
        return len(self.zeros)

    @property
    def graph(self) -> "nx.Graph[str]":
        """The concentration graph of the underlying variables."""
        graph: nx.Graph[str] = nx.complete_graph(self.names)
        graph.remove_edges_from(self.zeros)
        return graph

    def to_dict(self) -> dict[str, Any]:
        return self._plain("zeros", "given", "statistic", "df", "p_value", "graph", "notes")


def negligible(values: Floats, covariance: Floats, n: int, penalty: float) -> list[int]:
    """Return the estimates to set to 0: the weakest in turn, while that costs under the penalty."""
    if len(values) * _PEOPLE_PER_ZERO > n:
        return [
            index
            for index, value in enumerate(values)
            if value**2 < penalty * covariance[index, index]
        ]
    free, zeros = np.ones(len(values), dtype=bool), []
    while free.any():
        wald = np.where(free, values**2 / np.where(free, covariance.diagonal(), 1), np.inf)
        if wald[index := int(wald.argmin())] >= penalty:
            break
        gain = covariance[index] / covariance[index, index]
        values = values - gain * values[index]
        covariance = covariance - np.outer(gain, covariance[index])
        free[index] = False
        zeros.append(index)
    return sorted(zeros)
