"""Standardisation: a variable is set for everyone, and the predictions are averaged.

The error of an average has two parts: that of the fit, by the delta method, and that of having
these people to average over.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logit

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.families.effects import (
    EffectKey,
    EffectMeasure,
    MeanScore,
    Outcome,
    PerStep,
    Share,
    Versus,
)
from chaingraph.families.linearisation import plain_variances
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.model_matrix import ModelMatrix
from chaingraph.families.parts import Estimands, Gradient, Part
from chaingraph.families.sandwich import Observations, Sandwich
from chaingraph.numerics.arrays import Floats, Ints, multiplied
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.links import identity
from chaingraph.numerics.tables.table import Table, added

SCALES = ("difference", "ratio", "odds ratio")
_MOST_LEVELS_PAIRED = 8
_STEP = 1e-5  # of a variable's spread, to each side, for a derivative
_VANISHED = 1e-6  # an average this small beside the other is on its way to 0
_NUMBERS_AT_ONCE = 4_000_000
ON_SCALE: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "difference": (np.positive, np.ones_like),
    "ratio": (np.log, np.reciprocal),
    "odds ratio": (logit, lambda p: 1 / (p * (1 - p))),
}


class Intervention(NamedTuple):
    """The values to which one variable is set in turn or, if it is `nudged`, by which it moves.

    Each row of `contrasts` combines the averages under those values into one figure.
    """

    name: str
    values: Floats | Ints
    contrasts: Floats
    labels: Sequence[Versus | PerStep]
    nudged: bool = False

    @classmethod
    def of(cls, variable: Variable, data: Data, per_step: bool = False) -> "Intervention":
        """Return the comparisons of levels with the first, or the slope in a number or a score."""
        name, labels = variable.name, variable.labels
        if not variable.is_discrete:
            step = _STEP * (data.table.location(name).spread or 1.0)
            slope = np.array([[-1, 1]]) / (2 * step)
            return cls(name, np.array([-step, step]), slope, [PerStep()], nudged=True)
        codes = np.arange(len(labels))
        if per_step and len(labels) > 2:
            # The slope of the line through the averages, by the people at each level.
            people, scores = data.people(name), np.array(variable.scores)
            centred = scores - np.average(scores, weights=people)
            return cls(name, codes, (people * centred)[None] / (people @ centred**2), [PerStep()])
        contrasts = np.hstack([-np.ones((len(labels) - 1, 1)), np.eye(len(labels) - 1)])
        return cls(name, codes, contrasts, [Versus(level, labels[0]) for level in labels[1:]])

    @classmethod
    def typical(cls, variable: Variable, data: Data, is_trend: bool) -> "Intervention":
        """Return the comparisons of levels or, for a number or a trend, that of its quartiles."""
        name, labels, change = variable.name, variable.labels, np.array([[-1.0, 1.0]])
        if not variable.is_discrete:
            low, high = _round_quartiles(data.table, name)
            return cls(name, np.array([low, high]), change, [Versus(high, low)])
        if not is_trend and len(labels) > _MOST_LEVELS_PAIRED:
            return cls.of(variable, data)
        if not is_trend:  # the first level may lie between two that differ
            pairs, each = list(combinations(range(len(labels)), 2)), np.eye(len(labels))
            contrasts = np.array([each[later] - each[earlier] for earlier, later in pairs])
            named = [Versus(labels[later], labels[earlier]) for earlier, later in pairs]
            return cls(name, np.arange(len(labels)), contrasts, named)
        codes = np.searchsorted(data.people(name).cumsum() / data.table.total, [0.25, 0.75])
        codes = codes if codes[0] < codes[1] else np.array([0, len(labels) - 1])
        return cls(name, codes, change, [Versus(labels[codes[1]], labels[codes[0]])])


def _round_quartiles(rows: Table, name: str) -> tuple[float, float]:
    """Return two values that many people lie between, with few digits, within the range."""
    place, profile = rows.location(name), rows.profile(name)
    low, high = place.quartiles[0], place.quartiles[-1]
    if not low < high:  # most people share one value
        low, high = place.mean - place.spread, place.mean + place.spread
    digits = 1 - math.floor(math.log10(high - low)) if low < high else 0
    low, high = np.clip([round(low, digits), round(high, digits)], profile.low, profile.high)
    return float(low), float(high)


class Readout(NamedTuple):
    """What is averaged of a response. A column of `matrix` weighs its levels into one outcome."""

    outcomes: Sequence[Outcome]
    matrix: Floats
    are_chances: bool

    @classmethod
    def of(cls, variable: Variable, by_level: bool) -> "Readout":
        labels = variable.labels
        if not labels:
            return cls([None], np.ones((1, 1)), False)
        if len(labels) == 2:
            return cls([Versus(labels[1], labels[0])], np.eye(2)[:, 1:], True)
        if variable.ordinal and not by_level:
            return cls([MeanScore()], np.array(variable.scores)[:, None], False)
        return cls(list(map(Share, labels)), np.eye(len(labels)), True)


def effect_keys(
    response: str, label: str, interventions: Sequence[Intervention], readout: Readout, scale: str
) -> list[EffectKey]:
    """Return the key of each contrast of each intervention, for each outcome."""

    def measure(per_unit: bool) -> EffectMeasure:
        if scale == "odds ratio":
            return EffectMeasure.ODDS_RATIO
        if readout.are_chances:
            return EffectMeasure.RISK_RATIO if scale == "ratio" else EffectMeasure.RISK_DIFFERENCE
        return EffectMeasure.MEAN_RATIO if scale == "ratio" else EffectMeasure.on_mean(per_unit)

    return [
        EffectKey(
            response, label, outcome, name, contrast, (), measure(isinstance(contrast, PerStep))
        )
        for name, _, _, contrasts, _ in interventions
        for contrast in contrasts
        for outcome in readout.outcomes
    ]


class Averages(NamedTuple):
    """Figures that are made of averages, with the variance that the people averaged over add."""

    keys: list[EffectKey]
    estimands: Estimands
    sampling: Floats


@dataclass(frozen=True)
class Averager:
    """One response, under each value of some interventions, over rows that are complete."""

    model: MeanModel
    data: Data
    interventions: Sequence[Intervention]
    readout: Readout
    only: Ints | slice = field(default_factory=lambda: slice(None))  # of the contrasts

    def narrowed(self, only: Ints) -> "Averager":
        """Return the averager of some contrasts, whose errors cost less than those of all."""
        narrow = replace(self, only=only)
        narrow.__dict__["_totals"] = self._totals
        return narrow

    @property
    def clearness(self) -> Floats:
        """Each difference over its model-based error, or NaN if it has none."""
        (means, jacobian), contrasts = self._totals, self._contrasts
        estimands = self.model.estimands(("averages",), contrasts @ means, contrasts @ jacobian)
        errors = np.sqrt(estimands.model_variances)
        return np.asarray(np.abs(estimands.values) / np.where(errors > 0, errors, np.nan))

    def effects(self, scale: str) -> Averages:
        """Return the contrasts on this scale or, if the response lacks it, on the nearest."""
        means, readout, model = self._totals[0], self.readout, self.model
        if scale == "odds ratio" and not readout.are_chances:
            scale = "ratio"
        if scale == "ratio" and not (means > 0).all():
            scale = "difference"
        keys = effect_keys(model.variable.name, model.label, self.interventions, readout, scale)
        keys = [keys[place] for place in np.arange(len(keys))[self.only]]
        averages = self.combined(keys, scale)
        if model.on_boundary:
            keys = [key._replace(measure=EffectMeasure.ON_BOUNDARY) for key in keys]
            blank = replace(averages.estimands, values=np.full(len(keys), np.nan))
            return averages._replace(keys=keys, estimands=blank)
        if scale == "difference":
            return averages
        # Where nobody at a level has the outcome, the ratio has no finite estimate.
        values, raw = averages.estimands.values, self._contrasts @ ON_SCALE[scale][0](means)
        unbounded = np.isnan(values) & (np.abs(raw) > -math.log(_VANISHED))
        values = np.where(unbounded, np.copysign(np.inf, raw), values)
        return averages._replace(estimands=replace(averages.estimands, values=values))

    def combined(self, keys: list[EffectKey], scale: str) -> Averages:
        """Return each row of the interventions' contrasts, of the averages on a scale."""
        (means, jacobian), (function, derivative) = self._totals, ON_SCALE[scale]
        with np.errstate(divide="ignore", invalid="ignore"):
            values, by_mean = self._contrasts @ function(means), self._contrasts * derivative(means)
        estimands = self.model.estimands(("averages",), values, np.nan_to_num(by_mean) @ jacobian)
        return Averages(keys, estimands, self._sampling(np.nan_to_num(by_mean)))

    @property
    def sides(self) -> Floats:
        """The two averages that each contrast of levels compares, in a row for each."""
        contrasts, means = self._contrasts, self._totals[0]
        return np.column_stack([(contrasts < 0) @ means, (contrasts > 0) @ means])

    @property
    def has_chances_inside(self) -> bool:
        """Whether every average lies clear of 0 and 1."""
        return bool((np.abs(self._totals[0] - 0.5) < 0.5 - _VANISHED).all())

    @cached_property
    def _contrasts(self) -> Floats:
        contrasts = block_diag(*(intervention.contrasts for intervention in self.interventions))
        return np.asarray(np.kron(contrasts, np.eye(len(self.readout.outcomes))))[self.only]

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """The averages by value and outcome, and their derivatives by the coefficients."""
        predictor = Predictor(self.model, self.interventions, self.readout.matrix)
        means, jacobian = self.data.table.fold(predictor.totals)
        return means / self.data.table.total, jacobian / self.data.table.total

    def _sampling(self, by_mean: Floats) -> Floats:
        data, predictor = self.data, Predictor(self.model, self.interventions, self.readout.matrix)
        if self.model.inverse_link is identity and predictor.is_additive:
            return np.zeros(len(by_mean))  # everyone has the same effect
        part = AveragedPart(predictor, self._totals[0], data.table.total)
        estimands = Estimands((), np.zeros(len(by_mean)), [Gradient.of(part, by_mean)])
        if data.design:
            return plain_variances(estimands, Observations(data.table, design=data.design))
        # This part of the variance is small, so a sample of many rows gives it well enough.
        rows = data.table.thinned() or data.table
        return Sandwich([estimands], Observations(rows)).variances()[0]


