"""The effects that hold after the search, from regressions that omit nothing that might matter."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import prod
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import Error
from chaingraph.families.averages import Averager, Intervention, Readout, effect_keys
from chaingraph.families.effects import Effect, EffectKey, EffectMeasure, EffectWalds, effects_of
from chaingraph.families.intervals import Wald
from chaingraph.families.model_matrix import evaluate
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import REGRESSION, RegressionFit, is_only_scored
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.graph import Nodewise
from chaingraph.search.adaptive.terms import TermSet
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import FAMILIES, Regression

_MOST_AVERAGED = 200  # people, over whom an effect is averaged where only borrowed terms vary it
_MOST_SETTINGS = 12  # at which one effect is shown, once it varies in more than one way
_LONG_SCALE = 5  # levels
_FAR_FROM_THE_DATA = 100  # a squared Mahalanobis distance, which is about 2 between quartiles
# A knot goes if the response is observed beyond it at less than this multiple of its overall rate.
_SELDOM_SEEN = 0.1
_RETRIES = 2  # with half as many terms, where a regression has no maximum


class Typical(NamedTuple):
    """The clearest average change in a response that goes with one predictor."""

    effect: Effect
    sides: tuple[float, float]  # the two risks or means that it compares
    among: int  # the number of comparisons from which it was taken
    is_curved: bool
    modifiers: Sequence[str]


class Served(NamedTuple):
    """A regression, if it could be fitted, and the predictors whose effects it gives."""

    fit: RegressionFit | None
    targets: Sequence[str]


@dataclass(frozen=True, eq=False)
class Adjusted:
    """One response. `shown` has the terms of its edges, which say how its effects are set out."""

    name: str
    shown: TermSet
    nodewise: Nodewise
    workspace: Workspace

    def regression(self, terms: TermSet) -> Regression:
        family = self.nodewise.growths[self.name].family
        formula = self.nodewise.bank.for_family(family).formula(terms)
        formula = [tuple(map(self._where_observed, term)) for term in formula]
        method = "ml" if family in ("normal", "gamma") else "finite"
        return Regression.from_terms(
            Expression.of(self.name),
            formula,
            None,
            method,
            family=family if family in FAMILIES else None,
        )

    def _where_observed(self, factor: Expression) -> Expression:
        """Drop a spline's knots beyond which the response is seldom seen, as wages are in old age.

        The few people there would decide a whole piece of the curve, and so any average over it.
        """
        if factor.operator != "spline":
            return factor
        sample, (first, *inner, last) = self.nodewise.bank.sample.data, factor.values
        if (observed := sample.observed([self.name])) is None or not observed.any():
            return factor
        values, knots = evaluate(factor.operands[0], sample.table), np.array(inner)[:, None]
        sides = np.array([values < knots, values > knots])
        is_seen = sides[..., observed].mean(axis=2) >= _SELDOM_SEEN * sides.mean(axis=2)
        kept = list(compress(inner, is_seen.all(axis=0)))
        if len(kept) in (0, len(inner)):
            return factor
        return Expression.spline(factor.operands[0], len(kept) + 1, [first, *kept, last])

    def prepare(self) -> None:
        """Fit the regressions behind its average effects."""
        list(self.serving(self.nodewise.candidates(self.name), for_averages=True))

    def effects(self, others: Collection[str]) -> EffectWalds:
        """Return the effects of some predictors, on the scale of the link."""
        served = self.serving(others)
        return [e for fit, targets in served for e in self.effects_in(fit, self._layout, targets)]

    def effects_in(
        self, fit: RegressionFit | None, layout: TermSet, targets: Sequence[str]
    ) -> EffectWalds:
        """Return effects from one regression, at the settings that the terms of a layout have."""
        if fit is None:
            return []
        shown = self.regression(layout | TermSet.lines(targets))
        effects = list(fit.effects_like(shown, self._some_people(fit), targets))
        walds = fit.walds([estimands for _, estimands in effects])
        return [(keys, wald) for (keys, _), wald in zip(effects, walds, strict=True)]

    @cached_property
    def _layout(self) -> TermSet:
        """The terms by which effects are set out. The weakest products are averaged over."""
        terms, gains = TermSet(self.shown.rungs), self.nodewise.growths[self.name].gains
        sizes = self.workspace.data.sizes

        def settings(name: str, terms: TermSet) -> int:
            held = {other for product in terms.products if name in product for other in product}
            quartiles = 3 if terms.rungs[name] and name not in sizes else 1
            return quartiles * prod(sizes.get(other, 3) for other in held - {name})

        for product in sorted(self.shown.products, key=lambda p: (-gains.get(p, 0), sorted(p))):
            wider = terms | TermSet.of(product)
            is_first = not any(product & other for other in terms.products)
            if is_first or all(settings(name, wider) <= _MOST_SETTINGS for name in product):
                terms = wider
        return terms

    def by_level(self, others: Collection[str]) -> Iterator[tuple[str, RegressionFit | None]]:
        """Yield the regression for each predictor's effects, with a rating's levels left free."""
        for fit, targets in self.serving(others):
            for name in targets:
                score, levels = (Expression.score(name),), (Expression.of(name),)
                if (
                    fit
                    and score in fit.model.terms
                    and [*levels] in self.nodewise.bank.ladders[name]
                ):
                    freed = (levels if term == score else term for term in fit.model.terms)
                    yield name, self._fit_of(fit.model.with_terms(freed))
                else:
                    yield name, fit

    def typical(self, others: Collection[str]) -> Iterator[Typical]:
        """Yield one average effect for each of some predictors, if the data determine any."""
        for fit, targets in self.serving(others, for_averages=True):
            if fit is None:
                continue
            data, [model] = self.rows(fit.model).data, fit.mean_models()
            shown = self.regression(self.shown | TermSet.lines(targets))
            varying = [name for name in targets if data.sizes.get(name) != 1]
            changes = [
                Intervention.typical(data.variables[n], data, _is_scale(n, shown, data))
                for n in varying
            ]
            changes = [change for change in changes if not self._is_beyond_reach(fit, change)]
            if not (varying := [change.name for change in changes]):
                continue
            readout = Readout.of(data.variables[self.name], by_level=False)
            averager = Averager(model, data.first_copy(), changes, readout)
            with np.errstate(over="ignore", invalid="ignore"):  # in those that are passed over
                clearness, sides = averager.clearness, averager.sides
            if self.name not in data.sizes:
                # A mean that no one comes near rests on people who are unlike any in the data.
                seen = data.table.profile(self.name)
                clearness[(sides < seen.low).any(axis=1) | (sides > seen.high).any(axis=1)] = np.nan
            owners = np.repeat(varying, [len(c.labels) * len(readout.outcomes) for c in changes])
            usable = (np.flatnonzero((owners == n) & np.isfinite(clearness)) for n in varying)
            if not (
                among := {own[clearness[own].argmax()]: len(own) for own in usable if len(own)}
            ):
                continue
            averages = averager.narrowed(np.array(list(among))).effects("difference")
            effects = effects_of(averages.keys, fit.averaged_wald(averages), 0.95)
            for effect, (place, count) in zip(effects, among.items(), strict=True):
                name, (before, after) = effect.key.variable, sides[place].tolist()
                partners = frozenset[str]().union(*(p for p in self.shown.products if name in p))
                is_curved = name not in data.sizes or _is_scale(name, shown, data)
                is_curved &= bool(self.shown.rungs.get(name))
                if effect.key.measure is EffectMeasure.RISK_DIFFERENCE:
                    effect = effect._replace(low=max(effect.low, -1), high=min(effect.high, 1))
                if effect.se > 0:
                    yield Typical(
                        effect, (before, after), count, is_curved, sorted(partners - {name})
                    )

    def _is_beyond_reach(self, fit: RegressionFit, change: Intervention) -> bool:
        """Say whether near copies of a number leave the effect of moving it alone wide open.

        A link then flattens out where the estimate happens to lie, and hides that doubt.
        """
        equation, sample = fit.equation, self.nodewise.bank.sample.data
        if equation.response.is_normal or change.name in sample.sizes:
            return False
        (places, own), moved = (
            equation.model_matrix.involving(change.name),
            np.zeros(len(equation.basis.scales)),
        )
        people = self._some_people(fit)
        low, high = (
            people.with_columns({change.name: np.full(len(people), v)}) for v in change.values
        )
        moved[places] = (own.matrix(high) - own.matrix(low)).mean(axis=0)
        working = equation.basis.working(moved[None])
        variance = equation.estimate.variance(equation.response.lift(working, 0))[0]
        return bool((working**2).sum() > _FAR_FROM_THE_DATA and variance > 1)

    def explained(self, others: Collection[str]) -> float:
        """Return the share of the squared error that some predictors remove."""
        others = [name for name in self.nodewise.predictors[self.name] if name in others]
        if not others:
            return 0.0
        own = self.nodewise.growths[self.name].terms.within(others)
        if not (fit := self.fitted(own | TermSet.lines(others))):
            return math.nan
        [model], rows = fit.mean_models(), self.rows(fit.model).data.table
        readout, name = Readout.of(model.variable, False).matrix, self.name
        if model.variable.is_discrete:
            mean = rows.profile(name).counts @ readout / rows.total
        else:
            mean = np.array([rows.location(name).mean])

        def squared_errors(block: Table) -> Floats:
            observed = block.columns[name]
            observed = readout[observed] if model.variable.is_discrete else observed[:, None]
            predictors = model.model_matrix.matrix(block) @ model.matrix
            guesses = model.inverse_link(predictors, readout)[0], mean
            return np.array(
                [block.frequencies @ ((observed - g) ** 2).sum(axis=1) for g in guesses]
            )

        left, whole = rows.fold(squared_errors)
        return float(max(0.0, 1 - left / whole))

    def averages(self, others: Collection[str], scale: str) -> EffectWalds:
        """Return the average effects of some predictors. A rating has one, unless it needs more."""
        listed = []
        for fit, targets in self.serving(others, for_averages=True):
            if (key := (scale, *targets)) not in self._averages:
                self._averages[key] = self._averaged(fit, targets, scale)
            listed.append(self._averages[key])
        return listed

    def _averaged(
        self, fit: RegressionFit | None, targets: Sequence[str], scale: str
    ) -> tuple[Sequence[EffectKey], Wald]:
        data = self.rows(fit.model if fit else self.regression(TermSet.lines(targets))).data
        shown = self.regression(self.shown | TermSet.lines(targets))
        interventions = [
            Intervention.of(data.variables[name], data, is_only_scored(name, shown, data.variables))
            for name in targets
            if data.sizes.get(name) != 1
        ]
        readout = Readout.of(data.variables[self.name], by_level=scale == "odds ratio")
        if fit and interventions:
            [model] = fit.mean_models()
            averages = Averager(model, data.first_copy(), interventions, readout).effects(scale)
            return averages.keys, fit.averaged_wald(averages)
        keys = effect_keys(
            self.name,
            self.name,
            interventions,
            readout,
            scale if readout.are_chances else "difference",
        )
        return keys, Wald(*np.full((2, len(keys)), np.nan))

    @cached_property
    def _averages(self) -> dict[tuple[str, ...], tuple[Sequence[EffectKey], Wald]]:
        return {}

    def serving(self, others: Collection[str], for_averages: bool = False) -> Iterator[Served]:
        """Yield the regressions that give the effects of some predictors."""
        nodewise, left_out = self.nodewise, self._open_products if for_averages else frozenset()
        groups = [tuple(nodewise.predictors[self.name]), *zip(nodewise.partners[self.name])]
        for group in (group for group in groups if any(name in others for name in group)):
            if (key := (group, left_out)) not in self._served:
                shown = replace(self.shown, products=self.shown.products - left_out)
                self._served[key] = self._regressions_for(group, shown)
            for fit, targets in self._served[key]:
                if wanted := [name for name in targets if name in others]:
                    yield Served(fit, wanted)

    @cached_property
    def _served(self) -> dict[tuple[tuple[str, ...], frozenset[Variables]], list[Served]]:
        return {}

    @cached_property
    def _open_products(self) -> frozenset[Variables]:
        """Those of a table that have an empty cell, in which an average would need a value."""
        regressand, sizes = self.nodewise.regressand(self.name), self.workspace.data.sizes
        tabled = self.shown.products - self.nodewise.growths[self.name].terms.products
        return frozenset(
            p for p in tabled if p <= sizes.keys() and not regressand.fewest_at(sorted(p))
        )

    def _regressions_for(self, group: Sequence[str], shown: TermSet) -> list[Served]:
        regressand = self.nodewise.regressand(self.name)
        own = self.nodewise.growths[self.name].terms | shown
        capacity = regressand.fitting_capacity if regressand.varies else 0
        served, pending = list[Served](), list(group)
        for attempt in range(_RETRIES + 1):
            wanted, pending = pending, []
            for terms, targets in self.nodewise.adjustments(
                regressand, own, capacity >> attempt, wanted
            ):
                fit = self.fitted(terms)
                if attempt < _RETRIES and not (fit and fit.converged):
                    pending += targets
                else:
                    served.append(Served(fit, targets))
        return served

    def rows(self, model: Regression) -> Workspace:
        return self.workspace.on(model.variables).of_responses(model.responses)

    def _some_people(self, fit: RegressionFit) -> Table:
        """Return a few of those who have the response. Others may lie far outside its curves."""
        data = self.rows(fit.model).data
        if not self.workspace.data.imputations:  # its own rows may not be in memory
            data = self.nodewise.bank.sample.data.keeping(data.variables)
        return data.table.take(slice(None, None, max(1, len(data.table) // _MOST_AVERAGED)))

    def fitted(self, terms: TermSet) -> RegressionFit | None:
        return self._fit_of(self.regression(terms))

    def _fit_of(self, model: Regression) -> RegressionFit | None:
        settings = FitSettings(vcov=self.nodewise.rules.vcov, with_test_of_fit=False)
        if model not in self._fits:
            try:
                self._fits[model] = REGRESSION.fit(model, self.rows(model), settings)
            except Error:  # its effects are then shown as ones that the data do not determine
                self._fits[model] = None
        return self._fits[model]

    @cached_property
    def _fits(self) -> dict[Regression, RegressionFit | None]:
        return {}


def _is_scale(name: str, shown: Regression, data: Data) -> bool:
    """Say whether two levels can stand for a variable: it is a trend, or a rating with many."""
    is_long = data.variables[name].ordinal and data.sizes[name] >= _LONG_SCALE
    return is_long or is_only_scored(name, shown, data.variables)
