"""The fit of a network: the fits of its regressions, and the distribution that they lead to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from chaingraph.data.reading import Source
from chaingraph.data.variable import Variable
from chaingraph.errors import ModelError, listing
from chaingraph.families.effects import Effect, EffectKey
from chaingraph.families.estimated import Coefficients
from chaingraph.families.gibbs import Gibbs, Margin, Site
from chaingraph.families.intervals import Wald
from chaingraph.families.joint import JointFit
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.parts import Estimands
from chaingraph.families.recoding import recoded
from chaingraph.families.regression import RegressionFit
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import AnyFactor
from chaingraph.numerics.tables.table import Location
from chaingraph.results import plain
from chaingraph.structure.names import Names, Variables
from chaingraph.structure.network import Network

_ALL_COEFFICIENTS = ("coefficients",)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkFit(JointFit[Network]):
    """A fitted network. It has no joint likelihood, so `loglik`, `aic` and `deviance` are None.

    `effects` gives each edge once, from the first regression listed that has it.

    Attributes:
        regressions: The fit of each response's regression.
    """

    regressions: Mapping[str, RegressionFit]
    margins: Mapping[str, Margin]

    @property
    def kind(self) -> str:
        return "network of regressions"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The ends between which Gibbs sampling keeps each response that is a number."""
        return {name: margin.ends for name, margin in self.margins.items() if margin.ends}

    @property
    def own_steps(self) -> Sequence[RegressionFit]:
        return list(self.regressions.values())

    @property
    def locations(self) -> Mapping[str, Location]:
        return {name: at for fit in self.own_steps for name, at in fit.locations.items()}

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
        effects = chain.from_iterable(fit.each_effect(level) for fit in self.own_steps)
        return (effect for effect in effects if self._reports(effect.key))

    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        listed = chain.from_iterable(fit.effect_estimands() for fit in self.own_steps)
        return ((keys, estimands) for keys, estimands in listed if all(map(self._reports, keys)))

    def mean_models(self) -> Iterator[MeanModel]:
        return chain.from_iterable(fit.mean_models() for fit in self.own_steps)

    def coefficient_estimands(self) -> Iterator[Coefficients]:
        return chain.from_iterable(fit.coefficients for fit in self.own_steps)

    def coefficient_walds(self) -> list[Wald]:
        return [wald for fit in self.own_steps for wald in fit.coefficient_walds()]

    def coefficient_covariance(self) -> Floats:
        """Return the covariance. Between responses only a sandwich gives it, and else it is NaN."""
        blocks = [fit.coefficient_covariance() for fit in self.own_steps]
        covariance = np.full((sum(map(len, blocks)),) * 2, np.nan)
        if self.errors.observations or _ALL_COEFFICIENTS in self.errors.matrices:
            covariance[:] = super().coefficient_covariance()
        end = 0
        for block in blocks:
            own = slice(end, end := end + len(block))
            covariance[own, own] = block
        return covariance

    def constraints(self, smaller: Network) -> NoReturn:
        raise no_likelihood(self.model)

    def fold_errors(self) -> None:
        for fit in self.own_steps:
            fit.fold_errors()
        super().fold_errors()

    @property
    def _indexed_by_response(self) -> bool:
        return True

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Return the residuals of each regression, by response and row.

        Args:
            data: The rows to compare with the fit, read as they were for it.
            variables: Discrete variables that no line joins to another response, to get
                residuals for the cells of their margin instead.
        """
        if variables is None:
            return self.residuals_by_response(data)
        return super().residuals(data, variables)

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        return pd.concat([fit.residuals_by_response(data) for fit in self.own_steps])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(regressions=self.own_steps, ranges=self.ranges)


def no_likelihood(model: Network) -> ModelError:
    return ModelError(
        f"The network of {listing(model.responses, 6)} has no joint likelihood, so it cannot be "
        "tested against another model.",
        "Compare the regressions of one response.",
    )


def network_factors(
    regressions: Mapping[str, RegressionFit],
    margins: Mapping[str, Margin],
    variables: Mapping[str, Variable],
) -> list[AnyFactor]:
    """Return a factor for each set of joined responses. A lone one needs no Gibbs sampling."""
    continuous = frozenset(name for name, v in variables.items() if not v.is_discrete)

    def site(name: str, fit: RegressionFit) -> Site:
        exact = finite = recoded(fit.factors[0], fit.variables, variables)
        if (estimate := fit.equation.estimate).null.size:
            factor = replace(fit.equation, estimate=estimate.finite).factor(fit.model, continuous)
            finite = recoded(factor, fit.variables, variables)
        return Site(exact, finite, margins[name])

    factors: list[AnyFactor] = []
    for part in Gibbs({name: site(name, fit) for name, fit in regressions.items()}).apart():
        first, *others = part.sites.values()
        factors.append(part if others or first.finite is not first.exact else first.exact)
    return factors
