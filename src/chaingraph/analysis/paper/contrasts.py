"""One figure for each level of a predictor, or for its slope, however the model lets it vary."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.averages import Averages
from chaingraph.families.base import Fit
from chaingraph.families.effects import (
    Effect,
    EffectKey,
    EffectMeasure,
    Outcome,
    PerStep,
    Versus,
    effects_of,
    locations,
)
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.parts import Estimands
from chaingraph.families.regression import Change, RegressionFit
from chaingraph.structure.expressions import Expression
from chaingraph.structure.regression import Regression


class Contrasts(NamedTuple):
    """The effects of one predictor on one response, on the scale of the link."""

    effects: list[Effect]
    averaged: bool  # they differ between people


def contrasts_of(fit: Fit[Any], model: MeanModel, name: str, people: Data) -> Contrasts:
    """Return the effects of a predictor, averaged over people who are in the fit's codes."""
    columns = model.model_matrix.involving(name)[1].columns
    factors = [factor for keys in columns for factor, _ in keys]
    variable, plain = fit.variables[name], plain_regression(fit, model, name)
    has_company = any(factor.variables != {name} for factor in factors)
    is_straight = all(len(keys) == 1 and keys[0][0].is_affine for keys in columns)
    if isinstance(fit, RegressionFit):
        listed = list(fit.effects_like(plain, people.table, [name]))
    else:
        listed = [_canonical(fit, model, plain, people)]
    effects: list[Effect] = []
    for keys, estimands in listed:
        # The fit's own effects are remembered under the same keys, which this method ignores.
        wald = fit.averaged_wald(Averages(keys, estimands, np.zeros(len(keys))))
        effects += effects_of(keys, wald, 0.95)
    return Contrasts(effects, has_company or not (variable.is_discrete or is_straight))


def plain_regression(fit: Fit[Any], model: MeanModel, name: str) -> Regression:
    """Return the regression on one predictor, as levels or as a line, whichever the fit has."""
    columns = model.model_matrix.involving(name)[1].columns
    own = (factor for keys in columns for factor, _ in keys if name in factor.variables)
    is_scored = len(fit.variables[name].labels) > 2 and all(f.operator == "score" for f in own)
    term = Expression.score(name) if is_scored else Expression.of(name)
    return Regression.from_terms(Expression.of(model.variable.name), [(), (term,)])


def _canonical(
    fit: Fit[Any], model: MeanModel, plain: Regression, people: Data
) -> tuple[list[EffectKey], Estimands]:
    """Return the effects in the logistic or linear regression that a joint model implies."""
    [name], response = plain.predictors, model.variable
    places = locations(people, [name])
    change = Change.of(name, plain, model.model_matrix, fit.variables, places, people.table)
    outcomes: list[Outcome] = [Versus(level, response.labels[0]) for level in response.labels[1:]]
    measure = EffectMeasure.ODDS_RATIO if outcomes else EffectMeasure.on_mean(change.per_unit)
    keys = [
        key._replace(outcome=outcome, contrast=PerStep() if change.per_unit else key.contrast)
        for outcome in outcomes or [None]
        for key in change.settings.keys(response.name, name, measure)
    ]
    jacobian = np.asarray(np.kron(np.eye(len(outcomes) or 1), change.columns), np.float64)

    def mapped(own: MeanModel) -> Estimands:
        return own.estimands(("contrasts",), jacobian @ own.matrix.T.ravel(), jacobian)

    pseudo = model.coefficients.pseudo
    widened = None if pseudo is None else mapped(replace(model, coefficients=pseudo))
    return keys, replace(mapped(model), pseudo=widened)
