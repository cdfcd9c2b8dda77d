"""The size of each latent class, and what its people are like, with standard errors."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.errors import TooLargeError
from chaingraph.families.completing import layout_of
from chaingraph.families.covariance import Covariance
from chaingraph.families.linearisation import linearised
from chaingraph.families.parts import Estimands, Gradient, Role
from chaingraph.families.sandwich import Observations
from chaingraph.fitting.incomplete.information import Information, score_functions
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.scores import IncompleteObservations
from chaingraph.numerics.arrays import Floats, ratio
from chaingraph.numerics.distributions.completion import Completion
from chaingraph.numerics.distributions.units import Scope
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables

COLUMNS = ["latent", "class", "variable", "level", "estimate", "se"]


def profiles(
    maximum: EmMaximum, information: Information | None, covariance: Covariance
) -> pd.DataFrame:
    """Return class sizes and profiles: ratios of expectations, at the observed given values.

    The gradient of an expectation is its covariance with the score.
    """
    data = maximum.incomplete.data
    responses = [v for name, v in data.variables.items() if name not in maximum.steps[0].given]
    frames = []
    for latent in (data.variables[name] for name in maximum.incomplete.classes.sizes):
        shown = [latent, *(variable for variable in responses if variable != latent)]
        scopes = [frozenset([latent.name, variable.name]) for variable in shown]
        functions = [partial(_within_classes, latent, variable) for variable in shown]
        labels = [row for variable in shown for row in _labels(latent, variable)]
        prior, first = _prior(maximum, scopes), len(maximum.fits)
        tables = (prior.table(first + index) for index in range(len(shown)))
        totals = [
            table.frequencies @ function(table)
            for function, table in zip(functions, tables, strict=True)
        ]
        ends, means = np.cumsum([0, *map(len, totals)]), np.concatenate(totals)
        classes = np.array([row[1] - 1 for row in labels])
        bases = np.where(np.arange(len(means)) < ends[1], totals[0].sum(), totals[0][classes])
        estimates, errors = ratio(means, bases), np.full(len(means), np.nan)
        with suppress(TooLargeError):
            if information is not None:
                blocks, count = information.blocks, len(information.fractions)
                prior = _prior(maximum, [*scopes, *(block.names for block in blocks)])
                quantities = {
                    first + i: (slice(count + ends[i], count + ends[i + 1]), function)
                    for i, function in enumerate(functions)
                }
                scatter = prior.scatter(
                    quantities | score_functions(blocks, first + len(scopes)), count + len(means)
                )
                gradients = scatter[count:, :count]
                gradients[ends[1] :] -= (estimates[:, None] * gradients[classes])[ends[1] :]
                errors = _errors(ratio(gradients, bases[:, None]), information, covariance)
                # A probability on the boundary has no Wald interval.
                shares = np.array([row[3] is not None for row in labels])
                errors[shares & (np.minimum(estimates, 1 - estimates) < 1e-9)] = np.nan
        frame = pd.DataFrame(labels, columns=COLUMNS[:4], dtype=object)
        frames.append(frame.assign(estimate=estimates, se=errors))
    return pd.concat(frames, ignore_index=True)


def _errors(gradients: Floats, information: Information, covariance: Covariance) -> Floats:
    """Return the standard errors of functions with these gradients, under any design."""
    errors, observations = information.spread_of(gradients), covariance.observations
    if not (covariance.design and covariance.is_robust(Role.ODDS)):
        return errors
    assert isinstance(observations, IncompleteObservations)
    gradient = Gradient.of(observations.whole, gradients @ information.root)
    rows = Observations(observations.rows, design=observations.design)
    variances = linearised([Estimands((), errors, [gradient])], rows).variances
    return np.where(np.isnan(errors), np.nan, np.sqrt(variances))


def _prior(maximum: EmMaximum, wanted: list[Variables]) -> Completion:
    """Return the fit's distribution in each cell of the given variables, with no response known."""
    incomplete, given = maximum.incomplete, maximum.steps[0].given
    rows = incomplete.rows.margin(given)
    blanks = {
        name: np.full(len(rows), -1 if name in incomplete.data.sizes else np.nan)
        for name in incomplete.data.variables.keys() - given
    }
    names = [*(task.component.variables for task in maximum.fits), *wanted]
    scopes = [Scope(variables, np.ones(len(rows), dtype=bool)) for variables in names]
    factors = [*maximum.factors, *([()] * len(wanted))]
    return layout_of(rows.with_columns(blanks), incomplete.data.sizes, scopes, factors).expected(
        factors, maximum.refinements + 1
    )


def _within_classes(latent: Variable, variable: Variable, rows: Table) -> Floats:
    """For each level, or for the value itself, a column that is 0 outside one class."""
    classes = 1.0 * (rows.columns[latent.name][:, None] == np.arange(len(latent.labels)))
    if variable == latent:
        return np.asarray(classes)
    values = rows.columns[variable.name][:, None]
    values = values == np.arange(len(variable.labels)) if variable.is_discrete else values
    return np.hstack([classes * column[:, None] for column in values.T])


def _labels(latent: Variable, variable: Variable) -> Iterator[tuple[str, int, str, object]]:
    classes = range(1, len(latent.labels) + 1)
    if variable == latent:
        return ((latent.name, k, latent.name, k) for k in classes)
    return (
        (latent.name, k, variable.name, level)
        for level in variable.labels or [None]
        for k in classes
    )
