"""The average effects and average predictions of any fit, with their intervals."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import expit

from chaingraph.data.dataset import Data
from chaingraph.data.declaring import as_list
from chaingraph.data.retyping import in_codes_of
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import DataError, ModelError, listing
from chaingraph.families.averages import ON_SCALE, Averager, Averages, Intervention, Readout
from chaingraph.families.effects import Effect, effects_of
from chaingraph.families.intervals import Wald
from chaingraph.families.mean_model import MeanModel
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.links import identity
from chaingraph.numerics.tables.quartiles import quantiles
from chaingraph.numerics.tables.table import Table, is_missing

_GRID_POINTS = 41
_BACK: dict[str, np.ufunc] = {"difference": np.positive, "ratio": np.exp, "odds ratio": expit}


class Standardisable(Protocol):
    """What standardising asks of a fit."""

    @property
    def variables(self) -> Mapping[str, Variable]: ...

    def averaged_wald(self, averages: Averages) -> Wald: ...


def average_effects_of(
    fit: Standardisable, model: MeanModel, data: Data, scale: str, by_level: bool, level: float
) -> Iterator[Effect]:
    """Yield the average effect on one response of each variable that has a coefficient."""
    used = [v for name, v in fit.variables.items() if name in model.model_matrix.variables]
    if used := [variable for variable in used if len(variable.labels) != 1]:
        rows = _rows(fit, model, data)
        readout = Readout.of(model.variable, by_level or scale == "odds ratio")
        interventions = [Intervention.of(variable, rows) for variable in used]
        averages = Averager(model, rows, interventions, readout).effects(scale)
        yield from effects_of(averages.keys, fit.averaged_wald(averages), level)


def average_predictions_of(
    fit: Standardisable,
    model: MeanModel,
    data: Data,
    name: str,
    at: Iterable[Level] | None,
    by_level: bool,
    level: float,
) -> pd.DataFrame:
    """Return the average of a response with one variable set to each of some values."""
    rows, variable = _rows(fit, model, data), fit.variables[name]
    if at is None:
        at = variable.labels or _grid(rows.table, name).tolist()
    listed = as_list(at)
    values = variable.encode(pd.Series(listed, dtype=object))
    if not listed or is_missing(values).any():
        raise ModelError(f"`at` lists values of {name}, with none missing.")
    readout = Readout.of(model.variable, by_level)
    averager = Averager(model, rows, [Intervention(name, values, np.eye(len(values)), [])], readout)
    # An interval on the logit scale stays between 0 and 1, and one on the log scale above 0.
    scale = "odds ratio" if readout.are_chances and averager.has_chances_inside else "difference"
    if not (model.variable.is_discrete or model.inverse_link is identity):
        scale = "ratio"
    wald = fit.averaged_wald(averager.combined([], scale))
    estimates, lower, upper = _BACK[scale](np.array([wald.values, *wald.limits(level)]))
    labels = [
        (model.label, "" if outcome is None else str(outcome), name, value)
        for value in listed
        for outcome in readout.outcomes
    ]
    return pd.DataFrame(labels, columns=["response", "outcome", "variable", "value"]).assign(
        estimate=estimates,
        lower=lower,
        upper=upper,
        se=wald.se / ON_SCALE[scale][1](estimates),
    )


def _grid(rows: Table, name: str) -> Floats:
    """Return even steps over all but the outermost values, where a curve rests on little."""
    values = rows.mapped(lambda block: block.with_frequencies(np.ones(len(block))), reads=())
    low, high = quantiles(values, name, np.array([0.01, 0.99]))
    return np.linspace(low, high, _GRID_POINTS)


def _rows(fit: Standardisable, model: MeanModel, data: Data) -> Data:
    """Return the rows that have every predictor, in the fit's codes."""
    data.check_has_people("Averaging needs")
    predictors = [fit.variables[name] for name in sorted(model.predictors)]
    if absent := [variable.name for variable in predictors if variable.name not in data.variables]:
        raise DataError(f"The data have no {listing(absent)} to average over.", "Add the column.")
    return in_codes_of(data.complete(model.predictors), predictors)
