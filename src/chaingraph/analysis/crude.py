"""Each adjusted effect beside the crude one, and those that point opposite ways."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.errors import Error
from chaingraph.families.base import Fit
from chaingraph.families.effects import COLUMNS, FIGURES, Effect, EffectKey, Setting, effect_table
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.notes import Note, inform
from chaingraph.structure.names import Variables

CRUDE = [f"crude_{figure}" for figure in FIGURES]


class Adjustment(NamedTuple):
    """An effect, and that of the same variable alone on the same rows if there is one."""

    adjusted: Effect
    crude: Effect | None
    reversed: bool = False


def adjustments(
    steps: Sequence[Fit[Any]], workspace: Workspace, pooled: Data | None, vcov: str | None
) -> list[Adjustment]:
    """Pair each effect with the crude one.

    Under EM that comes from `pooled` draws, counted as only the people who have both variables.
    """
    completed, paired = Workspace(pooled) if pooled else workspace, []
    for step in steps:
        by_pair: dict[Variables, list[Effect]] = defaultdict(list)
        for effect in step.each_effect():
            by_pair[effect.key.pair].append(effect)
        everyone = completed.on(step.variables)
        for pair, effects in by_pair.items():
            rows = _as_observed(step, pair, everyone, workspace) if step.em else everyone
            paired += beside_crude(effects, _crude_effects(step, pair, rows, vcov))
    return paired


def beside_crude(effects: Sequence[Effect], crude: Sequence[Effect]) -> list[Adjustment]:
    """Pair the effects of one edge with those of the same variable alone."""
    return _with_reversals([Adjustment(effect, _partner(effect, crude)) for effect in effects])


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


def reversals(paired: Sequence[Adjustment], steps: Sequence[Fit[Any]]) -> Iterator[Note]:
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
            yield inform(
                "reversal",
                [key.response],
                variable=key.variable,
                others=adjusted_for[key.response] - {key.variable},
                measure=key.measure.value,
                contrast=str(key.contrast),
                crude=crude.figures[0],
                adjusted=adjusted.figures[0],
                where=map(str, key.where),
            )


def _as_observed(
    step: Fit[Any], pair: Variables, completed: Workspace, observed: Workspace
) -> Workspace:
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


def _with_reversals(edge: Sequence[Adjustment]) -> list[Adjustment]:
    """Mark where the crude effect is against the adjusted one at every setting.

    Each must lie a standard error from no effect. Among several contrasts some flip by chance,
    so there each must lie two.
    """
    opposed: dict[EffectKey, bool] = defaultdict(lambda: True)
    for adjusted, crude, _ in edge:
        opposed[adjusted.key._replace(where=())] &= bool(crude and crude.z * adjusted.z < 0)
    least = 1 if len(opposed) == 1 else 2

    def is_reversed(adjusted: Effect, crude: Effect | None) -> bool:
        clear = crude is not None and min(abs(crude.z), abs(adjusted.z)) > least
        return clear and opposed[adjusted.key._replace(where=())]

    return [
        Adjustment(adjusted, crude, is_reversed(adjusted, crude)) for adjusted, crude, _ in edge
    ]
