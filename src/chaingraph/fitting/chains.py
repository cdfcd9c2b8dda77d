"""The fit of a chain: the fits of its steps, and their sums."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.summary import Block, Notes, Section, Summary, notes_section, plain
from chaingraph.errors import listing
from chaingraph.families.base import Fit, given_margin
from chaingraph.families.completing import profile_blocks
from chaingraph.families.goodness import FitTest
from chaingraph.families.joint import JointFit
from chaingraph.families.variables import variable_facts
from chaingraph.fitting.resolve import AnyModel
from chaingraph.numerics.distributions.factors import Factor, Recoded, probabilities
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor, discrete_only
from chaingraph.numerics.tables.table import Location
from chaingraph.structure.chain import Chain
from chaingraph.structure.check import joint_form
from chaingraph.structure.names import Variables


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChainFit(JointFit[Chain]):
    """A fitted chain. Without EM, a step uses the rows complete on it and all before it."""

    steps: Sequence[Fit[AnyModel]]

    @property
    def kind(self) -> str:
        return "chain"

    @property
    def bic(self) -> float | None:
        """Each step's parameters are priced by its own number of people."""
        if self.loglik is None or self.loglik == math.inf:
            return None
        return sum(step.n_params * math.log(step.n) for step in self.steps) - 2 * self.loglik

    @property
    def notes(self) -> list[str]:
        by_step = [f"{step_name(step)}: {note}" for step in self.steps for note in step.remarks]
        modelled = self.model.continuous - self.model.given
        curved = [f for f in self.factors if not (isinstance(f, Normal) and f.linear)]
        if averaged := modelled & frozenset().union(*(factor.parents for factor in curved)):
            by_step.append(
                f"Predictions and means that average over {listing(averaged)} use quadrature."
            )
        return [*by_step, *super().notes]

    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]:
        for step in self.steps:
            yield from step.effects_by_edge(level)

    def effects_by_pair(self) -> dict[Variables, tuple[pd.DataFrame, int]]:
        return {pair: own for step in self.steps for pair, own in step.effects_by_pair().items()}

    @property
    def locations(self) -> Mapping[str, Location]:
        return {name: at for step in self.steps[::-1] for name, at in step.locations.items()}

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        """Each response is judged in its own step, given nothing later."""
        return pd.concat([step.residuals_by_response(data) for step in self.steps])

    def blocks(self, effects: tuple[Block, ...] | None = None) -> tuple[Block, ...]:
        if self.em and self.em.profiles is not None:
            effects = tuple(profile_blocks(self.em.profiles))
        return (self.facts(), self._by_step(), *(effects or ()), Notes(self.own_notes))

    def step_sections(self) -> list[Section]:
        return [
            Section(f"Step {number}: {step_name(step)}", *step.blocks())
            for number, step in enumerate(self.steps, start=1)
        ]

    def summary(self) -> Summary:
        sections = (
            Section("", *self.blocks()),
            *self.step_sections(),
            joint_form(self.model),
            Section("Variables", variable_facts(self.variables, self.model.given)),
            *notes_section(self.data_notes, "Notes on the data"),
        )
        return Summary(f"Fit of the chain {self.model}", *sections)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(steps=self.steps)

    def _by_step(self) -> pd.DataFrame:
        rows = [
            {
                "step": step_name(step),
                "people": step.n,
                "parameters": step.n_params,
                "log likelihood": statistic(step.loglik),
                "deviance": statistic(step.deviance),
                "df": step.df,
                "test of fit": None if step.p_value is None else p_text(step.p_value),
            }
            for step in self.steps
        ]
        return pd.DataFrame(rows, dtype=object).dropna(axis="columns", how="all")


def step_fits(fit: Fit[Any]) -> list[Fit[Any]]:
    return list(fit.steps) if isinstance(fit, ChainFit) else [fit]


def step_name(step: Fit[AnyModel]) -> str:
    return listing(name for name in step.variables if name in step.model.responses)


def chain_fit(model: Chain, steps: Sequence[Fit[AnyModel]], data: Data) -> ChainFit:
    # A later step may have lost levels with its rows, so each variable is as first modelled.
    first_seen = {name: v for step in reversed(steps) for name, v in step.variables.items()}
    variables = {name: first_seen[name] for name in data.variables if name in first_seen}
    factors = [_recoded(factor, step, variables) for step in steps for factor in step.factors]
    first_rows = data if any(step.em for step in steps) else data.complete(steps[0].model.variables)
    tests = [step.test for step in steps if step.test]
    test = None
    if len(tests) == len(steps):
        same_rows = steps[0].n == steps[-1].n and not model.continuous
        test = FitTest(
            deviance=sum(test.deviance for test in tests),
            df=sum(test.df for test in tests),
            df_nominal=sum(test.df_nominal for test in tests),
            pearson=_pearson(model, discrete_only(factors), data) if same_rows else None,
            roughness=sum(test.roughness for test in tests if test.df),
            bias=sum(test.bias for test in tests),
        )
    remarks = []
    if steps[0].n != steps[-1].n:
        remarks.append("The steps use different rows. The totals add each step's own figures.")
    if model.given:
        remarks.append(f"No step models {listing(model.given)}: the chain is conditional on that.")
    return ChainFit(
        model=model,
        variables=variables,
        n=steps[0].n,
        loglik=_total([step.loglik for step in steps]),
        n_params=sum(step.n_params for step in steps),
        converged=all(step.converged for step in steps),
        test=test,
        strata=given_margin(first_rows, model.given, factors),
        factors=factors,
        data_notes=steps[-1].data_notes,
        remarks=remarks,
        steps=steps,
    )


def _total(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if len(known) == len(figures) else None


def _recoded(
    factor: AnyFactor, step: Fit[AnyModel], variables: Mapping[str, Variable]
) -> AnyFactor:
    codes = {}
    for name in factor.parents:
        own = step.variables[name].labels
        if own != variables[name].labels:
            codes[name] = np.array(
                [own.index(v) if v in own else -1 for v in variables[name].labels]
            )
    if isinstance(factor, Normal):
        return factor.recoded(codes) if codes else factor
    sizes = {name: len(variables[name].labels) for name in factor.responses}
    return Recoded(factor, codes, sizes) if codes else factor


def _pearson(model: Chain, factors: Sequence[Factor], data: Data) -> float:
    """An empty cell adds its fitted count, so only the total of those is needed."""
    observed = data.complete(model.variables).table.margin(model.variables)
    fitted = observed.margin(model.given).weights_at(observed) * probabilities(factors, observed)
    in_empty_cells = max(0.0, observed.total - fitted.sum())
    return float(((observed.weights - fitted) ** 2 / fitted).sum() + in_empty_cells)
