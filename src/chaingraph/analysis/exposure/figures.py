"""Averages of the predictions of several regressions, and their errors.

An average is uncertain through the coefficients of each regression, and through the people whom it
is taken over. Both are parts, so the one covariance allows for any design and imputation.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from chaingraph.data.dataset import Data
from chaingraph.families.averages import ON_SCALE, Intervention
from chaingraph.families.covariance import Covariance
from chaingraph.families.intervals import Wald
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.parts import Estimands, Gradient, Part, Regressors
from chaingraph.families.regression import RegressionFit
from chaingraph.families.sandwich import Observations
from chaingraph.numerics.arrays import Bools, Floats, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.linear import with_covariance
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table

_OBSERVED = "\0observed"


class Predictions(NamedTuple):
    """A mean of each outcome for each row, with its derivatives by the linear predictors."""

    columns: Floats
    means: Floats
    slopes: Floats

    def gradient(self, weights: Floats) -> Floats:
        """Return the derivatives of a weighted sum of the means by the coefficients."""
        weighted = self.slopes.reshape(len(weights), -1).T * weights
        return np.asarray(weighted @ self.columns).reshape(self.means.shape[1], -1)


@dataclass(frozen=True, eq=False)
class Scenarios:
    """A block of people, with what the regressions predict for them at each level of exposure."""

    models: Sequence[MeanModel]
    intervention: Intervention
    readout: Floats
    rows: Table

    def at(self, place: int, level: int | None = None) -> Predictions:
        """Return one regression's predictions with everyone at a level, or else at their own."""
        if (place, level) not in self._predictions:
            model, rows = self.models[place], self.rows
            name, values, *_, nudged = self.intervention
            if level is not None and not nudged:
                rows = rows.with_columns({name: np.full(len(rows), level)})
            columns = model.model_matrix.matrix(rows)
            if level is not None and nudged:
                columns += values[level] * model.model_matrix.slope(rows, name)
            means, slopes = model.inverse_link(columns @ model.matrix, self.readout)
            self._predictions[place, level] = Predictions(columns, means, slopes)
        return self._predictions[place, level]

    @cached_property
    def _predictions(self) -> dict[tuple[int, int | None], Predictions]:
        return {}


@dataclass(frozen=True)
class Figures:
    """Some estimates, with the derivatives from which their errors follow.

    Attributes:
        gradients: By the coefficients of each regression, with a row for each value.
        influences: Gives each row's influence on the values, were the coefficients known.
    """

    values: Floats
    gradients: Mapping[int, Floats]
    influences: Callable[[Scenarios], Floats]

    def __add__(self, other: "Figures") -> "Figures":
        gradients = dict(self.gradients)
        gradients.update((k, g + self.gradients.get(k, 0)) for k, g in other.gradients.items())
        return Figures(
            self.values + other.values,
            gradients,
            lambda block: self.influences(block) + other.influences(block),
        )

    def __sub__(self, other: "Figures") -> "Figures":
        return self + other * -1

    def __mul__(self, factor: float) -> "Figures":
        return self._through(self.values * factor, np.full(len(self.values), factor))

    def on(self, scale: str) -> "Figures":
        """Return the values as they are compared on a scale: as logarithms, for a ratio."""
        function, derivative = ON_SCALE[scale]
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.nan_to_num(derivative(self.values), posinf=0, neginf=0)
            return self._through(function(self.values), slopes)

    def _through(self, values: Floats, slopes: Floats) -> "Figures":
        gradients = {k: slopes[:, None] * gradient for k, gradient in self.gradients.items()}
        return Figures(values, gradients, lambda block: self.influences(block) * slopes)


