"""Predictions and residuals, row by row."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.dataset import encoded
from chaingraph.data.variable import Variable
from chaingraph.numerics.arrays import Column, Floats, Ints
from chaingraph.numerics.groups import members
from chaingraph.numerics.tables.table import Table, is_missing


def prediction_table(
    values: Floats, index: "pd.Index[Any]", levels: Sequence[object], name: str
) -> "pd.Series[float] | pd.DataFrame":
    """Return means or event probabilities, or a column for each level if there are over two."""
    if len(levels) > 2:
        return pd.DataFrame(values, index, pd.Index(list(levels)))
    return pd.Series(values[:, -1], index, name=name)


def predicted_rows(
    frame: pd.DataFrame,
    predictors: Sequence[Variable],
    predict: Callable[[Table], Floats],
    width: int,
) -> Floats:
    """Return a prediction for each row that has all the predictors, and NaN for the others."""
    rows, values = encoded(frame, predictors), np.full((len(frame), width), np.nan)
    complete = np.ones(len(rows), dtype=bool)
    for column in rows.columns.values():
        complete &= ~is_missing(column)
    values[complete] = predict(rows.take(complete))
    return values


def by_pattern(rows: Table) -> Iterator[tuple[Ints, Table]]:
    """Yield the rows that have the same variables observed, with their values of those."""
    missing = {name: is_missing(column).astype(np.int8) for name, column in rows.columns.items()}
    for alike in filter(len, members(Table(missing, rows.frequencies).grouped(missing)[1])):
        yield (
            alike,
            rows.select(name for name in missing if not missing[name][alike[0]]).take(alike),
        )


class Residuals(NamedTuple):
    observed: Column
    expected: Floats
    pearson: Floats
    deviance: Floats

    def to_frame(self, counts: Floats, index: "pd.Index[Any]") -> pd.DataFrame:
        whole = counts if (counts % 1).any() else counts.astype(np.int64)  # a design has weights
        return pd.DataFrame({"count": whole, **self._asdict()}, index)


def residuals_of(observed: Column, predicted: Floats, variance: Floats | float | None) -> Residuals:
    """Return each row's observed and expected values, and Pearson and deviance residuals.

    A discrete response has no `variance`. With three levels or more, a row is judged as a success
    in predicting its own level.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if variance is not None:
            standardised = (observed - predicted[:, 0]) / np.sqrt(variance)
            return Residuals(observed, predicted[:, 0], standardised, standardised)
        chance = predicted[np.arange(len(observed)), observed]
        binary = predicted.shape[1] == 2
        observed, expected = (
            (observed, predicted[:, 1]) if binary else (np.ones(len(chance)), chance)
        )
        signs = 2 * observed - 1
        pearson, deviance = np.sqrt((1 - chance) / chance), np.sqrt(-2 * np.log(chance))
        return Residuals(observed, expected, signs * pearson, signs * deviance)