@dataclass(frozen=True)
class Predictor:
    """The predictions for some rows. Only the columns that a variable enters are made again."""

    model: MeanModel
    interventions: Sequence[Intervention]
    readout: Floats

    @property
    def is_additive(self) -> bool:
        """Whether each variable has its own columns, and is in them as levels or as a line."""
        columns = [keys for _, own in self._own for keys in own.columns]
        compared = all(intervention.labels for intervention in self.interventions)
        return compared and all(
            len(keys) == 1 and (keys[0][0].is_affine or keys[0][0].operator == "score")
            for keys in columns
        )

    def means(self, rows: Table) -> Floats:
        columns = self.model.model_matrix.matrix(rows)
        return np.vstack([means.T for _, _, means, _ in self._each(rows, columns)]).T

    def totals(self, rows: Table) -> tuple[Floats, Floats]:
        width = sum(len(i.values) for i in self.interventions) * self.readout.shape[1]
        step = max(256, _NUMBERS_AT_ONCE // (width * self.model.matrix.shape[1]))
        parts = (self._totals(rows.take(slice(at, at + step))) for at in range(0, len(rows), step))
        means, jacobian = reduce(added, parts)
        return means, jacobian

    def _totals(self, rows: Table) -> tuple[Floats, Floats]:
        columns, counts = self.model.model_matrix.matrix(rows), rows.frequencies
        totals, weighted, corrections = [], [], []
        for places, own, means, slopes in self._each(rows, columns):
            totals.append(counts @ means)
            weighted.append(slopes.reshape(len(rows), -1).T * counts)
            corrections.append((places, weighted[-1] @ own))
        jacobian = (np.vstack(weighted) @ columns).reshape(len(totals), -1, columns.shape[1])
        for block, (places, sums) in zip(jacobian, corrections, strict=True):
            block[:, places] = sums
        means = np.concatenate(totals)
        return means, jacobian.reshape(len(means), -1)

    def _each(self, rows: Table, columns: Floats) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """Yield, for each value, its columns' places and entries, and the means and slopes."""
        coefficients, model_matrix = self.model.matrix, self.model.model_matrix
        observed = multiplied(columns, coefficients)
        observed[:, 0] += model_matrix.offsets(rows)
        for (name, values, *_, nudged), (places, own) in zip(
            self.interventions, self._own, strict=True
        ):
            before, offsets = columns[:, places], own.offsets(rows)
            if nudged:
                slopes, offset_slopes = own.slope(rows, name), own.offset_slope(rows, name)
            for value in values:
                if nudged:
                    change, shift = value * slopes, value * offset_slopes
                else:
                    everyone = rows.with_columns({name: np.full(len(rows), value)})
                    change, shift = own.matrix(everyone) - before, own.offsets(everyone) - offsets
                predictors = observed + multiplied(change, coefficients[places])
                predictors[:, 0] += shift
                yield places, before + change, *self.model.inverse_link(predictors, self.readout)

    @cached_property
    def _own(self) -> list[tuple[Ints, ModelMatrix]]:
        return [self.model.model_matrix.involving(i.name) for i in self.interventions]


@dataclass(frozen=True, eq=False)
class AveragedPart(Part):
    """The averages as estimates in their own right, with the fit held fixed."""

    predictor: Predictor
    means: Floats
    n: float

    @cached_property
    def estimate(self) -> Estimate:
        return with_covariance(self.means, np.eye(len(self.means)) / self.n, len(self.means))

    def scores(self, rows: Table) -> Floats:
        return self.predictor.means(rows) - self.means
