"""The fit of a chain: the fits of its steps, and their sums."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import listing
from chaingraph.families.base import Fit, given_margin
from chaingraph.families.covariance import Covariance
from chaingraph.families.effects import Effect, EffectKey
from chaingraph.families.estimated import Coefficients, Estimated
from chaingraph.families.gibbs import Gibbs
from chaingraph.families.goodness import DesignedTest, FitTest
from chaingraph.families.intervals import Wald
from chaingraph.families.joint import JointFit
from chaingraph.families.parts import Estimands
from chaingraph.families.recoding import recoded
from chaingraph.notes import inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.factors import Factor, probabilities
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only
from chaingraph.numerics.tables.clustered import side_by_side
from chaingraph.numerics.tables.table import Location
from chaingraph.results import plain, worded
from chaingraph.structure.chain import AnyModel, Chain
from chaingraph.structure.dashed import CovarianceGraph
from chaingraph.structure.names import Variables


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChainFit(JointFit[Chain]):
    """This is a fitted chain. Without EM, a step uses the rows complete on it and all before it."""

    steps: Sequence[Fit[AnyModel]]

    @property
    def kind(self) -> str:
        return "chain"

    @property
    def own_steps(self) -> Sequence[Estimated]:
        return [own for step in self.steps for own in step.own_steps]

    @property
    def has_adjusted_effects(self) -> bool:
        return any(step.has_adjusted_effects for step in self.steps)

    @property
    def bic(self) -> float | None:
        """Return the BIC, in which each step's parameters are priced by its number of people."""
        if self.loglik is None or self.aic is None:
            return None
        return sum(step.n_params * math.log(step.n) for step in self.steps) - 2 * self.loglik

    @property
    def notes(self) -> list[str]:
        remarks = [
            inform("of a step", step_names(step), note=note)
            for step in self.steps
            for note in step.remarks
        ]
        sampled = (f.responses for f in self.factors if isinstance(f, Gibbs))
        modelled = self.model.continuous.difference(self.model.given, *sampled)
        curved = [
            f
            for f in self.factors
            if not (isinstance(f, Gibbs) or (isinstance(f, Normal) and f.linear))
        ]
        if averaged := modelled & frozenset().union(*(factor.parents for factor in curved)):
            remarks.append(inform("predicted by quadrature", averaged))
        return [*worded(remarks), *super().notes]

    def covariance(self, /, **cell: Level) -> pd.DataFrame:
        """Return the covariance matrix of the continuous responses, with divisor n.

        If the chain is one block with dashed lines, it is that of the residuals.

        Args:
            **cell: The values to condition on. Name a whole cell for the covariance within it.

        Returns:
            A dataframe with a row and a column for each response.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit(["[age]", "weight ~ age"], cg.example("nhefs"))
            >>> fit.covariance()["age"].round(1).to_dict()
            {'age': 148.0, 'weight': 3.1}
        """
        first, *later = self.steps
        if isinstance(first, JointFit) and isinstance(first.model, CovarianceGraph) and not later:
            return first.covariance(**cell)
        return super().covariance(**cell)

    def each_effect(self, level: float = 0.95) -> Iterator[Effect]:
        for step in self.steps:
            yield from step.each_effect(level)

    def effect_estimands(self) -> Iterator[tuple[list[EffectKey], Estimands]]:
        return chain.from_iterable(step.effect_estimands() for step in self.steps)

    def coefficient_estimands(self) -> Iterator[Coefficients]:
        return chain.from_iterable(step.coefficients for step in self.steps)

    def coefficient_walds(self) -> list[Wald]:
        return [wald for step in self.steps for wald in step.coefficient_walds()]

    def coefficient_covariance(self) -> Floats:
        """Return the covariance. Steps are uncorrelated, unless EM or a design links them."""
        if self.design and self.errors_need_rows:
            return self._covariance_under_design()
        covariance = block_diag(*(step.coefficient_covariance() for step in self.steps))
        if self.errors_need_rows:
            sizes = [len(step.params) for step in self.steps]
            linked = np.flatnonzero(np.repeat([bool(step.em) for step in self.steps], sizes))
            listed = [
                block.estimands for step in self.steps if step.em for block in step.coefficients
            ]
            if self.errors.observations or ("coefficients",) in self.errors.matrices:
                covariance[np.ix_(linked, linked)] = self.errors.matrix(("coefficients",), listed)
            else:  # it was saved without the covariance between steps
                owner = np.repeat(range(len(sizes)), sizes)[linked]
                covariance[np.ix_(linked, linked)] += np.where(owner[:, None] == owner, 0, np.nan)
        unknown = np.isnan(covariance.diagonal())
        return np.where(unknown[:, None] | unknown, np.nan, covariance)

    def _covariance_under_design(self) -> Floats:
        """Return the covariance from the clusters' totals, which steps on any rows share."""
        if (key := ("coefficients",)) not in self.errors.matrices:
            deviations = side_by_side(
                [
                    step.errors.deviations([block.estimands for block in step.coefficients])
                    for step in self.own_steps
                ]
            )
            unknown = np.isnan(self.se.to_numpy())
            self.errors.matrices[key] = np.where(
                unknown[:, None] | unknown, np.nan, deviations.T @ deviations
            )
        return self.errors.matrices[key]

    def constraints(self, smaller: Chain) -> list[Estimands]:
        pairs = zip(self.steps, smaller.steps, strict=True)
        return [
            estimands
            for step, low in pairs
            if low != step.model
            for estimands in step.constraints(low)
        ]

    @property
    def errors_need_rows(self) -> bool:
        """Say whether EM or a design links steps, which then have a covariance to work out."""
        if self.design:
            return self.vcov == "robust"
        return sum(bool(step.em) for step in self.steps) > 1

    def fold_errors(self) -> None:
        for step in self.steps:
            step.fold_errors()
        super().fold_errors()

    @property
    def _indexed_by_response(self) -> bool:
        return True

    def effects_by_pair(self) -> dict[Variables, list[Effect]]:
        return {
            pair: effects for step in self.steps for pair, effects in step.effects_by_pair().items()
        }

    @property
    def locations(self) -> Mapping[str, Location]:
        return {name: at for step in self.steps[::-1] for name, at in step.locations.items()}

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        """Return the residuals of each response in its own step, given nothing later."""
        return pd.concat([step.residuals_by_response(data) for step in self.steps])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(steps=self.steps)


