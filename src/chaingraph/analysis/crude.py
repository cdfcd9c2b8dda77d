"""Each adjusted effect beside the crude one, and those that point opposite ways."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.analysis.round_steps import per_step, scaled_to_step
from chaingraph.data.dataset import Data
from chaingraph.errors import Error, SourceError
from chaingraph.families.base import Fit
from chaingraph.families.effects import (
    COLUMNS,
    FIGURES,
    Effect,
    EffectKey,
    EffectMeasure,
    Setting,
    effect_table,
)
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.regression import REGRESSION
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.notes import Note, inform
from chaingraph.numerics.tables.table import Location
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.terms import TermSet
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables

CRUDE = [f"crude_{figure}" for figure in FIGURES]
_NEGLIGIBLE = 0.02  # a log ratio, or a difference in standard deviations, for a round step


class Adjustment(NamedTuple):
    """An effect, and that of the same variable alone if the data determine it."""

    adjusted: Effect
    crude: Effect | None
    reversed: bool = False

    def per_step(self, places: Mapping[str, Location]) -> "Adjustment":
        """Return both effects for the same round step, or else both per unit."""
        adjusted = per_step(self.adjusted, places)
        if adjusted.key == self.adjusted.key:
            return self
        return self._replace(
            adjusted=adjusted, crude=self.crude and scaled_to_step(self.crude, places)
        )


def adjustments(
    steps: Sequence[Fit[Any]], workspace: Workspace, pooled: Data | None, vcov: str | None
) -> list[Adjustment]:
    """Pair each effect with the crude one.

    Under EM that comes from `pooled` draws, counted as only the people who have both variables.
    """
    completed, paired = Workspace(pooled) if pooled else workspace, []
    for step in steps:
        everyone = completed.on(step.variables)
        for pair, effects in by_edge(step).items():
            rows = _as_observed(step, pair, everyone, workspace) if step.em else everyone
            paired += beside_crude(effects, _crude_effects(step, pair, rows, vcov), step.locations)
    return paired


def by_edge(fit: Fit[Any]) -> dict[Variables, list[Effect]]:
    """Return the effects of each edge. Unlike `effects_by_pair`, raise if they cannot be found."""
    effects: dict[Variables, list[Effect]] = defaultdict(list)
    for effect in fit.each_effect():
        effects[effect.key.pair].append(effect)
    return effects


def crude_after_search(source: Adjusted, other: str) -> list[Effect]:
    """Return the effects of one predictor alone, among the people observed on both variables.

    A number enters as a straight line. The curve that the search chose, like an imputed value,
    would bring in the other variables.
    """
    if other in source.workspace.data.sizes:  # a rating keeps the contrasts of the adjusted effect
        model = source.regression(source.shown.within([other]) | TermSet.lines([other]))
    else:
        model = source.regression(TermSet.lines([other])).with_terms([(), (Expression.of(other),)])
    settings = FitSettings(vcov=source.nodewise.rules.vcov, with_test_of_fit=False)
    try:
        rows = source.rows(model).of_responses([other])
        return list(REGRESSION.fit(model, rows, settings).each_effect())
    except SourceError:
        raise
    except Error:  # they are then shown as figures that the data do not determine
        return []


def beside_crude(
    effects: Sequence[Effect], crude: Sequence[Effect], places: Mapping[str, Location]
) -> list[Adjustment]:
    """Pair the effects of one edge with those of the same variable alone."""
    paired = [Adjustment(effect, _partner(effect, crude)) for effect in effects]
    return _with_reversals(paired, places)


def adjustment_table(paired: Sequence[Adjustment]) -> pd.DataFrame:
    """Return the table of `Analysis.edges`."""
    table = effect_table(row.adjusted for row in paired)
    crude = np.reshape(
        [row.crude.figures if row.crude else [np.nan] * 3 for row in paired], (-1, 3)
    )
    for place, (name, column) in enumerate(zip(CRUDE, crude.T, strict=True), start=len(COLUMNS)):
        table.insert(place, name, column)
    table.insert(len(COLUMNS) + 6, "reversed", np.array([row.reversed for row in paired], bool))
    return table


def reversals(
    paired: Sequence[Adjustment],
    steps: Sequence[Fit[Any]],
    places: Mapping[str, Location],
    called: Callable[[str], str],
) -> Iterator[Note]:
    """Yield a note for each edge whose crude effect points the other way."""
    adjusted_for = {
        name: frozenset(step.variables) - {name} if step.adjusted else step.model.adjacency[name]
        for step in steps
        for name in step.model.responses
    }
    told = set[Variables]()
    for adjusted, crude, is_reversed in paired:
        if crude and is_reversed and (key := adjusted.key).pair not in told:
            told.add(key.pair)
            before, after = (scaled_to_step(effect, places) for effect in (crude, adjusted))
            yield inform(
                "reversal",
                [called(key.response)],
                variable=called(key.variable),
                others=map(called, sorted(adjusted_for[key.response] - {key.variable})),
                measure=key.measure.value,
                contrast=str(after.key.contrast),
                crude=before.figures[0],
                adjusted=after.figures[0],
                where=(str(held._replace(name=called(held.name))) for held in key.where),
            )


def _as_observed(
    step: Fit[Any], pair: Variables, completed: Workspace, observed: Workspace
) -> Workspace:
    """Return the completed rows, weighted down to the number of people who have both values."""
    assert step.em
    both, table = observed.on(pair), completed.data.table
    # Draws at a level where a variable is never observed would be inventions.
    if step.design or any(gap.name in pair for gap in step.em.unseen):
        return both
    share = min(1, both.data.n / completed.data.n)
    return Workspace(
        replace(completed.data, table=table.with_frequencies(table.frequencies * share))
    )


def _crude_effects(
    step: Fit[Any], pair: Variables, rows: Workspace, vcov: str | None
) -> list[Effect]:
    model = family_of(step.model).alone(step.model, pair)
    try:
        return list(fit_resolved(model, rows, FitSettings(vcov=vcov)).each_effect())
    except Error:
        return []


def _partner(adjusted: Effect, crude: Sequence[Effect]) -> Effect | None:
    """Return the crude effect at the same setting: a curve has one per quartile, a line one."""

    def is_held(setting: Setting) -> bool:
        return any(
            other.name == setting.name
            and math.isclose(float(other.value), float(setting.value), rel_tol=5e-4)
            for other in adjusted.key.where
        )

    alike = (e for e in crude if e.key._replace(where=()) == adjusted.key._replace(where=()))
    return next((effect for effect in alike if all(map(is_held, effect.key.where))), None)


def _with_reversals(edge: Sequence[Adjustment], places: Mapping[str, Location]) -> list[Adjustment]:
    """Mark where the crude effect is against the adjusted one at every setting.

    Neither may be negligible, and each must lie a standard error from no effect. Among several
    contrasts some flip by chance, so there each must lie two.
    """
    opposed: dict[EffectKey, bool] = defaultdict(lambda: True)
    for adjusted, crude, _ in edge:
        opposed[adjusted.key._replace(where=())] &= bool(crude and crude.z * adjusted.z < 0)
    least = 1 if len(opposed) == 1 else 2

    def is_clear(effect: Effect) -> bool:
        return abs(effect.z) > least and _size(effect, places) >= _NEGLIGIBLE

    def is_reversed(adjusted: Effect, crude: Effect | None) -> bool:
        is_opposed = opposed[adjusted.key._replace(where=())]
        return is_opposed and crude is not None and is_clear(crude) and is_clear(adjusted)

    return [
        Adjustment(adjusted, crude, is_reversed(adjusted, crude)) for adjusted, crude, _ in edge
    ]


def _size(effect: Effect, places: Mapping[str, Location]) -> float:
    """Return the size of an effect, free of the units of both variables."""
    size, response = abs(scaled_to_step(effect, places).value), places.get(effect.key.response)
    is_on_mean = effect.key.measure in (EffectMeasure.SLOPE, EffectMeasure.MEAN_DIFFERENCE)
    return size / response.spread if is_on_mean and response and response.spread else size
