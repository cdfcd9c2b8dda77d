"""A fit by EM, put together from the fits of its parts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError, listing
from chaingraph.families.base import Fit, given_names
from chaingraph.families.completing import EmRecord
from chaingraph.families.effects import locations
from chaingraph.families.interaction.cluster import Cluster, united
from chaingraph.families.interaction.coupled import CoupledDensity
from chaingraph.families.interaction.estimates import Estimates
from chaingraph.families.interaction.fit import InteractionFit, has_estimates, piece_remarks
from chaingraph.families.regression.equation import Solved
from chaingraph.families.regression.fit import RegressionFit, fit_regression
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.complete import fit_resolved, variance_of
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.incomplete.em import dimension
from chaingraph.fitting.incomplete.goodness import COPIES, goodness_of_fit
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.profiles import profiles
from chaingraph.fitting.incomplete.remarks import ROUGH_QUADRATURE, em_remarks, not_identified
from chaingraph.fitting.incomplete.sample import Sample, check_links, reaches, scored_steps
from chaingraph.fitting.resolve import AnyModel
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.tables.condensing import stand_ins
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression

_MOST_GENERIC_CELLS = 5000


def fit_incomplete(
    model: AnyModel,
    data: Data,
    variance: str | None = None,
    missing: str = "em",
    classes: Classes | None = None,
) -> Fit[AnyModel]:
    """Fit by EM. A step in which no value is hidden has its ordinary fit."""
    classes = classes or Classes()
    check_links(scored_steps(model), data)
    classes.check(model)
    model, classes, notes = classes.without_idle(model)
    sample = Sample.of(data, model.responses, model.given, missing, classes)
    steps = scored_steps(model)
    if missing == "em" and (lacking := [n for n in sorted(model.given) if data.missing(n)]):
        notes.append(
            f"EM does not fill in {listing(lacking)}, which the model only conditions on. To keep "
            "those people, model it in an earlier step of a chain."
        )
    if any(
        sample.hidden(s.variables, reach) for s, reach in zip(steps, reaches(steps), strict=True)
    ):
        fit = Assembly(model, EmMaximum.of(sample, steps), variance_of(model, variance)).fit(
            missing
        )
    else:
        fit = fit_resolved(model, data, variance)
    return replace(fit, remarks=[*notes, *fit.remarks])


@dataclass(frozen=True)
class Assembly:
    model: AnyModel
    maximum: EmMaximum
    variance: str | None

    def fit(self, missing: str) -> Fit[AnyModel]:
        model, maximum, sample = self.model, self.maximum, self.maximum.sample
        information = None if isinstance(self.information, str) else self.information
        latent = tuple(sample.classes.sizes)
        record = EmRecord(
            missing=missing,
            latent=latent,
            incomplete=sample.data.n - sample.people_with(model.variables),
            history=self._history,
            refinements=maximum.refinements,
            unidentified=information.unidentified
            if information
            else self._never_identified or None,
            unseen=tuple(sample.unseen(maximum.steps)),
            starts=max((tuple(climb.starts) for climb in maximum.climbs), key=len),
            profiles=profiles(maximum, information) if latent else None,
        )
        steps = [self._step(index, record) for index in range(len(maximum.steps))]
        test, untested = goodness_of_fit(
            model, maximum, record.unidentified, self.variance, self.places
        )
        fit: Fit[Any] = steps[0]
        if isinstance(model, Chain):
            fit = replace(chain_fit(model, steps, sample.data), n=sample.data.n, remarks=[])
        settled = all(c.ascent.converged and c.error <= ROUGH_QUADRATURE for c in maximum.climbs)
        return replace(
            fit,
            loglik=maximum.loglik,
            converged=fit.converged and settled,
            test=test,
            data_notes=sample.data.reading_notes,
            remarks=[
                *sample.data.losses,
                *em_remarks(maximum, record, self.information),
                *fit.remarks,
                *untested,
            ],
            em=record,
        )

    @cached_property
    def information(self) -> Information | str:
        """Or the reason why there is none."""
        try:
            found = Information.of(self.maximum, self._hidden_steps, self.places)
        except (TooLargeError, DataError) as error:
            return f"There are no standard errors, and no check of identifiability. {error}"
        return (
            not_identified(self._never_identified, self.model.variables)
            if self._never_identified > found.unidentified
            else found
        )

    @cached_property
    def _never_identified(self) -> int:
        """What no table could identify (Goodman 1974). An estimate on a boundary may hide it."""
        sample = self.maximum.sample
        names = self.model.variables.difference(sample.classes.sizes)
        if (
            not sample.classes.sizes
            or sample.data.continuous
            or prod(sample.data.sizes[n] for n in names) > _MOST_GENERIC_CELLS
        ):
            return 0
        with suppress(TooLargeError, DataError):
            return Information.of(self.maximum.generic(names), self._hidden_steps, {}).unidentified
        return 0

    @cached_property
    def places(self) -> Mapping[str, Location]:
        return locations(self.maximum.sample.data, self.model.variables)

    @cached_property
    def _hidden_steps(self) -> list[int]:
        steps, sample = self.maximum.steps, self.maximum.sample
        return [
            i for i, reach in enumerate(reaches(steps)) if sample.hidden(steps[i].variables, reach)
        ]

    @property
    def _history(self) -> tuple[float, ...]:
        """The sum over the linked sets, each of which rests once it is done."""
        histories = [climb.ascent.history for climb in self.maximum.climbs]
        length = max(map(len, histories))
        return tuple(
            np.sum([np.pad(h, (0, length - len(h)), "edge") for h in histories], axis=0).tolist()
        )

    def _step(self, index: int, record: EmRecord) -> Fit[Any]:
        maximum, sample = self.maximum, self.maximum.sample
        step, tasks = maximum.steps[index], maximum.by_step[index]
        if index not in self._hidden_steps:
            rows = replace(sample.data.complete(step.variables), losses=())
            return fit_resolved(step, rows, self.variance)
        shared: dict[str, Any] = {
            "model": step,
            "variables": {n: v for n, v in sample.data.variables.items() if n in step.variables},
            "n": (n := sample.people_in(step, tasks[0].reach)),
            "loglik": None,
            "n_params": sum(dimension(task.part, sample.data) for task in tasks),
            "test": None,
            "strata": (strata := self._strata(index)).weighted(strata.weights * n / strata.total),
            "data_notes": [],
            "em": replace(
                record,
                latent=tuple(n for n in record.latent if n in step.variables),
                profiles=None,
                unseen=tuple(
                    own for own in record.unseen if step.variables >= {own.name, own.other}
                ),
                starts=(),
            ),
        }
        return (
            self._interaction(index, step, shared)
            if isinstance(step, Model)
            else self._regression(index, step, shared)
        )

    def _strata(self, index: int) -> Table:
        maximum, sample = self.maximum, self.maximum.sample
        tasks = maximum.by_step[index]
        factors = [factor for task in tasks for factor in maximum.fits[task].factors]
        names = given_names(sample.data, maximum.steps[index].given, factors)
        active = sample.active(tasks[0].reach)
        if not sample.hidden(names, tasks[0].reach):
            return sample.rows.take(active).margin(names)
        try:
            completion = maximum.completion([Scope(names, active)])
            return sample.as_data(completion.table(len(maximum.fits))).table
        except TooLargeError:
            return self._pooled.complete(maximum.steps[index].variables).table.margin(names)

    @cached_property
    def _pooled(self) -> Data:
        return self.maximum.pooled(COPIES)

    def _regression(self, index: int, step: Regression, shared: dict[str, Any]) -> RegressionFit:
        [task] = self.maximum.by_step[index]
        solved = self.maximum.fits[task]
        assert isinstance(solved, Solved)
        fit = fit_regression(solved.problem.model, self.maximum.tables[task], solved)
        estimate, count = fit.equation.estimate, len(fit.equation.estimate.values)
        if isinstance(self.information, str):
            estimate = replace(estimate, covariance=estimate.covariance * np.nan)
        else:
            estimate = self.information.estimate(
                [b for b in self.information.blocks if b.step == index]
            )
            # As without EM, a linear regression has the unbiased variance.
            scale = (
                1
                if fit.variance is None
                else shared["n"] / max(1, shared["n"] - fit.equation.basis.rank)
            )
            estimate = estimate.first(count, scale)
        return replace(
            fit,
            **shared,
            remarks=[*step.remarks, *fit.remarks],
            equation=replace(fit.equation, estimate=estimate),
            places={name: self.places[name] for name in fit.places},
        )

    def _interaction(self, index: int, step: Model, shared: dict[str, Any]) -> InteractionFit:
        maximum, information = self.maximum, self.information
        own = {
            task: fit
            for task in maximum.by_step[index]
            if not isinstance(fit := maximum.fits[task], Solved)
        }
        fits = list(own.values())
        if isinstance(information, str):
            density = CoupledDensity([], information)
        else:
            blocks = [block for block in information.blocks if block.step == index]
            parts = [
                replace(
                    b.cluster, strata=stand_ins(b.cluster.strata), known=information.estimate([b])
                )
                for b in blocks
                if b.cluster
            ]
            density = CoupledDensity(parts, information.estimate(blocks))
        if len(density.parts) == 1:
            [whole] = density.parts
        else:
            whole = Cluster.of(
                fits, united(fits), self._pooled.complete(step.variables), self.places
            )
            known = "Under EM this model is too large to list its moments. See `mean`."
            whole = replace(whole, strata=stand_ins(whole.strata), known=known)
        remarks = [
            n
            for task, fit in own.items()
            for n in piece_remarks(step, [fit], maximum.tables[task])
            if not (shared["em"].latent and n.startswith("Empty"))
        ]
        return InteractionFit(
            **shared,
            converged=all(map(has_estimates, fits)),
            factors=[factor for fit in fits for factor in fit.factors],
            remarks=list(dict.fromkeys(remarks)),
            estimates=Estimates(
                step, shared["variables"], density, self.places, maximum.sample.data.zeros
            ),
            whole=whole,
        )
