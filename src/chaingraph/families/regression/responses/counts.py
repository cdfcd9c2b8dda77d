"""Counts: Poisson's, and the negative binomial with variance μ + αμ² for the dispersion α."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, digamma, gammaln, xlogy

from chaingraph.families.effects import EffectMeasure
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.amounts import Amounts, Slope
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Bools, Floats
from chaingraph.numerics.distributions.amounts import whole_nodes
from chaingraph.numerics.groups import distinct, sums
from chaingraph.numerics.solvers.limits import Estimate

_NEARLY_POISSON = 1e-6  # a dispersion below which differences of gamma functions lose their digits


@dataclass(frozen=True)
class CountLaw:
    mean: Floats
    dispersion: float

    @property
    def variance(self) -> Floats:
        return self.mean * (1 + self.dispersion * self.mean)

    def log_density(self, values: Floats) -> Floats:
        mean, alpha = self.mean, self.dispersion
        listed, place = distinct(values)
        shared = xlogy(values, mean) + self._log_constant(listed).take(place)
        return shared - ((values + 1 / alpha) * np.log1p(alpha * mean) if alpha else mean)

    def _log_constant(self, values: Floats) -> Floats:
        """Return the part of the log density that does not depend on the mean."""
        if not (alpha := self.dispersion):
            return np.asarray(-gammaln(values + 1))
        # The beta function keeps its digits where the dispersion is tiny.
        some = np.maximum(values, 1)
        rising = gammaln(some) - betaln(1 / alpha, some) + some * math.log(alpha)
        return np.asarray(rising * (values > 0) - gammaln(values + 1))

    def sample(self, rng: np.random.Generator) -> Floats:
        alpha = self.dispersion
        rates = rng.gamma(1 / alpha, alpha * self.mean) if alpha else self.mean
        return np.asarray(rng.poisson(rates), np.float64)

    def span(self, values: Floats) -> tuple[Floats, Floats]:
        return self._frozen.cdf(values - 1), self._frozen.cdf(values)

    def quantile(self, chances: Floats) -> Floats:
        return np.asarray(self._frozen.ppf(chances), np.float64)

    @property
    def _frozen(self) -> Any:
        from scipy.stats import nbinom, poisson

        alpha = self.dispersion
        return nbinom(1 / alpha, 1 / (1 + alpha * self.mean)) if alpha else poisson(self.mean)

    def nodes(self) -> tuple[Floats, Floats]:
        return whole_nodes(self)


class Poisson(Amounts):
    allowed = "whole numbers, 0 or more"
    has_dispersion = False

    @property
    def kind(self) -> str:
        return "Poisson regression"

    def measure(self, per_unit: bool, outcome: int) -> EffectMeasure:
        return EffectMeasure.RATE_RATIO

    def is_allowed(self, observed: Floats) -> Bools:
        return np.asarray((observed >= 0) & (observed == observed.round()))

    def distribution(self, indices: Floats) -> CountLaw:
        return CountLaw(np.exp(indices[:, 0]), self.dispersion or 0.0)

    def derivatives(self, observed: Floats, indices: Floats) -> tuple[Floats, Floats, Floats]:
        means, counts, alpha = np.exp(indices), observed[:, None], self.dispersion or 0.0
        excess = 1 + alpha * means
        expected = means / excess
        return (counts - means) / excess, expected * (1 + alpha * counts) / excess, expected


class NegativeBinomial(Poisson):
    has_dispersion = True

    @property
    def kind(self) -> str:
        return "negative binomial regression"

    def dispersion_slope(self, observed: Floats, indices: Floats, counts: Floats) -> Slope:
        means, (values, place) = np.exp(indices[:, 0]), distinct(observed)
        people, gaps = sums(place, counts, len(values)), means - observed

        def slope(alpha: float) -> float:
            if alpha < _NEARLY_POISSON and alpha * values[-1] < 1e-2:
                return float(counts @ (gaps**2 - observed) / 2)
            size = 1 / alpha
            rising = people @ (digamma(values + size) - digamma(size))
            return float(
                (counts @ (np.log1p(alpha * means) - gaps / (size + means)) - rising) * size**2
            )

        return slope

    def _at_end(self, dispersion: float) -> float:
        """Accept a dispersion of 0, which is Poisson's distribution, and refuse infinity."""
        return dispersion and super()._at_end(dispersion)

    def remarks(self, problem: Problem, estimate: Estimate) -> list[Note]:
        return [] if self.dispersion else [inform("no overdispersion", [self.variable.name])]
