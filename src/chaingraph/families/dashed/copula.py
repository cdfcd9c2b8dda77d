"""The distribution of responses whose own regressions a Gaussian copula ties together."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from chaingraph.families.dashed.scores import Scoring
from chaingraph.families.gibbs import Gibbs, Margin, Site
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.mixture import Law, Normal
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.copula import drawn_scores
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.names import Variables

NO_MARGIN = Margin(np.empty(0))  # a copula has no chain to start


@dataclass(frozen=True)
class Copula(Gibbs):
    """Like a network it is known by its draws, but each site is a margin and not a conditional."""

    scorings: Sequence[Scoring]
    correlation: Floats  # of their scores, in turn
    known: Variables = frozenset()  # the responses that are conditioned on

    has_conditionals: ClassVar[bool] = False

    @cached_property
    def responses(self) -> Variables:
        return frozenset(self.sites) - self.known

    @cached_property
    def parents(self) -> Variables:
        return self.known.union(*(site.exact.parents for site in self.sites.values()))

    def mapped(self, change: Callable[[AnyFactor], AnyFactor]) -> "Copula":
        return replace(self, sites=super().mapped(change).sites)

    def onto(self, names: Collection[str]) -> AnyFactor:
        kept = [scoring for scoring in self.scorings if scoring.name in names]
        if len(kept) == 1:
            return self.sites[kept[0].name].exact
        used = np.array([owner in names for owner in self._owners])
        sites = {scoring.name: self.sites[scoring.name] for scoring in kept}
        return Copula(sites, kept, self.correlation[np.ix_(used, used)])

    def apart(self, known: Collection[str] = ()) -> Iterator["Copula"]:
        if self.responses.difference(known):
            yield replace(self, known=frozenset(self.sites).intersection(known))

    def sample(self, people: Table, rng: np.random.Generator, run: int = 1) -> Table:
        low, high = np.full((2, len(people), len(self._owners)), np.nan)
        places = {name: [owner == name for owner in self._owners] for name in self.sites}
        for scoring in (scoring for scoring in self.scorings if scoring.name in self.known):
            spans = np.array(scoring.spans(self.sites[scoring.name].finite, people))
            low[:, places[scoring.name]], high[:, places[scoring.name]] = spans.transpose(1, 2, 0)
        scores = drawn_scores(self.correlation, low, high, rng)
        drawn = {
            name: scoring.values(self.sites[name].finite, people, scores[:, places[name]])
            for scoring in self.scorings
            if (name := scoring.name) not in self.known
        }
        return people.with_columns(drawn)

    @cached_property
    def _owners(self) -> list[str]:
        return [scoring.name for scoring in self.scorings for _ in range(scoring.width)]


@dataclass(frozen=True)
class JointLaw:
    """The law of normal responses, from the law of each and their covariance."""

    laws: Sequence[Callable[[Table], Law]]
    covariance: Floats

    def __call__(self, rows: Table) -> Law:
        means = np.hstack([law(rows)[0] for law in self.laws])
        return means, np.zeros(len(rows), np.intp), self.covariance[None]


def normal_factors(
    model: CovarianceGraph, own: Mapping[str, AnyFactor], covariance: Floats
) -> list[AnyFactor]:
    """Return a factor for each set of joined responses, from the factor of each response."""
    spreads = np.sqrt(covariance.diagonal())
    sites = {name: Site(factor, factor, NO_MARGIN) for name, factor in own.items()}
    copula = Copula(sites, list(map(Scoring, model.names)), covariance / np.outer(spreads, spreads))
    factors: list[AnyFactor] = []
    for district in model.districts(model.responses):
        places = [place for place, name in enumerate(model.names) if name in district]
        names = tuple(model.names[place] for place in places)
        plain = [f for f in map(own.__getitem__, names) if isinstance(f, Normal) and not f.scale]
        if len(plain) < len(names):  # a `Normal` can transform only a lone response
            factors.append(copula.onto(district))
            continue
        parents = frozenset[str]().union(*(factor.parents for factor in plain))
        law = JointLaw([factor.law for factor in plain], covariance[np.ix_(places, places)])
        curves = tuple(dict.fromkeys(curve for factor in plain for curve in factor.curves))
        factors.append(Normal(parents, names, law, curves))
    return factors