def step_fits(fit: Fit[Any]) -> list[Fit[Any]]:
    return list(fit.steps) if isinstance(fit, ChainFit) else [fit]


def step_names(step: Fit[AnyModel]) -> list[str]:
    """Return the responses of a step, in the order of the columns."""
    return [name for name in step.variables if name in step.model.responses]


def step_name(step: Fit[AnyModel]) -> str:
    return listing(step_names(step))


def chain_fit(model: Chain, steps: Sequence[Fit[AnyModel]], data: Data) -> ChainFit:
    # A later step may have lost levels with its rows, so each variable is as first modelled.
    first_modelled = {name: v for step in reversed(steps) for name, v in step.variables.items()}
    variables = {name: first_modelled[name] for name in data.variables if name in first_modelled}
    factors = chain_factors(steps, variables)
    first_rows = data if any(step.em for step in steps) else data.complete(steps[0].model.variables)
    tests = [step.test for step in steps if step.test]
    test = None
    if len(tests) == len(steps):
        same_rows = steps[0].n == steps[-1].n and not model.continuous
        sources = [s for test in tests if test.designed and test.df for s in test.designed.sources]
        test = FitTest(
            deviance=sum(test.deviance for test in tests),
            df=sum(test.df for test in tests),
            df_nominal=sum(test.df_nominal for test in tests),
            pearson=_pearson(model, discrete_only(factors), data) if same_rows else None,
            williams_term=sum(test.williams_term for test in tests if test.df),
            bias=sum(test.bias for test in tests),
            designed=DesignedTest(sources) if data.design else None,
        )
    remarks = []
    if steps[0].n != steps[-1].n:
        remarks.append(inform("steps on different rows"))
    if model.given:
        remarks.append(inform("conditional chain", model.given))
    return ChainFit(
        model=model,
        variables=variables,
        n=steps[0].n,
        loglik=_total([step.loglik for step in steps]),
        n_params=sum(step.n_params for step in steps),
        converged=all(step.converged for step in steps),
        test=test,
        given_cells=given_margin(first_rows, model.given, factors),
        errors=Covariance(
            steps[0].errors.vcov, design=steps[0].design, imputations=steps[0].errors.imputations
        ),
        factors=factors,
        data_remarks=steps[-1].data_remarks,
        remarks=remarks,
        steps=steps,
    )


def chain_factors(
    steps: Sequence[Fit[AnyModel]], variables: Mapping[str, Variable]
) -> list[AnyFactor]:
    """Return the factors of all the steps, in the codes of the chain's variables."""
    return [recoded(f, step.variables, variables) for step in steps for f in step.factors]


def _total(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if len(known) == len(figures) else None


def _pearson(model: Chain, factors: Sequence[Factor], data: Data) -> float:
    """Return Pearson's statistic. Empty cells add their fitted counts, so their total suffices."""
    observed = data.complete(model.variables).table.margin(model.variables)
    fitted = observed.margin(model.given).frequencies_at(observed) * probabilities(
        factors, observed
    )
    in_empty_cells = max(0.0, observed.total - fitted.sum())
    return float(((observed.frequencies - fitted) ** 2 / fitted).sum() + in_empty_cells)
