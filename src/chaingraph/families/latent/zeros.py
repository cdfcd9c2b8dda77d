"""Zeros among latent partial correlations, judged by their own sampling covariance.

Pearson's formula with n would treat the latent variables as seen, and find false edges.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from chaingraph.display.figures import Axes
from chaingraph.display.graph.diagram import Diagram, notebook_pictures
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.summary import Facts, Html, Notes, Result, Section, Summary
from chaingraph.errors import listing
from chaingraph.families.latent.sampling import Sampling
from chaingraph.numerics.arrays import Floats

_PEOPLE_PER_ZERO = 10  # with fewer, the covariance of many estimates is too rough to invert


@dataclass(frozen=True, repr=False)
class LatentZeros(Result):
    """A Wald test that some partial correlations of the underlying variables are all 0."""

    names: Sequence[str]
    zeros: list[tuple[str, str]]
    statistic: float | None
    p_value: float | None
    notes: Sequence[str]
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
            note = f"A joint test of {df:,} zeros needs {df * _PEOPLE_PER_ZERO:,} people."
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

    def diagram(self) -> Diagram:
        """The graph, with the sign and size of each partial correlation that is kept."""
        graph = self.graph
        nx.set_node_attributes(graph, {n: {"given": False, "continuous": True} for n in graph})
        diagram = Diagram.of(graph)
        if self.estimates is None:
            return diagram
        sizes = [float(self.estimates[edge.source][edge.target]) for edge in diagram.edges]
        edges = [
            edge._replace(strength=abs(size), sign=int(np.sign(size)))
            for edge, size in zip(diagram.edges, sizes, strict=True)
        ]
        return replace(diagram, edges=edges, measure="the latent partial correlation")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the graph."""
        return self.diagram().plot(ax)

    def _pictures(self) -> tuple[Html, ...]:
        return notebook_pictures(self.plot, len(self.names))

    def summary(self) -> Summary:
        test = None
        if self.p_value is not None:
            test = f"{statistic(self.statistic)} on {self.df:,} df, {p_text(self.p_value)}"
        facts = {
            "Given": listing(self.given) or None,
            "Edges": self._listed(self.graph.edges),
            "Zeros": self._listed(self.zeros),
            "Wald test": test,
        }
        meaning = (
            "A zero is an independence of the underlying variables, not of their observed classes."
        )
        return Summary(
            "Latent partial correlations", Section("", Facts(facts), Notes([*self.notes, meaning]))
        )

    def _listed(self, pairs: Iterable[tuple[str, str]]) -> str:
        def size(u: str, v: str) -> str:
            return "" if self.estimates is None else f" ({self.estimates[u][v]:.2f})"

        return listing((f"{u} — {v}{size(u, v)}" for u, v in pairs), 60) or "none"

    def to_dict(self) -> dict[str, Any]:
        return self._plain("zeros", "given", "statistic", "df", "p_value", "graph", "notes")


def negligible(values: Floats, covariance: Floats, n: int, penalty: float) -> list[int]:
    """The estimates to set to 0: the weakest in turn, while that costs less than the penalty."""
    if len(values) * _PEOPLE_PER_ZERO > n:
        return [
            index
            for index, value in enumerate(values)
            if value**2 < penalty * covariance[index, index]
        ]
    free, found = np.ones(len(values), dtype=bool), []
    while free.any():
        wald = np.where(free, values**2 / np.where(free, covariance.diagonal(), 1), np.inf)
        if wald[index := int(wald.argmin())] >= penalty:
            break
        gain = covariance[index] / covariance[index, index]
        values = values - gain * values[index]
        covariance = covariance - np.outer(gain, covariance[index])
        free[index] = False
        found.append(index)
    return sorted(found)
