"""A fit by EM, put together from the fits of its parts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, NoDesignTestError, TooLargeError
from chaingraph.families.base import Fit, given_names
from chaingraph.families.completing import EmRecord
from chaingraph.families.covariance import Covariance, settled_vcov
from chaingraph.families.effects import locations
from chaingraph.families.protocol import EmStep, FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.complete import DEFAULTS, fit_resolved, variance_of, with_design
from chaingraph.fitting.designed import by_ratio, testable
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.incomplete.data import IncompleteData, em_steps, onward_variables
from chaingraph.fitting.incomplete.goodness import (
    COPIES,
    classes_by_cells,
    goodness_of_fit,
    saturated_steps,
)
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.profiles import profiles
from chaingraph.fitting.incomplete.remarks import ROUGH_QUADRATURE, em_remarks, not_identified
from chaingraph.fitting.incomplete.scores import IncompleteObservations, ObservedPart
from chaingraph.fitting.scoring import dimension_of
from chaingraph.notes import Note, caution
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.results import worded
from chaingraph.structure.chain import AnyModel, Chain, Step, steps_of

_MOST_GENERIC_CELLS = 5000


def fit_incomplete(
    model: AnyModel,
    data: Data,
    settings: FitSettings = DEFAULTS,
    missing: str = "em",
    classes: Classes | None = None,
) -> Fit[AnyModel]:
    """Fit by EM. A step in which no value is hidden has its ordinary fit."""
    classes = classes or Classes()
    classes.check(model)
    model, classes, notes = classes.without_idle(model)
    incomplete = IncompleteData.of(data, model.responses, model.given, missing, classes)
    steps = steps_of(model)
    if missing == "em" and (lacking := [n for n in sorted(model.given) if data.missing(n)]):
        notes.append(caution("given not filled in", lacking))
    if any(
        incomplete.hidden(s.variables, onward)
        for s, onward in zip(steps, onward_variables(steps), strict=True)
    ):
        em_steps(model, data)
        settings = replace(settings, variance=variance_of(model, settings.variance))
        fit = Assembly(model, EmMaximum.of(incomplete, steps), settings).fit(missing)
    else:
        fit = fit_resolved(model, Workspace(data), settings)
    return replace(fit, remarks=[*notes, *fit.remarks])


def tested_fit(
    larger: EmMaximum, smaller: Sequence[Step], vcov: str | None
) -> tuple[Fit[AnyModel], Chain]:
    """Return the larger fit of a test, and the smaller steps as a chain that it can constrain."""
    data = larger.incomplete.data
    low, high = (
        Chain.from_steps(steps, frozenset(data.continuous), frozenset(data.ordinal))
        for steps in (smaller, larger.steps)
    )
    return Assembly(high, larger, FitSettings(vcov=vcov, for_test=True)).fit("em"), low


def em_part(larger: EmMaximum, smaller: Sequence[Step], statistic: float, df: int) -> DesignedPart:
    """Return the test under a design of steps that have this likelihood ratio with `larger`."""
    fit, low = tested_fit(larger, smaller, "robust")
    if not fit.errors.observations:
        raise NoDesignTestError(
            "The larger model has no standard errors, so the design gives no test.",
            "Use a smaller model.",
        )
    return testable(by_ratio(fit.constraints(low), fit.errors.observations, statistic, df))


@dataclass(frozen=True)
class Assembly:
    model: AnyModel
    maximum: EmMaximum
    settings: FitSettings

    def fit(self, missing: str) -> Fit[AnyModel]:
        model, maximum, incomplete = self.model, self.maximum, self.maximum.incomplete
        information = self._identified
        latent = tuple(incomplete.classes.sizes)
        unidentified = information.unidentified if information else self._never_identified or None
        has_profiles = bool(latent) and not self.settings.for_test
        record = EmRecord(
            missing=missing,
            latent=latent,
            incomplete=incomplete.data.n - incomplete.people_with(model.variables),
            history=self._history,
            refinements=maximum.refinements,
            unidentified=unidentified,
            unseen=tuple(incomplete.unseen(maximum.steps)),
            starts=max((tuple(result.starts) for result in maximum.results), key=len),
            profiles=profiles(maximum, information, self._errors()) if has_profiles else None,
        )
        steps = [self._step(index, record) for index in range(len(maximum.steps))]
        test, untested = None, list[Note]()
        if not self.settings.for_test:
            variance = self.settings.variance
            test, untested = goodness_of_fit(model, maximum, unidentified, variance, self.places)
        fit: Fit[Any] = steps[0]
        if isinstance(model, Chain):
            fit = chain_fit(model, steps, incomplete.data)
            fit = replace(fit, n=incomplete.data.n, remarks=[], errors=self._errors())
        settled = all(
            result.ascent.converged and result.error <= ROUGH_QUADRATURE
            for result in maximum.results
        )
        fit = replace(
            fit,
            loglik=maximum.loglik,
            converged=fit.converged and settled,
            test=test,
            data_remarks=incomplete.data.remarks,
            remarks=[
                *incomplete.data.losses,
                *em_remarks(maximum, record, self.information),
                *fit.remarks,
                *untested,
            ],
            em=record,
        )
        if not fit.design:
            return fit
        return with_design(fit, partial(self._against_saturated, steps, fit.df or 0))

    @cached_property
    def information(self) -> Information | Note:
        """The observed information, or a note on why there is none."""
        try:
            information = Information.of(self.maximum, self._hidden_steps, self.places)
        except (TooLargeError, DataError) as error:
            return caution("no information", reason=str(error))
        if self._never_identified > information.unidentified:
            return not_identified(self._never_identified, self.model.variables)
        return information

    @property
    def _identified(self) -> Information | None:
        return None if isinstance(self.information, Note) else self.information

    @cached_property
    def _observations(self) -> IncompleteObservations | None:
        if (information := self._identified) is None:
            return None
        data, whole = self.maximum.incomplete.data, ObservedPart.of(self.maximum, information)
        # Rows that are alike may lie in different clusters, so a design keeps them apart.
        rows = data.table if data.design else self.maximum.incomplete.rows
        return IncompleteObservations(rows, whole, design=data.design)

    def _errors(self) -> Covariance:
        """Return the covariance. Without an information there are no errors of either kind."""
        data, observations = self.maximum.incomplete.data, self._observations
        vcov = settled_vcov(self.settings.vcov, data) if observations else "model"
        return Covariance(vcov, observations, design=data.design.size if data.design else None)

    def _against_saturated(self, steps: Sequence[Fit[Any]], df: int) -> list[DesignedPart]:
        """Return the parts of the test of fit under a design. A complete step has its own."""
        incomplete, models = self.maximum.incomplete, self.maximum.steps
        if incomplete.classes.sizes:
            return classes_by_cells(self.maximum, self._observations)
        data, smaller, larger = incomplete.data, list(models), list(models)
        parts: list[DesignedPart] = []
        largest = saturated_steps(incomplete, models, self.settings.variance)[1]
        for index, step in enumerate(steps):
            if index in self._hidden_steps:
                low = models[index].as_interaction(
                    frozenset(data.continuous), frozenset(data.ordinal)
                )
                if low is None:
                    raise NoDesignTestError("Under EM it needs a model that has brackets.")
                if low != largest[index]:
                    smaller[index], larger[index] = low, largest[index]
            elif step.df and step.test and step.test.designed:
                parts, df = [*parts, *step.test.designed.parts()], df - step.df
        if df > 0:
            maximum = EmMaximum.of(incomplete, larger)
            deviance = max(0.0, 2 * (maximum.loglik - self.maximum.loglik))
            parts.append(em_part(maximum, smaller, deviance, df))
        return parts

    @cached_property
    def _never_identified(self) -> int:
        """How many parameters no table could identify (Goodman 1974). A boundary may hide them."""
        incomplete = self.maximum.incomplete
        names = self.model.variables.difference(incomplete.classes.sizes)
        if (
            not incomplete.classes.sizes
            or incomplete.data.continuous
            or prod(incomplete.data.sizes[n] for n in names) > _MOST_GENERIC_CELLS
        ):
            return 0
        with suppress(TooLargeError, DataError):
            return Information.of(self.maximum.generic(names), self._hidden_steps, {}).unidentified
        return 0

    @cached_property
    def places(self) -> Mapping[str, Location]:
        return locations(self.maximum.incomplete.data, self.model.variables)

    @cached_property
    def _hidden_steps(self) -> list[int]:
        steps, incomplete = self.maximum.steps, self.maximum.incomplete
        return [
            i
            for i, onward in enumerate(onward_variables(steps))
            if incomplete.hidden(steps[i].variables, onward)
        ]

    @property
    def _history(self) -> tuple[float, ...]:
        """The log likelihood at each step of EM, summed over the linked sets of tasks."""
        histories = [result.ascent.history for result in self.maximum.results]
        length = max(map(len, histories))
        return tuple(
            np.sum([np.pad(h, (0, length - len(h)), "edge") for h in histories], axis=0).tolist()
        )

    def _step(self, index: int, record: EmRecord) -> Fit[Any]:
        maximum, incomplete = self.maximum, self.maximum.incomplete
        step, tasks = maximum.steps[index], maximum.by_step[index]
        if index not in self._hidden_steps:
            rows = replace(incomplete.data.complete(step.variables), losses=())
            in_chain = isinstance(self.model, Chain)
            return fit_resolved(step, Workspace(rows), replace(self.settings, in_chain=in_chain))
        shared: dict[str, Any] = {
            "model": step,
            "variables": {
                n: v for n, v in incomplete.data.variables.items() if n in step.variables
            },
            "n": (n := incomplete.people_in(step, tasks[0].onward)),
            "loglik": None,
            "n_params": dimension_of((task.component for task in tasks), incomplete.data),
            "test": None,
            "given_cells": (given_cells := self._given_cells(index)).with_frequencies(
                given_cells.frequencies * n / given_cells.total
            ),
            "errors": self._errors(),
            "data_remarks": [],
            "em": replace(
                record,
                latent=tuple(n for n in record.latent if n in step.variables),
                profiles=None,
                unseen=tuple(
                    gap for gap in record.unseen if step.variables >= {gap.name, gap.other}
                ),
                starts=(),
            ),
        }
        information, observations = self.information, self._observations
        blocks = [] if isinstance(information, Note) else information.blocks
        completed = EmStep(
            fitted=[(maximum.fits[task], maximum.tables[task]) for task in tasks],
            parts=[block.part for block in blocks if block.step == index],
            estimate=worded([information])[0]
            if isinstance(information, Note)
            else information.estimate,
            places=self.places,
            zeros=incomplete.data.zeros,
            pooled=lambda: self._pooled,
            shared=shared,
            register=partial(observations.register, index) if observations else lambda _: None,
        )
        return family_of(step).fit_incomplete(step, completed)

    def _given_cells(self, index: int) -> Table:
        maximum, incomplete = self.maximum, self.maximum.incomplete
        tasks = maximum.by_step[index]
        factors = [factor for task in tasks for factor in maximum.fits[task].factors]
        names = given_names(incomplete.data, maximum.steps[index].given, factors)
        active = incomplete.active(tasks[0].onward)
        if not incomplete.hidden(names, tasks[0].onward):
            return incomplete.rows.take(active).margin(names)
        try:
            completion = maximum.completion([Scope(names, active)])
            return incomplete.as_data(completion.table(len(maximum.fits))).table
        except TooLargeError:
            return self._pooled.complete(maximum.steps[index].variables).table.margin(names)

    @cached_property
    def _pooled(self) -> Data:
        return self.maximum.pooled(COPIES)
