"""The likelihood ratio of two nested models, and what its null distribution is found from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chaingraph.data.dataset import Data
from chaingraph.errors import ModelError
from chaingraph.families.base import Fit
from chaingraph.families.parts import Estimands
from chaingraph.families.protocol import Component, FitSettings, Fitted, Margins, Nested
from chaingraph.families.registry import family_of
from chaingraph.families.sandwich import Observations
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import (
    components_of,
    differing_components,
    likelihood_ratio,
    maximised,
)
from chaingraph.numerics.distributions import factors
from chaingraph.numerics.distributions.factors import Factor
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.ratios import gain
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables


@dataclass(frozen=True)
class Ratio:
    """Two nested models on one set of rows. Each figure is worked out when it is first wanted."""

    models: Nested
    workspace: Workspace

    @cached_property
    def gain(self) -> tuple[int, float]:
        """The degrees of freedom, and how far the statistic is from its large-sample form."""
        return self.gain_under(self.null_margins)

    @property
    def data(self) -> Data:
        return self.workspace.data

    @property
    def numeric(self) -> Variables:
        return self.models.larger.responses - self.data.sizes.keys()

    @cached_property
    def _differing(self) -> list[list[Component]]:
        return differing_components(self.models.smaller, self.models.larger, self.data)

    @cached_property
    def fits(self) -> list[list[Fitted]]:
        return [maximised(components, self.workspace) for components in self._differing]

    @property
    def statistic(self) -> float:
        if not self.numeric:
            return likelihood_ratio(self.models.smaller, self.models.larger, self.workspace)
        low, high = (sum(fit.loglik for fit in fits) for fits in self.fits)
        return max(0.0, 2.0 * (high - low))

    def constraints(self) -> tuple[list[Estimands], Observations | None]:
        """Return what the smaller model sets to 0, and the rows that its errors come from."""
        fit = self.larger_fit("robust")
        constraints = fit.constraints(self.models.smaller)
        if not all(estimands.gradients for estimands in constraints):
            raise ModelError("Tests need standard errors. Leave out se=False (--no-se).")
        return constraints, fit.errors.observations

    def larger_fit(self, vcov: str | None) -> Fit[Any]:
        larger = self.models.larger
        return family_of(larger).fit(larger, self.workspace, FitSettings(vcov=vcov, for_test=True))

    def null_margins(self, names: Variables) -> Table:
        return factors.margin(self.given, self.discrete_null_fit, names)

    @cached_property
    def given(self) -> Table:
        smaller, larger, null = self.models
        return self.data.table.margin(
            null.given | (larger.given - smaller.variables - null.responses)
        )

    @cached_property
    def discrete_null_fit(self) -> list[Factor]:
        components = components_of(self.models.null, self.data)
        discrete = (c for c in components if not c.responses.isdisjoint(self.data.sizes))
        return discrete_only(
            [f for fit in maximised(discrete, self.workspace) for f in fit.factors]
        )

    def gain_under(self, margins: Margins) -> tuple[int, float]:
        given = self.models.larger.given
        low, high = (
            [family_of(c).measure(c, self.workspace, margins, given) for c in components]
            for components in self._differing
        )
        return gain(low, high, self.data.n)
