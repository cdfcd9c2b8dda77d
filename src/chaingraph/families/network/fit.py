"""The fit of a network: the fits of its regressions, and the distribution that they lead to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NoReturn

from chaingraph.data.variable import Variable
from chaingraph.errors import ModelError, listing
from chaingraph.families.effects import Effect, EffectKey
from chaingraph.families.gibbs import Gibbs, Margin
from chaingraph.families.parts import Estimands
from chaingraph.families.regression import RegressionFit, SeveralRegressions, site_of
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.results import plain
from chaingraph.structure.names import Variables
from chaingraph.structure.network import Network


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkFit(SeveralRegressions[Network]):
    """This is a fitted network.

    If a line joins any of its responses, it has no joint likelihood, so `loglik` and `aic` are
    None. It never has a `deviance`. `effects` gives each edge once, from the first regression
    listed that has it.

    Attributes:
        regressions: The fit of each response's regression.
    """

    margins: Mapping[str, Margin]

    @property
    def kind(self) -> str:
        return "network of regressions"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Return the ends between which Gibbs sampling keeps each response that is a number."""
        return {name: margin.ends for name, margin in self.margins.items() if margin.ends}

    @cached_property
    def _reporters(self) -> dict[Variables, str]:
        """The response whose regression gives the effect of each edge."""
        return {
            frozenset([name, other]): name
            for name, fit in reversed(list(self.regressions.items()))
            for other in fit.equation.model_matrix.variables
        }

    def _reports(self, key: EffectKey) -> bool:
        return self._reporters[key.pair] == key.response

    def each_effect(self, level: float = 0.95) -> Iterator[Effect]:
        if self.adjusted:
            return super().each_effect(level)
        effects = chain.from_iterable(fit.each_effect(level) for fit in self.regressions.values())
        return (effect for effect in effects if self._reports(effect.key))

    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        listed = chain.from_iterable(fit.effect_estimands() for fit in self.regressions.values())
        return ((keys, estimands) for keys, estimands in listed if all(map(self._reports, keys)))

    def constraints(self, smaller: Network) -> NoReturn:
        raise no_likelihood(self.model)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(ranges=self.ranges)


def no_likelihood(model: Network) -> ModelError:
    return ModelError(
        f"The network of {listing(model.responses, 6)} cannot be tested against another model, "
        "because in general a network has no joint likelihood.",
        "Compare the regressions of one response.",
    )


def network_factors(
    regressions: Mapping[str, RegressionFit],
    margins: Mapping[str, Margin],
    variables: Mapping[str, Variable],
) -> list[AnyFactor]:
    """Return a factor for each set of joined responses. A lone one needs no Gibbs sampling."""
    sites = {name: site_of(fit, variables, margins[name]) for name, fit in regressions.items()}
    factors: list[AnyFactor] = []
    for part in Gibbs(sites).apart():
        first, *others = part.sites.values()
        factors.append(part if others or first.finite is not first.exact else first.exact)
    return factors
