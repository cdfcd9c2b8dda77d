"""The mean outcome at each level of the exposure, and the part of each change that is direct.

The natural direct effect is each person's direct effect at their own mediators, averaged over the
mediators that people would have at the reference level (Pearl 2001). That average is a regression
of those effects on the exposure and the confounders. So no mediator needs a model of its own, and
any number and mix of them is served alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaingraph.analysis.exposure.figures import Figures, Predictions
from chaingraph.analysis.exposure.models import OutcomeModels
from chaingraph.analysis.exposure.question import Question
from chaingraph.families.averages import Intervention, Readout
from chaingraph.families.regression import RegressionFit
from chaingraph.numerics.arrays import Bools, Floats, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.tables.table import Table

Signed = Sequence[tuple[float, Predictions]]


@dataclass(frozen=True)
class Paths:
    """Levels are numbered from 0. A number has two: a little below, and above, each one's own."""

    question: Question
    models: OutcomeModels
    readout: Readout

    @cached_property
    def intervention(self) -> Intervention:
        data = self.models.population
        return Intervention.of(data.variables[self.question.exposure], data)

    @property
    def is_curved(self) -> bool:
        """Whether the exposure is a number that enters through a curve or a logarithm."""
        factors = (factor for term in self.models.total.model.terms for factor in term)
        own = [factor for factor in factors if self.question.exposure in factor.variables]
        return self.intervention.nudged and not all(factor.is_affine for factor in own)

    @property
    def fits(self) -> list[RegressionFit]:
        return [fit for fit in (self.models.total, self.models.direct) if fit]

    def mean(self, level: int, group: Bools) -> Figures:
        """Return the mean outcome of a group, were they all at one level."""
        mean = self._averaged([(1, self._at(0, level))], group)
        if (
            self.models.direct
            and self.models.population.observed([self.question.outcome]) is not None
        ):
            # The mediators tell of the outcomes that were lost, which the first regression omits.
            mean += self._regressed([(1, self._at(1)), (-1, self._at(0))], level, group)
        return mean

    def direct(self, level: int, group: Bools) -> Figures:
        """Return the change from the first level, were the mediators as they would be there."""
        change: Signed = [(1, self._at(1, level)), (-1, self._at(1, 0))]
        if self.intervention.nudged:
            return self._averaged(change, group)
        return self._regressed(change, 0, group)

    def _averaged(self, signed: Signed, group: Bools) -> Figures:
        counts, values = self._rows.frequencies, _summed(signed)
        shares = group / (counts @ group)
        mean = (counts * shares) @ values
        return Figures(mean, _gradients(signed, counts * shares), shares[:, None] * (values - mean))

    def _regressed(self, signed: Signed, level: int, group: Bools) -> Figures:
        """Regress values on the columns of the first regression, and average the fit at a level."""
        counts, values = self._rows.frequencies, _summed(signed)
        own, moved = (self._at(0, each).columns @ self._whitening for each in (None, level))
        shares, coefficients = group / (counts @ group), (own.T * counts) @ values
        fitted, leverage = moved @ coefficients, own @ ((counts * shares) @ moved)
        mean = (counts * shares) @ fitted
        influences = shares[:, None] * (fitted - mean)
        influences += leverage[:, None] * (values - own @ coefficients)
        return Figures(mean, _gradients(signed, counts * leverage), influences)

    @property
    def _rows(self) -> Table:
        return self.models.population.table

    @cached_property
    def _whitening(self) -> Floats:
        basis = self.models.total.equation.basis
        transform = basis.transform[:, : basis.rank]
        scatter = gram(self._at(0).columns @ transform, self._rows.frequencies)
        return np.asarray(transform @ whitening(scatter, scatter.diagonal()))

    def _at(self, place: int, level: int | None = None) -> Predictions:
        """Return one regression's predictions with everyone at a level, or else at their own."""
        if (place, level) not in self._predictions:
            [model], rows = self.fits[place].mean_models(), self._rows
            name, values, *_, nudged = self.intervention
            if level is not None and not nudged:
                rows = Table({**rows.columns, name: np.full(len(rows), level)}, rows.frequencies)
            columns = model.model_matrix.matrix(rows)
            if level is not None and nudged:
                columns += values[level] * model.model_matrix.slope(rows, name)
            means, slopes = model.inverse_link(columns @ model.matrix, self.readout.matrix)
            self._predictions[place, level] = Predictions(place, columns, means, slopes)
        return self._predictions[place, level]

    @cached_property
    def _predictions(self) -> dict[tuple[int, int | None], Predictions]:
        return {}


def _summed(signed: Signed) -> Floats:
    return np.asarray(sum(sign * predictions.means for sign, predictions in signed))


def _gradients(signed: Signed, weights: Floats) -> dict[int, Floats]:
    gradients: dict[int, Floats] = {}
    for sign, predictions in signed:
        earlier = gradients.get(predictions.model, 0)
        gradients[predictions.model] = earlier + sign * predictions.gradient(weights)
    return gradients
