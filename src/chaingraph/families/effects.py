"""Effects as values, and their table in the user's own level names."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import repeat
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import ModelError, listing
from chaingraph.families.intervals import Wald
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.names import Variables

COLUMNS = ["response", "outcome", "variable", "contrast", "where", "measure"]
FIGURES = ["estimate", "lower", "upper"]
MOST_EFFECTS = 100_000


class EffectMeasure(StrEnum):
    ODDS_RATIO = "odds ratio"
    RISK_DIFFERENCE = "risk difference"
    PROBIT_DIFFERENCE = "probit difference"
    MEAN_DIFFERENCE = "mean difference"
    SLOPE = "slope"
    CORRELATION = "correlation"
    RESIDUAL_CORRELATION = "residual correlation"
    RISK_RATIO = "risk ratio"
    RATE_RATIO = "rate ratio"
    MEAN_RATIO = "ratio of means"
    ON_BOUNDARY = "boundary estimate"

    @property
    def is_ratio(self) -> bool:
        return "ratio" in self.value

    @classmethod
    def on_mean(cls, per_unit: bool) -> "EffectMeasure":
        return cls.SLOPE if per_unit else cls.MEAN_DIFFERENCE


class Versus(NamedTuple):
    """One level against the reference."""

    level: Level
    reference: Level

    def __str__(self) -> str:
        return f"{self.level} vs {self.reference}"


class PerStep(NamedTuple):
    """A rise in a continuous variable: of one unit, or of a round `step`."""

    step: float | None = None

    def __str__(self) -> str:
        return "per unit" if self.step is None else f"per {self.step:,g}"


@dataclass(frozen=True)
class Higher:
    """Any higher level of an ordinal response against any lower one."""

    def __str__(self) -> str:
        return "higher vs lower"


class Portion(StrEnum):
    """One of the two regressions of an amount with zeros."""

    AMOUNT = "amount, if any"
    ANY = "any vs none"


class Share(NamedTuple):
    """The probability of one level."""

    level: Level

    def __str__(self) -> str:
        return str(self.level)


@dataclass(frozen=True)
class MeanScore:
    """The mean of the scores of an ordinal response."""

    def __str__(self) -> str:
        return "mean score"


@dataclass(frozen=True)
class PerScore:
    """A rise of 1 in the score of a response, from any level."""

    def __str__(self) -> str:
        return "per unit of score"


Outcome = Versus | Higher | PerScore | Portion | Share | MeanScore | None


class Setting(NamedTuple):
    """The value at which a variable is held."""

    name: str
    value: Level
    continuous: bool

    def __str__(self) -> str:
        if not self.continuous:
            return f"{self.name} = {self.value}"
        return f"{self.name} = {self.value:{'.4g' if abs(float(self.value)) < 1e4 else '.0f'}}"


class EffectKey(NamedTuple):
    """Which comparison an effect is. `label` is the response as its model transforms it."""

    response: str
    label: str
    outcome: Outcome
    variable: str
    contrast: Versus | PerStep | None
    where: tuple[Setting, ...]
    measure: EffectMeasure

    @property
    def pair(self) -> Variables:
        return frozenset([self.response, self.variable])

    @property
    def texts(self) -> tuple[str, ...]:
        """The key as the first columns of `effects()` show it."""
        outcome, contrast = (
            "" if comparison is None else str(comparison)
            for comparison in (self.outcome, self.contrast)
        )
        where = ", ".join(map(str, self.where))
        return self.label, outcome, self.variable, contrast, where, self.measure.value


class Effect(NamedTuple):
    """An estimate with its error and interval. A ratio is held as its log, so 0 is no effect."""

    key: EffectKey
    value: float
    se: float
    low: float
    high: float
    p_value: float
    model_z: float = math.nan  # the estimate in model-based errors, which measures its strength

    @property
    def figures(self) -> tuple[float, float, float]:
        """The estimate and the ends of its interval, on the scale that is shown."""
        if not self.key.measure.is_ratio:
            return self.value, self.low, self.high
        with np.errstate(over="ignore"):
            estimate, lower, upper = np.exp([self.value, self.low, self.high]).tolist()
        return estimate, lower, upper

    @property
    def z(self) -> float:
        """The estimate in standard errors."""
        return self.value / self.se if self.se else math.nan


EffectWalds = Sequence[tuple[Sequence[EffectKey], Wald]]


def effects_of(keys: Sequence[EffectKey], wald: Wald, level: float) -> Iterator[Effect]:
    figures = np.array([wald.values, wald.se, *wald.limits(level), wald.p_values, wald.model_z]).T
    return (Effect(key, *row) for key, row in zip(keys, figures.tolist(), strict=True))


def effect_table(effects: Iterable[Effect]) -> pd.DataFrame:
    """Return the table of `effects()`."""
    rows = [(*effect.key.texts, *effect.figures, effect.se, effect.p_value) for effect in effects]
    figures = [*FIGURES, "se", "p_value"]
    return pd.DataFrame(rows, columns=COLUMNS + figures).astype(dict.fromkeys(figures, float))


def average_table(effects: Sequence[Effect], scale: str) -> pd.DataFrame:
    """Return the table of `average_effects()`, unless no response has the scale asked for."""
    measures = {effect.key.measure for effect in effects}
    if scale == "odds ratio" and measures and EffectMeasure.ODDS_RATIO not in measures:
        raise ModelError("Only a discrete response has odds.", "Use scale='ratio' or 'difference'.")
    if scale == "ratio" and measures and not any(measure.is_ratio for measure in measures):
        raise ModelError("A ratio needs averages that are all above 0.", "Use scale='difference'.")
    return effect_table(effects).drop(columns="where")


def locations(data: Data, names: Collection[str]) -> dict[str, Location]:
    return {name: data.table.location(name) for name in data.continuous if name in names}


@dataclass(frozen=True)
class Settings:
    """The comparisons that show one effect: a row for each contrast at each setting of the rest."""

    variables: Mapping[str, Variable]
    points: Table
    modifiers: Sequence[str]

    @classmethod
    def of(
        cls,
        compared: Sequence[str],
        modifiers: Collection[str],
        variables: Mapping[str, Variable],
        places: Mapping[str, Location],
    ) -> "Settings":
        """Cross the compared variables' non-reference levels with every level of the modifiers.

        A continuous modifier takes its quartiles. It may be a compared variable, if that is curved.
        """
        shown = [name for name in variables if name in modifiers]
        values: dict[str, Sequence[float]] = {}
        for name in [*compared, *shown]:
            if variables[name].is_discrete:
                values[name] = range(1 if name in compared else 0, len(variables[name].labels))
            else:
                values[name] = places[name].quartiles if name in shown else [places[name].mean]
        sizes = {name: len(listed) for name, listed in values.items()}
        what = f"Showing the effect of {listing(compared)}"
        check_size(prod(sizes.values()), what, "Fit fewer interactions.", MOST_EFFECTS)
        grid = Table.full(list(values), sizes)
        columns = {name: np.array(values[name])[codes] for name, codes in grid.columns.items()}
        return cls(variables, Table(columns, grid.frequencies), shown)

    def contrasts(self, name: str) -> list[Versus]:
        """Return the levels of a discrete variable that each row compares."""
        labels = self.variables[name].labels
        return [Versus(labels[code], labels[0]) for code in self.points.columns[name]]

    def keys(
        self,
        response: str,
        variable: str,
        measure: EffectMeasure,
        outcomes: Iterable[Outcome] | None = None,
        label: str | None = None,
    ) -> list[EffectKey]:
        """Return the key of each row."""
        discrete = self.variables[variable].is_discrete
        contrasts: Iterable[Versus | PerStep]
        contrasts = self.contrasts(variable) if discrete else repeat(PerStep())
        places = cell_settings(self.points, self.modifiers, self.variables)
        return [
            EffectKey(response, label or response, outcome, variable, contrast, where, measure)
            for outcome, contrast, where in zip(
                outcomes or repeat(None), contrasts, places, strict=False
            )
        ]


def cell_settings(
    cells: Table, names: Sequence[str], variables: Mapping[str, Variable]
) -> list[tuple[Setting, ...]]:
    """Return the value of each of these variables in each row."""

    def setting(name: str, row: int) -> Setting:
        value, labels = cells.columns[name][row], variables[name].labels
        return Setting(name, labels[value] if labels else float(value), not labels)

    return [tuple(setting(name, row) for name in names) for row in range(len(cells))]


def cell_names(cells: Table, names: Sequence[str], variables: Mapping[str, Variable]) -> list[str]:
    """Return each row as "sex = male, age = 30"."""
    return [", ".join(map(str, row)) for row in cell_settings(cells, names, variables)]