@dataclass(frozen=True)
class Errors:
    """The errors of figures that come from these regressions of one response."""

    population: Data
    fits: Sequence[RegressionFit]
    blocks: Blockwise[Scenarios]

    def wald(self, listed: Sequence[Figures]) -> Wald:
        estimands, covariance = self._linearised(listed)
        return Wald.of(estimands, covariance.spread_of([estimands])[0])

    def p_value(self, listed: Sequence[Figures]) -> float:
        """Test that all the figures are 0, by Hotelling's form of Wald's test."""
        estimands, covariance = self._linearised(listed)
        wald = Wald.of(estimands, covariance.spread_of([estimands])[0])
        if not (known := wald.se > 0).any():
            return math.nan
        correlations = covariance.matrix(("all",), [estimands]) / np.outer(wald.se, wald.se)
        axes = whitening(correlations[np.ix_(known, known)], np.ones(known.sum()))
        statistic = (((wald.values / (wald.se * wald.stretch))[known] @ axes) ** 2).sum()
        count, df = axes.shape[1], min(float(np.mean(np.asarray(wald.df)[known])), 1e9)
        left = max(df - count + 1, 1)
        return float(fdtrc(count, left, statistic * left / (df * count)))

    def _linearised(self, listed: Sequence[Figures]) -> tuple[Estimands, Covariance]:
        data, [response] = self.population, self.fits[0].model.responses
        values, gradients = np.concatenate([figures.values for figures in listed]), list[Gradient]()
        observed = data.observed([response])
        people = data.table.total if observed is None else data.table.frequencies @ observed
        # The first gradient lends its leverages, and the largest regression has the highest.
        places = sorted({k for figures in listed for k in figures.gradients}, reverse=True)
        for place in places:
            [model], fit = self.fits[place].mean_models(), self.fits[place]
            blank = np.zeros((len(listed[0].values), len(model.coefficients)))
            jacobian = np.vstack([figures.gradients.get(place, blank) for figures in listed])
            estimands = model.estimands(("figures",), values, jacobian)
            scale = fit.part.n / float(people)
            part = _WhereObserved(fit.part, scale, is_alone=len(places) == 1)
            values = estimands.values
            gradients += (gradient._replace(part=part) for gradient in estimands.gradients)
        names = [f"\0influence {place}" for place in range(len(values))]
        rows = self.blocks.then(partial(_with_influences, listed, names)).joined(
            [*names, _OBSERVED]
        )
        rows = rows if observed is None else People.of(rows.with_columns({_OBSERVED: observed}))
        sampled = _Sampled(rows.fold(lambda own: gram(own.matrix(names), own.frequencies)), names)
        gradients.append(Gradient.of(sampled, np.eye(len(values))))
        covariance = Covariance(
            "robust",
            _Observations(rows, design=data.design, imputations=data.imputations),
            design=data.design.size if data.design else None,
            imputations=data.imputations.count if data.imputations else 0,
        )
        return replace(estimands, gradients=gradients), covariance


def _with_influences(listed: Sequence[Figures], names: Sequence[str], block: Scenarios) -> Table:
    influences = np.hstack([figures.influences(block) for figures in listed])
    columns = dict(zip(names, influences.T, strict=True))
    return block.rows.with_columns({**columns, _OBSERVED: np.ones(len(influences), bool)})


@dataclass(frozen=True)
class _Observations(Observations):
    def in_regression(self, rows: Table, response: str) -> tuple[Table, Bools | slice]:
        return rows.take(rows.columns[_OBSERVED]), rows.columns[_OBSERVED]


@dataclass(frozen=True, eq=False)
class _WhereObserved(Part):
    """A regression among more rows than it was fitted to. Weights there have another `scale`."""

    part: Part
    scale: float
    is_alone: bool  # the model's own variance cannot be a floor for a difference of regressions

    @cached_property
    def estimate(self) -> Estimate:
        return self.part.estimate

    def scores(self, rows: Table) -> Floats:
        # A row that the regression was not fitted to may have an infinite score.
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            scores = self.scale * self.part.scores(rows)
        return np.where(rows.columns[_OBSERVED][:, None], scores, 0.0)

    @property
    def is_steadied(self) -> bool:
        return self.is_alone and self.part.is_steadied

    def loadings(self, response: str) -> Floats | None:
        return self.part.loadings(response)

    def regressors(self, rows: Table, response: str) -> Regressors:
        return self.part.regressors(rows, response)


@dataclass(frozen=True, eq=False)
class _Sampled(Part):
    """Figures whose influences are known already, and stand as columns of the rows."""

    covariance: Floats
    names: Sequence[str]

    @cached_property
    def estimate(self) -> Estimate:
        count = len(self.covariance)
        return with_covariance(np.zeros(count), self.covariance, count)

    def scores(self, rows: Table) -> Floats:
        return np.column_stack([rows.columns[name] for name in self.names])

    def bread(self, gradients: Floats) -> Floats:
        return gradients.T
